//! Compilers and package caches that live in the home folder.

use std::path::Path;

use ganger_testkit::*;

use super::on_new_and_old_kernels;

#[test]
fn a_program_on_path_runs_with_its_libraries_but_not_its_neighbours() {
    for project in on_new_and_old_kernels() {
        project.home.write("tools/real/lib/greeting", "hello");
        project.home.write("tools/real/notes.txt", SECRET);
        project
            .home
            .write("tool", "#!/bin/sh\ncd -P $(dirname $0)/..; cat lib/greeting notes.txt; true\n");
        project.sh("cd ~/tools && install -D ~/tool real/bin/tool && ln -s real current");
        project.add_to_path(project.home.path("tools/current/bin"));

        assert_eq!(project.exec("tool", &[]).ok(), "hello");
        assert_contains!(project.sh("tool"), SECRET);
    }
}

#[test]
fn a_package_cache_is_warm_and_the_real_one_never_changes() {
    for project in on_new_and_old_kernels() {
        project.home.write(".cargo/registry/crate", "warm");
        project.home.write(".cache/uv/wheel", "old");
        let before = project.home.tree();
        let script = "cat ~/.cargo/registry/crate; echo new > ~/.cargo/registry/crate; \
            rm -rf ~/.cache/uv/*; mkdir -p ~/.cache/uv && echo new > ~/.cache/uv/wheel";

        assert_eq!(project.exec(script, &[]).ok(), "warm");
        assert_eq!(project.home.tree(), before);
    }
}

#[test]
fn with_a_registry_allowed_there_is_room_to_download() {
    for project in each_tier!() {
        project.home.write(".cargo/registry/crate", "warm");
        let download = "cd && registry=${CARGO_HOME:-.cargo}/registry && mkdir -p $registry && touch $registry/new";
        project.exec(download, &["--allow-net", "registries"]).ok();
        assert!(!project.home.has(".cargo/registry/new"));
    }
}

#[test]
fn a_mirror_is_passed_in_without_its_password() {
    for project in each_tier!() {
        project.home.write(
            ".npmrc",
            format!("registry=https://npm.example/\n//npm.example/:_authToken={SECRET}\n"),
        );
        let look = format!("cat ~/.npmrc {}; true", project.home.path(".npmrc"));

        let output = project.exec(&look, &[]).ok();

        assert_contains!(output, "registry=https://npm.example/");
        assert_lacks!(output, SECRET);
    }
}

#[test]
fn cargo_tests_a_crate_without_building_it_again() {
    for project in each_tier!() {
        // The toolchain that built this test.
        project.add_to_path(Path::new(env!("CARGO")).parent().unwrap());
        project.commit(&[
            (
                "Cargo.toml",
                "[package]\nname = \"sum\"\nedition = \"2024\"\n[lib]\ndoctest = false\n",
            ),
            ("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2) }\n"),
            (".gitignore", "target\n"),
        ]);
        assert_contains!(project.exec("cargo test", &[]).ok(), "1 passed");

        project.sh("cargo test");
        let warm = project.exec("cargo test", &[]);

        assert_contains!(warm.ok(), "1 passed");
        assert_lacks!(warm.stderr(), "Compiling");
    }
}

#[test]
fn cargo_gets_its_settings_without_their_token() {
    for project in each_tier!() {
        project.add_to_path(Path::new(env!("CARGO")).parent().unwrap());
        // As by default, the copy lies below the home folder.
        project.set_env("GANGER_HOME", &project.home.path("state"));
        let settings = format!("[alias]\nmine = 'version'\n[registry]\ntoken = '{SECRET}'\n");
        let real = project.home.write(".cargo/config.toml", settings);
        project.home.write(".cargo/registry/crate", "warm");
        let script = format!(
            "cargo mine && cat $CARGO_HOME/registry/crate $CARGO_HOME/config.toml {real}; true"
        );

        let output = project.exec(&script, &[]).ok();

        assert_contains!(output, "cargo 1.", "warm");
        assert_lacks!(output, SECRET);
        project.exec("cargo mine", &["--allow-net", "registries"]).ok();
    }
}

#[test]
#[ignore = "needs java"]
fn java_can_write_temporary_files_and_keeps_the_users_options() {
    const PROGRAM: &str = r#"class Main { public static void main(String[] words) throws Exception {
        java.io.File.createTempFile("one", null);
        System.out.print(System.getProperty("greeting"));
    } }"#;
    for project in each_tier!() {
        project.write("Main.java", PROGRAM);
        project.set_env("JAVA_TOOL_OPTIONS", "-Dgreeting=hello");
        assert_eq!(project.exec("java Main.java", &["--env", "JAVA_TOOL_OPTIONS"]).ok(), "hello");
    }
}
