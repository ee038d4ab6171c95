//! A run at a glance, from the first and last lines of its journal.

use ganger_protocol::event::{Event, Kind, Mode, RunEnd};
use ganger_store::{RunDir, Standing};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Error, State};

#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    pub id: String,
    pub time: Timestamp,
    pub mode: Mode,
    pub title: String,
    pub state: State,
    pub work: Standing,
    pub end: Option<RunEnd>,
}

impl Overview {
    pub(crate) fn of(run: &RunDir) -> Result<Self, Error> {
        let id = run.id().to_owned();
        let Some(Event { kind: Kind::RunStart(start), time, .. }) =
            run.events()?.next().transpose()?
        else {
            return Err(ganger_runtime::Error::NeverBegan(id).into());
        };
        // Asked first, so that a run which ends meanwhile is not taken for killed.
        let live = run.is_live();
        let (state, end) = match run.last_event()? {
            Some(Event { kind: Kind::RunEnd(end), .. }) => {
                (State::Ended(end.judgement.verdict), Some(end))
            }
            _ if live => (State::Running, None),
            _ => (State::Killed, None),
        };
        let (mode, title, work) = (start.mode, start.title, run.standing());
        Ok(Self { id, time, mode, title, state, work, end })
    }
}
