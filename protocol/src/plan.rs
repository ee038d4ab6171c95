//! A plan: tasks, what each needs, and the settings that they share.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::keys::{Unrepeated, distinct};
use crate::settings::{Scope, SettingError, Settings, canonical, read};
use crate::value::Names;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct TaskId(Arc<str>);

impl TaskId {
    /// The only task of `ganger -p` and `ganger exec`.
    pub fn main() -> Self {
        "main".into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for TaskId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Work {
    /// For an agent.
    Prompt(String),
    /// A shell command.
    Run(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Task {
    pub id: TaskId,
    pub work: Work,
    pub needs: Vec<TaskId>,
    pub settings: Settings,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unrepeated", into = "Value")]
pub struct Plan {
    /// Defaults for the tasks, except `check`, which is run on the final tree.
    pub settings: Settings,
    pub tasks: Vec<Task>,
}

/// A plan that cannot be read. Faults in its graph are the engine's to find.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum PlanError {
    #[error("a plan is a mapping with a list of one or more `tasks`")]
    NoTasks,
    #[error("{task}: {fault}")]
    Task { task: String, fault: TaskError },
    #[error(transparent)]
    Setting(#[from] SettingError),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TaskError {
    #[error("a task is a mapping with an `id`")]
    NoId,
    #[error("an id is one line of at most {MAX_ID} characters, with no comma")]
    BadId,
    #[error("give it either a `prompt` for an agent or a command to `run`")]
    PromptOrRun,
    #[error("`{0}` applies to the whole run; move it to the top of the plan")]
    RunWide(String),
    #[error(transparent)]
    Setting(#[from] SettingError),
}

const MAX_ID: usize = 200;

impl TryFrom<Value> for Task {
    type Error = TaskError;

    fn try_from(value: Value) -> Result<Self, TaskError> {
        let (mut id, mut prompt, mut run, mut needs) = (None, None, None, None);
        let mut settings = Settings::default();
        let map = value.as_object().ok_or(TaskError::NoId)?;
        distinct(map.keys())?;
        for (key, value) in map {
            match canonical(key).as_str() {
                "id" => id = read::<String>(key, value)?,
                "prompt" => prompt = read(key, value)?,
                "run" => run = read(key, value)?,
                "needs" => needs = read::<Names>(key, value)?,
                _ => settings.set(key, value, &["id", "prompt", "run", "needs"])?,
            }
        }
        let id = id.ok_or(TaskError::NoId)?;
        if id.chars().count() > MAX_ID || id.trim().contains(|c: char| c.is_control() || c == ',') {
            return Err(TaskError::BadId);
        }
        if let Some((key, _)) = settings.entries().find(|(key, _)| key.scope == Scope::Run) {
            return Err(TaskError::RunWide(key.name()));
        }
        let work = match (prompt, run) {
            (Some(prompt), None) => Work::Prompt(prompt),
            (None, Some(command)) => Work::Run(command),
            _ => return Err(TaskError::PromptOrRun),
        };
        let needs = needs.unwrap_or_default().0.iter().map(|id| id.as_str().into()).collect();
        Ok(Self { id: id.trim().into(), work, needs, settings })
    }
}

impl From<Task> for Value {
    fn from(task: Task) -> Self {
        let mut map = Map::from_iter([("id".to_owned(), task.id.as_str().into())]);
        match task.work {
            Work::Prompt(prompt) => map.insert("prompt".into(), prompt.into()),
            Work::Run(command) => map.insert("run".into(), command.into()),
        };
        if !task.needs.is_empty() {
            map.insert("needs".into(), task.needs.iter().map(TaskId::as_str).collect());
        }
        map.extend(task.settings.to_map());
        map.into()
    }
}

impl TryFrom<Value> for Plan {
    type Error = PlanError;

    fn try_from(value: Value) -> Result<Self, PlanError> {
        let Value::Object(map) = value else { return Err(PlanError::NoTasks) };
        distinct(map.keys())?;
        let mut plan = Self::default();
        for (key, value) in map {
            match (canonical(&key).as_str(), value) {
                ("tasks", Value::Array(tasks)) => {
                    plan.tasks =
                        tasks.into_iter().zip(1..).map(read_task).collect::<Result<_, _>>()?;
                }
                ("tasks", _) => return Err(PlanError::NoTasks),
                (_, value) => plan.settings.set(&key, &value, &["tasks"])?,
            }
        }
        if plan.tasks.is_empty() { Err(PlanError::NoTasks) } else { Ok(plan) }
    }
}

impl TryFrom<Unrepeated> for Plan {
    type Error = PlanError;

    fn try_from(Unrepeated(value): Unrepeated) -> Result<Self, PlanError> {
        value.try_into()
    }
}

fn read_task((value, position): (Value, usize)) -> Result<Task, PlanError> {
    let task = match value["id"].as_str() {
        Some(id) => format!("task `{}`", id.chars().take(MAX_ID).collect::<String>()),
        None => format!("task number {position}"),
    };
    value.try_into().map_err(|fault| PlanError::Task { task, fault })
}

impl From<Plan> for Value {
    fn from(plan: Plan) -> Self {
        let mut map = plan.settings.to_map();
        map.insert("tasks".into(), plan.tasks.into_iter().map(Value::from).collect());
        map.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_plan_reads_in_any_letter_case_and_writes_back_the_same() {
        let written = json!({"Check": true, "Tasks": [
            {"ID": 1, "Run": "make", "writes": "out/**"},
            {"id": "two", "prompt": "Go on.", "needs": 1},
        ]});
        let plan = Plan::try_from(written).unwrap();
        assert_eq!(plan.settings.check.as_deref(), Some("true"));
        assert_eq!(plan.tasks[1].needs, [plan.tasks[0].id.clone()]);
        assert_eq!(Plan::try_from(Value::from(plan.clone())), Ok(plan));
    }

    #[test]
    fn a_fault_names_its_task() {
        for (task, message) in [
            (
                json!({"id": "a", "run": "x", "neds": []}),
                "task `a`: unknown key `neds`; did you mean `needs`?",
            ),
            (
                json!({"id": "a", "run": "x", "jobs": 2}),
                "task `a`: `jobs` applies to the whole run",
            ),
            (json!({"id": "a", "run": "x", "prompt": "y"}), "task `a`: give it either"),
            (json!("make"), "task number 1: a task is a mapping"),
        ] {
            let error = Plan::try_from(json!({"tasks": [task]})).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
