//! Ordinary work that sandboxes tend to break.

use ganger_testkit::*;

use super::{CProgram, everywhere, on_new_and_old_kernels, succeeded};

#[test]
fn git_sees_the_same_tree_and_commits_as_the_user() {
    for project in on_new_and_old_kernels() {
        project.home.append(".gitconfig", "[core]\nexcludesFile = ~/ignored\n");
        project.home.write("ignored", "*.swp\n");
        project.write("notes.swp", "");
        project.write("draft.txt", "");
        let script = "git status --short; git add . && git commit -qm Draft && git show --format='%an <%ae>' --name-only";

        assert_eq!(project.exec(script, &[]).ok(), project.sh(script));
    }
}

#[test]
fn an_identity_that_is_included_for_this_project_is_the_one_passed_in() {
    for project in each_tier!() {
        let include = format!("[includeIf \"gitdir:{}/\"]\npath = work\n", project.path(""));
        project.home.append(".gitconfig", &format!("{include}[github]\ntoken = {SECRET}\n"));
        project.home.write("work", "[user]\nname = \"Zoë \\\"Z\\\" O'Neil\"\n");

        let output = project.exec("git config user.name; git config --list", &[]).ok();

        assert!(output.starts_with("Zoë \"Z\" O'Neil\n"), "{output}");
        assert_lacks!(output, SECRET);
    }
}

#[test]
fn git_follows_the_paths_in_its_own_config_and_alternates() {
    for login in ["", "git config credential.helper decoy"] {
        for project in each_tier!() {
            project.write("hooks/commit-msg", "#!/bin/sh\necho Hooked > $1\n");
            project.sh(&format!(
                "chmod +x hooks/*; git config core.hooksPath $PWD/hooks; git config core.worktree $PWD
                mkdir ../lender; mv .git/objects ../lender; mkdir -p .git/objects/info
                echo ../../../lender/objects > .git/objects/info/alternates; {login}"
            ));
            let config = project.read(".git/config");

            project.exec("touch new; git add .; git commit -qm New", &["--apply"]).ok();

            assert_eq!(project.sh("git status -s; git log --format=%s"), "Hooked\nBegin\n");
            assert_eq!(project.read(".git/config"), config);
        }
    }
}

#[test]
fn git_does_not_wait_for_an_editor() {
    for project in each_tier!() {
        project.set_env("EDITOR", "vi");
        let run = project.exec("git commit --allow-empty", &[]);
        assert_contains!(run.stderr(), "empty commit message");
    }
}

#[test]
fn a_folder_of_the_project_can_be_renamed() {
    for project in everywhere() {
        project.write("src/deep/er/a.txt", "a");
        project.sh("ln -s deep src/link && chmod +x src/deep/er/a.txt && git add -A && git commit -qm Source");
        let script = "git mv src lib && ln lib/link/er/a.txt b.txt && git status --short && find . -path ./.git -prune -o -printf '%p %y %m\\n' | sort";

        assert_eq!(project.exec(script, &[]).ok(), project.sh(script));
    }
}

#[test]
fn renaming_a_folder_fails_just_where_it_would_outside() {
    let renamer = CProgram::new(
        r#"TRY("onto a full folder", rename("a", "b"));
        TRY("into itself", rename("a", "a/inner/a"));
        TRY("onto a file", rename("a", "README.md"));
        TRY("without replacing", renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_NOREPLACE));
        TRY("exchange", renameat2(AT_FDCWD, "b", AT_FDCWD, "c", RENAME_EXCHANGE));
        TRY("by descriptor", renameat(open("a", O_RDONLY), "inner/", open("b", O_RDONLY), "moved"));"#,
    );
    for project in each_tier_and_user!() {
        renamer.install(&project);
        project.commit(&[("a/inner/1", "1"), ("b/2", "2"), ("c/3", "3")]);
        let script = "./program; find a b c | sort";

        assert_eq!(project.exec(script, &[]).ok(), project.sh(script));
    }
}

#[test]
fn renaming_a_folder_does_not_bring_a_hidden_file_to_light() {
    for project in each_tier_and_user!() {
        project.commit(&[("api/main.txt", "main")]);
        project.write("api/.env", SECRET);

        let output = project
            .exec(
                "git mv api moved; cat api/.env moved/.env api/main.txt moved/main.txt; true",
                &[],
            )
            .ok();

        assert_eq!(output, "main");
    }
}

#[test]
fn modes_and_times_can_be_set_and_copied() {
    for project in on_new_and_old_kernels() {
        let script = "mkdir d && echo a > d/a && chmod 751 d/a && touch -d @1000000000 d/a && ln -s a d/link \
            && touch -hd @1200000000 d/link && cp -a d copy && mkdir out && tar c d | tar x -C out \
            && install -m 640 d/a installed && stat -c '%n %a %Y' copy/a copy/link out/d/a && stat -c %a installed";

        assert_eq!(project.exec(script, &[]).ok(), project.sh(script));
    }
}

#[test]
fn terminals_semaphores_devices_and_nameless_files_work() {
    let program = CProgram::new(
        r#"int outer, inner;
        char got, name[64];
        sprintf(name, "/ganger-test-%s", words[1]);
        TRY("terminal", openpty(&outer, &inner, NULL, NULL, NULL));
        TRY("echo", (write(inner, "y", 1), read(outer, &got, 1)));
        TRY("semaphore", sem_open(name, O_CREAT | O_EXCL, 0600, 1) == SEM_FAILED ? -1 : sem_unlink(name));
        TRY("random", read(open("/dev/urandom", O_RDONLY), &got, 1));
        FILE *file = tmpfile();
        TRY("tmpfile", file && putc('y', file) && (rewind(file), getc(file) == 'y') ? 0 : -1);"#,
    );
    for project in on_new_and_old_kernels() {
        program.install(&project);
        let script = format!(
            "./program {}; bash -c 'cat <(echo streams: ok)' > /dev/stdout 2> /dev/null | cat",
            fastrand::u64(..)
        );
        let output = project.exec(&script, &[]).ok();
        assert_eq!(
            succeeded(&output),
            ["terminal", "echo", "semaphore", "random", "tmpfile", "streams"]
        );
    }
}

#[test]
fn a_stream_that_goes_to_a_file_outside_can_be_opened_by_name() {
    for project in each_tier!() {
        assert_eq!(project.exec("echo hello >> /dev/stdout", &[]).ok(), "hello\n");
    }
}

#[test]
fn a_project_whose_path_has_odd_characters_works() {
    for project in each_tier!() {
        project.outside.write("a b,c:d\\e 中/file", "found");
        let odd = project.outside.path("a b,c:d\\e 中");
        assert_eq!(project.exec("cat file && touch new", &["-C", &odd]).ok(), "found");
    }
}

#[test]
fn a_project_in_the_home_folder_or_in_tmp_works() {
    for project in each_tier!() {
        let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
        std::fs::write(in_tmp.path().join("file"), "found").unwrap();
        project.home.write("code/app/file", "found");
        for folder in [&project.home.path("code/app"), in_tmp.path().to_str().unwrap()] {
            assert_eq!(
                project.exec("cat file && touch new ~/new $(mktemp)", &["-C", folder]).ok(),
                "found"
            );
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn python_can_use_pools_threads_terminals_and_its_own_server() {
    const SCRIPT: &str = r#"
import asyncio, http.server, multiprocessing, os, pty, threading, urllib.request

async def ping():
    server = await asyncio.start_server(lambda _, writer: writer.write(b"pong"), "localhost", 0)
    reader, _writer = await asyncio.open_connection(*server.sockets[0].getsockname()[:2])
    return await asyncio.to_thread(bytes.decode, await reader.read(4))

if __name__ == "__main__":
    for method in "fork", "forkserver", "spawn":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    with multiprocessing.Manager() as manager:
        print(list(manager.list([3])), asyncio.run(ping()), os.isatty(pty.openpty()[1]))
    server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(urllib.request.urlopen(f"http://localhost:{server.server_port}/README.md").read())
"#;
    for project in on_new_and_old_kernels() {
        project.write("work.py", SCRIPT);
        assert_eq!(
            project.exec("python3 work.py", &[]).ok(),
            "[1, 2]\n".repeat(3) + "[3] pong True\nb'# A project\\n'\n"
        );
    }
}

#[test]
#[ignore = "needs npm"]
fn npm_test_can_use_node_modules_and_its_own_server() {
    const TEST: &str = r#"
const server = require("http").createServer((_, answer) => answer.end(require("greeting")));
server.listen(0, async () => {
    const answer = await fetch(`http://localhost:${server.address().port}`);
    console.log(await answer.text());
    process.exit();
});
"#;
    for project in each_tier!() {
        project.add_to_path(find_program("npm").unwrap().parent().unwrap());
        project.commit(&[
            ("package.json", r#"{"scripts": {"test": "node test.js"}}"#),
            ("test.js", TEST),
        ]);
        project.write("node_modules/greeting/index.js", "module.exports = 'hello';");
        assert_eq!(project.exec("npm test --silent", &[]).ok(), "hello\n");
    }
}

#[test]
fn a_global_filter_runs_inside_or_stops_the_commit_if_its_command_may_hold_a_secret() {
    for project in each_tier!() {
        project.home.append(
            ".gitconfig",
            &format!("[filter \"Seal\"]\nclean = rev\nrequired\n[filter \"key\"]\nclean = sed s/{SECRET}/x/\nrequired\n"),
        );
        project.write(".gitattributes", "a filter=Seal\nb filter=key\n");
        let script = "echo plain | tee a > b; git add a; git show :a; git add b || echo refused; git config -l";

        let run = project.exec(script, &[]);

        assert!(run.ok().starts_with("nialp\nrefused\n"));
        assert_contains!(run.stderr(), "may hold a secret");
        assert_lacks!(run.ok(), SECRET);
    }
}

#[test]
fn allowed_neighbours_of_the_project_are_where_they_are_outside() {
    for project in each_tier!() {
        project.sh("mkdir ../library ../results; echo found > ../library/file");
        let (read, write) = (project.path("../library"), project.path("../results"));
        let script = "cat ../library/file > ../results/file; touch ../library/new; true";

        project.exec(script, &["--allow-read", &read, "--allow-write", &write]).ok();

        assert_eq!(project.sh("cat ../results/file; ls ../library"), "found\nfile\n");
        assert_eq!(project.exec("ls ../library; readlink ../library; true", &[]).ok(), "");
    }
}

#[test]
fn a_copy_is_never_made_through_the_link_to_a_former_neighbour() {
    let Some(project) = project!().in_tier(Tier::Landlock) else { return };
    let (main, linked) = (project.path(""), project.path("../linked"));
    project.sh("mkdir ../linked");
    project.exec("cat ../project/README.md", &["-C", &linked, "--allow-read", &main]).ok();
    project.sh("git worktree add -q ../linked");

    project.exec("git branch inside", &["-C", &linked]).ok();

    assert_eq!(project.sh("git branch --list inside; git log --format=%s"), "Begin\n");
}

#[test]
fn output_for_an_allowed_folder_in_the_project_is_never_lost_in_a_copy() {
    let Some(project) = project!().in_tier(Tier::Landlock) else { return };
    project.write("results/old", "");
    let run = project.exec("echo ran", &["--allow-write", &project.path("results")]);
    assert_ne!(run.status(), 0);
    assert_contains!(run.stderr(), "works in a copy", "--apply");
}
