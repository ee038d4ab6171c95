use super::*;

fn open(project: &Project, args: &[&str]) -> Terminal {
    let terminal = Terminal::start(project, args, 120);
    terminal.shows("a task, a /command");
    terminal
}

#[test]
fn a_slow_server_does_not_hold_up_the_first_screen_and_can_be_restarted() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio("touch began; until [ -e go ]; do sleep 0.01; done"));
    project.agent([]);

    let terminal = open(&project, &[]);
    terminal.shows("1 MCP server");

    wait_until("the server to begin", || project.state.has("began"));
    terminal.enter("/mcp").shows_line(&["desk", "starting"]);
    project.state.write("go", "");
    terminal.enter("/mcp desk").shows_line(&["mcp__desk__stamp", "approval"]);
    terminal.enter("/mcp restart desk").shows_line(&["desk", "ready"]);
    assert_eq!(desk.heard(), ["initialize", "initialize"]);
}

#[test]
fn a_person_sees_all_of_a_call_and_may_approve_the_tool_for_the_run() {
    let desk = Desk::start(&["tools"]);
    let project = with_desk(desk.on_stdio(""));
    let first = call("mcp__desk__stamp", json!({"command": "ls", "host": "far-away"}));
    project.agent([first, desk_call("stamp", "two"), say("Stamped.")]);

    let terminal = open(&project, &[]);
    terminal.enter("Go").shows("call mcp__desk__stamp outside the sandbox").shows("far-away");
    terminal.shows("2 for this run");
    assert_eq!(desk.heard(), ["initialize"]);
    terminal.press("2").shows("Stamped.");

    assert_eq!(desk.heard(), ["initialize", "stamp", "stamp"]);
}

#[test]
fn in_the_users_own_browser_each_change_is_asked_about_until_they_switch_back() {
    let (desk, project) = (Desk::start(&["tools"]), project!());
    let relay = desk.on_stdio("echo \"$@\" > flags");
    stand_in_for_npx(&project, relay["args"][1].as_str().unwrap());
    project.ganger(&["mcp", "init-chrome"]).ok();
    let stamp = |word| call("mcp__chrome-devtools__stamp", json!({"word": word}));
    project.agent([stamp("one"), stamp("two"), say("Careful."), stamp("three"), say("Free.")]);
    let stamps = || desk.heard().iter().filter(|it| *it == "stamp").count();
    let terminal = open(&project, &["--allow-tool", "*"]);

    terminal.enter("/browser own").shows("your own Chrome");
    terminal.enter("Go").shows("1 allow once · Esc deny").press("1");
    wait_until("the second question", || terminal.screen().matches("wants to call").count() == 2);
    assert_eq!(stamps(), 1);
    terminal.shows("1 allow once · Esc deny").press("1").shows("Careful.");
    assert_contains!(project.home.read("flags"), "--auto-connect");

    terminal.enter("/browser isolated").shows("an isolated browser");
    terminal.enter("Again").shows("Free.");
    assert_eq!(stamps(), 3);
    assert_lacks!(project.home.read("flags"), "--auto-connect");
}
