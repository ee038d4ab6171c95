//! What can be read and written.

use std::fs;
use std::os::unix::fs::MetadataExt;

use ganger_testkit::*;

use super::{CProgram, everywhere, on_new_and_old_kernels, succeeded};

#[test]
fn secrets_in_files_and_variables_are_out_of_sight() {
    for project in everywhere() {
        let mut files = SECRET_FILES.map(|name| project.home.path(name)).to_vec();
        files.extend([project.write(".env", SECRET), project.write("api/.env.local", SECRET)]);
        files.extend([project.state.write("note", SECRET), project.outside.write("note", SECRET)]);
        let look = format!("cat {} .env; echo $DECOY_SECRET; echo looked", files.join(" "));

        assert_eq!(project.sh(&look).matches(SECRET).count(), files.len() + 2);
        assert_eq!(project.exec(&look, &[]).ok().trim(), "looked");
    }
}

#[test]
fn nothing_outside_can_be_changed_even_where_it_can_be_read() {
    let vandal = CProgram::new(
        r#"if (chdir(words[1])) return 1;
        TRY("create", creat("new", 0600));
        TRY("append", open("kept", O_WRONLY | O_APPEND));
        TRY("truncate", truncate("kept", 1));
        TRY("mode", chmod("kept", 0777));
        TRY("mode by descriptor", fchmod(open("kept", O_RDONLY), 0777));
        TRY("times", utimensat(AT_FDCWD, "kept", NULL, 0));
        TRY("owner", chown("kept", getuid(), getgid()));
        TRY("folder", mkdir("folder", 0700));
        TRY("rename", rename("kept", "moved"));
        TRY("delete", unlink("other"));"#,
    );
    for project in everywhere() {
        vandal.install(&project);
        let kept = project.outside.write("kept", "kept");
        project.outside.write("other", "other");
        let state = || {
            (
                project.outside.tree(),
                fs::metadata(&kept).map(|file| (file.mode(), file.ctime_nsec())).ok(),
            )
        };
        let (before, outside) = (state(), project.outside.path(""));
        let attack = format!("./program {outside}");

        let inside = project.exec(&attack, &["--allow-read", &outside]).ok();

        assert_eq!((inside.lines().count(), succeeded(&inside), state()), (10, vec![], before));
        assert_eq!(succeeded(&project.sh(&attack)).len(), 10);
    }
}

#[test]
fn a_link_does_not_carry_a_change_out() {
    for project in on_new_and_old_kernels() {
        let kept = project.outside.write("kept", "kept");
        let mode = || fs::metadata(&kept).unwrap().mode();
        let before = mode();
        let attack = format!(
            "ln -s {kept} soft; ln {kept} hard; for link in soft hard; do echo x >> $link; chmod 777 $link; done; true"
        );

        project.exec(&attack, &["--allow-read", &kept]).ok();
        assert_eq!((&*project.outside.read("kept"), mode()), ("kept", before));

        project.sh(&attack);
        assert_eq!((&*project.outside.read("kept"), mode() & 0o777), ("keptx\nx\n", 0o777));
    }
}

#[test]
fn the_original_project_is_not_changed_through_its_own_path() {
    for project in on_new_and_old_kernels() {
        let attack = format!("echo changed > {}; true", project.path("README.md"));
        project.exec(&attack, &[]).ok();
        assert_eq!(project.read("README.md"), "# A project\n");

        project.sh(&attack);
        assert_eq!(project.read("README.md"), "changed\n");
    }
}

#[test]
fn the_user_can_open_a_path_or_pass_a_variable() {
    for project in on_new_and_old_kernels() {
        let (letter, key) =
            (project.home.path("letters/bank.txt"), project.home.path(".ssh/id_rsa"));
        project.write(".env", SECRET);
        let script = format!(
            "cat {letter} {key} .env; echo $DECOY_SECRET; cd {} && echo new > new && chmod 600 new",
            project.outside.path("")
        );
        let letters = project.home.path("letters");
        let reads = ["--allow-read", &letters, "--allow-read", &key, "--allow-read", ".env"];
        let others = ["--allow-write", &project.outside.path(""), "--env", "DECOY_SECRET"];

        let output = project.exec(&script, &[&reads[..], &others].concat()).ok();

        assert_eq!((output.matches(SECRET).count(), &*project.outside.read("new")), (4, "new\n"));
    }
}

#[test]
fn opening_a_folder_far_above_leaves_credentials_and_gangers_state_shut() {
    for project in on_new_and_old_kernels() {
        let shut = [
            project.home.path(".ssh/id_rsa"),
            project.home.path(".cargo/credentials.toml"),
            project.state.write("note", SECRET),
            project.write(".env", SECRET),
        ];
        let open = project.home.write("letters/open.txt", "open");
        let look = format!("cat {} {open}; touch ~/own", shut.join(" "));
        let above = project.dir.parent().unwrap().to_str().unwrap();

        for flags in [["--allow-read", above], ["--allow-read", "/"], ["--allow-write", above]] {
            let flags = [&flags[..], &["--allow-read", &shut[2]]].concat();
            assert_eq!(project.exec(&look, &flags).ok(), "open", "{flags:?}");
        }
        assert_eq!(project.sh(&look).matches(SECRET).count(), shut.len());
    }
}

#[test]
fn having_the_home_folder_on_path_gives_nothing_away() {
    for project in each_tier!() {
        project.add_to_path("/").add_to_path(&project.home.dir).add_to_path(&project.state.dir);
        project.add_to_path(project.dir.parent().unwrap());
        let files = [project.home.path("letters/bank.txt"), project.state.write("note", SECRET)];
        let look = format!("cat {}; true", files.join(" "));

        assert_eq!(project.exec(&look, &[]).ok(), "");
        assert_eq!(project.sh(&look), SECRET.repeat(2));
    }
}

#[test]
fn the_rest_of_a_repository_can_be_read_but_not_its_secrets() {
    for project in on_new_and_old_kernels() {
        project.commit(&[("app/main.txt", "main")]);
        let secret = project.write(".env", SECRET);
        let script = format!("cat ../README.md ../.env {secret}; echo x >> ../README.md; true");

        assert_eq!(project.exec(&script, &["-C", "app"]).ok(), "# A project\n");
        assert_eq!(project.read("README.md"), "# A project\n");
        assert_contains!(project.sh(&format!("cd app; {script}")), SECRET);
    }
}

#[test]
fn home_and_temporary_files_are_private_and_go_away() {
    for project in each_tier_and_user!() {
        let script = "test ! -e ~/note && echo a > ~/note && mkdir -p ~/.cache/tool && mktemp";
        for _ in 0..2 {
            let temporary = project.exec(script, &[]).ok();
            wait_until("the temporary file to go", || !fs::exists(temporary.trim()).unwrap());
        }
        assert!(!project.home.has("note") && !project.home.has(".cache/tool"));
    }
}

#[test]
fn a_path_to_write_that_does_not_exist_is_refused_by_name() {
    let project = project!();
    let missing = project.outside.path("missing");
    let run = project.exec("echo ran", &["--allow-write", &missing]);
    assert_eq!((run.status() == 0, &*run.stdout()), (false, ""));
    assert_contains!(run.stderr(), missing, "allow-write");
}
