//! Lines that the model already has are not sent again.

use super::*;

#[test]
fn only_new_lines_and_new_versions_are_sent() {
    let project = project!();
    project.write("poem", String::from_iter((1..=40).map(|n| format!("verse {n}.\n"))));
    let middle = call("read_file", json!({"path": "./poem", "offset": 11, "limit": 20}));
    let steps = [middle, read("poem"), shell("sed -i 's/verse 1\\./new/' poem"), read("poem")];

    let [_, rest, _, changed] = results(&project, steps);

    assert_contains!(output(&rest), "verse 10.\n[Lines 11-30 have not changed", "]\n31\tverse 31.");
    assert_contains!(output(&changed), "1\tnew", "verse 20.");
}
