//! `create_project`.

use super::*;

fn create(kind: &str, path: &str) -> Reply {
    call("create_project", json!({"kind": kind, "path": path}))
}

#[test]
#[ignore = "needs cargo, Python, Node and Go"]
fn each_kind_of_new_project_passes_its_own_test() {
    for kind in ["rust", "python", "node", "go"] {
        let project = project!();

        let [created] = results(&project, [create(kind, "2 Tea-Shop")]);

        let test = output(&created).split('`').nth(1).unwrap();
        let mut shell = std::process::Command::new("sh");
        let ran = shell.args(["-c", test]).current_dir(project.path("2 Tea-Shop"));
        let ran = ran.env("CARGO_TARGET_DIR", "target").output().unwrap();
        assert!(ran.status.success(), "{kind}: {ran:?}");
    }
}

#[test]
fn a_new_project_replaces_no_file() {
    let project = project!();
    project.commit(&[(".gitignore", "mine\n"), ("src/main.rs", "mine\n")]);

    let [rust, node] = results(&project, [create("rust", "."), create("node", "")]);

    assert_contains!(failure(&rust), "src/main.rs exists already");
    assert_contains!(output(&node), "package.json");
    assert!(!project.has("Cargo.toml"));
    assert_eq!([project.read(".gitignore"), project.read("src/main.rs")], ["mine\n"; 2]);
}

#[test]
fn a_new_project_is_made_whole_or_not_at_all() {
    let project = project!();
    project.commit(&[("blocked/src", "a file\n")]);

    let [named, blocked] =
        results(&project, [create("python", "tests"), create("rust", "blocked")]);

    assert_contains!(output(&named), "tests/apptests/__init__.py", "tests/tests/test_greeting.py");
    assert_contains!(failure(&blocked), "Nothing was created");
    assert_eq!(project.sh("ls -A blocked"), "src\n");
}
