//! The native worker's tools. A new one is a variant of [`Tool`], an arm of [`Tools::call`] and
//! a function.

mod edit;
mod files;
mod grep;
mod list;
mod project;
mod read;
mod shell;
mod walk;

use std::io;

use ganger_protocol::tools::{GiveUp, Tool};
use serde::Deserialize;
use serde_json::Value;

use files::Files;
use project::Project;
use shell::Shell;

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

fn fail<T>(text: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Other(text.into()))
}

pub(crate) struct Tools {
    project: Project,
    files: Files,
    shell: Shell,
    read_only: bool,
}

impl Tools {
    /// Tools for the project in the working directory.
    pub(crate) fn new(read_only: bool) -> io::Result<Self> {
        let project = Project::at(std::env::current_dir()?);
        Ok(Self { project, files: Files::default(), shell: Shell::default(), read_only })
    }

    pub(crate) fn call(&self, name: &str, args: &Value) -> Outcome {
        let Self { project, files, shell, read_only } = self;
        let Some(tool) = Tool::named(name) else {
            return fail(format!("There is no tool named {name}."));
        };
        match tool {
            Tool::WriteFile | Tool::EditFile if *read_only => fail("This task is read-only."),
            Tool::ReadFile => read::read_file(project, files, parse(args)?),
            Tool::WriteFile => edit::write_file(project, files, parse(args)?),
            Tool::EditFile => edit::edit_file(project, files, parse(args)?),
            Tool::ListDir => list::list_dir(project, parse(args)?),
            Tool::GlobFiles => list::glob_files(project, parse(args)?),
            Tool::GrepCode => grep::grep_code(project, parse(args)?),
            Tool::ExecuteCommand => shell.execute_command(parse(args)?),
            Tool::GiveUp => Ok(parse::<GiveUp>(args)?.reason),
        }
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
    T::deserialize(args).or_else(|error| fail(format!("The arguments do not fit: {error}.")))
}
