use std::fs;

use ganger_testkit::*;
use nix::sys::signal::{kill, killpg};
use nix::unistd::Pid;

use super::client::Server;

/// The process of the server's one task.
fn process_of_the_task(server: &Server) -> Pid {
    let children = format!("/proc/{0}/task/{0}/children", server.process.pid());
    let is_task = |pid: &&str| {
        fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|it| it.contains("\0background\0"))
    };
    let children = fs::read_to_string(children).unwrap();
    Pid::from_raw(children.split_whitespace().find(is_task).unwrap().parse().unwrap())
}

#[test]
fn a_task_outlives_whoever_asked_for_it() {
    let (project, gate) = (project!(), Gate::closed());
    project.agent([write("a.txt", "hi\n").after(&gate), say("Written.")]);
    let server = Server::start(&project, &[]);
    server.create("/v1/tasks", json!({"message": PROMPT, "settings": {"check": "test -s a.txt"}}));

    killpg(server.process.pid(), Signal::SIGKILL).unwrap();
    gate.open();

    let followed = project.ganger(&["show", "--follow", "--json"]);
    followed.ended("verified");
    assert_eq!(project.read("a.txt"), "hi\n");
}

#[test]
fn a_task_that_a_shutdown_cut_short_goes_on_at_the_next_start() {
    let (project, gate) = (project!(), Gate::closed());
    project.agent([write("a.txt", "hi\n"), say("Written.").after(&gate)]);
    let server = Server::start(&project, &[]);
    let id = server
        .create("/v1/tasks", json!({"message": PROMPT, "settings": {"check": "test -s a.txt"}}));
    wait_until("the second model call", || gate.arrived() == 1);
    kill(process_of_the_task(&server), Signal::SIGTERM).unwrap();
    wait_until("its death", || server.get(&format!("/v1/tasks/{id}"))["state"] == "killed");
    server.process.kill();
    gate.open();

    let server = Server::start(&project, &[]);

    server.end_of(&id).has(json!({"verdict": "verified"}));
    assert_eq!(project.read("a.txt"), "hi\n");
}

#[test]
fn a_cancelled_task_stays_cancelled() {
    let project = project!();
    let server = Server::start(&project, &[]);
    let id = server
        .create("/v1/tasks", json!({"plan": {"tasks": [{"id": "a", "run": project.sleeper()}]}}));
    server.post(&format!("/v1/tasks/{id}/cancel"), json!({}), 202);
    server.end_of(&id).has(json!({"verdict": "cancelled"}));

    let tasks = Server::start(&project, &[]).get("/v1/tasks");
    Event(tasks[0].clone()).has(json!({"id": id, "state": "cancelled"}));
    assert_eq!(project.sleeping(), 0);
}

#[test]
fn a_task_that_cannot_run_is_refused_with_the_cause() {
    let project = project!();
    let server = Server::start(&project, &[]);
    let plan = json!({"tasks": [{"id": "a", "run": "true", "needs": "ghost"}]});
    assert_contains!(server.post("/v1/tasks", json!({"plan": plan}), 400), "ghost");
    assert_eq!(server.get("/v1/tasks"), json!([]));
}
