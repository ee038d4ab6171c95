//! A run that was stored in each format must open and resume for ever. Never edit a stored run to
//! make this pass: migrate it in the product, and store a run of the new format beside it.

use ganger_testkit::*;

/// A team run. `flour` was rejected once and then accepted; `bread` had made its dough when the
/// provider failed. The journal holds `{PROJECT}` and `{URL}` in place of the real ones.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/verdicts/format-1");
const ID: &str = "20270102-110414-c29d4";

fn restore(project: &Project, stored: &str, model: &Model) {
    // Another run shows where this project's runs are kept.
    project.run_plan(json!([{"id": "a", "run": "true"}]), &[]).ended("unverified");
    let run = project.journal().parent().unwrap().with_file_name(ID);
    let places = format!("s|{{PROJECT}}|{}|g; s|{{URL}}|{}|g", project.path(""), model.url());
    project
        .sh(&format!("cp -r '{stored}' {0}; sed -i '{places}' {0}/journal.jsonl", run.display()));
}

#[test]
fn a_run_of_format_1_can_be_shown_and_resumed() {
    let project = project!();
    let steps = [shell("false"), shell("cp dough.txt loaf.txt")];
    let model = project.cast(Cast::new().worker("Bake bread.", steps));
    restore(&project, FORMAT_1, &model);

    assert_contains!(project.ganger(&["show", ID]).ok(), "The oven is off.");
    assert_contains!(project.ganger(&["diff", ID]).ok(), "+rye");
    let resumed = project.ganger(&["resume", ID, "--json"]);

    resumed.ended("verified").has(json!({"changed": ["dough.txt", "flour.txt", "loaf.txt"]}));
    assert_eq!((project.read("loaf.txt").as_str(), resumed.attempts("flour")), ("rye\n", 0));
    assert_contains!(model.last(Role::Worker).body, "Dough first.", "Bought rye.");
}
