//! Ends a run: lands its work if it has succeeded, and says what became of it.

use std::collections::HashSet;

use ganger_context::conventions;
use ganger_protocol::event::{Kind, RunEnd};
use ganger_protocol::excerpt::clip;
use ganger_protocol::plan::Work;
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::{Judgement, Reason, Verdict};
use ganger_protocol::wording::some_of;
use ganger_store::Standing;
use ganger_workspace::{Landed, Landing, Summary, Tree};

use crate::board::{Board, Card};
use crate::error::Setback;
use crate::journal::{Accepted, History};
use crate::kept::{held_tree, obstacle};
use crate::site::Site;
use crate::{Error, Order};

pub(crate) fn is_success(verdict: Verdict, settings: &Settings) -> bool {
    verdict == Verdict::Verified || (verdict == Verdict::Unverified && !settings.require_verified())
}

pub(crate) async fn conflict(site: &Site, paths: Vec<String>) -> Setback {
    let message = match site.files(move |workspace| Ok(obstacle(workspace, paths))).await {
        Ok(Error::Conflict(paths)) => {
            format!("the work conflicts with edits made to {} during the run", some_of(&paths))
        }
        Ok(other) => other.to_string(),
        Err(setback) => return setback,
    };
    Setback(Judgement::failed(Reason::Conflict, message))
}

/// `checked` is the tree on which the final checks ran, if the run got that far.
pub(crate) async fn close(
    site: &Site,
    board: &Board,
    judgement: Judgement,
    checked: Option<Tree>,
) -> RunEnd {
    let mut end = RunEnd {
        judgement,
        text: board.answer(),
        applied: false,
        branch: None,
        changed: Vec::new(),
        ignored: Vec::new(),
        left_behind: Vec::new(),
        usage: site.recorder.usage(None),
        hints: Vec::new(),
    };
    match settle(site, board, checked, &mut end).await {
        Ok(standing) => drop(site.dir.set_standing(standing)),
        Err(Setback(why)) if end.judgement.verdict.succeeded() => end.judgement = why,
        Err(Setback(why)) => end.hints.push(why.message),
    }
    if end.judgement.reason == Reason::NoCheck
        && site.settings().check.is_none()
        && let Some(command) = conventions::test_command(site.project())
    {
        end.hints.push(format!("To have such work verified, add --check '{command}'."));
    }
    if end.judgement.verdict == Verdict::Verified
        && let Err(why) = site.resolver.kit.keep_proposed_facts(site.dir.id())
    {
        end.hints.push(format!("What the run learned was not saved: {why}"));
    }
    let workspace = site.workspace.clone();
    tokio::task::spawn_blocking(move || workspace.tidy()).await.ok();
    site.recorder.announce(Kind::RunEnd(end.clone()));
    end
}

async fn settle(
    site: &Site,
    board: &Board,
    checked: Option<Tree>,
    end: &mut RunEnd,
) -> Result<Standing, Setback> {
    let all_accepted = board.all().iter().all(|card| card.accepted().is_some());
    let trunk = site.trunk.lock().await.clone();
    let held = match board.all() {
        [_lone] if !all_accepted => held_tree(&History::read(&site.dir)?),
        _ => trunk.tree,
    };
    let (summary, holds_work) = match held == Tree::default() {
        true => (Summary::default(), false),
        false => site.files(move |it| Ok((it.summary(&held)?, it.holds_work(&held)?))).await?,
    };
    end.changed = paths(&summary);
    (end.ignored, end.left_behind) = (summary.ignored, summary.left_behind);
    end.left_behind.extend(written_by_readers(site, board).await?);
    if !holds_work {
        let others_may = !all_accepted && board.all().len() > 1;
        return Ok(if others_may { Standing::Kept } else { Standing::Empty });
    }

    site.recorder.sync();
    let settings = site.settings();
    let is_direct = site.turn.as_ref().is_some_and(|turn| turn.is_direct());
    let passed =
        checked.filter(|_| is_success(end.judgement.verdict, settings) && settings.apply());
    let Some(tree) = passed.or(is_direct.then_some(held)) else {
        // What a wrapped command writes is a by-product, unless it was meant to land.
        let is_by_product = matches!(site.order, Order::Exec(_)) && !settings.apply();
        return Ok(if is_by_product { Standing::Empty } else { Standing::Kept });
    };
    if let Some(why) = site.halt.why().filter(|_| !is_direct) {
        return Err(Setback(why.clone()));
    }
    if let Some(branch) = settings.branch.clone() {
        land_on_branch(site, board, branch, end).await?;
    } else {
        let how = Landing { markers: false, git: board.all().len() == 1 };
        match site.files(move |workspace| workspace.land(&tree, how)).await? {
            Landed::Done(report) => end.hints.extend(report.notes),
            Landed::Conflict(paths) => return Err(conflict(site, paths).await),
        }
        let install =
            settings.setup.iter().filter(|_| trunk.manifests_changed()).chain(&trunk.install);
        end.hints.extend(
            install.take(1).map(|command| format!("Dependencies changed: run `{command}`.")),
        );
    }
    end.applied = true;
    Ok(Standing::Landed)
}

async fn land_on_branch(
    site: &Site,
    board: &Board,
    branch: String,
    end: &mut RunEnd,
) -> Result<(), Setback> {
    let caveat = caveat(site, board, end).await?;
    let changing = board.accepted().filter(|(_, accepted)| !accepted.end.changed.is_empty());
    let commit =
        |(card, task): (_, &Accepted)| (task.trunk.tree, commit_message(card, task, &caveat));
    let (commits, name) = (Vec::from_iter(changing.map(commit)), branch.clone());
    site.files(move |workspace| workspace.land_branch(&name, &commits)).await?;
    if end.judgement.verdict == Verdict::Verified {
        end.judgement.message += &caveat;
    }
    end.branch = Some(branch);
    Ok(())
}

/// The rest of a sentence that says `verified`, if the checks saw more than the branch will hold.
async fn caveat(site: &Site, board: &Board, end: &RunEnd) -> Result<String, Setback> {
    let tasks = board.accepted().map(|(_, accepted)| &accepted.end.judgement);
    if tasks.chain([&end.judgement]).all(|judgement| judgement.verdict != Verdict::Verified) {
        return Ok(String::new());
    }
    let committed = HashSet::<&String>::from_iter(&end.changed);
    let mut lacking = site.files(|workspace| workspace.uncommitted()).await?;
    lacking.retain(|path| !committed.contains(path));
    lacking.extend(end.ignored.iter().cloned());
    Ok(match lacking.is_empty() {
        true => String::new(),
        false => {
            format!(", but with uncommitted files that the branch lacks: {}", some_of(&lacking))
        }
    })
}

/// What read-only tasks wrote all the same.
async fn written_by_readers(site: &Site, board: &Board) -> Result<Vec<String>, Setback> {
    let readers = board.accepted().filter(|(_, accepted)| accepted.read_only);
    let mut written = Vec::new();
    for changes in readers.map(|(_, accepted)| accepted.changes).collect::<Vec<_>>() {
        let summary = site.files(move |workspace| workspace.describe(&changes)).await?;
        written
            .extend(paths(&summary).into_iter().chain(summary.ignored).chain(summary.left_behind));
    }
    written.sort();
    written.dedup();
    Ok(written)
}

pub(crate) fn paths(summary: &Summary) -> Vec<String> {
    summary.changed.iter().map(|changed| changed.path.clone()).collect()
}

fn commit_message(card: &Card, accepted: &Accepted, caveat: &str) -> String {
    let (Work::Prompt(work) | Work::Run(work)) = &card.spec.task.work;
    let subject = format!("{}: {}", card.id(), work.trim().lines().next().unwrap_or_default());
    let subject: String = subject.chars().take(72).collect();
    let Judgement { verdict, reason, .. } = accepted.end.judgement;
    let caveat = if verdict == Verdict::Verified { caveat } else { "" };
    format!("{subject}\n\n{}\n\nVerdict: {verdict} ({reason}){caveat}\n", clip(work.trim(), 4000))
}
