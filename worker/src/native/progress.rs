//! Noticing that the model is stuck, from calls and results alone and never from their wording.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow::{Break, Continue};

use ganger_protocol::link::{Answer, Call, End};
use ganger_protocol::verdict::StopReason;

use super::{Step, only_reads};

/// The same result this often makes a call futile.
const REPEATS: u32 = 3;
/// The limit in its place while the model waits for something.
const POLLS: u32 = 30;
/// Rounds with a futile call and nothing new, before the attempt ends.
const FUTILE_ROUNDS: u32 = 3;
/// Rounds in which every call fails, before a warning. As many again end the attempt.
const FAILED_ROUNDS: u32 = 4;
pub(crate) const EMPTY_REPLIES: u32 = 3;

pub(super) const SKIPPED: &str = "Skipped: this call keeps giving the same result, and nothing \
    has changed since. Use the result that you have, or try another way.";
const REPEATING: &str = "You are repeating calls that tell you nothing new. If the task is done, \
    give your final answer with no tool call. If not, change course or give up. More repeats will end the task as failed.";
const FAILING: &str = "Every call in your last turns has failed. Read the errors and question \
    your approach before you go on, or give up and say why.";
pub(crate) const EMPTY: &str =
    "Your reply was empty. Call a tool to go on, or give your final answer.";

/// What may explain a repeat.
pub(crate) trait Surroundings {
    /// Changes when a file of the project does. It is costly, so only a suspicion asks for it.
    fn fingerprint(&self) -> u64;
    /// How many commands so far did little but wait.
    fn pauses(&self) -> u64;
    fn has_background_job(&self) -> bool;
}

/// One call's run of equal results.
struct Streak {
    result: u64,
    /// Results that came with no reason to expect another, the first included.
    repeats: u32,
    polls: u32,
    /// The count of pauses at the last result.
    pauses: u64,
    /// The project's fingerprint before the last try that the streak allows.
    files: Option<u64>,
}

#[derive(Default)]
struct Round {
    futile: bool,
    succeeded: bool,
    learned: bool,
}

pub(super) struct Progress<'a, S> {
    surroundings: &'a S,
    hasher: RandomState,
    /// Each pair of a call and its result so far.
    seen: HashSet<(u64, u64)>,
    streaks: HashMap<u64, Streak>,
    round: Round,
    futile_rounds: u32,
    failed_rounds: u32,
    files_at_warning: u64,
    empty_replies: u32,
}

impl<'a, S: Surroundings> Progress<'a, S> {
    pub(super) fn new(surroundings: &'a S) -> Self {
        Self {
            surroundings,
            hasher: RandomState::new(),
            seen: HashSet::new(),
            streaks: HashMap::new(),
            round: Round::default(),
            futile_rounds: 0,
            failed_rounds: 0,
            files_at_warning: 0,
            empty_replies: 0,
        }
    }

    /// Whether running this call again is bound to tell the model nothing.
    pub(super) fn is_futile(&mut self, call: &Call) -> bool {
        let key = self.key(call);
        let Some(streak) = self.streaks.get_mut(&key) else { return false };
        if streak.repeats + 1 < REPEATS && streak.polls + 1 < POLLS {
            return false;
        }
        let files = self.surroundings.fingerprint();
        if *streak.files.get_or_insert(files) != files {
            self.streaks.clear();
            return false;
        }
        let futile = match streak.is_polling(self.surroundings) {
            true => streak.polls >= POLLS,
            false => streak.repeats >= REPEATS,
        };
        self.round.futile |= futile;
        futile
    }

    pub(super) fn record(&mut self, call: &Call, answer: &Answer) {
        let (key, result) = (self.key(call), self.hasher.hash_one((answer.ok, &answer.output)));
        let is_new = self.seen.insert((key, result));
        self.round.succeeded |= answer.ok;
        self.round.learned |= is_new;
        // A command can change what no fingerprint shows, such as an installed package.
        if is_new && !only_reads(call) {
            self.streaks.clear();
        }
        let pauses = self.surroundings.pauses();
        match self.streaks.get_mut(&key).filter(|streak| streak.result == result) {
            Some(streak) => {
                match streak.is_polling(self.surroundings) {
                    true => streak.polls += 1,
                    false => streak.repeats += 1,
                }
                streak.pauses = pauses;
            }
            None => {
                let streak = Streak { result, repeats: 1, polls: 0, pauses, files: None };
                self.streaks.insert(key, streak);
            }
        }
    }

    pub(super) fn after_round(&mut self) -> Step {
        let Round { futile, succeeded, learned } = std::mem::take(&mut self.round);
        self.empty_replies = 0;
        self.futile_rounds = if learned { 0 } else { self.futile_rounds + u32::from(futile) };
        self.failed_rounds = if succeeded { 0 } else { self.failed_rounds + 1 };
        if self.futile_rounds >= FUTILE_ROUNDS {
            return stalled("the model went on repeating calls that gave the same result");
        }
        if self.failed_rounds == 2 * FAILED_ROUNDS {
            // One command may both edit a file and run a test that still fails.
            if self.surroundings.fingerprint() == self.files_at_warning {
                return stalled(format!("every call failed for {} turns", self.failed_rounds));
            }
            self.failed_rounds = 0;
        }
        if self.failed_rounds == FAILED_ROUNDS {
            self.files_at_warning = self.surroundings.fingerprint();
            return Continue(Some(FAILING));
        }
        Continue(futile.then_some(REPEATING))
    }

    pub(super) fn after_empty_reply(&mut self) -> Step {
        self.empty_replies += 1;
        match self.empty_replies {
            EMPTY_REPLIES.. => stalled(format!("the model gave {EMPTY_REPLIES} empty replies")),
            _ => Continue(Some(EMPTY)),
        }
    }

    fn key(&self, call: &Call) -> u64 {
        self.hasher.hash_one((&call.tool, &call.args))
    }
}

impl Streak {
    fn is_polling(&self, surroundings: &impl Surroundings) -> bool {
        surroundings.pauses() > self.pauses || surroundings.has_background_job()
    }
}

fn stalled(why: impl Into<String>) -> Step {
    Break(End::because(StopReason::Stalled, why))
}
