//! Running things in a project.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::Project;
use crate::run::Run;

/// What [`Project::ask`] asks for.
pub const PROMPT: &str = "Carry out the errand.";

/// Only the methods named `start…` and `spawn` return before the end.
impl Project {
    /// The binary, where the project's user can run it.
    pub fn binary(&self) -> PathBuf {
        self.owner.ids().map_or(self.binary.clone().into(), |_| self.root.path().join("ganger"))
    }

    /// Any program as the user would start it: in the project, with only its environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.env.lock().unwrap());
        command.current_dir(&self.dir).stdin(Stdio::null());
        if let Some((user, group)) = self.owner.ids() {
            command.uid(user).gid(group);
        }
        command
    }

    /// A ganger command, to adjust and then [spawn](Self::spawn).
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.binary());
        command.args(args);
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Run {
        let run = Run::spawn(command);
        self.runs.lock().unwrap().push(run.clone());
        run
    }

    /// A shell script outside any sandbox. It must succeed; its output is returned.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.spawn(self.program("sh").args(["-c", script])).ok()
    }

    /// The journal of the latest run.
    #[track_caller]
    pub fn journal(&self) -> PathBuf {
        let journals = self.sh(r#"ls "$GANGER_HOME"/projects/*/runs/*/journal.jsonl"#);
        journals.lines().last().unwrap().into()
    }

    pub fn start(&self, args: &[&str]) -> Run {
        self.spawn(&mut self.command(args))
    }

    #[track_caller]
    pub fn ganger(&self, args: &[&str]) -> Run {
        self.start(args).wait()
    }

    /// `ganger ARGS < FILE`.
    #[track_caller]
    pub fn ganger_reading(&self, input: impl AsRef<[u8]>, args: &[&str]) -> Run {
        let input = File::open(self.outside.write("stdin", input)).unwrap();
        self.spawn(self.command(args).stdin(input)).wait()
    }

    /// `ganger -p PROMPT --json FLAGS`.
    pub fn start_ask(&self, flags: &[&str]) -> Run {
        self.start(&[&["-p", PROMPT, "--json"], flags].concat())
    }

    #[track_caller]
    pub fn ask(&self, flags: &[&str]) -> Run {
        self.start_ask(flags).wait()
    }

    /// `ganger run FILE --json FLAGS`, for a whole plan or just a list of tasks.
    pub fn start_plan(&self, plan: Value, flags: &[&str]) -> Run {
        let plan = if plan.is_array() { json!({"tasks": plan}) } else { plan };
        let name = format!("plan-{}.json", self.runs.lock().unwrap().len());
        self.start(
            &[&["run", &self.outside.write(&name, plan.to_string()), "--json"], flags].concat(),
        )
    }

    #[track_caller]
    pub fn run_plan(&self, plan: Value, flags: &[&str]) -> Run {
        self.start_plan(plan, flags).wait()
    }

    /// `ganger exec FLAGS -- sh -c SCRIPT`.
    pub fn start_exec(&self, script: &str, flags: &[&str]) -> Run {
        self.start(&[&["exec"], flags, &["--", "sh", "-c", script]].concat())
    }

    #[track_caller]
    pub fn exec(&self, script: &str, flags: &[&str]) -> Run {
        self.start_exec(script, flags).wait()
    }
}
