use super::*;

#[test]
fn touching_or_rewriting_the_same_bytes_changes_nothing_and_writes_nothing() {
    for rig in each_kind("echo a > a; mkdir d; echo b > d/b") {
        let workspace = rig.open("run");
        let changes = workspace.work(BARE, "mkdir gone; rmdir gone");
        assert!(!rig.options("run").dir.join("kept").exists());
        assert_eq!(changes, ChangeSet::default());
        assert_eq!(workspace.work(BARE, "touch a; rm -r d; mkdir d; echo b > d/b"), changes);
    }
}

#[test]
fn files_are_changes_or_ignored_or_stay_behind() {
    let furnish = format!(
        r"printf '\357\273\277*.log\r\nbuild/\r\nout/*\r\n' > .gitignore; mkdir -p node_modules/x src build
        echo 1 > node_modules/x/i.js; echo 1 > src/a; echo 1 > build/pinned; echo node_modules > ../exclude
        git init -q; cp ../exclude .git/info; git add -f build/pinned; {GIT}"
    );
    let script = "echo secret.txt >> .gitignore; touch secret.txt a.log src/b.log build/new; echo 2 > build/pinned
        echo 2 > node_modules/x/i.js; mkdir -p src/__pycache__ target env out; touch src/__pycache__/a.pyc out/o
        touch target/CACHEDIR.TAG env/pyvenv.cfg src/CACHEDIR.TAG; mkfifo pipe";
    for rig in each_kind(&furnish) {
        let workspace = rig.open("run");
        let (changes, _) = workspace.work_from(Start::default(), &["src/**", "**"], script);
        let summary = workspace.describe(&changes).unwrap();
        assert_eq!(
            workspace.changed(changes),
            [".gitignore", "build/pinned", "secret.txt", "src/CACHEDIR.TAG"]
        );
        assert_eq!(summary.ignored, ["a.log", "build", "out/o", "src/b.log"]);
        assert_eq!(
            summary.left_behind,
            ["env", "node_modules", "pipe", "src/__pycache__", "target"]
        );

        let named = ["build", "./out/", "./*.log", "node_modules/x/*.js"];
        let (changes, _) = workspace.work_from(Start::default(), &named, script);
        let summary = workspace.describe(&changes).unwrap();
        assert!(workspace.changed(changes).contains(&"node_modules/x/i.js".into()));
        assert_eq!(summary.ignored, ["src/b.log"]);
    }
}

#[test]
fn globs_cover_folders_and_a_bad_one_is_named() {
    let globs = Globs::new(&["./docs/", "src/*.rs", "app/[id]/page.tsx", "**/*.md"]).unwrap();
    for path in ["docs/a/b", "src/a.rs", "app/[id]/page.tsx", "README.md", "a/b.md"] {
        assert!(globs.matches(path), "{path}");
    }
    for path in ["docs2", "src/deep/a.rs", "a/docs/b"] {
        assert!(!globs.matches(path), "{path}");
    }
    for bad in ["src/[a", "../x", "/etc", "{a", "!x", r"src\*"] {
        assert!(Globs::new(&[bad]).unwrap_err().to_string().contains(bad));
    }
}

#[test]
fn globs_read_as_in_a_gitignore_but_writes_takes_a_plain_name_for_one_path() {
    let list = ["*.{lock,sum}, vendor/", "!vendor/ours", "Notes, final.md"];
    let (guarded, writes) = (Globs::new(&list).unwrap(), Globs::of_writes(&list).unwrap());
    for (path, is_guarded, is_written) in [
        ("deep/go.sum", true, true),
        ("vendor/theirs/a", true, true),
        ("deep/vendor/a", true, false),
        ("vendor/ours/a.lock", false, false),
        ("Notes, final.md", true, true),
    ] {
        assert_eq!(
            (guarded.matches(path), writes.matches(path)),
            (is_guarded, is_written),
            "{path}"
        );
    }
}

#[test]
fn secrets_are_hidden_unless_tracked_or_allowed_and_are_never_overwritten() {
    let furnish = format!(
        "mkdir app .cursor; echo sample > .env.example; {GIT}
        for file in .env app/.env.local .mcp.json .cursor/mcp.json; do echo SECRET > $file; done
        git remote add origin https://me:SECRET@example.invalid/r; git config http.extraHeader 'Authorization: SECRET'"
    );
    for rig in each_kind(&furnish) {
        let workspace = rig.open("run");
        let shown = workspace.look(
            BARE,
            "grep -r SECRET . || true; cat .env*; git status -s; git remote get-url origin",
        );
        assert_eq!(shown, "sample\nhttps://example.invalid/r\n");
        let allowed = workspace.view(Start::default(), &["app/.env.local".into()]).unwrap();
        assert_eq!(succeed(&mut inside(&allowed, "grep -rl SECRET .")), "./app/.env.local\n");
        workspace.discard(allowed);

        let changes =
            workspace.work(BARE, "echo mine > .env; rm -r app; grep -rl SECRET . > found || true");
        assert_eq!(workspace.describe(&changes).unwrap().left_behind, [".env"]);
        workspace.landed(changes.tree());
        assert_eq!(rig.sh("cat .env app/.env.local found"), "SECRET\nSECRET\n");
    }
}

#[test]
fn a_hostile_view_lands_only_plain_files_inside_the_project() {
    let script = "rm -r docs; ln -s ../outside docs; echo x > suid; chmod 6755 suid; truncate -s 1T giant
        echo x > shut; mkdir closed; echo x > closed/in; chmod 0 shut closed
        git init -q nested; echo x > nested/file; git init -q --bare bare; mkdir .GIT; touch .GIT/config
        mkdir -p deep/$(printf 'd/%.0s' $(seq 900))";
    for rig in each_kind("mkdir docs ../outside; echo kept | tee docs/kept > ../outside/kept") {
        let workspace = rig.open("run");
        let changes = workspace.work(BARE, script);
        let through = workspace.work(BARE, "echo x > docs/new");
        assert!(matches!(
            workspace.merge(&changes.tree(), &through).unwrap(),
            Merge::Conflict { .. }
        ));
        assert!(workspace.diff_changes(&changes).unwrap().len() < 2000);
        workspace.landed(changes.tree());
        let landed = rig.sh("stat -c '%a %s' suid; stat -c '%b %s' giant; cat shut closed/in; ls -A . nested ../outside");
        let names = ".:\nclosed\ndeep\ndocs\ngiant\nnested\nshut\nsuid\n\n../outside:\nkept\n\nnested:\nfile\n";
        assert_eq!(landed, format!("755 2\n0 1099511627776\nx\nx\n{names}"));
        assert_eq!(
            workspace.land(&through.tree(), Landing::default()).unwrap(),
            Landed::Conflict(vec!["docs/new".into()])
        );
        workspace.tidy();
        assert_eq!(rig.sh("ls ../state/run"), "kept\nlanded.json\n");
    }
}

#[test]
fn a_conflict_comes_back_with_markers_until_it_is_mended() {
    for rig in each_kind("seq 9 > list; echo 1 > doomed") {
        let workspace = rig.open("run");
        let first = workspace.work(BARE, "echo a >> list; rm doomed");
        let second = workspace.work(BARE, "echo b >> list; echo 2 > doomed; touch other");
        assert_eq!(workspace.accept(BARE, first), first.tree());
        let Merge::Conflict { paths, marked } = workspace.merge(&first.tree(), &second).unwrap()
        else {
            panic!()
        };
        assert_eq!(paths, ["doomed", "list"]);
        assert_eq!(workspace.unresolved(&marked).unwrap(), paths);

        let start = Start { tree: first.tree(), carry: Some(marked), setup: None };
        let (mended, _) = workspace.work_from(start, &[], "sed -i '/^[<=>|]/d' list; rm doomed");
        assert!(workspace.unresolved(&mended).unwrap().is_empty());
        assert_eq!(workspace.changed(mended), ["list", "other"]);
        assert_eq!(workspace.look(mended.tree(), "tail -3 list; ls"), "9\na\nb\nlist\nother\n");
    }
}

#[test]
fn restored_and_merged_files_are_newer_than_what_was_built_without_them() {
    for rig in each_kind("echo out > .gitignore; echo 1 > src; echo 1 > test") {
        let workspace = rig.open("run");
        let edit = workspace.work(BARE, "echo 2 | tee src > test; touch -d 2001-01-01 src");
        let build = workspace.work(BARE, "cp src out; touch -d 2099-01-01 out");
        let tree = workspace.accept(workspace.accept(BARE, edit), build);
        rig.sh("touch users-build");
        let tree = workspace.restore(&tree, &BARE, &["test"]).unwrap();
        let shown =
            workspace.look(tree, "find src test -newer out -newer users-build; cat src test");
        assert_eq!(shown, "src\ntest\n2\n1\n");
        let untouched = rig.modified("test");
        workspace.landed(tree);
        assert!(rig.modified("src") > rig.modified("out").max(rig.modified("users-build")));
        assert_eq!(rig.modified("test"), untouched);
    }
}

#[test]
fn a_restored_file_displaces_the_link_or_folder_that_took_its_place() {
    for rig in each_kind("mkdir tests; echo hard | tee tests/a > b") {
        let workspace = rig.open("run");
        let script = "rm -r tests b; mkdir easy b; touch easy/a b/in; ln -s easy tests";
        let tree = workspace.work(BARE, script).tree();
        let tree = workspace.restore(&tree, &BARE, &["tests/a", "b"]).unwrap();
        assert_eq!(workspace.look(tree, "cat tests/a b easy/a"), "hard\nhard\n");
    }
}

#[test]
fn what_setup_makes_is_shown_with_the_views_own_path_and_is_no_change() {
    for rig in each_kind("echo 1 > lock; seq 5 > config") {
        let workspace = rig.open("run");
        let view = workspace.view(Start::default(), &[]).unwrap();
        let script = "mkdir -p venv/bin; touch venv/pyvenv.cfg; pwd > venv/bin/tool; echo 2 > lock; echo 1 > made
            sed -i s/1/local/ config";
        succeed(&mut inside(&view, script));
        let start = Start { setup: Some(workspace.seal_setup(view).unwrap()), ..Start::default() };
        let _other_copy = workspace.view(start, &[]).unwrap();
        let script = r#"test "$(cat venv/bin/tool)" = "$PWD"; cat lock made > seen; touch made; sed -i 5d config"#;
        let (changes, _) = workspace.work_from(start, &[], script);
        workspace.landed(changes.tree());
        assert_eq!(rig.sh("echo * $(cat lock seen config)"), "config lock seen 1 2 1 1 2 3 4\n");
    }
}

#[test]
fn a_copy_points_at_itself_and_is_clean_for_its_next_view() {
    let furnish = r#"mkdir -p .venv/bin .venv/lib/site-packages one two; touch .venv/pyvenv.cfg
        echo "$PWD/src $PWD-other" > .venv/lib/site-packages/app.pth; ln -s "$PWD/one" link
        echo 1 > one/file; echo 2 > two/file; touch -d 2001-01-01 one/file two/file"#;
    let rig = Rig::new(Tier::Off, furnish);
    let workspace = rig.open("run");
    let copy = workspace.look(BARE, "pwd");
    let (copy, project) = (copy.trim(), rig.project.display());
    let shown = workspace
        .look(BARE, "cat .venv/lib/site-packages/app.pth; readlink link; rm -r two; mv one two");
    assert_eq!(shown, format!("{copy}/src {project}-other\n{copy}/one\n"));
    rig.sh("echo 3 > one/file");
    assert_eq!(
        rig.open("next").look(BARE, "pwd; cat one/file two/file"),
        format!("{copy}\n3\n2\n")
    );
    let changes = workspace.work(BARE, r#"ln -s "$PWD/two" made"#);
    workspace.landed(changes.tree());
    assert_eq!(rig.sh("readlink made"), format!("{project}/two\n"));
}

#[test]
fn a_view_that_a_killed_run_left_is_sealed_by_the_next_and_by_no_other() {
    for rig in each_kind("echo 1 > a") {
        let view = rig.open("run").view(Start::default(), &[]).unwrap();
        succeed(&mut inside(&view, "echo 2 > a"));
        let id: ViewId = serde_json::from_str(&serde_json::to_string(&view.id()).unwrap()).unwrap();
        drop(view);
        assert_eq!(rig.open("other").look(BARE, "cat a"), "1\n");

        let (workspace, writes) = (rig.open("run"), Globs::default());
        assert_eq!(
            workspace.recover(&ViewId { boot: Some(handles::Id::new()), ..id }, &writes).unwrap(),
            None
        );
        let changes = workspace.recover(&id, &writes).unwrap().unwrap();
        assert_eq!(workspace.look(changes.tree(), "cat a"), "2\n");
        assert_eq!(workspace.recover(&id, &writes).unwrap(), Some(changes));
    }
}

#[test]
fn a_long_chain_has_few_layers() {
    let rig = Rig::new(Tier::Namespaces, "");
    let workspace = rig.open("run");
    let (mut tree, mut most) = (BARE, 0);
    for number in 0..150 {
        let view = workspace.view(Start { tree, ..Start::default() }, &[]).unwrap();
        let Mount::Overlay { layers, upper, .. } = &view.mounts().mounts[0] else { panic!() };
        let files = layers.iter().map(|layer| fs::read_dir(layer).unwrap().count());
        assert_eq!(files.sum::<usize>(), number);
        most = most.max(layers.len());
        fs::write(upper.join(number.to_string()), "x").unwrap();
        tree = workspace.seal(view, &Globs::default()).unwrap().tree();
    }
    assert!(most <= 17, "{most}");
}

#[test]
fn the_home_folder_and_a_project_that_holds_the_state_are_refused() {
    let rig = Rig::new(Tier::Off, "");
    let refusal = |options| Workspace::open(options).unwrap_err();
    assert!(matches!(
        refusal(Options { home: rig.project.clone(), ..rig.options("run") }),
        Error::TooWide(_)
    ));
    assert!(matches!(
        refusal(Options { project: "/".into(), ..rig.options("run") }),
        Error::TooWide(_)
    ));
    let inside = Options { dir: rig.project.join("state/run"), ..rig.options("run") };
    assert!(matches!(refusal(inside), Error::StateInProject(_)));
}

#[test]
fn a_repository_of_dotfiles_does_not_bring_the_home_folder_into_view() {
    let rig =
        Rig::new(Tier::Off, "mkdir ../home; cd ../home; git init -q; mkdir app; touch private");
    let options = Options { project: rig.root.path().join("home/app"), ..rig.options("run") };
    assert_eq!(Workspace::open(options).unwrap().look(BARE, "ls -A .."), "app\n");
}
