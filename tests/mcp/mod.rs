//! The MCP client: servers on stdio and HTTP, trust, and the browser.

mod browser;
mod config;
mod lives;
mod odd;
mod reference;
mod remote;
mod terminal;
mod tools;

use ganger_testkit::*;

const VISION: &str = "[models.'openai-compatible/scripted']\nimages = true\n";

fn file(servers: Value) -> String {
    json!({"mcpServers": servers}).to_string()
}

/// A project whose user has one server, called `desk`.
fn with_desk(entry: Value) -> Project {
    let project = project!();
    project.state.write("mcp.json", file(json!({"desk": entry})));
    project
}

fn desk_call(tool: &str, word: &str) -> Reply {
    call(&format!("mcp__desk__{tool}"), json!({"word": word}))
}

fn stand_in_for_npx(project: &Project, script: &str) {
    let npx = project.outside.write("bin/npx", format!("#!/bin/bash\n{script}\n"));
    project.sh(&format!("chmod +x {npx}"));
    project.add_to_path(project.outside.path("bin"));
}

/// What an agent that takes these steps is told of each.
fn results(project: &Project, steps: impl Into<Vec<Reply>>, flags: &[&str]) -> Vec<String> {
    let model = project.agent(steps);
    project.ask(flags).ended("unverified");
    model.last(Role::Worker).results().into_iter().map(String::from).collect()
}

fn notices(run: &Run) -> String {
    run.events("notice").iter().map(|notice| format!("{}\n", notice.text("text"))).collect()
}
