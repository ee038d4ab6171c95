//! What piles up in the state folder.

use ganger_testkit::{PROMPT, Role, assert_contains, json, write};

use crate::http_client::Server;
use crate::interface::Interface;
use crate::sheet::Sheet;

pub(crate) fn of_runs(sheet: &Sheet, runs: usize) {
    sheet.agent([write("note", "A note.")]);
    sheet.ask(&[]).ended("unverified");
    let real = sheet.journal();
    let real = real.parent().unwrap().display();
    sheet.sh(&format!(
        "for n in $(seq -f %05.0f {}); do cp -r {real} {real}/../20200101-000000-$n; done; sync -f .",
        runs - 1
    ));

    let all = runs.to_string();
    let listed = sheet.time_ganger("list them all", &["runs", "--json", "-n", &all]);
    assert_eq!(listed.lines().count(), runs);
    let server = Server::start(sheet, &[]);
    let listed =
        sheet.time("list them all", "HTTP", || server.get(&format!("/v1/runs?limit={all}")));
    assert_eq!(listed.as_array().unwrap().len(), runs);
    server.process.kill();
    assert_contains!(sheet.time_ganger("`cost`", &["cost"]), "scripted");
    assert_contains!(sheet.time_ganger("`show`", &["show"]), "unverified");

    for interface in [Interface::CommandLine, Interface::Terminal, Interface::Http] {
        let read = interface.time_call(sheet, "one more run", "read_file", json!({"path": "note"}));
        assert_contains!(read, "A note.");
    }
    sheet.sh(r#"rm "$GANGER_HOME/pruned""#);
    sheet.time_ganger("one more run, which prunes", &["exec", "--", "true"]);
    sheet.time_ganger("`clean`", &["clean"]);
    assert_eq!(sheet.ganger(&["runs", "--json"]).ok(), "");
}

pub(crate) fn of_skills_and_facts(sheet: &Sheet, count: usize) {
    let fact = |n| format!("Service {n} is deployed after its migrations, and never on a Friday");
    for n in 0..count {
        let head = format!("---\nname: s{n}\ndescription: Use it to release part {n}.\n---\n");
        sheet.state.write(&format!("skills/s{n}/SKILL.md"), head + &"Take a step.\n".repeat(400));
        sheet.ganger(&["memory", "save", &fact(n + 10)]).ok();
    }

    assert!(sheet.time_ganger("list the skills", &["skill", "list"]).lines().count() > count);
    assert_contains!(sheet.time_ganger("search the facts", &["memory", "search", "15"]), fact(15));
    let model = sheet.agent([]);
    sheet.time_ganger("recall a fact", &["-p", &format!("{PROMPT} Deploy service 15.")]);
    assert!(model.last(Role::Worker).heard(&fact(15)));
    for interface in [Interface::CommandLine, Interface::Terminal] {
        let loaded =
            interface.time_call(sheet, "load a skill", "load_skill", json!({"name": "s5"}));
        assert_contains!(loaded, "Take a step.");
    }
}
