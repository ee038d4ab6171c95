//! What follows an attempt that did not succeed.

use ganger_protocol::verdict::{Judgement, Reason, Verdict};

/// Attempts to mend a conflict, on top of `retries`.
const MENDS: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// The same worker goes on with its files, and is told why they were rejected.
    Revise,
    /// The same worker gets its work back on the newer tree, with conflict markers.
    Mend,
    /// The next worker, or the same command, starts from a clean view.
    Afresh,
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doer {
    Command,
    /// With this many more to fall back on.
    Agent {
        fallbacks: usize,
    },
}

/// The attempts that a task has left.
#[derive(Debug, Clone)]
pub struct Course {
    doer: Doer,
    retries: u32,
    retries_left: u32,
    mends_left: u32,
}

impl Course {
    pub fn new(doer: Doer, retries: Option<u32>) -> Self {
        let retries = retries.unwrap_or(if doer == Doer::Command { 0 } else { 2 });
        Self { doer, retries, retries_left: retries, mends_left: MENDS }
    }

    pub fn after(&mut self, judgement: &Judgement) -> Next {
        if judgement.verdict != Verdict::Failed {
            return Next::End;
        }
        let command = self.doer == Doer::Command;
        match judgement.reason {
            Reason::Conflict if spend(&mut self.mends_left) => {
                if command {
                    Next::Afresh
                } else {
                    Next::Mend
                }
            }
            // No worker can put these right.
            Reason::Conflict | Reason::ReviewFailed | Reason::SystemError => Next::End,
            _ if command && spend(&mut self.retries_left) => Next::Afresh,
            Reason::StopReason => self.fall_back(),
            _ if spend(&mut self.retries_left) => Next::Revise,
            _ => self.fall_back(),
        }
    }

    fn fall_back(&mut self) -> Next {
        match self.doer {
            Doer::Command | Doer::Agent { fallbacks: 0 } => Next::End,
            Doer::Agent { fallbacks } => {
                *self = Self::new(Doer::Agent { fallbacks: fallbacks - 1 }, Some(self.retries));
                Next::Afresh
            }
        }
    }
}

fn spend(left: &mut u32) -> bool {
    left.checked_sub(1).map(|fewer| *left = fewer).is_some()
}

/// Shares workers out among the lanes of a race, in turn. Each lane falls back on its later ones.
pub fn lanes<T: Clone>(workers: &[T], race: usize) -> Vec<Vec<T>> {
    let dealt = || workers.iter().cycle().take(workers.len().max(race));
    (0..race).map(|lane| dealt().skip(lane).step_by(race).cloned().collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Next::*;

    fn follow(doer: Doer, retries: Option<u32>, reasons: &[Reason]) -> Vec<Next> {
        let mut course = Course::new(doer, retries);
        reasons.iter().map(|&reason| course.after(&Judgement::failed(reason, ""))).collect()
    }

    #[test]
    fn each_worker_has_its_own_retries() {
        let next = follow(Doer::Agent { fallbacks: 1 }, Some(1), &[Reason::CheckFailed; 4]);
        assert_eq!(next, [Revise, Afresh, Revise, End]);
    }

    #[test]
    fn an_agent_that_did_not_stop_is_not_retried() {
        assert_eq!(
            follow(Doer::Agent { fallbacks: 1 }, None, &[Reason::StopReason; 2]),
            [Afresh, End]
        );
    }

    #[test]
    fn conflicts_get_two_attempts_that_are_not_retries() {
        let conflicts = [Reason::Conflict; 3];
        assert_eq!(follow(Doer::Agent { fallbacks: 1 }, Some(0), &conflicts), [Mend, Mend, End]);
        assert_eq!(follow(Doer::Command, None, &conflicts), [Afresh, Afresh, End]);
    }

    #[test]
    fn a_command_runs_again_only_when_asked_to() {
        assert_eq!(follow(Doer::Command, None, &[Reason::CheckFailed]), [End]);
        assert_eq!(follow(Doer::Command, Some(1), &[Reason::StopReason; 2]), [Afresh, End]);
    }

    #[test]
    fn a_race_takes_workers_in_turn() {
        assert_eq!(lanes(&["a", "b"], 1), [["a", "b"]]);
        assert_eq!(lanes(&["a", "b"], 3), [["a"], ["b"], ["a"]]);
        assert_eq!(lanes(&["a", "b", "c"], 2), [vec!["a", "c"], vec!["b"]]);
    }
}
