//! The work that a run holds: showing it, landing it later, and taking it back.

use ganger_protocol::link::End;
use ganger_protocol::plan::{Task, TaskId, Work};
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::StopReason;
use ganger_store::{Journal, RunDir, Standing};
use ganger_workspace::{ChangeSet, Globs, Landed, Landing, Merge, Report, Tree, Workspace};

use crate::admission::open_workspace;
use crate::journal::{History, LaneId, Record, Sealed, line};
use crate::{Context, Error, Runtime};

pub struct Kept {
    dir: RunDir,
    history: History,
    workspace: Workspace,
    /// Held unless the run is still going.
    journal: Option<Journal>,
}

/// What landing or undoing did to the project.
#[derive(Debug, Clone, Default)]
pub struct Applied {
    pub paths: Vec<String>,
    /// Those that now hold conflict markers.
    pub marked: Vec<String>,
    /// Those that conflict and cannot hold markers, so that only the run has its version.
    pub left_out: Vec<String>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Kept {
    pub(crate) fn open(runtime: &Runtime, dir: &RunDir) -> Result<Self, Error> {
        let journal = if dir.is_live() { None } else { Some(dir.claim()?) };
        let history = History::read(dir)?;
        let start = history.start.as_ref().ok_or_else(|| Error::NeverBegan(dir.id().into()))?;
        let workspace =
            open_workspace(runtime, dir, &start.cwd, start.sandbox, &settings(&history))?;
        let mut kept = Self { dir: dir.clone(), history, workspace, journal };
        kept.seal_abandoned_views()?;
        Ok(kept)
    }

    /// A patch for `git apply`: of one task's last attempt, or of all that [`Self::apply`] lands.
    pub fn diff(&self, task: Option<&TaskId>) -> Result<Vec<u8>, Error> {
        Ok(match task {
            Some(task) if self.is_read_only(task) => Vec::new(),
            Some(task) => self.workspace.diff_task(&self.changes_of(task)?)?,
            None => self.workspace.diff_tree(&held_tree(&self.history))?,
        })
    }

    /// Lands everything or nothing. With `markers`, a conflict lands too, marked.
    pub fn apply(&self, task: Option<&TaskId>, markers: bool) -> Result<Applied, Error> {
        self.refuse_if_live()?;
        if let Some(task) = task.filter(|task| self.is_read_only(task)) {
            return Err(Error::ReadOnly(task.clone()));
        }
        let tasks = tasks(&self.history);
        let lone = tasks.len() == 1;
        let chosen = tasks.iter().find(|it| task.map_or(lone, |task| it.id == *task));
        let unresolved = chosen.map_or(Ok(Vec::new()), |task| self.unresolved(task))?;
        if !markers && !unresolved.is_empty() {
            return Err(Error::Unresolved(unresolved));
        }
        let tree = match task.map(|task| self.changes_of(task)).transpose()? {
            None => held_tree(&self.history),
            Some(changes) => match self.workspace.merge(&Tree::default(), &changes)? {
                Merge::Clean(tree) => tree,
                Merge::Conflict { marked, .. } if markers => marked.tree(),
                Merge::Conflict { paths, .. } => return Err(Error::Conflict(paths)),
            },
        };
        let mut applied = if self.workspace.has_landed(&tree)? {
            Applied { notes: vec!["This work has landed already.".into()], ..Applied::default() }
        } else {
            match self.workspace.land(&tree, Landing { markers, git: lone })? {
                Landed::Conflict(paths) => return Err(obstacle(&self.workspace, paths)),
                done => applied(done)?,
            }
        };
        applied.marked.retain(|path| !unresolved.contains(path));
        applied.marked.extend(unresolved);
        // Other tasks' work may still be here.
        let is_all = lone || (task.is_none() && self.history.unfinished.is_empty());
        if is_all && applied.left_out.is_empty() {
            self.dir.set_standing(Standing::Landed)?;
        }
        Ok(applied)
    }

    /// Takes back what has landed, and keeps the edits made since.
    pub fn undo(&self) -> Result<Applied, Error> {
        self.refuse_if_live()?;
        let applied = applied(self.workspace.undo()?)?;
        if self.dir.standing() == Standing::Landed {
            self.dir.set_standing(Standing::Undone)?;
        }
        Ok(applied)
    }

    fn refuse_if_live(&self) -> Result<(), Error> {
        match self.journal {
            Some(_) => Ok(()),
            None => Err(ganger_store::StoreError::Live(self.dir.id().into()).into()),
        }
    }

    fn changes_of(&self, task: &TaskId) -> Result<ChangeSet, Error> {
        last_changes(&self.history, task).ok_or_else(|| Error::NoSuchWork(task.clone()))
    }

    fn is_read_only(&self, task: &TaskId) -> bool {
        match self.history.accepted.iter().find(|(id, _)| id == task) {
            Some((_, accepted)) => accepted.read_only,
            None => {
                tasks(&self.history).iter().any(|it| it.id == *task && it.settings.is_read_only())
            }
        }
    }

    /// The files in which an agent that was not accepted has left conflict markers.
    fn unresolved(&self, task: &Task) -> Result<Vec<String>, Error> {
        let by_agent = matches!(task.work, Work::Prompt(_)) && !task.settings.is_read_only();
        match self.history.unfinished.get(&task.id).and_then(|past| past.changes()) {
            Some(changes) if by_agent => Ok(self.workspace.unresolved(&changes)?),
            _ => Ok(Vec::new()),
        }
    }

    /// A supervisor that was killed has left its attempts' files unsealed.
    fn seal_abandoned_views(&mut self) -> Result<(), Error> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        for task in tasks(&self.history) {
            let Some(past) = self.history.unfinished.get_mut(&task.id) else { continue };
            let writes = Globs::of_writes(task.settings.writes.as_deref().unwrap_or_default())?;
            for (&index, lane) in past.lanes.iter_mut().filter(|(_, lane)| lane.sealed.is_none()) {
                let Some(changes) = self.workspace.recover(&lane.opened.view, &writes)? else {
                    continue;
                };
                let sealed = Sealed {
                    end: End::because(StopReason::Aborted, "the supervisor died"),
                    changes,
                };
                lane.sealed = Some(sealed.clone());
                let lane = LaneId { task: task.id.clone(), index };
                journal.append(line(&Record::Sealed { lane, sealed }).as_bytes())?;
            }
        }
        Ok(())
    }
}

pub(crate) fn applied(landed: Landed) -> Result<Applied, Error> {
    match landed {
        Landed::Done(Report { paths, marked, left_out, notes, .. }) => {
            Ok(Applied { paths, marked, left_out, notes })
        }
        Landed::Conflict(paths) => Err(Error::Conflict(paths)),
    }
}

/// Why these paths cannot land.
pub(crate) fn obstacle(workspace: &Workspace, conflicts: Vec<String>) -> Error {
    match workspace.hidden_within(&conflicts) {
        hidden if hidden.is_empty() => Error::Conflict(conflicts),
        hidden => Error::HiddenInTheWay(hidden),
    }
}

/// A lone task's last attempt, or else the accepted tasks.
pub(crate) fn held_tree(history: &History) -> Tree {
    match (history.accepted.last(), &tasks(history)[..]) {
        (Some((_, last)), _) => last.trunk.tree,
        (None, [lone]) if !lone.settings.is_read_only() => {
            last_changes(history, &lone.id).map(|changes| changes.tree()).unwrap_or_default()
        }
        (None, _) => Tree::default(),
    }
}

fn last_changes(history: &History, task: &TaskId) -> Option<ChangeSet> {
    if let Some((_, accepted)) = history.accepted.iter().find(|(id, _)| id == task) {
        return Some(accepted.changes);
    }
    history.unfinished.get(task)?.changes()
}

fn settings(history: &History) -> Settings {
    let Some(begun) = history.begun.clone() else { return Settings::default() };
    begun.order.settings(&Context {
        settings: begun.settings,
        flags: begun.flags,
        ..Context::default()
    })
}

/// Every task that the run has had, each with the `writes` that applies to it.
fn tasks(history: &History) -> Vec<Task> {
    let settings = settings(history);
    let mut tasks: Vec<_> =
        history.begun.iter().flat_map(|begun| begun.order.tasks(&settings)).collect();
    let admitted = |is_repair| {
        let admitted = history.admitted.iter().filter(move |it| it.is_repair == is_repair);
        admitted.flat_map(|it| it.tasks.clone())
    };
    tasks.extend(admitted(false));
    for task in &mut tasks {
        task.settings.writes = task.settings.writes.take().or_else(|| settings.writes.clone());
    }
    tasks.extend(admitted(true));
    tasks
}
