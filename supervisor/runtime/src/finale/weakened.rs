//! Whether the user's checks pass only thanks to changes that agents made to tests.

use ganger_context::brief::{self, Exhibit};
use ganger_engine::conclusion::Finale;
use ganger_engine::verdict::{Author, Opinion};
use ganger_protocol::event::{Kind, Origin};
use ganger_protocol::plan::Work;
use ganger_protocol::wording::some_of;

use super::{Check, first_failure, users_check};
use crate::board::{Board, Card};
use crate::check::Errand;
use crate::error::Setback;
use crate::journal::Accepted;
use crate::setup::Base;
use crate::site::Site;
use crate::task::{Guard, TouchedTests};

/// An agent's task that changed tests.
struct Suspect<'a> {
    /// Among the accepted tasks.
    position: usize,
    card: &'a Card,
    accepted: &'a Accepted,
    tests: TouchedTests,
}

impl Suspect<'_> {
    /// Whether judging the task has run these checks with the old tests, on this very tree.
    fn was_tried(&self, checks: &[Check<'_>], base: &Base) -> bool {
        let Card { spec, author, .. } = self.card;
        let own = spec.settings.check.as_deref().filter(|_| *author == Author::User);
        let is_own = |it: &Check| Some(it.command) == own && *it.errand.walls == spec.walls;
        self.accepted.changes.tree() == base.tree && checks.iter().all(is_own)
    }
}

/// `checks` have passed on the final tree, `base`.
pub(super) async fn find<'a>(
    site: &'a Site,
    board: &'a Board,
    checks: &[Check<'_>],
    base: &Base,
) -> Result<Option<Finale>, Setback> {
    let once = |card: &'a Card| users_check(site, card).filter(|_| !card.spec.settings.recheck());
    let not_rechecked: Vec<_> = board.accepted().filter_map(|(card, _)| once(card)).collect();
    let all = suspects(site, board, &not_rechecked).await?;
    for (position, (card, accepted)) in board.accepted().enumerate() {
        // A check that is not run again has passed on the work of the tasks up to its own.
        let Some(check) = once(card) else { continue };
        let so_far = &all[..all.partition_point(|suspect| suspect.position <= position)];
        let own = accepted.trunk.with_tree(accepted.changes.tree());
        if let Some(found) = among(site, board, so_far, &[check], &own).await? {
            return Ok(Some(found));
        }
    }
    among(site, board, &suspects(site, board, checks).await?, checks, base).await
}

async fn among(
    site: &Site,
    board: &Board,
    suspects: &[Suspect<'_>],
    checks: &[Check<'_>],
    base: &Base,
) -> Result<Option<Finale>, Setback> {
    match suspects {
        [] => return Ok(None),
        [lone] if lone.was_tried(checks, base) => return Ok(None),
        _ => {}
    }
    let mut tree = base.tree;
    // Newest first, so that each test ends up as it was before the first change to it.
    for suspect in suspects.iter().rev() {
        tree = suspect.tests.put_back(site, tree).await?;
    }
    let tests: Vec<_> = suspects.iter().flat_map(|suspect| suspect.tests.names()).collect();
    let text = format!("checking again with {} as they were", some_of(&tests));
    site.recorder.announce(Kind::Notice { text });
    let Some((_, failure)) = first_failure(site, checks, &base.with_tree(tree)).await? else {
        return Ok(None);
    };
    let mut approved = true;
    for suspect in suspects {
        approved = approved
            && (suspect.accepted.approved
                || late_review(site, board, suspect, &failure, base).await?);
    }
    Ok(Some(Finale::Weakened { tests, approved }))
}

async fn suspects<'a>(
    site: &Site,
    board: &'a Board,
    checks: &[Check<'_>],
) -> Result<Vec<Suspect<'a>>, Setback> {
    let mut guard = Guard::of(Vec::from_iter(checks.iter().map(|check| check.command)).join("\n"));
    let mut suspects = Vec::new();
    for (position, (card, accepted)) in board.accepted().enumerate() {
        let by_agent = matches!(card.spec.task.work, Work::Prompt(_));
        if by_agent && !checks.is_empty() && !accepted.read_only {
            let changes = accepted.changes;
            let summary = site.files(move |workspace| workspace.describe(&changes)).await?;
            let tests = TouchedTests::find(site, &card.spec, &mut guard, changes, &summary).await?;
            if !tests.names().is_empty() {
                suspects.push(Suspect { position, card, accepted, tests });
            }
        }
    }
    Ok(suspects)
}

/// For a task that needed no review when it was accepted.
async fn late_review(
    site: &Site,
    board: &Board,
    suspect: &Suspect<'_>,
    failure: &str,
    base: &Base,
) -> Result<bool, Setback> {
    let (spec, changes) = (&suspect.card.spec, suspect.accepted.changes);
    if spec.reviewer.is_empty() {
        return Ok(false);
    }
    let exhibit = Exhibit {
        assignment: &board.brief(suspect.card, site.order.goal()),
        answer: &suspect.accepted.end.text,
        diff: &site.files(move |workspace| workspace.diff_changes(&changes)).await?,
        trail: None,
        findings: &[brief::weakened_tests(&suspect.tests.names(), failure)],
    };
    let origin = Origin { task: Some(spec.task.id.clone()), ..Origin::default() };
    let errand = Errand { settings: &spec.settings, walls: &spec.walls, halt: &site.halt, origin };
    Ok(site.review(&errand, &spec.reviewer, exhibit.text(), base).await? == Opinion::Approved)
}
