use ganger_testkit::*;

use super::run_alone;

#[test]
fn dependents_see_changes_and_ignored_files_but_not_caches() {
    for project in each_tier_and_user!() {
        project.write("node_modules/x/index.js", "the user's\n");
        let make = "mkdir build; echo built > build/out; echo mine > node_modules/x/index.js; echo new > a";
        let tasks = json!([
            {"id": "make", "run": make},
            {"id": "use", "run": "cat a build/out node_modules/x/index.js > seen", "needs": ["make"]},
        ]);
        let lists =
            json!({"changed": ["a", "seen"], "ignored": ["build"], "leftBehind": ["node_modules"]});
        project.run_plan(tasks, &[]).ended("unverified").has(lists);
        assert_eq!(
            project.sh("cat seen build/out node_modules/x/*"),
            "new\nbuilt\nthe user's\nbuilt\nthe user's\n"
        );
    }
}

#[test]
fn what_a_command_leaves_in_its_temporary_folder_is_deleted_after_ganger_has_gone() {
    for project in each_tier_and_user!().filter(|it| it.tier() == Tier::Namespaces) {
        let board = Board::new(&project);
        let litter = "cd /tmp; mkdir shut; touch shut/litter; chmod 500 shut";
        let run = project.start_exec(&format!("{litter}; {}", board.awaiting("go")), &[]);
        let is_littered = || project.state.tree().keys().any(|path| path.ends_with("shut/litter"));
        run.wait_until("the litter", is_littered);

        board.post("go");
        run.ok();

        wait_until("the janitor", || !is_littered());
    }
}

#[test]
fn an_ignored_folder_that_writes_names_is_a_change() {
    let project = project!();
    let task = json!([{"id": "a", "run": "mkdir build; touch build/out", "writes": ["build/**"]}]);
    project.run_plan(task, &[]).ended("unverified").has(json!({"changed": ["build/out"]}));
}

#[test]
fn a_hidden_file_is_neither_read_nor_overwritten_nor_kept() {
    for project in each_tier_and_user!() {
        project.write("app/.env.local", SECRET);
        project.write(".env", SECRET);
        project.write(".npmrc", SECRET);
        project.sh(&format!("git remote add origin https://me:{SECRET}@example.invalid/r"));
        let script = "cat .env .npmrc app/.env* .git/config > seen; echo mine > .env; rm -r app";
        run_alone(&project, script, &[]).ended("unverified").has(json!({"leftBehind": [".env"]}));
        assert_contains!(project.read("seen"), "https://example.invalid/r");
        assert_lacks!(format!("{}{:?}", project.read("seen"), project.state.tree()), SECRET);
        assert_eq!([project.read(".env"), project.read("app/.env.local")], [SECRET; 2]);
    }
}

#[test]
fn the_file_that_a_secret_links_to_is_hidden_with_it() {
    for project in each_tier!() {
        project.write("config/dev.vars", SECRET);
        project.sh("ln -s config/dev.vars .env.local");
        let script = "cat config/dev.vars; echo looked";
        assert_contains!(project.sh(script), SECRET);
        assert_eq!(project.exec(script, &[]).ok(), "looked\n");
    }
}

#[test]
fn odd_names_modes_and_links_land_as_they_are_and_nothing_goes_through_a_link() {
    for project in each_tier_and_user!() {
        project.commit(&[("docs/kept", "inside\n")]);
        project.outside.write("place/kept", "outside\n");
        let script = format!(
            r"rm -r docs; ln -s {} docs; echo 1 > $(printf 'caf\351'); mkfifo pipe
            mkdir shut; echo 2 > shut/in; chmod 0 shut/in shut; git init -q nested",
            project.outside.path("place")
        );
        let end = run_alone(&project, &script, &[]).ended("unverified");
        end.has(json!({"leftBehind": ["nested/.git", "pipe"]}));
        assert_eq!(project.sh("cat docs/* caf* shut/in; ls -A nested"), "outside\n1\n2\n");
        project.ganger(&["undo"]).ok();
        assert_eq!(project.sh("git status -s; cat docs/kept"), "inside\n");
        assert_eq!(project.outside.read("place/kept"), "outside\n");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_check_imports_the_changed_code_through_an_editable_install() {
    for project in each_tier!() {
        project.commit(&[("src/answer.py", "VALUE = 42\n"), (".gitignore", ".venv\n")]);
        project.sh(r#"python3 -m venv --without-pip .venv; echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/app.pth""#);
        let check = ["--check", ".venv/bin/python -c 'import answer; assert answer.VALUE == 42'"];
        let broken = run_alone(&project, "echo 'VALUE = 41' > src/answer.py", &check);
        broken.ended("failed").has(json!({"reason": "check_failed"}));
        assert_contains!(broken.stdout(), "AssertionError");
        run_alone(&project, "echo 'OTHER = 1' >> src/answer.py", &check).ended("verified");
    }
}

#[test]
#[ignore = "needs python3"]
fn an_editable_install_outside_the_project_imports_the_views_code() {
    for project in each_tier!() {
        project.commit(&[("src/one.py", ""), ("own/two.py", "")]);
        project.sh(r#"python3 -m venv --without-pip ~/env; top=$PWD; cd ~/env/lib/*/site-packages
            echo "$top/src" > __editable__.one.pth"#);
        project
            .add_to_path(project.home.path("env/bin"))
            .set_env("PYTHONPATH", &project.path("own"));
        let script = "for it in */*.py; do echo 'print(1)' > $it; done
            python3 -c 'import one, two'";
        for flags in [&[][..], &["--sandbox", "off"]] {
            assert_eq!(project.exec(script, flags).ok(), "1\n1\n");
        }
    }
}

#[test]
fn files_of_another_owner_can_be_changed_and_keep_their_owner() {
    for project in each_tier!().filter(|project| project.sh("id -u") == "0\n") {
        project.commit(&[("theirs/file", "1\n")]).sh("chown -R 4321:4321 theirs");
        run_alone(&project, "echo 2 | tee theirs/new >> theirs/file", &[]).ended("unverified");
        assert_eq!(project.sh("cat theirs/file; stat -c %u theirs/*"), "1\n2\n4321\n4321\n");
    }
}

#[test]
fn a_secret_is_hidden_at_the_top_of_a_cache_and_beside_a_virtualenvs_packages() {
    for project in each_tier!() {
        project.write("api/pyvenv.cfg", "");
        project.write("node_modules/package/.env", "its own");
        project.write("node_modules/.env", SECRET);
        project.write("api/app/.env", SECRET);
        let look = "cat node_modules/.env api/app/.env node_modules/package/.env; true";
        assert_eq!(project.exec(look, &[]).ok(), "its own");
    }
}
