use std::fs;
use std::path::Path;
use std::process::Command;

use ganger_testkit::*;

use super::client::Server;
use super::mcp_client::Client;

#[test]
fn the_built_in_tools_change_the_project_and_nothing_outside_it() {
    let project = project!();
    let mut client = Client::start(&project);
    assert_lacks!(client.ask("tools/list", json!({})), "give_up", "background");

    client.call("write_file", json!({"path": "a.txt", "content": "one\n"}), true);
    client.call("edit_file", json!({"path": "a.txt", "old_text": "one", "new_text": "two"}), true);
    assert_eq!(project.read("a.txt"), "two\n");
    assert_contains!(client.call("grep_code", json!({"pattern": "tw."}), true), "a.txt");

    let (secret, outside) = (project.home.path(SECRET_FILES[0]), project.outside.path("made"));
    assert_lacks!(client.call("read_file", json!({"path": secret}), false), SECRET);
    let command = format!("touch b.txt {outside}; cat {secret}");
    assert_lacks!(client.call("execute_command", json!({"command": command}), false), SECRET);
    assert!(project.has("b.txt") && !project.outside.has("made"));

    drop(client.input);
    client.server.ok();
}

#[test]
fn another_agent_hands_a_goal_to_a_team_reads_the_patch_and_applies_it() {
    let project = project!();
    let plan = submit_plan(json!({"tasks": [{"id": "greet", "prompt": "Write the greeting."}]}));
    let cast = Cast::new().planner([plan]).reviewer([approve()]);
    project.cast(cast.worker("Write the greeting.", [write("a.txt", "hi\n"), say("Written.")]));
    let mut client = Client::start(&project);

    let misspelt = client.call("team_start", json!({"goal": "Greet.", "chek": "false"}), false);
    assert_contains!(misspelt, "`chek`");
    let started =
        client.call("team_start", json!({"goal": "Greet.", "check": "test -s a.txt"}), true);
    let run = json!({"id": started.parse::<Value>().unwrap()["id"]});
    let watched: Value = client.call("team_watch", run.clone(), true).parse().unwrap();

    assert_eq!(watched["state"], "verified");
    assert!(watched["tasks"]["greet"]["verdict"].is_string());
    assert_contains!(client.call("team_diff", run.clone(), true), "+hi");
    assert!(!project.has("a.txt"));
    client.call("team_apply", run, true);
    assert_eq!(project.read("a.txt"), "hi\n");
}

#[test]
fn a_call_that_is_going_when_the_server_is_stopped_ends_as_a_cancelled_run() {
    for by_signal in [true, false] {
        let project = project!();
        let mut client = Client::start(&project);
        let arguments = json!({"command": project.sleeper()});
        client.send("tools/call", json!({"name": "execute_command", "arguments": arguments}));
        client.server.wait_until("the command", || project.sleeping() == 1);

        if by_signal {
            client.server.signal(Signal::SIGTERM);
        } else {
            drop(client.input);
        }

        client.server.ok();
        assert_eq!(project.survivors(), [""; 0]);
        let journal = fs::read_to_string(project.journal()).unwrap();
        assert_contains!(journal.lines().last().unwrap(), "run_end", "cancelled");
    }
}

const PYTHON_CLIENT: &str = r#"
import asyncio, os, sys
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client

async def main(binary, url):
    http = create_mcp_http_client(headers={"x-api-key": os.environ["GANGER_SERVE_KEY"]})
    stdio = StdioServerParameters(command=binary, args=["mcp", "serve"], env=dict(os.environ))
    for name, transport in ("stdio", stdio_client(stdio)), ("http", streamable_http_client(url, http_client=http)):
        async with transport as (read, write, *_), ClientSession(read, write) as session:
            await session.initialize()
            assert "team_start" in [tool.name for tool in (await session.list_tools()).tools]
            answer = await session.call_tool("execute_command", {"command": f"echo over {name} | tee {name}"})
            print(answer.content[0].text)

asyncio.run(main(*sys.argv[1:]))
"#;

#[test]
#[ignore = "needs pip, with which it installs the mcp package"]
fn the_official_python_client_works_over_both_transports() {
    let packages = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python-mcp");
    if !packages.exists() {
        let mut pip = Command::new("/usr/bin/python3");
        pip.args(["-m", "pip", "install", "--quiet", "mcp", "--target"]);
        assert!(pip.arg(&packages).status().unwrap().success());
    }
    let project = project!();
    let server = Server::of(&project, &["mcp", "serve", "--transport", "http"], "MCP:");
    let mut python = project.program("/usr/bin/python3");
    python.env("PYTHONPATH", packages).args(["-c", PYTHON_CLIENT]).arg(project.binary());

    assert_contains!(project.spawn(python.arg(&server.url)).ok(), "over stdio", "over http");
    assert_eq!(project.read("http"), "over http\n");
}
