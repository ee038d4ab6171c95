//! One long text file.

use std::fs::File;

use ganger_testkit::{Role, assert_contains, json};

use crate::interface::Interface;
use crate::sheet::Sheet;

const LINES_PER_MEGABYTE: usize = 25_000;

pub(crate) fn of_megabytes(sheet: &Sheet, megabytes: usize) {
    let lines = megabytes * LINES_PER_MEGABYTE;
    sheet.sh(&format!("seq -f 'line %07.0f of a long, plain text file' {lines} > long"));
    sheet.sh("sleep 1; git -c core.compression=0 add long; git commit -qm Add");
    read(sheet, lines);
    edit(sheet, lines);
    merge(sheet, lines);
}

fn read(sheet: &Sheet, lines: usize) {
    let last = format!("line {lines:07}");
    sheet.floor("find the last line", "grep", &format!("grep -n '{last}' long"));
    for (work, tool, args) in [
        ("find the last line", "grep_code", json!({"pattern": last})),
        ("read the last line", "read_file", json!({"path": "long", "offset": lines})),
    ] {
        for interface in [Interface::CommandLine, Interface::Terminal, Interface::Mcp] {
            assert_contains!(interface.time_call(sheet, work, tool, args.clone()), last);
        }
    }
    let model = sheet.agent([]);
    sheet.time_ganger("mention it", &["-p", "Look at @long"]);
    assert!(model.last(Role::Worker).heard("line 0000001"));

    let counted =
        sheet.time_script("pipe it to `exec`", "command line", "cat long | $0 exec -- wc -l");
    assert_eq!(counted.trim(), lines.to_string());
    let mut ask = sheet.command(&["-p", "Look at this"]);
    ask.stdin(File::open(sheet.path("long")).unwrap());
    let asked =
        sheet.time("add it to a prompt, or refuse", "command line", || ask.output().unwrap());
    let is_refused = String::from_utf8_lossy(&asked.stderr).contains("over the limit");
    assert!(is_refused || model.last(Role::Worker).heard(&last));
}

fn edit(sheet: &Sheet, lines: usize) {
    let script = "sed s/^line.0000001/edited/ long > ../outside/long; sync ../outside/long";
    sheet.floor("edit a line", "sed, sync", script);
    for (before, interface) in [Interface::CommandLine, Interface::Mcp].into_iter().enumerate() {
        let old = format!("line {:07}", lines - 10 - before);
        let args = json!({"path": "long", "old_text": old, "new_text": "edited"});
        interface.time_call(sheet, "edit a line", "edit_file", args);
    }
    assert_eq!(sheet.sh("tail -20 long | grep -c edited"), "2\n");
}

/// A run edits the first line, and the user the last.
fn merge(sheet: &Sheet, lines: usize) {
    sheet.sh("cp long ../outside/base; sed 1s/line/ours/ long > ../outside/ours");
    sheet.exec("sed -i 1s/line/ours/ long", &[]).ok();
    sheet.sh(&format!("sed -i {lines}s/line/mine/ long"));
    let ends = || sheet.sh("head -c 4 long; tail -1 long | head -c 4");

    sheet.floor("diff", "git diff", "! git diff --no-index ../outside/base ../outside/ours");
    assert_contains!(sheet.time_ganger("diff", &["diff"]), "+ours 0000001");
    let script = "git merge-file -p ../outside/ours ../outside/base long > ../outside/merged";
    sheet.floor("merge and land", "git merge-file", script);
    sheet.time_ganger("merge and land", &["apply"]);
    assert_eq!(ends(), "oursmine");
    sheet.time_ganger("undo", &["undo"]);
    assert_eq!(ends(), "linemine");
}

/// A run changes every line but the first few, as a formatter may, and the user edits the first.
pub(crate) fn rewritten(sheet: &Sheet, lines: usize) {
    sheet.sh(&format!("seq -f 'line %.0f' {lines} | tee ../outside/base > long"));
    let rewrite = "sed -i '5,$s/line/LINE/' long";
    sheet.exec(rewrite, &[]).ok();
    sheet.sh(&format!("sed -i 1s/line/mine/ long; cd ../outside; cp base long; {rewrite}"));

    sheet.floor("diff", "git diff", "! git diff --no-index ../outside/base ../outside/long");
    assert_eq!(sheet.time_ganger("diff", &["diff"]).matches("+LINE").count(), lines - 4);
    let script = "git merge-file -p long ../outside/base ../outside/long";
    let merged = sheet.floor("merge and land", "git merge-file", script);
    sheet.time_ganger("merge and land", &["apply"]);
    assert!(sheet.read("long") == merged);
}
