//! Background tasks: the process that carries one out, and the terminal's `/task`.

use std::io;
use std::sync::Arc;

use ganger_runtime::{Context, Order, Run};
use ganger_server::tasks::{Handover, Receipt};
use ganger_server::{Overview, Service, State};

use crate::config::servers;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::progress::{Detail, Progress};
use crate::screen::summary::Summary;
use crate::screen::table::{Table, plain};
use crate::screen::{self, Look, Tone};

const LISTED: usize = 20;
const USAGE: &str = "use /task, /task add TEXT, /task cancel ID or /task log ID";

/// It catches no signal: a machine that shuts down leaves the run unended, to be resumed.
pub(crate) async fn run(here: &Here) -> Result<u8> {
    nix::unistd::setsid().map_err(Error::at("cannot leave the terminal"))?;
    let tell = |receipt: Receipt| drop(screen::print_json(&[receipt]));
    let run = admit(here).await.inspect_err(|error| tell(Err(error.message.clone())))?;
    let id = run.dir().id().to_owned();
    // In this order, so that whoever hears of the run can cancel it.
    tokio::join!(biased; run.finish(), async { tell(Ok(id)) });
    Ok(status::OK)
}

async fn admit(here: &Here) -> Result<Run> {
    let handover: Handover = serde_json::from_reader(io::stdin().lock()).map_err(Error::refused)?;
    let mut context = handover.context();
    context.toolboxes.extend(servers::read(here, false)?.map(|it| Arc::new(it) as _));
    Ok(handover.admit(&here.runtime, context).await?)
}

/// Painted lines for `/task WORDS`.
pub(crate) async fn slash(
    words: &str,
    here: &Here,
    context: &Context,
    look: Look,
) -> Result<Vec<String>> {
    let service = service(here, context);
    let (verb, rest) = words.trim().split_once(char::is_whitespace).unwrap_or((words.trim(), ""));
    let said = match (verb.to_lowercase().as_str(), rest.trim()) {
        ("" | "list", "") => return Ok(list(&service.tasks(LISTED)?, look)),
        (_, "") => return Err(Error::refused(USAGE)),
        ("log", id) => return log(&service, id, look),
        ("add", text) => {
            let task = service.add_task(Order::Ask(text.into()), context.clone()).await?;
            format!("started {}; its changes land when it succeeds", task.id)
        }
        ("cancel", id) => service.cancel_task(id).await.map(|()| format!("cancelled {id}"))?,
        _ => return Err(Error::refused(USAGE)),
    };
    Ok(vec![look.paint(Tone::Faint, said)])
}

/// Resumes the tasks that a restart cut short, and says so.
pub(crate) async fn revive(here: &Here, context: &Context) -> Vec<String> {
    service(here, context).revive_tasks().await.unwrap_or_else(|why| vec![why.to_string()])
}

fn service(here: &Here, context: &Context) -> Service {
    Service { runtime: here.runtime.clone(), context: context.clone() }
}

fn list(tasks: &[Overview], look: Look) -> Vec<String> {
    if tasks.is_empty() {
        return vec![look.paint(Tone::Faint, "no background tasks; /task add TEXT starts one")];
    }
    let row = |task: &Overview| {
        let tone =
            if let State::Ended(verdict) = task.state { verdict.into() } else { Tone::Accent };
        vec![plain(&task.id), (tone, task.state.to_string()), plain(&task.title)]
    };
    Table::new(&["task", "state", "title"], tasks.iter().rev().map(row)).lines(look)
}

fn log(service: &Service, id: &str, look: Look) -> Result<Vec<String>> {
    let (mut progress, mut summary) = (Progress::new(look, Detail::EveryStep), Summary::default());
    let mut lines = Vec::new();
    for event in service.task_run(id)?.events()? {
        let event = event?;
        lines.extend(progress.lines(&event));
        summary.observe(&event);
    }
    lines.extend(summary.lines(look));
    lines.extend(service.task(id)?.end.map(|end| look.paint(Tone::Plain, end.text)));
    Ok(lines)
}
