use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

const ALLOW: &[&str] = &["--allow-tool", "mcp__chrome-devtools__*"];
const PAGE: &str = "<title>Till</title><button onclick=\"this.innerText='Rung up'\">Ring</button>";
const RUNG_UP: &str = "button \"Rung up\"";

fn chrome_in(file: &str) -> Value {
    serde_json::from_str::<Value>(file).unwrap()["mcpServers"]["chrome-devtools"].take()
}

#[test]
fn init_chrome_adds_an_isolated_browser_and_keeps_the_rest() {
    let project = with_desk(json!({"command": "mine"}));
    let init = |flags: &[&str]| project.ganger(&[&["mcp", "init-chrome"], flags].concat());
    let own = format!("--browser-url=http://127.0.0.1:{}", unused_port());

    init(&[]).ok();
    init(&[]).ok();
    init(&[&own]).refused(&["--force"]);
    assert_contains!(project.state.read("mcp.json"), "mine", "--isolated", "--no-usage-statistics");
    init(&[&own, "--force"]).ok();
    assert_contains!(project.state.read("mcp.json"), "mine", own);
    assert_lacks!(project.state.read("mcp.json"), "--isolated");

    project.state.write("mcp.json", "{ oops");
    init(&[]).refused(&["mcp.json"]);
    assert_eq!(project.state.read("mcp.json"), "{ oops");
}

#[test]
fn init_chrome_in_a_project_trusts_its_own_entry_and_no_other() {
    let (desk, project) = (Desk::start(&["tools"]), project!());
    let relay = desk.on_stdio("");
    stand_in_for_npx(&project, relay["args"][1].as_str().unwrap());
    project.write(".ganger/mcp.json", file(json!({"desk": relay})));

    project.ganger(&["mcp", "init-chrome", "--scope", "project"]).ok();

    assert_contains!(chrome_in(&project.read(".ganger/mcp.json")), "--isolated");
    assert_contains!(project.ganger(&["mcp", "list"]).ok(), "ready", "desk, which is not trusted");
    assert_eq!(desk.heard(), ["initialize"]);
}

/// Flags that keep Chromium off the network.
fn quiet_chromium(project: &Project) -> Vec<&'static str> {
    let mut flags = vec![
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ];
    flags.extend((project.sh("id -u") == "0\n").then_some("--no-sandbox"));
    flags
}

/// Sets the browser up as a user would. Our own copy of the server takes the place of a download.
fn init_chrome(project: &Project, flags: &[&str], more: &str) {
    project.add_peer(Peer::CHROME_DEVTOOLS).configure(VISION);
    stand_in_for_npx(project, &format!("shift 2; exec chrome-devtools-mcp \"$@\" {more}"));
    project.ganger(&[&["mcp", "init-chrome"], flags].concat()).ok();
    let Peer { package, version, .. } = Peer::CHROME_DEVTOOLS;
    assert_eq!(
        chrome_in(&project.state.read("mcp.json"))["args"][1],
        format!("{package}@{version}")
    );
}

fn serve_page() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut visitor in listener.incoming().flatten() {
            thread::spawn(move || {
                BufReader::new(&visitor).lines().map_while(Result::ok).find(String::is_empty);
                write!(visitor, "HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{PAGE}")
            });
        }
    });
    url
}

fn on_page(tool: &str, mut args: Value) -> Reply {
    args["pageId"] = 1.into();
    call(&format!("mcp__chrome-devtools__{tool}"), args)
}

/// Reads the first page, clicks its button, and reads it again.
fn ring_up() -> [Reply; 3] {
    let click = depending(|request| {
        let snapshot = request.results().pop().unwrap();
        let button = snapshot.lines().find(|line| line.contains("button \"Ring\"")).unwrap();
        on_page("click", json!({"uid": button.split([' ', '=']).find(|it| it.contains('_'))}))
    });
    [on_page("take_snapshot", json!({})), click, on_page("take_snapshot", json!({}))]
}

#[test]
#[ignore = "needs npm and chromium"]
fn an_agent_clicks_on_a_local_page_and_sees_it() {
    let project = project!();
    let flags = quiet_chromium(&project).into_iter().map(|flag| format!("'--chrome-arg={flag}' "));
    let marker = format!("'--chrome-arg=--marker={}'", project.sleeper());
    init_chrome(&project, &[], &(String::from_iter(flags) + &marker));
    let open = on_page("navigate_page", json!({"url": serve_page()}));
    let steps = [open].into_iter().chain(ring_up()).chain([on_page("take_screenshot", json!({}))]);
    let model = project.agent(Vec::from_iter(steps));

    project.start_ask(ALLOW).wait_for(PATIENCE * 3).ended("unverified");

    let request = model.last(Role::Worker);
    assert_contains!(request.results()[3], RUNG_UP);
    assert_contains!(request.body, "data:image/");
    project.wait_for_no_survivor();
}

#[test]
#[ignore = "needs npm and chromium"]
fn in_the_users_own_browser_allow_tool_covers_only_local_pages() {
    for (page, is_local) in [(serve_page(), true), (format!("data:text/html,{PAGE}"), false)] {
        let project = project!();
        let mut chromium = project.program("chromium");
        chromium.args(quiet_chromium(&project)).args(["--headless", "--remote-debugging-port=0"]);
        chromium.arg(format!("--user-data-dir={}", project.outside.path("profile"))).arg(&page);
        let chromium = project.spawn(&mut chromium);
        chromium.wait_until("Chromium", || chromium.stderr().contains("/devtools/browser/"));
        let printed = chromium.stderr();
        let address = printed.split_once("ws://").unwrap().1.split('/').next().unwrap();
        init_chrome(&project, &["--browser-url", &format!("http://{address}")], "");
        let loaded = on_page("wait_for", json!({"text": ["Ring"]}));
        let model = project.agent(Vec::from_iter([loaded].into_iter().chain(ring_up())));

        let run = project.start_ask(ALLOW).wait_for(PATIENCE * 3);

        assert_eq!(model.last(Role::Worker).results()[3].contains(RUNG_UP), is_local);
        assert_eq!(notices(&run).contains("in your own browser"), !is_local);
        assert!(chromium.is_running());
    }
}
