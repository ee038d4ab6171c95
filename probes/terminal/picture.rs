//! A real team run against the scripted model, held at the moment when it shows most.

use std::time::Duration;

use ganger_testkit::*;

const GOAL: &str = "Add CSV export to the report command, with tests and docs";
const PRICES: &str = "[prices.\"openai-compatible/scripted\"]\ninput = 3.0\noutput = 15.0\n";

pub(crate) fn team_at_work(project: &Project) -> vt100::Screen {
    let held = Gate::closed();
    project.commit(&[("report.py", "def report(rows):\n    print(rows)\n")]).configure(PRICES);
    project.cast(cast(&held));
    let terminal = Terminal::start(project, &["--model", "openai-compatible/scripted"], 100);
    terminal.shows(super::READY).enter(&format!("/team {GOAL}")).shows("Enter run").enter("");
    terminal.shows_line(&["✓", "writer", "verified"]).shows_line(&["docs", "in review"]);
    wait_until("two workers and a reviewer to be held", || held.arrived() == 3);
    terminal
        .shows_line(&["flag", "working", "edit_file"])
        .shows_line(&["quoting", "working", "$ "]);
    terminal.emulated()
}

fn cast(held: &Gate) -> Cast {
    let step = |reply: Reply| reply.usage(5200, 410).delayed(Duration::from_millis(900));
    let plan = json!({"tasks": [
        {"id": "writer", "prompt": "Write export.py, which turns rows into CSV.", "check": "test -s export.py"},
        {"id": "docs", "prompt": "Describe CSV export in the README."},
        {"id": "flag", "prompt": "Give the report command a --csv flag.", "needs": ["writer"]},
        {"id": "quoting", "prompt": "Test commas, quotes and line breaks in cells.", "needs": ["writer"]},
        {"id": "example", "prompt": "Add an example that uses the flag.", "needs": ["flag", "docs"]},
    ], "check": "grep -q csv report.py"});
    let gate = held.clone();
    let review = depending(move |request| match request.heard("Describe CSV export") {
        true => approve().after(&gate),
        false => step(approve()),
    });
    let flag = edit("report.py", "(rows):", "(rows, csv=False):");
    let test = write("test_export.py", "from export import to_csv\n");
    let done = || step(say("Done."));
    Cast::new()
        .planner([step(read("report.py")), step(submit_plan(plan))])
        .reviewer([review])
        .worker("Write export.py", [step(write("export.py", "import csv\n")), done()])
        .worker(
            "Describe CSV export",
            [step(write("README.md", "# CSV\n")), step(say("The README has a section on CSV."))],
        )
        .worker("a --csv flag", [step(read("report.py")), step(flag), done().after(held)])
        .worker("Test commas", [step(test), step(shell("grep -n csv *.py")), done().after(held)])
}
