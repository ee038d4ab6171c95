//! `ganger doctor`.

use ganger_testkit::*;

fn row(run: &Run, area: &str) -> Value {
    let output = run.stdout();
    let mut rows = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.find(|row| row["area"] == area).unwrap_or_default()
}

#[test]
fn a_sound_set_up_passes_and_the_key_stays_unsaid() {
    let project = project!();
    project.model(|_| http_error(400, "messages is required"));
    let report = project.ganger(&["doctor"]).ok();
    assert_contains!(report, project.tier().name(), "survivors", "answers, with GANGER_API_KEY");
    assert_lacks!(report, "FAILED", KEY);
}

#[test]
fn a_refused_key_and_a_missing_worker_fail() {
    let project = project!();
    project.model(|_| http_error(401, "no such key"));
    project.configure("worker = 'mine'\n[workers.mine]\ncommand = ['no-such-program']");
    let run = project.ganger(&["doctor", "--json"]);
    assert_eq!(run.status(), 1);
    assert_eq!(
        (&row(&run, "sandbox")["status"], &row(&run, "model")["status"]),
        (&json!("ok"), &json!("failed"))
    );
    assert_contains!(run.stdout(), r#""name":"mine","status":"failed""#);
}

#[test]
fn an_untrusted_projects_endpoint_is_not_tried() {
    let (project, model) = (project!(), Model::start(|_| say("Hello.")));
    project.use_model(&model).unset_env("GANGER_BASE_URL");
    project.write(".env", format!("GANGER_BASE_URL={}", model.url()));
    let run = project.ganger(&["doctor", "--json"]);
    assert_eq!(run.status(), 1);
    assert_contains!(row(&run, "settings").to_string(), "ganger trust");
    assert!(model.requests().is_empty());
}
