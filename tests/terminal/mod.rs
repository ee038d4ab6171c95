//! The interactive terminal, driven through a pseudo-terminal.

mod commands;
mod teams;
mod turns;
mod typing;

use ganger_testkit::*;

const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const CTRL_C: &str = "\x03";
const CTRL_O: &str = "\x0f";
/// What an empty prompt says in ReAct mode, while nothing is going on.
const READY: &str = "a task, a /command";

fn open(project: &Project, args: &[&str]) -> Terminal {
    let terminal = Terminal::start(project, args, 100);
    terminal.shows(READY);
    terminal
}

fn leave(mut terminal: Terminal) {
    terminal.enter("/exit");
    assert_eq!(terminal.status(), Some(0));
    assert!(terminal.is_restored());
}
