//! Carries messages to the agents that are at work.

use std::collections::HashMap;

use ganger_protocol::plan::TaskId;
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;

use crate::Error;

/// The inboxes of each task's attempts. One that has ended has closed its own.
#[derive(Default)]
pub(crate) struct Steering(Mutex<HashMap<TaskId, Vec<Sender<String>>>>);

impl Steering {
    pub(crate) fn enrol(&self, task: &TaskId, inbox: Sender<String>) {
        let mut tasks = self.0.lock();
        let inboxes = tasks.entry(task.clone()).or_default();
        inboxes.retain(|inbox| !inbox.is_closed());
        inboxes.push(inbox);
    }

    pub(crate) fn send(&self, task: &TaskId, text: &str) -> Result<(), Error> {
        let tasks = self.0.lock();
        let inboxes = tasks.get(task).into_iter().flatten();
        match inboxes.filter(|inbox| inbox.try_send(text.to_owned()).is_ok()).count() {
            0 => Err(Error::NobodyToSteer(task.clone())),
            _ => Ok(()),
        }
    }
}
