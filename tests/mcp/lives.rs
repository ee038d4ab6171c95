use super::*;

#[test]
fn a_call_that_a_crash_cut_short_is_not_repeated_and_the_next_one_works() {
    for on_http in [false, true] {
        let desk = Desk::start(&["tools"]);
        let project = with_desk(if on_http { desk.on_http() } else { desk.on_stdio("") });

        let steps = [desk_call("crash", ""), desk_call("shout", "back")];
        let told = results(&project, steps, &["--allow-tool", "*"]);

        assert_contains!(told[0], "may have taken effect");
        assert_eq!(told[1], "BACK");
        let restart = (!on_http).then_some("initialize");
        let expected = ["initialize", "crash"].into_iter().chain(restart).chain(["shout"]);
        assert_eq!(desk.heard(), Vec::from_iter(expected));
    }
}

#[test]
fn a_server_that_keeps_crashing_is_given_up() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));

    let steps = Vec::from_iter((0..7).map(|n| desk_call("crash", &n.to_string())));
    let told = results(&project, steps, &["--allow-tool", "*"]);

    assert_contains!(told[6], "desk is down");
    assert_eq!(desk.heard().iter().filter(|it| *it == "initialize").count(), 6);
}

#[test]
fn all_that_a_server_started_dies_with_the_supervisor() {
    for killed in [false, true] {
        let (desk, project, gate) = (Desk::start(&["tools"]), project!(), Gate::closed());
        let daemon = format!("trap '' TERM HUP; (setsid {} &)", project.sleeper());
        project.state.write("mcp.json", file(json!({"desk": desk.on_stdio(&daemon)})));
        project.agent([say("Done.").after(&gate)]);

        let run = project.start_ask(&[]);
        run.wait_until("the daemon", || project.sleeping() == 1 && gate.arrived() == 1);
        if killed {
            run.kill()
        } else {
            gate.open()
        }

        project.wait_for_no_survivor();
    }
}

#[test]
fn servers_start_side_by_side() {
    let (desk, project) = (Desk::start(&["tools"]), project!());
    let meeting = |me: &str, other: &str| {
        desk.on_stdio(&format!("touch {me}; until [ -e {other} ]; do sleep 0.01; done"))
    };
    project.state.write("mcp.json", file(json!({"a": meeting("a", "b"), "b": meeting("b", "a")})));
    assert_eq!(project.ganger(&["mcp", "list"]).ok().matches("ready").count(), 2);
}

#[test]
fn a_server_that_cannot_start_is_told_of_and_the_run_goes_on() {
    let (desk, project) = (Desk::start(&["tools"]), project!());
    let servers = json!({
        "desk": desk.on_stdio(""),
        "absent": {"command": "no-such-program"},
        "sulky": desk.on_stdio(r"printf 'no \033[2Jlicence' >&2; exit 3"),
        "odd": {"command": "true", "args": "one"},
        "unset": {"url": "${NO_SUCH_URL}"},
        "closed": {"url": format!("http://127.0.0.1:{}/decoy-path-key", unused_port())},
    });
    project.state.write("mcp.json", file(servers));
    project.agent([desk_call("shout", "one")]);

    let (run, list) = (project.ask(&[]), project.ganger(&["mcp", "list"]));

    run.ended("unverified");
    run.event(json!({"type": "tool_end", "output": "ONE"}));
    for told in [notices(&run), list.stdout()] {
        assert_contains!(
            told,
            "no-such-program",
            "status 3: no ",
            "args",
            "NO_SUCH_URL",
            "refused"
        );
        assert_lacks!(told, "decoy-path-key");
    }
    assert_lacks!(list.stdout(), "\x1b");
    assert_eq!(list.status(), 1);
}

#[test]
fn a_run_without_an_agent_starts_no_server() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio("touch started"));
    project.exec("true", &[]).ok();
    assert!(!project.state.has("started"));
    project.ganger(&["mcp", "list"]).ok();
    assert!(project.state.has("started"));
}

#[test]
fn a_server_that_hangs_up_and_is_slow_to_exit_is_heard_out() {
    let script = "exec >&- <&-; sleep 1; echo no licence >&2; exit 3";
    let project = with_desk(json!({"command": "sh", "args": ["-c", script]}));
    assert_contains!(project.ganger(&["mcp", "list"]).stdout(), "status 3: no licence");
}
