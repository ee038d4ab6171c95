//! Carries messages to the agents that are at work.
//!
//! A task keeps all of its messages, so one that an attempt did not get to is there for the next.

use std::collections::HashMap;

use ganger_protocol::plan::TaskId;
use parking_lot::Mutex;
use tokio::sync::watch::{Receiver, Sender};

use crate::Error;

#[derive(Default)]
pub(crate) struct Steering(Mutex<HashMap<TaskId, Sender<Vec<String>>>>);

impl Steering {
    pub(crate) fn inbox(&self, task: &TaskId) -> Inbox {
        Inbox { messages: self.0.lock().entry(task.clone()).or_default().clone(), heard: 0 }
    }

    pub(crate) fn send(&self, task: &TaskId, text: &str) -> Result<(), Error> {
        let messages = self.0.lock().get(task).cloned().unwrap_or_default();
        // Counted under the lock, so an agent that stops listening and then looks misses nothing.
        let sent = messages.send_if_modified(|all| {
            let is_open = messages.receiver_count() > 0;
            all.extend(is_open.then(|| text.to_owned()));
            is_open
        });
        if sent { Ok(()) } else { Err(Error::NobodyToSteer(task.clone())) }
    }
}

/// A task's messages, and how far one agent has heard them. The default never gets any.
#[derive(Default)]
pub(crate) struct Inbox {
    messages: Sender<Vec<String>>,
    heard: usize,
}

impl Inbox {
    /// Messages are taken in until the result is dropped.
    pub(crate) fn open(&self) -> Receiver<Vec<String>> {
        self.messages.subscribe()
    }

    /// For an agent that starts a new conversation.
    pub(crate) fn rewind(&mut self) {
        self.heard = 0;
    }

    pub(crate) fn heard(&self) -> usize {
        self.heard
    }

    pub(crate) fn unheard(&self) -> Vec<String> {
        self.messages.borrow().iter().skip(self.heard).cloned().collect()
    }

    pub(crate) fn take_unheard(&mut self) -> Vec<String> {
        let unheard = self.unheard();
        self.heard += unheard.len();
        unheard
    }

    /// Counts the oldest unheard message as heard.
    pub(crate) fn tick_off(&mut self) {
        self.heard = self.messages.borrow().len().min(self.heard + 1);
    }

    /// The message with this index, once there is one.
    pub(crate) async fn nth(&self, index: usize) -> String {
        let mut messages = self.open();
        let all = messages.wait_for(|all| all.len() > index).await;
        all.expect("the inbox is a sender")[index].clone()
    }

    /// `brief`, with the messages that have been heard.
    pub(crate) fn amend(&self, brief: &str) -> String {
        let messages = self.messages.borrow();
        let heard = messages[..self.heard].iter();
        heard.fold(brief.to_owned(), |brief, text| format!("{brief}\n\nThe user added: {text}"))
    }
}
