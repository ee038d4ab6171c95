//! The checks on the final tree.

mod repair;
mod weakened;

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use ganger_engine::conclusion::Finale;
use ganger_engine::verdict::{Author, Trial};
use ganger_protocol::event::{Kind, Origin};
use ganger_protocol::plan::Task;
use ganger_protocol::verdict::{Judgement, Reason};
use ganger_workspace::{CaughtUp, Tree};

pub(crate) use self::repair::Repair;
use crate::board::{Board, Card};
use crate::check::Errand;
use crate::error::Setback;
use crate::landing;
use crate::setup::Base;
use crate::site::Site;

/// How often the checks start over because the user edited the same files while they ran.
const ROUNDS: usize = 4;

pub(crate) struct Examined {
    pub(crate) finale: Finale,
    /// Set if a check failed in a way that an agent could mend.
    pub(crate) repair: Option<Repair>,
    /// What was checked: the run's tree, merged with the user's edits if it is to land.
    pub(crate) tree: Tree,
}

#[derive(Clone)]
struct Check<'a> {
    command: &'a str,
    author: Author,
    errand: Errand<'a>,
    /// `None` for a check of the whole run.
    task: Option<&'a Task>,
}

pub(crate) async fn examine(site: &Site, board: &Board) -> Result<Examined, Setback> {
    let trunk = site.trunk.lock().await.clone();
    let mut base = with_users_edits(site, &trunk).await?.unwrap_or_else(|| trunk.clone());
    let checks = checks(site, board);
    for _ in 0..ROUNDS {
        let examined = examine_tree(site, board, &checks, &base, &trunk).await?;
        if checks.is_empty() || matches!(examined.finale, Finale::Failed(_)) {
            return Ok(examined);
        }
        match with_users_edits(site, &base).await? {
            Some(newer) => base = newer,
            None => return Ok(examined),
        }
    }
    let message = "the same files were edited again each time that the final checks ran";
    Err(Setback(Judgement::failed(Reason::Conflict, message)))
}

/// `base` is the `trunk` with the user's edits, if there are any.
async fn examine_tree(
    site: &Site,
    board: &Board,
    checks: &[Check<'_>],
    base: &Base,
    trunk: &Base,
) -> Result<Examined, Setback> {
    let examined = |finale, repair| Examined { finale, repair, tree: base.tree };
    if let Some((check, why)) = first_failure(site, checks, base).await? {
        // A repair starts from the trunk, where it would find nothing wrong.
        if base.tree != trunk.tree && passes_without_edits(site, check, trunk).await? {
            let why = format!("the work does not fit with edits made during the run: {why}");
            return Ok(examined(Finale::Failed(why), None));
        }
        let repair = Repair::new(site, board, check, &why);
        return Ok(examined(Finale::Failed(why), repair));
    }
    let users: Vec<_> =
        checks.iter().filter(|check| check.author == Author::User).cloned().collect();
    let finale = match weakened::find(site, board, &users, base).await? {
        Some(weakened) => weakened,
        None if site.settings().check.is_some() || board.check_accepted => Finale::Proved,
        None => Finale::Unopposed,
    };
    Ok(examined(finale, None))
}

async fn passes_without_edits(
    site: &Site,
    check: &Check<'_>,
    trunk: &Base,
) -> Result<bool, Setback> {
    let text = "checking again without the edits made during the run".into();
    site.recorder.announce(Kind::Notice { text });
    Ok(first_failure(site, std::slice::from_ref(check), trunk).await?.is_none())
}

/// What would land, if the user has edited the files that `base` changes.
async fn with_users_edits(site: &Site, base: &Base) -> Result<Option<Base>, Setback> {
    let (tree, settings) = (base.tree, site.settings());
    if tree == Tree::default() || !settings.apply() || settings.branch.is_some() {
        return Ok(None);
    }
    match site.files(move |workspace| workspace.catch_up(&tree)).await? {
        CaughtUp::Same => Ok(None),
        CaughtUp::Merged(tree) => Ok(Some(base.with_tree(tree))),
        CaughtUp::Conflict(paths) => Err(landing::conflict(site, paths).await),
    }
}

/// The user's final check, each distinct check of the user's tasks, and the planner's.
/// One command is another check within other walls.
fn checks<'a>(site: &'a Site, board: &'a Board) -> Vec<Check<'a>> {
    let of_run = |command: &'a Option<String>, author| {
        let (settings, walls) = (site.settings(), &site.resolver.walls);
        let errand = Errand { settings, walls, halt: &site.halt, origin: Origin::default() };
        Some(Check { command: command.as_deref()?, author, errand, task: None })
    };
    let rechecked = board.planned().filter(|card| card.spec.settings.recheck());
    let of_tasks = rechecked.map(|card| users_check(site, card));
    let all = [of_run(&site.settings().check, Author::User)].into_iter().chain(of_tasks);
    let planner = if board.check_accepted { Author::User } else { Author::Model };
    let mut seen = HashMap::<_, Vec<_>>::new();
    let all = all.chain([of_run(&board.planners_check, planner)]).flatten();
    all.filter(|check| {
        let within = seen.entry(check.command).or_default();
        let is_new = !within.contains(&check.errand.walls);
        within.extend(is_new.then_some(check.errand.walls));
        is_new
    })
    .collect()
}

fn users_check<'a>(site: &'a Site, Card { spec, author, .. }: &'a Card) -> Option<Check<'a>> {
    let (settings, walls) = (&spec.settings, &spec.walls);
    let command = settings.check.as_deref().filter(|_| *author == Author::User)?;
    let errand = Errand { settings, walls, halt: &site.halt, origin: Origin::default() };
    Some(Check { command, author: *author, errand, task: Some(&spec.task) })
}

/// Runs the checks side by side. Once one has failed, no more are started.
async fn first_failure<'a, 'b>(
    site: &Site,
    checks: &'a [Check<'b>],
    base: &Base,
) -> Result<Option<(&'a Check<'b>, String)>, Setback> {
    let mut waiting =
        checks.iter().filter(|check| !site.has_passed(check.command, check.errand.walls, base));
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
