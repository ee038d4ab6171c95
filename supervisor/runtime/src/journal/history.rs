//! Replays a journal into the state from which its run goes on.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use ganger_context::trail::Trail;
use ganger_models::Entry;
use ganger_protocol::event::{Event, Kind, Origin, RunEnd, RunStart};
use ganger_protocol::plan::TaskId;
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, StopReason, Verdict};
use ganger_store::{Line, RunDir, StoreError};
use ganger_workspace::ChangeSet;
use jiff::Timestamp;

use super::ledger::Ledger;
use super::{Accepted, Admitted, Begun, LaneId, Opened, Record, Sealed};

#[derive(Default)]
pub(crate) struct History {
    pub(crate) start: Option<RunStart>,
    pub(crate) begun: Option<Begun>,
    /// How the last sitting ended, unless it was killed.
    pub(crate) end: Option<RunEnd>,
    pub(crate) admitted: Vec<Admitted>,
    /// In the order in which they were merged.
    pub(crate) accepted: Vec<(TaskId, Accepted)>,
    /// Tasks that have started and have not been accepted.
    pub(crate) unfinished: HashMap<TaskId, TaskHistory>,
    /// Tasks that have failed in any sitting.
    pub(crate) failed: HashSet<TaskId>,
    /// Model calls that were in flight when the supervisor died.
    pub(crate) unsettled: BTreeMap<u64, (Origin, String, Usage)>,
    pub(crate) time_used: Duration,
    pub(crate) position: Position,
    last_time: Option<Timestamp>,
}

/// Where the next event carries on from.
#[derive(Default)]
pub(crate) struct Position {
    pub(super) seq: u64,
    pub(super) ledger: Ledger,
}

#[derive(Default)]
pub(crate) struct TaskHistory {
    pub(crate) lanes: BTreeMap<usize, LaneHistory>,
}

impl TaskHistory {
    pub(crate) fn attempts(&self) -> u32 {
        self.lanes.values().map(|lane| lane.opened.attempt).max().unwrap_or(0)
    }

    /// What its last attempt left. In a race, that of the lane which got furthest.
    pub(crate) fn changes(&self) -> Option<ChangeSet> {
        let left = self.lanes.values().filter_map(|lane| match &lane.sealed {
            Some(sealed) => Some((sealed.changes, sealed.end.stop_reason == StopReason::Stop)),
            None => Some((lane.earlier?, false)),
        });
        left.min_by_key(|(changes, finished)| (changes.is_empty(), !finished)).map(|it| it.0)
    }
}

/// A lane's last attempt.
pub(crate) struct LaneHistory {
    pub(crate) opened: Opened,
    pub(crate) sealed: Option<Sealed>,
    pub(crate) rejected: Option<Judgement>,
    /// What an earlier attempt left, in case this one's view is lost.
    pub(crate) earlier: Option<ChangeSet>,
    pub(crate) transcript: Vec<Entry>,
    pub(crate) trail: Trail,
}

impl History {
    pub(crate) fn read(dir: &RunDir) -> Result<Self, StoreError> {
        let mut history = Self::default();
        let mut lines = dir.lines()?;
        while let Some(line) = lines.next_line()? {
            match line {
                Line::Event(_) => history.event(lines.parse()?),
                Line::Record(_) => history.record(lines.parse()?),
            }
        }
        Ok(history)
    }

    pub(crate) fn spent(&self) -> Usage {
        let unsettled = self.unsettled.values().map(|&(_, _, worst)| worst);
        unsettled.chain([self.position.ledger.total]).sum()
    }

    fn event(&mut self, Event { kind, seq, time, origin, .. }: Event) {
        self.position.seq = seq;
        if let Some(last) = self.last_time.replace(time)
            && !matches!(kind, Kind::RunStart(_))
        {
            self.time_used += time.duration_since(last).try_into().unwrap_or_default();
        }
        match kind {
            Kind::RunStart(start) => (self.start, self.end) = (Some(start), None),
            Kind::RunEnd(end) => self.end = Some(end),
            Kind::TaskEnd(end) if end.judgement.verdict == Verdict::Failed => {
                self.failed.extend(origin.task);
            }
            Kind::ModelCall { usage, .. } => self.position.ledger.add(origin.task.as_ref(), usage),
            kind => {
                if let Some(lane) = self.lane_of(&origin) {
                    lane.trail.note(&kind);
                }
            }
        }
    }

    fn record(&mut self, record: Record) {
        match record {
            Record::Begun(begun) => self.begun = Some(*begun),
            Record::Admitted(admitted) => self.admitted.push(admitted),
            Record::Opened { lane, opened } => self.open(lane, opened),
            Record::Said { lane, entries } => {
                self.update(&lane, |lane| lane.transcript.extend(entries))
            }
            Record::Sealed { lane, sealed } => {
                self.update(&lane, |lane| lane.sealed = Some(sealed))
            }
            Record::Rejected { lane, judgement } => {
                self.update(&lane, |lane| lane.rejected = Some(judgement));
            }
            Record::Accepted { task, accepted } => {
                self.unfinished.remove(&task);
                self.accepted.push((task, *accepted));
            }
            Record::Reserved { call, origin, model, usage } => {
                self.unsettled.insert(call, (origin, model, Usage { estimated: true, ..usage }));
            }
            Record::Settled { call } => drop(self.unsettled.remove(&call)),
            Record::Log { .. } => {}
        }
    }

    fn open(&mut self, LaneId { task, index }: LaneId, opened: Opened) {
        let lanes = &mut self.unfinished.entry(task).or_default().lanes;
        let (earlier, transcript, trail) = match lanes.remove(&index).filter(|_| opened.continues) {
            Some(before) => (
                before.sealed.map(|sealed| sealed.changes).or(before.earlier),
                before.transcript,
                before.trail,
            ),
            None => Default::default(),
        };
        lanes.insert(
            index,
            LaneHistory { opened, sealed: None, rejected: None, earlier, transcript, trail },
        );
    }

    fn update(&mut self, id: &LaneId, change: impl FnOnce(&mut LaneHistory)) {
        if let Some(lane) =
            self.unfinished.get_mut(&id.task).and_then(|task| task.lanes.get_mut(&id.index))
        {
            change(lane);
        }
    }

    fn lane_of(&mut self, origin: &Origin) -> Option<&mut LaneHistory> {
        let mut lanes = self.unfinished.get_mut(origin.task.as_ref()?)?.lanes.values_mut();
        lanes.find(|lane| origin.role.is_none() && Some(lane.opened.attempt) == origin.attempt)
    }
}
