//! A small edit and a search in a repository of the sources that cargo has downloaded.

use std::env;

use ganger_testkit::{Tier, assert_contains, json};

use crate::interface::Interface;
use crate::sheet::Sheet;

const RARE: &str = "a phrase that no crate has";

pub(crate) fn of_real_files(sheet: &Sheet, files: usize) {
    furnish(sheet, files);
    sheet.floor("see what has changed", "git status", "git status --short");
    sheet.time_ganger("`exec -- true`", &["exec", "--", "true"]);

    sheet.floor("copy it", "cp", "cp -a . ../outside/copy");
    write(sheet, "first turn, which copies it", Interface::Terminal);
    for interface in Interface::ALL {
        write(sheet, "write a file", interface);
    }

    sheet.floor("search", "git grep", &format!("git grep '{RARE}'"));
    for interface in [Interface::CommandLine, Interface::Mcp] {
        let found = interface.time_call(sheet, "search", "grep_code", json!({"pattern": RARE}));
        assert_contains!(found, "rare.txt:1:");
    }

    sheet.set_env("GANGER_SANDBOX", Tier::Landlock.name());
    sheet.time_ganger("`landlock`: first view, which copies it", &["exec", "--", "true"]);
    for interface in [Interface::CommandLine, Interface::Mcp] {
        write(sheet, "`landlock`: write a file", interface);
    }
    let status = ["exec", "--", "git", "status", "--short"];
    assert_contains!(sheet.time_ganger("`landlock`: `git status`", &status), "?? note");
}

/// Leaves out the few large files, which are mostly generated and would be most of the bytes.
fn furnish(sheet: &Sheet, files: usize) {
    let cargo =
        env::var_os("CARGO_HOME").map_or(env::home_dir().unwrap().join(".cargo"), Into::into);
    sheet.sh(&format!(
        "cd '{}'; find . -type f -size -256k -print0 | sort -z | head -zn {files} |
        tar -c --null -T - | tar -x --no-same-owner -C '{}'",
        cargo.join("registry/src").display(),
        sheet.path(""),
    ));
    sheet.write("rare.txt", RARE);
    // Git reads a file again and again if it is as new as the index. The threshold makes one pack.
    sheet.sh(
        "sleep 1; git -c core.bigFileThreshold=1 -c pack.compression=0 add -Af; git commit -qm Add",
    );
    let found = sheet.sh("git ls-files").lines().count();
    if found < files {
        eprintln!("cargo has downloaded only {found} files");
    }
}

fn write(sheet: &Sheet, work: &str, interface: Interface) {
    let content = fastrand::u64(..).to_string();
    let args = json!({"path": "note", "content": content});
    assert_contains!(interface.time_call(sheet, work, "write_file", args), "note");
    assert_eq!(sheet.read("note") == content, interface != Interface::Batch);
}
