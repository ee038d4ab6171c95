//! The shared index, and each worker's difference from it.

use std::fs;
use std::path::PathBuf;

use super::*;

fn shared_index(project: &Project) -> PathBuf {
    project.journal().ancestors().nth(3).unwrap().join("shared/index/ready/index.db")
}

#[test]
fn a_search_follows_every_edit_and_none_reaches_the_shared_index() {
    for project in each_tier_and_user!() {
        project.commit(&[("a.py", "def job_aa(): pass\n"), ("b.py", "def job_bb(): pass\n")]);
        let in_disguise = "cp -p a.py old; echo 'def job_cc(): pass' > a.py; touch -r old a.py";
        let jobs = || search("symbol", "job_");
        let steps = [
            jobs(),
            shell(in_disguise),
            shell("mv b.py c.py"),
            write("d.go", "func job_dd() {}"),
            jobs(),
        ];

        let [before, .., after] = results::<5>(&project, steps);

        assert_eq!(output(&before), "a.py:1: def job_aa(): pass\nb.py:1: def job_bb(): pass\n");
        assert_contains!(output(&after), "a.py:1: def job_cc", "c.py:1: def job_bb", "d.go:1");
        assert_lacks!(output(&after), "job_aa", "b.py");
        let shared = fs::read(shared_index(&project)).unwrap();
        assert_contains!(String::from_utf8_lossy(&shared), "job_aa");
        assert_lacks!(String::from_utf8_lossy(&shared), "job_cc", "job_dd");

        let [next_run] = results(&project, [jobs()]);

        assert_eq!(output(&next_run), output(&after));
    }
}

#[test]
fn a_worker_can_read_the_shared_index_but_not_write_it_or_find_a_secret_there() {
    for project in each_tier_and_user!() {
        project.commit(&[("a.py", "def job(): pass\n"), (".gitignore", "made.py\n")]);
        project.write(".env.py", "hiddenword = 1\n");
        project.write("made.py", "ignoredword = 1\n");
        results::<1>(&project, [search("symbol", "job")]);
        let index = shared_index(&project).display().to_string();
        let spoil = format!("echo x > {index} || rm {index} || touch {index}-journal");

        let [_, read, spoilt] = results(
            &project,
            [search("symbol", "job"), shell(&format!("tr -cd a-z < {index}")), shell(&spoil)],
        );

        assert_contains!(output(&read), "job");
        assert_lacks!(output(&read), "hiddenword", "ignoredword");
        failure(&spoilt);
    }
}

#[test]
fn there_is_no_index_until_one_is_needed_and_a_damaged_one_is_made_again() {
    let project = project!();
    project.commit(&[("a.py", "def job(): pass\n")]);
    results::<2>(
        &project,
        [search("text", "job"), call("document_symbols", json!({"path": "a.py"}))],
    );
    let index = shared_index(&project);
    assert!(!index.exists());
    fs::write(&index, "not a database").unwrap();

    let [found] = results(&project, [search("symbol", "job")]);

    assert_eq!(output(&found), "a.py:1: def job(): pass\n");
    assert!(fs::read(index).unwrap().starts_with(b"SQLite"));
}

#[tokio::test]
async fn a_person_can_index_and_search_with_no_run_and_only_new_content_is_parsed() {
    let project = project!();
    project.commit(&[("a.py", "def job(): pass\n"), ("b.py", "x = 1\n"), ("c.py", "y = 1\n")]);
    let (runtime, context) = crate::context::embedding::embed(&project);

    let first = runtime.index(&context).await.unwrap();
    project.sh("touch a.py; echo 'def chore(): job()' > b.py; rm c.py");
    let second = runtime.index(&context).await.unwrap();
    let found = runtime.search(&context, "chore").await.unwrap();

    assert_eq!(first, "Files in the index: 4 (4 new or changed).");
    assert_eq!(second, "Files in the index: 3 (1 new or changed).");
    assert_eq!(found, "b.py:1: def chore(): job()\n");
}
