//! `cwd`, `repo` and `ref`.

use super::*;

#[test]
fn each_job_works_in_the_project_that_it_names() {
    for project in each_tier!() {
        project.outside.write("other/where", "in other\n");
        project.commit(&[("where", "at v1\n"), ("sub/where", "in sub\n")]).sh("git tag v1");
        project.commit(&[("where", "in a pull request\n")]).sh("git update-ref refs/pull/1/head @");
        project.sh("git reset -q --hard v1");
        project.commit(&[("where", "at the head\n")]).write("where", "uncommitted\n");
        let (copy, repo) = ("git status >/dev/null 2>&1; cp where seen", project.path(""));
        let jobs = [
            json!({"id": "uncommitted", "run": copy}),
            json!({"id": "in other", "run": copy, "cwd": "other"}),
            json!({"id": "at the head", "run": copy, "repo": "../project"}),
            json!({"id": "at v1", "run": copy, "repo": format!("file://{repo}"), "ref": "v1"}),
            json!({"id": "in sub", "run": copy, "repo": repo, "cwd": "sub"}),
            json!({"id": "in a pull request", "run": copy, "repo": repo, "ref": "refs/pull/1/head"}),
        ];

        for (id, end) in results(&start(&project, jobs, &[]), 0) {
            assert_contains!(end.text("patch"), format!("+{id}\n"));
        }
    }
}

#[test]
fn a_job_in_a_clone_cannot_read_the_other_clones() {
    for project in each_tier!() {
        project.commit(&[("private", SECRET)]).sh("git tag private; git reset -q --hard @~");
        let search = format!("cat {}/*/*/private; echo looked", project.state.path("clones"));
        let jobs = [
            json!({"id": 1, "run": "cat private", "repo": "../project", "ref": "private"}),
            json!({"id": 2, "run": search, "repo": "../project"}),
        ];

        let ends = results(&start(&project, jobs, &["--jobs", "1"]), 0);

        assert_contains!(project.sh(&search), SECRET);
        assert_contains!(ends["2"].text("text"), "looked");
        assert_lacks!(ends["2"].text("text"), SECRET);
    }
}

#[test]
fn a_cached_clone_follows_its_repository_and_a_missing_one_fails_only_its_job() {
    let project = project!();
    let job = |id, repo| json!({"id": id, "run": "git log -1 --format=%s", "repo": repo});
    start(&project, [job("first", "../project")], &[]).ok();
    project.sh("git switch -qc other && git commit -q --allow-empty -m Newer");

    let ends =
        results(&start(&project, [job("lost", "nowhere"), job("again", "../project")], &[]), 1);

    assert_contains!(ends["again"].text("text"), "Newer");
    ends["lost"].has(json!({"verdict": "failed", "reason": "setup_failed", "run": null}));
}

#[test]
fn clones_that_nobody_uses_are_deleted() {
    let project = project!();
    let job = |id| [json!({"id": id, "run": "true", "repo": "../project"})];
    start(&project, job(1), &[]).ok();
    project.sh(r#"cd "$GANGER_HOME" && touch -d '1 year ago' clones/*/* pruned"#);

    start(&project, [json!({"id": 2, "run": "true"})], &[]).ok();

    assert_eq!(project.sh(r#"ls "$GANGER_HOME"/clones/*"#), "lock\n");
    start(&project, job(3), &[]).ok();
}

#[test]
fn cloning_runs_nothing_that_a_job_or_a_repository_names() {
    let project = project!();
    let touch = format!("touch {}", project.outside.path("ran"));
    project.commit(&[(".gitattributes", "* filter=decoy\n")]);
    for folder in [".git/hooks", "../home/hooks"] {
        project.write(&format!("{folder}/post-checkout"), format!("#!/bin/sh\n{touch}\n"));
        project.sh(&format!("chmod +x {folder}/post-checkout"));
    }
    let config = format!("[core]\nhooksPath = ~/hooks\n[filter \"decoy\"]\nsmudge = {touch}\n");
    project.home.append(".gitconfig", &config);
    let job = |repo: &str, name: &str| [json!({"id": 1, "run": "true", "repo": repo, "ref": name})];

    start(&project, job(&format!("--upload-pack={touch}"), "main"), &[]).refused(&["`repo`"]);
    start(&project, job(&format!("ext::{touch}"), "main"), &[]).refused(&["`repo`"]);
    start(&project, job("../project", "--upload-pack=true"), &[]).refused(&["`ref`"]);
    start(&project, job("../project", "main"), &[]).ok();

    assert!(!project.outside.has("ran"));
}

#[test]
fn a_jobs_project_is_not_trusted_but_the_jobs_file_is() {
    let project = project!();
    let secret = project.outside.write("private/secret", SECRET);
    project.commit(&[(".ganger/config.toml", &format!("allow-read = {secret:?}"))]);
    project.sh("ln -s ../outside/private link && git add link && git commit -qm Link");
    let read = format!("cat {secret}");

    start(&project, [json!({"id": 1, "run": read, "cwd": "../project"})], &[]).refused(&["trust"]);
    let jobs = [
        json!({"id": "clone", "run": read, "repo": "../project"}),
        json!({"id": "link", "run": read, "repo": "../project", "cwd": "link"}),
        json!({"id": "own word", "run": read, "allow-read": "private/secret"}),
    ];
    let ends = results(&start(&project, jobs, &[]), 1);

    assert_contains!(ends["clone"].text("message"), "not trusted");
    assert_contains!(ends["link"].text("message"), "not a folder inside");
    assert_contains!(ends["own word"].text("text"), SECRET);
}
