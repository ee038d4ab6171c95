//! An attempt that goes past a limit fails by name, and the others go on.

use ganger_testkit::*;

use super::CProgram;

#[track_caller]
fn fails_alone(project: &Project, greedy: &str, setting: &str, value: &str) {
    let tasks = json!([{"id": "greedy", "run": greedy}, {"id": "modest", "run": "sleep 0.2; echo ok > ok"}]);
    let run = project.run_plan(tasks, &[&format!("--{setting}"), value]);

    run.ended("failed");
    assert_contains!(run.task("greedy").text("message"), setting);
    run.task("modest").has(json!({"verdict": "unverified"}));
    assert_eq!(project.sleeping(), 0);
}

#[test]
fn too_much_memory() {
    let hog = CProgram::new("memset(words[0] = malloc(96 << 20), 1, 96 << 20), pause();");
    for project in each_tier_and_user!() {
        hog.install(&project);
        fails_alone(&project, "./program", "max-memory", "64MiB");
    }
}

#[test]
fn memory_that_forked_processes_share_counts_once() {
    let pool = CProgram::new(
        "memset(words[0] = malloc(32 << 20), 1, 32 << 20);
        fork(), fork(), fork();
        usleep(400000);",
    );
    for project in each_tier!() {
        pool.install(&project);
        project.exec("./program", &["--max-memory", "96MiB"]).ok();
    }
}

#[test]
fn files_kept_in_memory_count_as_memory() {
    let Some(project) = project!().in_tier(Tier::Namespaces) else { return };
    let fill = format!("head -c 96M /dev/zero > /dev/shm/big; {}", project.sleeper());
    fails_alone(&project, &fill, "max-memory", "64MiB");
}

#[test]
fn too_many_processes() {
    for project in each_tier_and_user!() {
        let crowd = format!("for _ in $(seq 30); do setsid {} & done; wait", project.sleeper());
        fails_alone(&project, &crowd, "max-processes", "20");
    }
}

#[test]
fn too_much_on_disk_whether_it_ends_at_once_or_goes_on() {
    for project in each_tier_and_user!() {
        // A file that is finished in the clock's tick in which the sandbox began counts as old.
        fails_alone(&project, "sleep 0.02; head -c 3M /dev/zero > big", "max-disk", "1MiB");
        let temporary = "while head -c 3M /dev/zero > $(mktemp); do sleep 1; done";
        fails_alone(&project, temporary, "max-disk", "1MiB");
        let nameless = "file=$(mktemp); exec 3>$file; rm $file; while head -c 3M /dev/zero >&3; do sleep 1; done";
        fails_alone(&project, nameless, "max-disk", "1MiB");
    }
}

#[test]
fn the_projects_own_files_do_not_count_against_the_disk_limit() {
    for project in each_tier!() {
        project.write("data.bin", vec![1; 3 << 20]);
        project.exec("head -c 700K data.bin > part", &["--max-disk", "1MiB"]).ok();
    }
}

#[test]
fn the_limit_on_open_files_is_the_users_own() {
    for project in each_tier!() {
        let script =
            format!("ulimit -Sn 300; {} exec -- sh -c 'ulimit -Sn'", project.binary().display());
        assert_eq!(project.sh(&script), "300\n");
    }
}
