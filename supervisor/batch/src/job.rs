//! One line of a jobs file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use ganger_protocol::keys::{Entries, Unrepeated, distinct};
use ganger_protocol::plan::{Plan, Task, TaskId, Work};
use ganger_protocol::settings::{Settings, canonical, read};
use ganger_runtime::Order;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Number, json};

const OWN_KEYS: &[&str] = &["id", "prompt", "run", "goal", "tasks", "cwd", "repo", "ref", "meta"];
const MAX_ID: usize = 1000;

/// It comes back in the result as it was written. `7` and `"7"` name the same job.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum JobId {
    Number(Number),
    Text(String),
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

#[derive(Debug, Clone)]
enum Assignment {
    Prompt(String),
    Run(String),
    Goal(String),
    Tasks(Vec<Task>),
}

#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) id: JobId,
    assignment: Assignment,
    pub(crate) settings: Settings,
    /// With `repo`, a folder inside it.
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) repo: Option<String>,
    pub(crate) reference: Option<String>,
    /// Never parsed, so that even its longest numbers come back unchanged.
    pub(crate) meta: Option<Box<RawValue>>,
}

type Fault = Box<dyn std::error::Error>;

impl Job {
    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        let fields = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string().replace("line 1 column", "column");
            format!("it is not a JSON object: {cause:.200}; write each job on one line")
        })?;
        Self::from_fields(fields).map_err(|fault| fault.to_string())
    }

    fn from_fields(Entries(fields): Entries<&RawValue>) -> Result<Self, Fault> {
        distinct(fields.iter().map(|(key, _)| key))?;
        let (mut id, mut cwd, mut repo, mut reference, mut meta) = (None, None, None, None, None);
        let (mut assignments, mut settings) = (Vec::new(), Settings::default());
        for (key, raw) in fields {
            let key = canonical(&key);
            if key == "meta" {
                meta = Some(raw.to_owned());
                continue;
            }
            let Unrepeated(value) = serde_json::from_str(raw.get())?;
            let text = || read::<String>(&key, &value);
            match key.as_str() {
                _ if value.is_null() && OWN_KEYS.contains(&key.as_str()) => {}
                "id" => id = JobId::deserialize(&value).ok(),
                "prompt" => assignments.extend(text()?.map(Assignment::Prompt)),
                "run" => assignments.extend(text()?.map(Assignment::Run)),
                "goal" => assignments.extend(text()?.map(Assignment::Goal)),
                "tasks" => assignments
                    .push(Assignment::Tasks(Plan::try_from(json!({"tasks": value}))?.tasks)),
                "cwd" => cwd = text()?.map(PathBuf::from),
                "repo" => repo = text()?,
                "ref" => reference = text()?,
                _ => settings.set(&key, &value, OWN_KEYS)?,
            }
        }
        let id = id.filter(|id| (1..=MAX_ID).contains(&id.to_string().len()));
        let id =
            id.ok_or_else(|| format!("give it an `id`: a number, or 1 to {MAX_ID} bytes of text"))?;
        let [assignment] = assignments
            .try_into()
            .map_err(|_| "give it exactly one of `prompt`, `run`, `goal` and `tasks`")?;
        if repo.is_none() && reference.is_some() {
            return Err("`ref` needs a `repo`".into());
        }
        if repo.is_some() && cwd.as_deref().is_some_and(|cwd| cwd.is_absolute()) {
            return Err("with a `repo`, `cwd` names a folder inside it, by a relative path".into());
        }
        refuse_landing(&settings)?;
        Ok(Self { id, assignment, settings, cwd, repo, reference, meta })
    }

    /// What [`Self::parse`] reads back, without a newline.
    pub(crate) fn line(&self) -> String {
        let mut fields = self.settings.to_map();
        let (kind, assignment) = match &self.assignment {
            Assignment::Prompt(prompt) => ("prompt", json!(prompt)),
            Assignment::Run(command) => ("run", json!(command)),
            Assignment::Goal(goal) => ("goal", json!(goal)),
            Assignment::Tasks(tasks) => ("tasks", json!(tasks)),
        };
        let cwd = self.cwd.as_deref().map(|cwd| cwd.to_string_lossy());
        let own = [
            ("id", json!(self.id)),
            (kind, assignment),
            ("cwd", json!(cwd)),
            ("repo", json!(self.repo)),
            ("ref", json!(self.reference)),
        ];
        fields.extend(own.map(|(key, value)| (key.to_owned(), value)));
        let raw = |value| to_raw_value(value).expect("a value is JSON");
        let fields = fields.iter().map(|(key, value)| (key.as_str(), raw(value)));
        let meta = self.meta.clone().map(|meta| ("meta", meta));
        serde_json::to_string(&BTreeMap::from_iter(fields.chain(meta))).expect("the keys are text")
    }

    /// Whether it is a lone shell command, which calls no model.
    pub(crate) fn is_command(&self) -> bool {
        matches!(self.assignment, Assignment::Run(_))
    }

    pub(crate) fn without_meta(&self) -> Self {
        Self { meta: None, ..self.clone() }
    }

    /// A command's run cannot change its `check`, so with another one it is another job.
    pub(crate) fn with_check(&self, check: Option<String>) -> Self {
        let mut job = self.clone();
        if job.is_command() {
            job.settings.check = check;
        }
        job
    }

    /// Its own settings, and those of each of its tasks.
    pub(crate) fn layers(&mut self) -> impl Iterator<Item = &mut Settings> {
        let tasks = match &mut self.assignment {
            Assignment::Tasks(tasks) => tasks.as_mut_slice(),
            Assignment::Prompt(_) | Assignment::Run(_) | Assignment::Goal(_) => &mut [],
        };
        [&mut self.settings].into_iter().chain(tasks.iter_mut().map(|task| &mut task.settings))
    }

    /// `check` is the one that holds once every layer of settings is applied.
    pub(crate) fn order(&self, check: Option<String>) -> Order {
        let tasks = match &self.assignment {
            Assignment::Prompt(prompt) => return Order::Ask(prompt.clone()),
            Assignment::Goal(goal) => return Order::Plan { goal: goal.clone(), team: true },
            Assignment::Tasks(tasks) => tasks.clone(),
            Assignment::Run(command) => {
                // A command takes these from its task alone, never from the run.
                let (race, output_schema) =
                    (self.settings.race, self.settings.output_schema.clone());
                let settings = Settings { check, race, output_schema, ..Settings::default() };
                let work = Work::Run(command.clone());
                vec![Task { id: TaskId::main(), work, needs: Vec::new(), settings }]
            }
        };
        let plan = Box::new(Plan { tasks, settings: Settings::default() });
        Order::Run { plan, title: format!("job {}", self.id) }
    }
}

pub(crate) fn refuse_landing(settings: &Settings) -> Result<(), &'static str> {
    match settings.apply == Some(true) || settings.branch.is_some() {
        true => Err("jobs land nothing, so take out `apply` and `branch`; results have a `patch`"),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_job_reads_in_any_letter_case_and_writes_back_the_same() {
        let meta = r#"{"n": 123456789012345678901234567890.10}"#;
        let written = format!(
            r#"{{"ID": 7, "Tasks": [{{"id": 1, "run": "x"}}], "Max_Cost": "$2", "prompt": null, "meta": {meta}}}"#
        );
        let line = Job::parse(&written).unwrap().line();
        assert!(line.contains(meta) && line.contains(r#""id":7"#), "{line}");
        assert_eq!(Job::parse(&line).unwrap().line(), line);
    }

    #[test]
    fn a_fault_is_named() {
        for (line, named) in [
            (r#"[{"id": 1, "run": "x"}]"#, "not a JSON object"),
            (r#"{"id": "", "run": "x"}"#, "`id`"),
            (r#"{"id": [1], "run": "x"}"#, "`id`"),
            (r#"{"id": 1, "run": "x", "goal": "y"}"#, "exactly one"),
            (r#"{"id": 1, "run": "x", "check": "a", "check": "b"}"#, "`check` is given twice"),
            (r#"{"id": 1, "tasks": [{"id": 1, "run": "x", "run": "y"}]}"#, "`run` is given twice"),
            (r#"{"id": 1, "promt": "x"}"#, "did you mean `prompt`?"),
            (r#"{"id": 1, "run": "x", "ref": "v1"}"#, "needs a `repo`"),
            (r#"{"id": 1, "run": "x", "repo": "r", "cwd": "/etc"}"#, "inside it"),
            (r#"{"id": 1, "run": "x", "branch": "b"}"#, "land nothing"),
        ] {
            let error = Job::parse(line).unwrap_err();
            assert!(error.contains(named), "{line}: {error}");
        }
    }

    #[test]
    fn the_published_schema_has_a_jobs_keys() {
        let schema: Value = include_str!("../../../docs/schemas/job.json").parse().unwrap();
        let keys = schema["properties"].as_object().unwrap().keys();
        let is_own = |name: &&String| Settings::KEYS.iter().all(|key| key.name() != **name);
        assert_eq!(Vec::from_iter(keys.filter(is_own)), OWN_KEYS);
    }
}
