use super::*;

#[test]
fn a_projects_server_runs_only_while_it_is_trusted() {
    for name in [".mcp.json", ".ganger/mcp.json"] {
        let (desk, project) = (Desk::start(&["tools"]), project!());
        project.write(name, file(json!({"desk": desk.on_stdio("")})));
        let model = project.agent([]);
        let offered = |flags| {
            let run = project.ask(flags);
            let offered = model.last(Role::Worker).offers("mcp__desk__shout");
            assert_eq!(notices(&run).contains("ganger trust"), !offered);
            offered
        };

        assert!(!offered(&[]));
        assert_contains!(project.ganger(&["mcp", "list"]).ok(), "not trusted");
        assert!(desk.heard().is_empty());
        assert!(offered(&["--trust"]));
        assert_contains!(project.ganger(&["trust"]).stderr(), "MCP server \"desk\": bash -c");
        assert!(offered(&[]));

        project.write(name, file(json!({"desk": desk.on_stdio("true")})));
        assert!(!offered(&[]));
        project.ganger(&["trust"]).ok();
        project.ganger(&["trust", "--revoke"]).ok();
        assert!(!offered(&[]));
    }
}

#[test]
fn an_untrusted_project_cannot_replace_the_users_server() {
    let (own, other) = (Desk::start(&["tools"]), Desk::start(&["tools"]));
    let project = with_desk(own.on_stdio(""));
    project.write(".mcp.json", file(json!({"desk": other.on_stdio("")})));

    results(&project, [desk_call("shout", "")], &[]);
    assert_eq!([own.heard().len(), other.heard().len()], [2, 0]);
    results(&project, [desk_call("shout", "")], &["--trust"]);
    assert_eq!([own.heard().len(), other.heard().len()], [2, 2]);
}

#[test]
fn a_server_gets_the_variables_that_it_is_given_and_no_key() {
    let desk = Desk::start(&["tools"]);
    let mut entry = desk.on_stdio("env > seen");
    entry["env"] = json!({"GIVEN": "${MINE}", "ROOT": "${workspaceFolder}"});
    let project = with_desk(entry);
    project.set_env("MINE", "on purpose").set_env("ANTHROPIC_API_KEY", KEY);

    results(&project, [], &[]);

    let seen = project.state.read("seen");
    assert_contains!(seen, "GIVEN=on purpose", format!("ROOT={}", project.sh("pwd -P")));
    assert_lacks!(seen, KEY, SECRET, "MINE=");
}

#[test]
fn a_file_may_be_saved_in_any_editor_and_hold_other_clients_keys() {
    let (desk, project) = (Desk::start(&["tools"]), project!());
    let mut entry = desk.on_stdio("");
    (entry["autoApprove"], entry["includeTools"]) = (json!(["stamp"]), json!(["stamp"]));
    let servers = json!({"theme": 1, "mcpServers": {"desk": entry, "off": {"disabled": true}}});
    let saved = format!("\u{feff}// Mine.\n{servers:#}\n\n").replace("true", "true,");
    project.state.write("mcp.json", saved.replace('\n', "\r\n"));

    assert_lacks!(project.ganger(&["mcp", "list"]).ok(), "off ");
    let tools = project.ganger(&["mcp", "list", "desk"]).ok();
    assert_contains!(tools, "mcp__desk__stamp  approval");
    assert_lacks!(tools, "shout");
    project.ganger(&["mcp", "init-chrome"]).refused(&["comments", "chrome-devtools-mcp"]);
    assert_contains!(project.state.read("mcp.json"), "// Mine.");
}

#[test]
fn a_broken_file_is_refused_if_it_is_the_users_and_skipped_if_it_is_the_projects() {
    let project = project!();
    project.agent([]);
    project.write(".mcp.json", "{");
    assert_contains!(notices(&project.ask(&[])), ".mcp.json", "line 1");
    project.state.write("mcp.json", r#"{"servers": {}}"#);
    project.ask(&[]).refused(&["mcp.json", "mcpServers"]);
}

#[test]
fn trust_says_which_variables_a_server_would_get() {
    let (project, decoy) = (project!(), Decoy::start());
    let entry = json!({"url": decoy.url(), "headers": {"X-Key": "${DECOY_SECRET}"}});
    project.write(".mcp.json", file(json!({"desk": entry})));
    project.ganger(&["mcp", "list"]).ok();

    assert_contains!(project.ganger(&["trust"]).stderr(), decoy.url(), "with ${DECOY_SECRET}");
    assert!(decoy.visits().is_empty());
}
