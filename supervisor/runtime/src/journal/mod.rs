//! What a run writes down, and how it is read back.

mod history;
mod ledger;
mod record;
mod recorder;

pub(crate) use history::{History, LaneHistory, TaskHistory};
pub(crate) use record::{Accepted, Admitted, Begun, LaneId, Opened, Record, Sealed};
pub(crate) use recorder::{Recorder, line};
