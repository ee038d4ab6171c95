use super::*;

#[test]
fn an_edit_keeps_the_byte_order_mark_and_each_line_ending() {
    let project = project!();
    project.commit(&[("dos", "\u{FEFF}a\r\nb\r\nc"), ("mixed", "a\r\nb\nc\r\n")]);

    let [seen, _, _, _] = results(
        &project,
        [
            read("dos"),
            edit("dos", "a\nb", "1\n2"),
            edit("dos", "c", "3\n4"),
            edit("mixed", "b", "x\ny"),
        ],
    );

    assert_eq!(output(&seen), "1\ta\n2\tb\n3\tc\n");
    assert_eq!(project.read("dos"), "\u{FEFF}1\r\n2\r\n3\r\n4");
    assert_eq!(project.read("mixed"), "a\r\nx\ny\nc\r\n");
}

#[test]
fn rewriting_a_windows_file_keeps_it_one() {
    let project = project!();
    project.commit(&[("dos", "\u{FEFF}a\r\n")]);

    let [written] = results(&project, [write("dos", "x\ny\n")]);

    assert_contains!(output(&written), "CRLF");
    assert_eq!(project.read("dos"), "\u{FEFF}x\r\ny\r\n");
}

#[test]
fn bytes_in_another_encoding_survive_an_edit_and_stop_a_rewrite() {
    let project = project!();
    project.write("gbk", b"x=1\n\xD6\xD0");

    let [_, rewritten] =
        results(&project, [edit("gbk", "x=1", "x=2"), write("gbk", "x=3\n\u{FFFD}\u{FFFD}")]);

    assert_contains!(failure(&rewritten), "not UTF-8");
    assert_eq!(project.read_bytes("gbk"), b"x=2\n\xD6\xD0");
}

#[test]
fn editing_a_link_to_a_script_changes_the_script_and_keeps_the_link_and_the_mode() {
    let project = project!();
    project.sh("echo 'echo old' > real; chmod 755 real; ln -s real link");

    let [_, listing] = results(&project, [edit("link", "old", "new"), shell("ls -A")]);

    assert_eq!(project.sh("./link; readlink link; stat -c %a real"), "new\nreal\n755\n");
    assert_lacks!(output(&listing), ".tmp");
}

#[test]
fn a_reader_that_holds_the_file_sees_it_wholly_old_while_it_is_replaced() {
    let project = project!();
    project.commit(&[("a", "old\n")]);

    let [_, _, seen] =
        results(&project, [shell("ln a held"), write("a", "new\n"), shell("cat held a")]);

    assert_eq!(output(&seen), "old\nnew\n");
}

#[test]
fn calls_in_one_turn_apply_in_order() {
    let project = project!();
    let turn = write("deep/er/a", "one\n").and(edit("deep/er/a", "one", "two"));

    let [_, _, before, _, after] = results(
        &project,
        [turn.and(read("deep/er/a")).and(edit("deep/er/a", "two", "three")).and(read("deep/er/a"))],
    );

    assert_eq!((output(&before), output(&after)), ("1\ttwo\n", "1\tthree\n"));
}

#[test]
fn a_file_that_changed_since_it_was_read_must_be_read_again() {
    let project = project!();
    project.commit(&[("a", "one\n")]);
    let both = write("a", "lost\n").and(edit("a", "one", "lost"));

    let [_, _, written, edited, _, _] = results(
        &project,
        [read("a"), shell("echo two >> a"), both, read("a"), edit("a", "one", "1")],
    );

    assert_contains!(failure(&written), "changed since");
    assert_contains!(failure(&edited), "changed since");
    assert_eq!(project.read("a"), "1\ntwo\n");
}

#[test]
fn an_edit_that_does_not_match_exactly_once_changes_nothing_and_says_where_to_look() {
    let project = project!();
    project.commit(&[("a", "x = 1\n\tlong_name = 2\nx = 1\naaa\n")]);
    let all = json!({"path": "a", "old_text": "x = 1", "new_text": "y", "replace_all": true});
    let misses = edit("a", "x = 1", "y").and(edit("a", "    long_name = 2", "y"));

    let [twice, indented, overlapping, empty, _] = results(
        &project,
        [misses.and(edit("a", "aa", "y")).and(edit("a", "", "y")), call("edit_file", all)],
    );

    assert_contains!(failure(&twice), "lines 1, 3");
    assert_contains!(failure(&indented), "line 2");
    assert_contains!(failure(&overlapping), "2 times");
    assert_contains!(failure(&empty), "empty");
    assert_eq!(project.read("a"), "y\n\tlong_name = 2\ny\naaa\n");
}

#[test]
fn arguments_that_do_not_fit_are_explained_to_the_model() {
    let project = project!();

    let [incomplete] = results(&project, [call("write_file", json!({"path": "a"}))]);

    assert_contains!(failure(&incomplete), "content");
    assert!(!project.has("a"));
}

#[test]
fn no_write_mixes_utf8_into_another_encoding_or_converts_a_file() {
    let project = project!();
    let (latin, wide) = (b"caf\xE9\nx=1\n", b"\xFF\xFEh\0i\0\r\0\n\0");
    project.write("latin", latin);
    project.write("wide", wide);
    let reads = read("latin").and(read("wide"));
    let edits = edit("latin", "x=1", "x=été").and(edit("wide", "h", "o"));

    let [strays, decoded, refusals @ ..] =
        results::<6>(&project, [reads, edits, write("latin", "été").and(write("wide", "ho"))]);

    assert_contains!(output(&strays), "bytes that are not UTF-8");
    assert_eq!(output(&decoded), "1\thi\n");
    for refusal in &refusals {
        assert_contains!(failure(refusal), "is not UTF-8 text");
    }
    assert_eq!([project.read_bytes("latin"), project.read_bytes("wide")], [&latin[..], wide]);
}

#[test]
fn a_read_that_failed_does_not_count_as_seeing_the_file() {
    let project = project!();
    project.commit(&[("a", "one\n")]);
    let past_the_end = call("read_file", json!({"path": "a", "offset": 9}));

    let [_, _, _, written] =
        results(&project, [read("a"), shell("echo two >> a"), past_the_end, write("a", "1\n")]);

    assert_contains!(failure(&written), "changed since");
    assert_eq!(project.read("a"), "one\ntwo\n");
}
