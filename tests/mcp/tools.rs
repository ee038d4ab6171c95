use super::*;

#[test]
fn tools_of_every_page_are_called_by_their_own_names_on_either_transport() {
    for on_http in [false, true] {
        let desk = Desk::start(&["tools"]);
        let noisy = desk.on_stdio("head -c 300000 /dev/zero >&2");
        let project = with_desk(if on_http { desk.on_http() } else { noisy });
        let dotted = depending(|request| {
            let name = request.tools.iter().find(|name| name.starts_with("mcp__desk__docs_find_"));
            call(name.unwrap(), json!({"word": "two"}))
        });

        assert_eq!(results(&project, [desk_call("shout", "one"), dotted], &[]), ["ONE", "TWO"]);
        assert_eq!(desk.heard(), ["initialize", "shout", "docs.find"]);
    }
}

#[test]
fn a_tool_that_is_not_read_only_needs_allow_tool_and_each_call_is_audited() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    let stamp = |flags| results(&project, [desk_call("stamp", "one")], flags).remove(0);

    assert_contains!(stamp(&[]), "Denied", "--allow-tool mcp__desk__stamp");
    assert_contains!(stamp(&["--allow-tool", "mcp__desk__sta"]), "Denied");
    assert!(!desk.heard().contains(&"stamp".into()));
    assert_eq!(stamp(&["--allow-tool", "mcp__desk__stamp"]), "ONE");
    assert_eq!(stamp(&["--allow-tool", "mcp__desk__*"]), "ONE");

    let audit = project.sh(&format!("cat {}/*/runs/*/audit.jsonl", project.state.path("projects")));
    let count = |stage| {
        audit.lines().filter(|it| it.contains("mcp__desk__stamp") && it.contains(stage)).count()
    };
    assert_eq!(["\"allowed\"", "\"succeeded\"", "\"failed\""].map(count), [2, 2, 2]);

    project.write(".ganger/config.toml", "allow-tool = '*'");
    project.ask(&[]).refused(&["allow-tool", "ganger trust"]);
}

#[test]
fn the_summary_names_a_tool_that_nobody_could_approve() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    project.agent([desk_call("stamp", "one")]);
    assert_contains!(
        project.ganger(&["-p", PROMPT]).stderr(),
        "denied: mcp__desk__stamp; allow it with --allow-tool mcp__desk__stamp"
    );
}

#[test]
fn a_teams_agents_share_one_session_and_only_workers_may_change_anything() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    let model = project.agent([desk_call("shout", "one"), write("a.txt", "a\n")]);
    let tasks = json!([{"id": "a", "prompt": "A."}, {"id": "b", "prompt": "B."}]);

    project.run_plan(tasks, &[]).ended("unverified");

    assert_eq!(desk.heard(), ["initialize", "shout", "shout"]);
    let offered =
        |role| ["mcp__desk__shout", "mcp__desk__stamp"].map(|it| model.last(role).offers(it));
    assert_eq!([Role::Worker, Role::Reviewer].map(offered), [[true, true], [true, false]]);
}

#[test]
fn a_tool_that_a_server_adds_is_offered_to_a_later_task() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    let once_listed = depending(move |_| {
        wait_until("the new list", || desk.heard().contains(&"listed again".into()));
        // Its answer follows the list on the same stream.
        desk_call("shout", "")
    });
    let model = project.agent([desk_call("learn", ""), once_listed]);
    let tasks =
        json!([{"id": "a", "prompt": "First."}, {"id": "b", "prompt": "Second.", "needs": ["a"]}]);

    project.run_plan(tasks, &[]).ended("unverified");

    let offered = |cue| model.first(Role::Worker, cue).offers("mcp__desk__learnt");
    assert_eq!(["First.", "Second."].map(offered), [false, true]);
}

#[test]
fn resources_and_prompts_are_there_with_all_their_pages_but_only_where_declared() {
    let (desk, plain) = (Desk::start(&["resources", "prompts"]), Desk::start(&["tools"]));
    let project = project!();
    project
        .state
        .write("mcp.json", file(json!({"desk": desk.on_stdio(""), "plain": plain.on_http()})));
    let model = project.agent([
        call("mcp__desk__list_resources", json!({})),
        call("mcp__desk__read_resource", json!({"uri": "note://two"})),
        call("mcp__desk__list_prompts", json!({})),
        call("mcp__desk__get_prompt", json!({"name": "greet", "arguments": {"word": "Ada"}})),
    ]);

    let run = project.ganger(&["--json", "-p", "See @desk:note://one, @plain:a and @nobody:b."]);

    let request = model.last(Role::Worker);
    assert!(model.requests()[0].heard(r#"Text of "note://one""#));
    assert_contains!(request.results()[0], "note://one", "note://two");
    assert_eq!(request.results()[1], r#"Text of "note://two""#);
    assert_contains!(request.results()[2], "greet", "part");
    assert_contains!(request.results()[3], "Hello, Ada.");
    assert!(!request.offers("mcp__desk__shout") && !request.offers("mcp__plain__list_resources"));
    assert_eq!(notices(&run), "@plain:a is not attached: the MCP server plain has no resources\n");
}

#[test]
fn a_huge_answer_is_cut() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    let told = results(&project, [desk_call("shout", &"a ".repeat(60_000))], &[]).remove(0);
    assert!(told.len() < 90_000 && told.contains("left out"), "{} bytes", told.len());
}

#[test]
fn a_server_that_knows_no_initialize_works_too() {
    let desk = Desk::stateless();
    for entry in [desk.on_stdio(""), desk.on_http()] {
        assert_eq!(results(&with_desk(entry), [desk_call("shout", "one")], &[]), ["ONE"]);
    }
}
