use fastrand::Rng;

use super::*;

/// An agent changed something, and there is nothing to test it with.
fn plain() -> Evidence {
    Evidence {
        end: End::stop("done"),
        interruption: None,
        changed_something: true,
        protected: Vec::new(),
        unkept_promise: None,
        unmended: Vec::new(),
        touched_tests: Vec::new(),
        misfit: None,
        check_by: None,
        review: Review::Never,
        check: None,
        check_with_old_tests: None,
        opinion: None,
    }
}

fn checked() -> Evidence {
    Evidence { check_by: Some(Author::User), check: Some(Trial::Passed), ..plain() }
}

fn outcome(evidence: &Evidence) -> (Verdict, Reason) {
    match judge(evidence) {
        Ruling::Final(judgement) => (judgement.verdict, judgement.reason),
        request => panic!("still {request:?}"),
    }
}

#[test]
fn only_the_users_check_on_a_change_verifies() {
    assert_eq!(outcome(&checked()), (Verdict::Verified, Reason::CheckPassed));
    assert_eq!(outcome(&plain()), (Verdict::Unverified, Reason::NoCheck));
    let by_model = Evidence { check_by: Some(Author::Model), ..checked() };
    assert_eq!(outcome(&by_model), (Verdict::Unverified, Reason::NoCheck));
    let idle = Evidence { changed_something: false, ..checked() };
    assert_eq!(outcome(&idle), (Verdict::Unverified, Reason::NoChanges));
}

#[test]
fn nothing_is_spent_on_work_that_has_already_failed_or_is_proved() {
    let unchecked = Evidence { check: None, review: Review::Always, ..checked() };
    assert_eq!(judge(&unchecked), Ruling::NeedsCheck);
    let trespass = Evidence { protected: vec!["LICENSE".into()], ..unchecked };
    assert_eq!(outcome(&trespass), (Verdict::Failed, Reason::ProtectedPath));
    assert_eq!(outcome(&Evidence { review: Review::Auto, ..checked() }).0, Verdict::Verified);
}

#[test]
fn weakened_tests_need_a_reviewer_and_still_prove_nothing() {
    let mut evidence = Evidence { touched_tests: vec!["tests/a.py".into()], ..checked() };
    assert_eq!(judge(&evidence), Ruling::NeedsCheckWithOldTests);
    evidence.check_with_old_tests = Some(Trial::Failed(String::new()));
    assert_eq!(outcome(&evidence), (Verdict::Failed, Reason::TestsChanged));
    evidence.review = Review::Auto;
    assert_eq!(judge(&evidence), Ruling::NeedsOpinion);
    evidence.opinion = Some(Opinion::Approved);
    assert_eq!(outcome(&evidence), (Verdict::Unverified, Reason::TestsChanged));
}

#[test]
fn any_one_fault_rules_out_success() {
    let faults: [fn(&mut Evidence); 9] = [
        |e| e.end.stop_reason = StopReason::Crashed,
        |e| e.interruption = Some(Judgement::new(Verdict::Paused, Reason::Quota, "")),
        |e| e.protected.push("a".into()),
        |e| e.unkept_promise = Some(vec!["a".into()]),
        |e| e.unmended.push("a".into()),
        |e| e.misfit = Some(String::new()),
        |e| e.check = Some(Trial::Failed(String::new())),
        |e| e.opinion = Some(Opinion::Rejected(String::new())),
        |e| e.opinion = Some(Opinion::Missing(String::new())),
    ];
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut evidence = Evidence {
            changed_something: rng.bool(),
            check_by: rng.choice([Author::User, Author::Model]),
            review: Review::Always,
            opinion: Some(Opinion::Approved),
            ..checked()
        };
        assert!(outcome(&evidence).0.succeeded(), "seed {seed}");
        faults[rng.usize(..faults.len())](&mut evidence);
        assert!(!outcome(&evidence).0.succeeded(), "seed {seed}");
    }
}
