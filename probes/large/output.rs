//! A command that prints a great deal, in lines or as one.

use ganger_testkit::{Event, PROMPT, assert_contains, json, write};

use crate::interface::{Interface, open_terminal};
use crate::sheet::Sheet;

const END: &str = "the last words";

pub(crate) fn of_megabytes(sheet: &Sheet, megabytes: usize) {
    for (shape, newline, interfaces) in
        [("lines", "\n", &Interface::ALL[..]), ("one line", " ", &[Interface::CommandLine])]
    {
        sheet.write("megabyte", format!("{:99}{newline}", "Compiling something").repeat(10_000));
        sheet.write("print", format!("cat {}; echo {END}", "megabyte ".repeat(megabytes)));
        print(sheet, shape, interfaces);
    }
}

fn print(sheet: &Sheet, shape: &str, interfaces: &[Interface]) {
    let work = |what: &str| format!("{shape}: {what}");
    let bytes = sheet.floor(&work("count it"), "wc -c", "sh print | wc -c");
    let passed = sheet.time_script(&work("`exec`"), "command line", "$0 exec -- sh print | wc -c");
    assert_eq!(passed, bytes);

    let plan = json!({"tasks": [{"id": "print", "run": "sh print"}]}).to_string();
    let plan = sheet.outside.write("plan.json", plan);
    assert_contains!(sheet.time_ganger(&work("a `run` task"), &["run", &plan]), END);

    sheet.agent([write("note", shape)]);
    let events =
        sheet.time_ganger(&work("a check"), &["-p", PROMPT, "--json", "--check", "sh print"]);
    let mut events = events.lines().map(|line| Event(line.parse().unwrap()));
    let check = events.find(|event| event.matches(&json!({"type": "check"}))).unwrap();
    assert_contains!(check.text("output"), END);

    for interface in interfaces {
        let (work, args) = (work("`execute_command`"), json!({"command": "sh print"}));
        assert_contains!(interface.time_call(sheet, &work, "execute_command", args), END);
    }

    let terminal = open_terminal(sheet, &[]);
    sheet.time(&work("`!command`"), "terminal", || {
        terminal.enter("!sh print; exit 7").shows("exit status: 7");
    });
}
