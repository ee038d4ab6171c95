//! Finding a worker's program, and letting in no more than it needs.

use super::*;

#[test]
fn a_missing_agent_is_refused_with_its_install_command_or_skipped_for_the_next() {
    let project = project!();
    project.configure("[workers.pi]\ncommand = [\"no-such-pi\"]").agent([write("a", "a")]);

    project.ask(&["--worker", "pi"]).refused(&["no-such-pi", "npm install -g", "pi-coding-agent"]);

    let run = once(&project, &["--worker", "pi,native"]);
    run.task("main").has(json!({"worker": "native", "changed": ["a"]}));
    assert_contains!(run.event(json!({"type": "notice"})).text("text"), "pi-coding-agent");
}

#[test]
fn an_unknown_worker_is_refused_with_the_names_that_exist() {
    let project = project!();
    project.worker("mine", "").agent([]);

    project.ask(&["--worker", "cluade"]).refused(&["cluade", "claude", "mine", "native"]);
}

#[test]
fn an_agent_whose_runtime_is_missing_or_whose_wire_is_not_served_is_refused() {
    let project = project!();
    stand_in(&project, "codex", "");
    project.ask(&["--wire", "chat"]).refused(&["codex", "responses"]);

    project.outside.write("bin/codex", "#!/usr/bin/env -S no-such-node --flag\n");
    project.ask(&[]).refused(&["no-such-node"]);
}

#[test]
fn an_agent_installed_by_npm_under_the_home_folder_finds_its_modules() {
    for project in each_tier!() {
        let done = [
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": "Hi."}}),
            json!({"type": "turn.completed"}),
        ];
        stand_in(&project, "codex", "");
        project.home.write("npm/lib/node_modules/helper/main.sh", printing(&done));
        let script = "#!/bin/sh\n. $(dirname $0)/../helper/main.sh\n";
        let real = project.home.write("npm/lib/node_modules/codex/cli.sh", script);
        project
            .sh(&format!("chmod +x {real}; ln -sf {real} {}", project.outside.path("bin/codex")));

        once(&project, &[]).ended("unverified").has(json!({"text": "Hi."}));
    }
}

#[test]
fn npms_codex_is_started_without_its_script() {
    let project = project!();
    stand_in(&project, "codex", "");
    let answering = |text| {
        let item =
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        format!("#!/bin/sh\n{}\n", printing(&[item, json!({"type": "turn.completed"})]))
    };
    let (package, link) = ("npm/node_modules/@openai/codex", project.outside.path("bin/codex"));
    let script = project.home.write(&format!("{package}/bin/codex.js"), answering("The script."));
    project.sh(&format!("chmod +x {script}; ln -sf {script} {link}"));
    once(&project, &[]).ended("unverified").has(json!({"text": "The script."}));

    for (cpu, arch) in [("x64", "x86_64"), ("arm64", "aarch64")] {
        let vendor = format!("{package}/node_modules/@openai/codex-linux-{cpu}/vendor");
        let program = format!("{vendor}/{arch}-unknown-linux-musl/bin/codex");
        project.sh(&format!("chmod +x {}", project.home.write(&program, answering("Itself."))));
    }
    once(&project, &[]).ended("unverified").has(json!({"text": "Itself."}));
}

#[test]
fn a_users_script_outside_the_project_is_readable_and_its_neighbours_are_not() {
    for project in each_tier!() {
        let neighbour = project.home.write("scripts/notes.txt", SECRET);
        let script = format!("cat {neighbour} > seen.txt; {}", link_end("stop", "Ran."));
        project.home.write("scripts/worker.sh", script);
        project.configure("[workers.mine]\ncommand = [\"sh\", \"~/scripts/worker.sh\"]");

        once(&project, &["--worker", "mine"]).ended("unverified").has(json!({"text": "Ran."}));

        assert_eq!(project.read("seen.txt"), "");
    }
}

#[test]
fn a_link_in_the_project_cannot_use_a_workers_command_to_open_a_file_outside() {
    let project = project!();
    project.sh(&format!("ln -s {} input", project.home.path(SECRET_FILES[0])));
    let script = format!("cat $0 > seen.txt; {}", link_end("stop", "Ran."));
    project.configure(&format!(
        "[workers.mine]\ncommand = {}",
        json!(["sh", "-c", script, "./input"])
    ));

    once(&project, &["--worker", "mine"]).ended("unverified");

    assert_eq!(project.read("seen.txt"), "");
}
