//! The native agent: ask for a turn, run its calls, and decide whether to go on.

mod progress;

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use ganger_protocol::event::{Denied, ToolEnd, ToolStart, Wall};
use ganger_protocol::link::{Answer, Assignment, Call, End, Finish, FromWorker, ToWorker, Turn};
use ganger_protocol::tools::Tool;
use ganger_protocol::verdict::StopReason;

use crate::link;
use crate::tools::{Failure, Outcome, Tools};
use progress::Progress;
pub(crate) use progress::{EMPTY, EMPTY_REPLIES, Surroundings};

const READERS_AT_ONCE: usize = 4;

/// Either the attempt's end, or what to tell the model before its next turn.
type Step = ControlFlow<End, Option<&'static str>>;

/// Does one task after another, so that background jobs outlive a turn of the terminal.
pub(crate) fn serve(first: Assignment) -> io::Result<()> {
    let mut tools = Tools::new()?;
    let mut next = Some(first);
    while let Some(task) = next {
        tools.take_up(&task);
        link::send(&FromWorker::End(run(&tools)?))?;
        next = link::next_task();
    }
    Ok(())
}

fn run(tools: &Tools) -> io::Result<End> {
    let mut progress = Progress::new(tools);
    let mut nudge = None;
    loop {
        let Some(ToWorker::Turn(turn)) = link::ask(&FromWorker::Next { nudge })? else {
            return Ok(aborted());
        };
        let Turn { text, calls, finish, forgot } = turn;
        if forgot {
            tools.forget_what_was_sent();
        }
        let ended = |reason, why| Break(End { text: text.clone(), ..End::because(reason, why) });
        let step = match finish {
            Finish::Refusal => ended(StopReason::Refusal, "the model refused to go on"),
            _ if !calls.is_empty() => round(tools, &mut progress, &calls)?,
            Finish::Length => ended(StopReason::Length, "the answer met the model's output limit"),
            Finish::Complete if text.trim().is_empty() => progress.after_empty_reply(),
            Finish::Complete => Break(End::stop(text)),
        };
        match step {
            Continue(advice) => nudge = advice.map(str::to_owned),
            Break(end) => return Ok(end),
        }
    }
}

fn aborted() -> End {
    End::because(StopReason::Aborted, "the supervisor ended the attempt")
}

/// Runs one turn's calls in order, and neighbours that only read together.
fn round(tools: &Tools, progress: &mut Progress<Tools>, calls: &[Call]) -> io::Result<Step> {
    for batch in calls.chunk_by(|a, b| only_reads(a) && only_reads(b)) {
        let skipped: Vec<_> = batch.iter().map(|call| progress.is_futile(call)).collect();
        let answers = at_once(batch.len(), |index| match &batch[index] {
            Call { answered: Some(answer), .. } => Ok(answer.clone()),
            call if skipped[index] => {
                report(call, || Err(Failure::Other(progress::SKIPPED.into())))
            }
            call => report(call, || tools.call(call)),
        });
        if link::is_aborted() {
            return Ok(Break(aborted()));
        }
        for ((call, answer), skipped) in batch.iter().zip(answers).zip(skipped) {
            let answer = answer?;
            if answer.ok && call.tool == Tool::GiveUp.name() {
                return Ok(Break(End::because(StopReason::GaveUp, answer.output)));
            }
            if !skipped || call.answered.is_some() {
                progress.record(call, &answer);
            }
        }
    }
    Ok(progress.after_round())
}

fn only_reads(call: &Call) -> bool {
    Tool::named(&call.tool).is_some_and(Tool::read_only)
}

/// The results of `job(0)` to `job(count - 1)`, in order. A lone job starts no thread.
fn at_once<T: Send + Sync>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(result) = results.get(index) else { break };
            result.get_or_init(|| job(index));
        }
    };
    thread::scope(|scope| {
        for _ in 1..count.min(READERS_AT_ONCE) {
            // At the limit on processes, this thread does all the work.
            thread::Builder::new().spawn_scoped(scope, work).ok();
        }
        work();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Tells the supervisor when a call starts and how it ends.
fn report(call: &Call, run: impl FnOnce() -> Outcome) -> io::Result<Answer> {
    let (call_id, tool) = (call.id.clone(), call.tool.clone());
    let start = ToolStart { call_id: call_id.clone(), tool: tool.clone(), args: call.args.clone() };
    link::send(&FromWorker::ToolStart(start))?;
    let outcome = run();
    if let Err(Failure::Outside(path)) = &outcome {
        let denied = Denied { what: Wall::Path, target: path.clone(), allow: None };
        link::send(&FromWorker::Denied(denied))?;
    }
    let (ok, output) = (outcome.is_ok(), outcome.unwrap_or_else(Failure::into_text));
    link::send(&FromWorker::ToolEnd(ToolEnd { call_id, tool, ok, output: output.clone() }))?;
    Ok(Answer { ok, output })
}
