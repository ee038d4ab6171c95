//! Calls that a model gets slightly wrong.

use super::*;

#[test]
fn a_number_or_boolean_is_taken_in_any_spelling_and_a_wrong_type_is_named() {
    let project = project!();
    project.write("a.txt", "a\nb\nb\n");
    let steps = [
        call("read_file", json!({"path": "a.txt", "offset": "2", "limit": 1.0})),
        call(
            "edit_file",
            json!({"path": "a.txt", "old_text": "b", "new_text": "2", "replace_all": "True"}),
        ),
        call("write_file", json!({"path": "a.txt", "content": {"a": 1}})),
        call("read_file", json!({"file_path": "a.txt"})),
        call("read_file", json!({"path": "a.txt", "offset": -3})),
    ];

    let [page, _, object, misnamed, negative] = results(&project, steps);

    assert!(output(&page).starts_with("2\tb\n["));
    assert_eq!(project.read("a.txt"), "a\n2\n2\n");
    assert_contains!(failure(&object), "`content` must be of the type string");
    assert_contains!(failure(&misnamed), "`path` is missing", "offset");
    assert_contains!(failure(&negative), "offset: invalid value");
}

#[test]
fn an_argument_that_a_tool_lacks_stops_a_change_and_is_named_after_a_read() {
    let project = project!();
    project.write("a.txt", "kept\n");
    let steps = [
        call("write_file", json!({"path": "a.txt", "content": "more\n", "append": true})),
        call("execute_command", json!({"command": "rm a.txt", "cwd": "build"})),
        call(
            "execute_command",
            json!({"command": "cat a.txt", "description": "Look", "cwd": null}),
        ),
        grep(json!({"pattern": "KEPT", "output_mode": "content", "-i": true})),
        call("read_file", json!({"file_path": "a.txt"})),
    ];
    let model = project.agent(steps);

    project.ask(&ONCE).ended("unverified");

    let request = model.last(Role::Worker);
    let results = request.results();
    assert_contains!(results[0], "there is no `append`");
    assert_contains!(results[1], "there is no `cwd`");
    assert_eq!(results[2], "kept\n");
    assert_contains!(results[3], "No line matches", "`output_mode`, `-i` had no effect");
    assert_lacks!(results[4], "had no effect");
}

#[test]
fn an_argument_that_asks_for_nothing_is_left_out_unless_it_is_required() {
    let project = project!();
    project.write("a.txt", "ab\n");
    let steps = [
        call("edit_file", json!({"path": "a.txt", "old_text": "a", "new_text": ""})),
        call("execute_command", json!({"command": "cat a.txt", "workdir": "", "timeout": ""})),
        call("execute_command", json!({"command": "cat a.txt", "cwd": "."})),
        grep(json!({"pattern": "b", "context": ""})),
    ];

    let [_, blank, here, found] = results(&project, steps);

    assert_eq!([output(&blank), output(&here)], ["b\n"; 2]);
    assert_contains!(output(&found), "a.txt");
}

#[test]
fn a_search_in_a_folder_that_is_not_there_says_so() {
    let steps = [
        call("glob_files", json!({"pattern": "*.py", "path": "scr"})),
        call("repo_map", json!({"path": "scr"})),
    ];

    for end in results::<2>(&project!(), steps) {
        assert_contains!(failure(&end), "scr: No such file");
    }
}
