//! How a batch stands.

use std::collections::BTreeMap;

use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};

use crate::JobEnd;
use crate::log::Past;

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// The jobs of the batch, or of its shard.
    pub jobs: usize,
    /// Those that an earlier call has ended.
    pub skipped: usize,
    /// Every job that has a result, the skipped ones included.
    pub groups: BTreeMap<(Verdict, Reason), Group>,
    pub succeeded: usize,
    /// Jobs whose result is not final.
    pub cut_short: usize,
    /// By this call and earlier ones.
    pub usage: Usage,
    /// Why no more jobs are started.
    pub halt: Option<Judgement>,
}

/// The jobs that ended in one way.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub count: usize,
    /// The id and the message of the first that this call saw.
    pub example: Option<(String, String)>,
}

impl Tally {
    pub fn ended(&self) -> usize {
        self.groups.values().map(|group| group.count).sum()
    }

    /// How many jobs a later call would take up.
    pub fn open(&self) -> usize {
        self.jobs - self.ended() + self.cut_short
    }

    pub(crate) fn skip(&mut self, past: &Past) {
        self.skipped += 1;
        self.succeeded += usize::from(past.ok);
        self.groups.entry((past.verdict, past.reason)).or_default().count += 1;
    }

    pub(crate) fn add(&mut self, end: &JobEnd) {
        self.succeeded += usize::from(end.ok);
        self.cut_short += usize::from(!end.is_final);
        let group = self.groups.entry((end.verdict, end.reason)).or_default();
        group.count += 1;
        group.example.get_or_insert_with(|| (end.id.to_string(), end.message.clone()));
    }
}
