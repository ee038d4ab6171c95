//! The native worker's tools. A new one is a variant of [`Tool`], an arm of [`Tools::call`] and
//! a function.

mod edit;
mod files;
mod grep;
mod jobs;
mod ledger;
mod list;
mod navigation;
mod project;
mod read;
mod scaffold;
mod shell;

use std::io;

use ganger_protocol::link::{Assignment, Call};
use ganger_protocol::tools::{GiveUp, Tool};
use serde::Deserialize;
use serde_json::Value;

use files::Files;
use ledger::Ledger;
use navigation::Navigator;
pub(crate) use navigation::search;
use project::Project;
use shell::Shell;

use crate::diagnostics::Diagnostics;
use crate::walk;

/// What the model is told. A failure is a result like any other, and ends nothing.
pub(crate) type Outcome = Result<String, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The path, as the model wrote it, lies outside the project.
    Outside(String),
    Other(String),
}

impl Failure {
    pub(crate) fn into_text(self) -> String {
        match self {
            Self::Outside(path) => format!(
                "Denied: {path} is outside the project. This is a fixed limit, so do not try it \
                 again. Work inside the project, or give up if the task cannot be done there."
            ),
            Self::Other(text) => text,
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Other(error.to_string())
    }
}

pub(crate) fn fail<T>(text: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Other(text.into()))
}

pub(crate) struct Tools {
    project: Project,
    files: Files,
    ledger: Ledger,
    shell: Shell,
    navigator: Navigator,
    diagnostics: Option<Diagnostics>,
    read_only: bool,
}

impl Tools {
    /// Tools for the project in the working directory.
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            project: Project::at(std::env::current_dir()?),
            files: Files::default(),
            ledger: Ledger::default(),
            shell: Shell::default(),
            navigator: Navigator::default(),
            diagnostics: None,
            read_only: true,
        })
    }

    pub(crate) fn take_up(&mut self, task: &Assignment) {
        self.read_only = task.read_only;
        self.project.readable.clone_from(&task.readable);
        self.diagnostics = task.diagnostics.then(|| self.diagnostics.take().unwrap_or_default());
        self.forget_what_was_sent();
    }

    pub(crate) fn forget_what_was_sent(&self) {
        self.ledger.clear();
    }

    pub(crate) fn call(&self, call: &Call) -> Outcome {
        let Self { project, files, ledger, shell, navigator, read_only, .. } = self;
        let Call { id, tool: name, args, attachment, .. } = call;
        let Some(tool) = Tool::named(name) else {
            return fail(format!("There is no tool named {name}."));
        };
        match tool {
            Tool::WriteFile | Tool::EditFile | Tool::CopySkillResource | Tool::CreateProject
                if *read_only =>
            {
                fail("This task is read-only.")
            }
            Tool::ReadFile => read::read_file(project, files, ledger, id, parse(args)?),
            Tool::WriteFile => Ok(self.diagnose(edit::write_file(project, files, parse(args)?)?)),
            Tool::EditFile => Ok(self.diagnose(edit::edit_file(project, files, parse(args)?)?)),
            Tool::ListDir => list::list_dir(project, parse(args)?),
            Tool::GlobFiles => list::glob_files(project, parse(args)?),
            Tool::GrepCode => grep::grep_code(project, parse(args)?),
            Tool::SearchCode => navigator.search_code(project, parse(args)?),
            Tool::RepoMap => navigator.repo_map(project, parse(args)?),
            Tool::DocumentSymbols => navigation::document_symbols(project, parse(args)?),
            Tool::CreateProject => scaffold::create_project(project, parse(args)?),
            Tool::ExecuteCommand => {
                let output = shell.execute_command(parse(args)?)?;
                Ok(output
                    + &self.diagnostics.as_ref().map(Diagnostics::overdue).unwrap_or_default())
            }
            Tool::BackgroundJob => shell.jobs.background_job(parse(args)?),
            Tool::CopySkillResource => {
                edit::copy_skill_resource(project, attachment.as_ref(), parse(args)?)
            }
            Tool::GiveUp => Ok(parse::<GiveUp>(args)?.reason),
        }
    }

    fn diagnose(&self, edit::Written { summary, path, old, new }: edit::Written) -> String {
        let Some(diagnostics) = &self.diagnostics else { return summary };
        summary + &diagnostics.after_edit(self.project.root(), &path, &old, &new)
    }
}

impl crate::native::Surroundings for Tools {
    fn fingerprint(&self) -> u64 {
        walk::fingerprint(self.project.root())
    }

    fn pauses(&self) -> u64 {
        self.shell.pauses()
    }

    fn has_background_job(&self) -> bool {
        self.shell.has_background_job()
    }
}

fn parse<'a, T: Deserialize<'a>>(args: &'a Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(args)
        .or_else(|error| fail(format!("The arguments do not fit: {error}.")))
}
