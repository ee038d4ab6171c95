//! The verdict of a whole run.

use ganger_protocol::plan::TaskId;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};

use crate::verdict::tests_changed;

/// A task that counts: one that no later plan has replaced.
#[derive(Debug, Clone, Copy)]
pub struct Ended<'a> {
    pub id: &'a TaskId,
    pub judgement: &'a Judgement,
    pub changed_something: bool,
}

/// What the checks on the final tree showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finale {
    Failed(String),
    /// They pass only because of agents' changes to these tests.
    Weakened {
        tests: Vec<String>,
        approved: bool,
    },
    /// All passed, the user's final check among them.
    Proved,
    /// None failed, but the user gave no final check.
    Unopposed,
}

/// Why the run cannot go on to its final checks. `tasks` are in the order in which they ended.
pub fn obstacle(tasks: &[Ended]) -> Option<Judgement> {
    let first = |verdict| tasks.iter().find(|task| task.judgement.verdict == verdict);
    let decisive =
        [Verdict::Failed, Verdict::Cancelled, Verdict::Paused].into_iter().find_map(first);
    decisive.map(|task| attributed(task, tasks))
}

/// The verdict of a run that had no [`obstacle`].
pub fn conclude(tasks: &[Ended], finale: &Finale, changed_something: bool) -> Judgement {
    let verified = |message| Judgement::new(Verdict::Verified, Reason::CheckPassed, message);
    let weakened = tasks.iter().find(|task| task.judgement.reason == Reason::TestsChanged);
    let unproved = tasks
        .iter()
        .find(|task| task.changed_something && task.judgement.verdict != Verdict::Verified);
    match (finale, weakened, unproved) {
        (Finale::Failed(why), _, _) => Judgement::failed(Reason::CheckFailed, why),
        (Finale::Weakened { tests, approved }, _, _) => tests_changed(tests, *approved),
        (_, Some(task), _) => attributed(task, tasks),
        _ if !changed_something => {
            Judgement::new(Verdict::Unverified, Reason::NoChanges, "nothing changed")
        }
        (Finale::Proved, None, _) => verified("the final check passed"),
        (Finale::Unopposed, None, Some(task)) => attributed(task, tasks),
        (Finale::Unopposed, None, None) => verified("every change passed its check"),
    }
}

fn attributed(task: &Ended, among: &[Ended]) -> Judgement {
    let mut judgement = task.judgement.clone();
    if among.len() > 1 {
        judgement.message = format!("task `{}`: {}", task.id, judgement.message);
    }
    judgement
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    fn run(tasks: &[(Verdict, Reason)], finale: &Finale) -> (Verdict, Reason) {
        let id = TaskId::main();
        let judgements: Vec<_> = tasks.iter().map(|&(v, r)| Judgement::new(v, r, "")).collect();
        let tasks: Vec<_> = judgements
            .iter()
            .map(|judgement| {
                let changed_something = judgement.reason != Reason::NoChanges;
                Ended { id: &id, judgement, changed_something }
            })
            .collect();
        let changed = tasks.iter().any(|task| task.changed_something);
        let judgement = obstacle(&tasks).unwrap_or_else(|| conclude(&tasks, finale, changed));
        (judgement.verdict, judgement.reason)
    }

    const PASSED: (Verdict, Reason) = (Verified, Reason::CheckPassed);
    const UNCHECKED: (Verdict, Reason) = (Unverified, Reason::NoCheck);
    const IDLE: (Verdict, Reason) = (Unverified, Reason::NoChanges);

    #[test]
    fn a_run_is_verified_by_its_final_check_or_by_all_that_changed_something() {
        assert_eq!(run(&[PASSED, UNCHECKED], &Finale::Proved), PASSED);
        assert_eq!(run(&[PASSED, IDLE], &Finale::Unopposed), PASSED);
        assert_eq!(run(&[PASSED, UNCHECKED], &Finale::Unopposed), UNCHECKED);
        assert_eq!(run(&[IDLE], &Finale::Proved), IDLE);
    }

    #[test]
    fn a_run_is_never_verified_after_tests_changed() {
        let weakened = (Unverified, Reason::TestsChanged);
        assert_eq!(run(&[PASSED, weakened], &Finale::Proved), weakened);
        let finale = Finale::Weakened { tests: Vec::new(), approved: false };
        assert_eq!(run(&[UNCHECKED], &finale), (Failed, Reason::TestsChanged));
    }

    #[test]
    fn the_first_failure_decides_even_beside_a_pause() {
        let tasks =
            [(Paused, Reason::Budget), (Failed, Reason::Conflict), (Failed, Reason::NoChanges)];
        assert_eq!(run(&tasks, &Finale::Proved), (Failed, Reason::Conflict));
    }
}
