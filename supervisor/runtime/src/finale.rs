//! The checks on the final tree.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use ganger_context::brief::{self, Exhibit};
use ganger_engine::conclusion::Finale;
use ganger_engine::some_of;
use ganger_engine::verdict::{Author, Opinion, Trial};
use ganger_protocol::event::{Kind, Origin};
use ganger_protocol::plan::Work;
use ganger_workspace::{CaughtUp, Tree};

use crate::board::{Board, Card};
use crate::check::Errand;
use crate::error::Setback;
use crate::journal::Accepted;
use crate::landing;
use crate::setup::Base;
use crate::site::Site;
use crate::task::touched_tests;

pub(crate) struct Examined {
    pub(crate) finale: Finale,
    /// The check that failed, if one did.
    pub(crate) failed: Option<(String, Author)>,
    /// What was checked: the run's tree, merged with the user's edits if it is to land.
    pub(crate) tree: Tree,
}

struct Check<'a> {
    command: &'a str,
    author: Author,
    errand: Errand<'a>,
}

/// An agent's task that changed tests.
struct Suspect<'a> {
    card: &'a Card,
    accepted: &'a Accepted,
    tests: Vec<String>,
}

pub(crate) async fn examine(site: &Site, board: &Board) -> Result<Examined, Setback> {
    let base = final_tree(site).await?;
    let examined = |finale, failed| Examined { finale, failed, tree: base.tree };
    let mut checks = checks(site, board);
    if let Some((check, why)) = first_failure(site, &checks, &base).await? {
        return Ok(examined(Finale::Failed(why), Some((check.command.into(), check.author))));
    }
    checks.retain(|check| check.author == Author::User);
    let finale = match weakened(site, board, &checks, &base).await? {
        Some(weakened) => weakened,
        None if site.settings().check.is_some() => Finale::Proved,
        None => Finale::Unopposed,
    };
    Ok(examined(finale, None))
}

async fn final_tree(site: &Site) -> Result<Base, Setback> {
    let trunk = site.trunk.lock().await.clone();
    let (tree, settings) = (trunk.tree, site.settings());
    if tree == Tree::default() || !settings.apply() || settings.branch.is_some() {
        return Ok(trunk);
    }
    match site.files(move |workspace| workspace.catch_up(&tree)).await? {
        CaughtUp::Same => Ok(trunk),
        CaughtUp::Merged(tree) => Ok(trunk.with_tree(tree)),
        CaughtUp::Conflict(paths) => Err(landing::conflict(&paths)),
    }
}

/// The user's final check, each distinct check of the user's tasks, and the planner's.
fn checks<'a>(site: &'a Site, board: &'a Board) -> Vec<Check<'a>> {
    let errand =
        |settings, walls| Errand { settings, walls, halt: &site.halt, origin: Origin::default() };
    let of_run = |command: &'a Option<String>, author| {
        Some(Check {
            command: command.as_deref()?,
            author,
            errand: errand(site.settings(), &site.resolver.walls),
        })
    };
    let rechecked =
        board.current().filter(|card| card.author == Author::User && card.spec.settings.recheck());
    let of_tasks = rechecked.map(|Card { spec, .. }| {
        let errand = errand(&spec.settings, &spec.walls);
        Some(Check { command: spec.settings.check.as_deref()?, author: Author::User, errand })
    });
    let all = [of_run(&site.settings().check, Author::User)].into_iter().chain(of_tasks);
    let mut seen = HashSet::new();
    let all = all.chain([of_run(&board.planners_check, Author::Model)]).flatten();
    all.filter(|check| seen.insert(check.command)).collect()
}

/// Runs the checks side by side. Once one has failed, no more are started.
async fn first_failure<'a, 'b>(
    site: &Site,
    checks: &'a [Check<'b>],
    base: &Base,
) -> Result<Option<(&'a Check<'b>, String)>, Setback> {
    let mut waiting = checks.iter().filter(|check| !site.has_passed(check.command, base));
    let mut running = stream::FuturesOrdered::new();
    let mut first = Ok(None);
    loop {
        while running.len() < site.settings().jobs().0 as usize
            && matches!(first, Ok(None))
            && let Some(check) = waiting.next()
        {
            running.push_back(async move {
                (check, site.check(&check.errand, check.command, base).await)
            });
        }
        match (running.next().await, &first) {
            (None, _) => return first,
            (Some((check, Ok(Trial::Failed(why)))), Ok(None)) => first = Ok(Some((check, why))),
            (Some((_, Err(setback))), Ok(None)) => first = Err(setback),
            _ => {}
        }
    }
}

/// Whether the user's checks, which have passed, do so only thanks to agents' changes to tests.
async fn weakened(
    site: &Site,
    board: &Board,
    checks: &[Check<'_>],
    base: &Base,
) -> Result<Option<Finale>, Setback> {
    let suspects = suspects(site, board, checks).await?;
    if suspects.is_empty() {
        return Ok(None);
    }
    let mut tree = base.tree;
    // Newest first, so that each test ends up as it was before the first change to it.
    for Suspect { accepted, tests, .. } in suspects.iter().rev() {
        let (before, tests) = (accepted.changes.base(), tests.clone());
        tree = site.files(move |workspace| workspace.restore(&tree, &before, &tests)).await?;
    }
    let tests: Vec<_> = suspects.iter().flat_map(|suspect| suspect.tests.clone()).collect();
    let text = format!("checking again with {} as they were", some_of(&tests));
    site.recorder.announce(Kind::Notice { text });
    let Some((_, failure)) = first_failure(site, checks, &base.with_tree(tree)).await? else {
        return Ok(None);
    };
    let mut approved = true;
    for suspect in &suspects {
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
    let commands = checks.iter().map(|check| check.command).collect::<Vec<_>>().join("\n");
    let mut suspects = Vec::new();
    for (card, accepted) in board.accepted().collect::<Vec<_>>() {
        // Its own check has been tried with the old tests already.
        let own = card.spec.settings.check.as_deref().filter(|_| card.author == Author::User);
        let untried = checks.iter().any(|check| Some(check.command) != own);
        if untried
            && matches!(card.spec.task.work, Work::Prompt(_))
            && !accepted.end.changed.is_empty()
        {
            let changes = accepted.changes;
            let summary = site.files(move |workspace| workspace.describe(&changes)).await?;
            let tests = touched_tests(&card.spec, &commands, &summary)?;
            suspects.extend((!tests.is_empty()).then_some(Suspect { card, accepted, tests }));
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
        findings: &[brief::weakened_tests(&suspect.tests, failure)],
    };
    let origin = Origin { task: Some(spec.task.id.clone()), ..Origin::default() };
    let errand = Errand { settings: &spec.settings, walls: &spec.walls, halt: &site.halt, origin };
    Ok(site.review(&errand, &spec.reviewer, exhibit.text(), base).await? == Opinion::Approved)
}
