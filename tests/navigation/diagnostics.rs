//! What a language server finds in an edit.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::*;

/// Takes the steps, and then idles until it is told `cue`. Returns all that its tools said.
fn told(project: &Project, steps: Vec<Reply>, cue: &'static str) -> String {
    let model = project.model(move |request| match steps.get(request.turn) {
        Some(step) => step.clone(),
        None if request.heard(cue) || request.turn > 200 => say("Done."),
        None => shell(&format!("sleep 0.5; echo {}", request.turn)),
    });
    project.start_ask(&ONCE).wait_for(Duration::from_mins(3)).ended("unverified");
    model.last(Role::Worker).results().join("\n")
}

#[test]
#[ignore = "needs pyright"]
fn pyright_reports_the_error_that_an_edit_brings_in_and_no_other() {
    let project = project!();
    project.add_peer(Peer::PYRIGHT);
    project.commit(&[("till.py", "old_fault\nprice: int = 1\n"), ("cart.py", "")]);
    let steps = vec![
        edit("till.py", "old_fault", "import cart\nold_fault"),
        shell("echo 'size = 1' > cart.py"),
        edit("till.py", "= 1", "= cart.size"),
        edit("till.py", "cart.size", "cart.size\nname: int = 'tea'"),
    ];

    let told = told(&project, steps, "till.py:4");

    assert_contains!(told, "till.py:4: ", "is not assignable to declared type \"int\"");
    assert_lacks!(told, "old_fault", "till.py:3");
}

#[test]
#[ignore = "needs rust-analyzer"]
fn rust_analyzer_reports_an_error_and_leaves_nothing_in_the_project() {
    let project = project!();
    // rustup's stand-ins find no toolchain in the project's home, and may stand for nothing.
    project.add_to_path(Path::new(env!("CARGO")).parent().unwrap());
    let works = |folder: &PathBuf| {
        let mut server = project.program(folder.join("rust-analyzer"));
        server.arg("--version").output().is_ok_and(|it| it.status.success())
    };
    project.add_to_path(env::split_paths(&env::var("PATH").unwrap()).find(works).unwrap());
    let manifest = "[package]\nname = 'till'\nedition = '2021'\n";
    project
        .commit(&[("Cargo.toml", manifest), ("src/lib.rs", "fn pay() {}\nfn main() { pay() }\n")]);

    let told = told(&project, vec![edit("src/lib.rs", "{ pay() }", "{ pay(1) }")], "lib.rs:2");

    assert_contains!(told, "src/lib.rs:2: expected 0 arguments, found 1");
    assert_eq!(project.sh("git status --porcelain --ignored").trim(), "M src/lib.rs");
}

#[test]
fn a_server_starts_on_first_need_and_one_that_hangs_or_dies_stops_nothing() {
    let project = project!();
    project.write("bin/gopls", format!("#!/bin/sh\necho >> started\n{}\n", project.sleeper()));
    project.write("bin/clangd", "#!/bin/sh\necho nonsense\n");
    project.sh("chmod +x bin/*");
    project.add_to_path("bin");
    let started = "until test -e started; do sleep 0.01; done; wc -l < started";
    let edits = [write("a.go", "x"), write("b.go", "y"), write("a.c", "z")];
    let steps = [&[write("a.txt", ""), shell("ls started")], &edits[..], &[shell(started)]];

    let [_, early, first, second, third, count] = results(&project, steps.concat());

    failure(&early);
    let said = [&first, &second, &third, &count].map(output);
    assert_eq!(said, ["Created a.go.", "Created b.go.", "Created a.c.", "1\n"]);
    project.wait_for_no_survivor();

    project.set_env("GANGER_DIAGNOSTICS", "false").sh("rm started");
    results::<1>(&project, [write("c.go", "x")]);
    assert!(!project.has("started"));
}
