use std::path::PathBuf;

use ganger_runtime::pipeline::skills::{self, Skill, Skills, Source};

use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::table::{Cell, Table, plain};
use crate::screen::{self, Look, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// List the skills that this project has (the default)
    List,
    /// Print a skill's instructions and the names of its files
    Show {
        /// Its name in `ganger skill list`
        name: String,
    },
    /// Offer a skill again
    On {
        /// Its name in `ganger skill list`
        name: String,
    },
    /// Stop offering a skill, in every project
    Off {
        /// Its name in `ganger skill list`
        name: String,
    },
    /// Check that skills can be loaded
    Validate {
        /// A skill, or a folder of skills [default: all that this project has]
        path: Option<PathBuf>,
    },
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        screen::print(self.lines(here, Look::of_stdout())?)?;
        Ok(status::OK)
    }

    pub(crate) fn lines(self, here: &Here, look: Look) -> Result<Vec<String>> {
        let skills = here.runtime.skills(&here.project);
        let named = |name: &str| {
            let hint = |why| Error::refused(format_args!("{why}; see `ganger skill list`"));
            skills.get(name).map_err(hint)
        };
        let switch = |name: &str, on| {
            let (name, config) = (&named(name)?.manifest.name, &here.host().config);
            skills::switch(config, name, on).map_err(Error::at(config.display()))?;
            let state = if on { "on" } else { "off" };
            Ok(vec![look.paint(Tone::Plain, format_args!("{name} is {state}"))])
        };
        match self.verb.unwrap_or(Verb::List) {
            Verb::List => {
                let rows = skills.by_name.values().map(row);
                let table = Table::new(&["name", "from", "state", "description"], rows).lines(look);
                let broken = faults(&skills).map(|fault| look.paint(Tone::Warning, fault));
                Ok(table.into_iter().chain(broken).collect())
            }
            Verb::Show { name } => Ok(show(named(&name)?, look)),
            Verb::On { name } => switch(&name, true),
            Verb::Off { name } => switch(&name, false),
            Verb::Validate { path: None } => validate(&skills, look),
            Verb::Validate { path: Some(path) } => {
                validate(&Skills::at(&path).map_err(Error::at(path.display()))?, look)
            }
        }
    }
}

fn row(skill: &Skill) -> Vec<Cell> {
    let source = match skill.source {
        Source::BuiltIn => "built-in",
        Source::User => "user",
        Source::Project => "project",
    };
    let state = if skill.on { plain("on") } else { (Tone::Warning, "off".into()) };
    let manifest = &skill.manifest;
    vec![plain(&manifest.name), (Tone::Faint, source.into()), state, plain(&manifest.description)]
}

fn show(skill: &Skill, look: Look) -> Vec<String> {
    let (manifest, folder) = (&skill.manifest, skill.folder.iter());
    let facts = (folder.map(|folder| format!("folder: {}", folder.display())))
        .chain(manifest.requires.iter().map(|tool| format!("requires: {tool}")))
        .chain(skill.resources().into_iter().map(|file| format!("file: {file}")));
    let heading = format!("{}: {}", manifest.name, manifest.description);
    let body = [""].into_iter().chain(manifest.body.lines());
    let lines = [look.paint(Tone::Accent, heading)].into_iter();
    let lines = lines.chain(facts.map(|fact| look.paint(Tone::Faint, fact)));
    lines.chain(body.map(|line| look.paint(Tone::Plain, line))).collect()
}

fn validate(skills: &Skills, look: Look) -> Result<Vec<String>> {
    if !skills.broken.is_empty() {
        return Err(Error::failed(faults(skills).collect::<Vec<_>>().join("\n")));
    }
    if skills.by_name.is_empty() {
        return Err(Error::refused(
            "there is no SKILL.md in that folder or in those directly below",
        ));
    }
    let line = |(name, skill): (&String, &Skill)| match &skill.manifest.remarks[..] {
        [] => look.paint(Tone::Plain, format_args!("{name} is valid")),
        remarks => {
            look.paint(Tone::Warning, format_args!("{name} loads, but {}", remarks.join("; ")))
        }
    };
    Ok(skills.by_name.iter().map(line).collect())
}

fn faults(skills: &Skills) -> impl Iterator<Item = String> {
    skills.broken.iter().map(|(file, why)| format!("{}: {why}", file.display()))
}
