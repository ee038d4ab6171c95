//! Which tier is used, and what is said when none can be.

use ganger_testkit::*;

use super::with_abi;

/// Runs ganger where user namespaces cannot be made, as in a default container.
fn without_namespaces(project: &Project, arguments: &[&str]) -> Run {
    let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#;
    let mut command = project.program("unshare");
    command.args(["--user", "--map-root-user", "sh", "-c", forbid, "sh"]);
    project.spawn(command.arg(project.binary()).args(arguments)).wait()
}

#[test]
fn without_namespaces_the_landlock_tier_is_chosen() {
    let (Some(project), Some(_)) =
        (project!().in_tier(Tier::Namespaces), project!().in_tier(Tier::Landlock))
    else {
        return;
    };
    project.unset_env("GANGER_SANDBOX");
    let plan = project.outside.write("plan.yaml", "tasks: [{id: a, run: touch a}]");
    let arguments = ["run", &plan, "--json"];

    project.ganger(&arguments).event(json!({"type": "run_start", "sandbox": "namespaces"}));
    let run = without_namespaces(&project, &arguments);

    run.event(json!({"type": "run_start", "sandbox": "landlock"}));
    run.ended("unverified");
}

#[test]
fn with_no_tier_nothing_runs_unless_the_user_turns_the_sandbox_off() {
    let Some(project) = with_abi(Tier::Namespaces, 0) else { return };
    project.unset_env("GANGER_SANDBOX");
    let ran = project.outside.path("ran");

    without_namespaces(&project, &["exec", "--", "touch", &ran]).refused(&[
        "no sandbox works",
        "namespaces",
        "Landlock",
    ]);
    assert!(!project.outside.has("ran"));

    without_namespaces(&project, &["exec", "--sandbox", "off", "--", "touch", &ran]).ok();
    assert!(project.outside.has("ran"));
}

#[test]
fn a_landlock_that_cannot_stop_truncation_is_refused() {
    let Some(project) = with_abi(Tier::Landlock, 2) else { return };
    project.exec("true", &[]).refused(&["Landlock", "6.2"]);
}
