use ganger_testkit::*;

use super::client::Server;

const MARKUP: &str = "</pre></script><img src=x onerror=\"document.title='owned'\">";

fn hostile_plan() -> Value {
    json!({"tasks": [
        {"id": MARKUP, "prompt": PROMPT, "check": "cat a.txt"},
        {"id": "second", "run": "false", "needs": [MARKUP]},
    ]})
}

#[test]
fn the_page_is_one_file_with_each_tasks_evidence_diff_and_transcript_as_text() {
    let project = project!();
    project.agent([write("a.txt", MARKUP), say(&format!("Written. {MARKUP}"))]);
    project.run_plan(hostile_plan(), &[]).ended("failed");

    let page = project.ganger(&["show", "--html"]).ok();

    assert_contains!(page, "check passed: cat a.txt", "<ins>+&lt;/pre&gt;", "write_file a.txt");
    assert_contains!(page, "Written. &lt;/pre&gt;", "tokens in", "2 of 2 tasks ended");
    assert_lacks!(page, "<img", "<script", "http:", "https:");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_served_page_keeps_up_with_its_run() {
    let (project, gate) = (project!(), Gate::closed());
    project.agent([write("a.txt", MARKUP).after(&gate), say(MARKUP)]);
    let server = Server::start(&project, &[]);
    let id = server.create("/v1/tasks", json!({"plan": hostile_plan()}));
    wait_until("the first model call", || gate.arrived() == 1);
    let url = server.url.replace("/?", &format!("/runs/{id}?"));
    let mut browser = super::browser::Browser::open(&project, &format!("{url}#task-0"));
    let states = "[...document.querySelectorAll('.graph .state')].map(it => it.textContent).join()";
    browser.wait_for(states, "running,waiting");

    gate.open();

    browser.wait_for(states, "verified,failed");
    browser.wait_for("document.querySelector('h1 .badge').textContent", "failed");
    browser.wait_for(
        "document.querySelector('.task[open] ins:last-of-type').textContent.trim()",
        &format!("+{MARKUP}"),
    );
    browser.wait_for("String(document.images.length)", "0");
}
