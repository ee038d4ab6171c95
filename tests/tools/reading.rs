use super::*;

#[test]
fn a_long_file_comes_in_parts_that_say_how_to_go_on() {
    let project = project!();
    project.sh("seq 3000 > long");
    let from = |offset| call("read_file", json!({"path": "long", "offset": offset, "limit": 2}));

    let [start, end, past] = results(&project, [read("long").and(from(2999)).and(from(3001))]);

    assert_contains!(output(&start), "\n2000\t2000\n[3000 lines", "offset 2001");
    assert_eq!(output(&end), "2999\t2999\n3000\t3000\n");
    assert_contains!(failure(&past), "3000");
}

#[test]
fn a_line_of_three_megabytes_is_clipped_around_what_was_looked_for() {
    let project = project!();
    let half = "中".repeat(500_000);
    project.write("wide", format!("x{half}NEEDLE{half}\n"));

    let [seen, found] = results(&project, [read("wide").and(grep(json!({"pattern": "NEEDLE"})))]);

    assert_contains!(output(&found), "中NEEDLE中");
    for text in [output(&seen), output(&found)] {
        assert_contains!(text, "clipped", "3000007 bytes");
        assert_lacks!(text, "\u{FFFD}");
        assert!(text.len() < 3000);
    }
}

#[test]
fn pipes_folders_and_giant_binaries_are_refused_or_passed_over() {
    let project = project!();
    let make = shell("mkfifo pipe; truncate -s 1G giant");
    let look = read("pipe").and(write("pipe", "x")).and(read(".")).and(read("giant"));

    let [_, piped, written, folder, giant, found, _] = results(
        &project,
        [make, look.and(grep(json!({"pattern": "A project"}))), shell("rm pipe giant")],
    );

    assert_contains!(failure(&piped), "not a regular file");
    assert_contains!(failure(&written), "not a regular file");
    assert_contains!(failure(&folder), "folder");
    assert_contains!(failure(&giant), "binary");
    assert_eq!(output(&found), "README.md:1:# A project\n");
}

#[test]
fn a_search_covers_dot_files_and_skips_ignored_ones_unless_they_are_named() {
    for project in [project!(), project!().without_git()] {
        for name in [".github/ci.yml", "build/out.rs", "src/a.rs"] {
            project.write(name, "before\r\nneedle\r\n");
        }
        let turn = grep(json!({"pattern": "^needle$"}))
            .and(grep(json!({"pattern": "needle", "path": "build"})))
            .and(grep(json!({"pattern": "(?i)NEEDLE", "glob": "*.rs", "context": 1})))
            .and(grep(json!({"pattern": "needle("})));

        let [all, named, narrowed, broken] = results(&project, [turn]);

        assert_eq!(output(&all), ".github/ci.yml:2:needle\nsrc/a.rs:2:needle\n");
        assert_eq!(output(&named), "build/out.rs:2:needle\n");
        assert_eq!(output(&narrowed), "src/a.rs-1-before\nsrc/a.rs:2:needle\n");
        assert_contains!(failure(&broken), "unclosed group");
    }
}

#[test]
fn a_search_with_too_many_matches_gives_the_first_by_path_and_counts_the_rest() {
    let project = project!();
    project.sh("for n in $(seq 100 199); do yes needle | head -300 > f$n; done");

    let [found] = results(&project, [grep(json!({"pattern": "needle"}))]);

    let shown = output(&found).matches(":needle\n").count();
    assert!(output(&found).starts_with("f100:1:needle\n") && output(&found).len() < 25_000);
    assert_contains!(output(&found), format!("[{} more lines", 30_000 - shown));
}

#[test]
fn globs_and_listings_find_files_as_a_model_asks_for_them() {
    let project = project!();
    project.commit(&[("a.c", ""), ("src/b.c", ""), ("src/deep/c.h", ""), ("build/d.c", "")]);
    let turn = glob("*.c").and(glob("./src/*.{c,h}")).and(glob("src/**/*.h")).and(glob("build/*"));

    let [anywhere, one_level, deep, ignored, none, listed] =
        results(&project, [turn.and(glob("*.rs")).and(call("list_dir", json!({"path": "src"})))]);

    assert_eq!(output(&anywhere), "a.c\nsrc/b.c\n");
    assert_eq!(output(&one_level), "src/b.c\n");
    assert_eq!(output(&deep), "src/deep/c.h\n");
    assert_eq!(output(&ignored), "build/d.c\n");
    assert_contains!(output(&none), "No file matches.");
    assert_eq!(output(&listed), "b.c\ndeep/");
}

#[test]
fn the_model_gets_the_results_of_many_reads_in_the_order_of_its_calls() {
    let project = project!();
    let names = Vec::from_iter((0..12).map(|n| format!("file-{n}")));
    for (n, name) in names.iter().enumerate() {
        project.write(name, format!("{name}{}", "\n".repeat(400_000 >> n)));
    }
    let first_line = |name| call("read_file", json!({"path": name, "limit": 1}));
    let model = project.agent([names.iter().map(first_line).reduce(Reply::and).unwrap()]);

    project.ask(&ONCE).ended("unverified");

    let request = model.last(Role::Worker);
    let told = request.results().into_iter().map(|text| &text.lines().next().unwrap()[2..]);
    assert_eq!(Vec::from_iter(told), names);
}

#[test]
fn the_end_of_a_very_long_file_can_be_read_and_edited() {
    let project = project!();
    project.sh("yes \"$(printf %0999d 0)\" | head -n 34000 > long; echo last >> long");
    let end = call("read_file", json!({"path": "long", "offset": 34_001}));

    let [end, edited] = results(&project, [end, edit("long", "last", "final")]);

    assert_eq!(output(&end), "34001\tlast\n");
    assert_contains!(output(&edited), "line 34001");
}

#[test]
fn an_empty_search_says_that_it_skipped_ignored_files_and_naming_them_finds_them() {
    let project = project!();
    project.commit(&[(".gitignore", "lib/**\n*.gen\n")]);
    project.write("lib/deep/a.py", "needle\n");
    project.write("b.gen", "");
    let by_name = call("search_code", json!({"query": "needle", "mode": "text"}));
    let blind = grep(json!({"pattern": "needle"})).and(glob("*.py")).and(by_name);
    let named = grep(json!({"pattern": "needle", "path": "lib"})).and(glob("b.gen"));

    let [empty @ .., folder, file] = results::<5>(&project, [blind, named]);

    for result in &empty {
        assert_contains!(output(result), "git ignores were skipped");
    }
    assert_eq!([output(&folder), output(&file)], ["lib/deep/a.py:1:needle\n", "b.gen\n"]);
}

#[test]
fn a_committed_file_is_searched_once_whatever_the_ignore_rules_say() {
    for project in each_tier!() {
        project.commit(&[("a.py", "needle\n"), ("lib/b.py", "needle\n"), ("lib/gone.py", "")]);
        project.commit(&[(".gitignore", "lib/\n")]);
        project.sh("rm lib/gone.py; echo needle > lib/made.txt");
        let uses = call("search_code", json!({"query": "needle", "mode": "references"}));
        let named = grep(json!({"pattern": "needle", "path": "lib"}));
        let steps = [grep(json!({"pattern": "needle"})), glob("*.py"), uses, named];

        let [lines, files, uses, named] = results(&project, steps);

        assert_eq!(output(&lines), "a.py:1:needle\nlib/b.py:1:needle\n");
        assert_eq!(output(&files), "a.py\nlib/b.py\n");
        assert_contains!(output(&uses), "lib/b.py:1");
        assert_eq!(output(&named), "lib/b.py:1:needle\nlib/made.txt:1:needle\n");
    }
}

#[test]
fn a_list_of_globs_is_refused_with_the_way_to_write_it() {
    let search = |glob| grep(json!({"pattern": "project", "glob": glob}));
    let [list, braces] = results(&project!(), ["*.md,*.go", "{*.md,*.go}"].map(search));
    assert_contains!(failure(&list), "braces");
    assert_contains!(output(&braces), "README.md:1:");
}

#[test]
fn a_glob_can_leave_files_out_and_can_name_a_folder_with_brackets() {
    let project = project!();
    project.commit(&[("app/[id]/page.tsx", "x1"), ("app/[my-id]/a.go", "x2")]);
    let without = |glob| grep(json!({"pattern": "^x", "glob": glob}));
    let steps =
        [without("!*.go"), without("!app/"), glob("app/[id]/*.tsx"), glob("**/[my-id]/a.go")];

    let [no_go, no_app, page, no_class] = results(&project, steps);

    assert_eq!(output(&no_go), "app/[id]/page.tsx:1:x1\n");
    assert_contains!(output(&no_app), "No line matches");
    assert_eq!([output(&page), output(&no_class)], ["app/[id]/page.tsx\n", "app/[my-id]/a.go\n"]);
}
