use std::collections::BTreeMap;

use ganger_protocol::event::{Kind, Role};
use ganger_protocol::usage::Usage;
use ganger_store::RunDir;
use serde::Serialize;

use super::runs::end_of;
use crate::args::WhichRun;
use crate::error::{Result, status};
use crate::here::{Here, start_of};
use crate::screen::table::{Table, plain};
use crate::screen::{self, Look, Tone, text};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Print it as one JSON object
    #[arg(long)]
    json: bool,
}

type Shares = BTreeMap<String, Usage>;

/// What one run spent.
#[derive(Default, Serialize)]
struct Ledger {
    run: String,
    usage: Usage,
    models: Shares,
    /// A task's share includes its reviews.
    tasks: Shares,
    planner: Usage,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    ledger: Ledger,
    /// The runs that are kept of the project, by the day (UTC) on which they began.
    days: Shares,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let run = here.run(&self.which)?;
        let here = Here { project: start_of(&run)?.0.cwd, ..here.clone() };
        let report = Report { ledger: Ledger::of(&run)?, days: history(&here)? };
        if self.json {
            screen::print_json(&[report])?;
        } else {
            screen::print(report.lines(Look::of_stdout()))?;
        }
        Ok(status::OK)
    }
}

impl Ledger {
    fn of(run: &RunDir) -> Result<Self> {
        let mut ledger = Self { run: run.id().to_owned(), ..Self::default() };
        for event in run.events()? {
            let event = event?;
            let Kind::ModelCall { model, usage } = event.kind else { continue };
            ledger.usage += usage;
            *ledger.models.entry(model).or_default() += usage;
            match (event.origin.task, event.origin.role) {
                (None, _) | (_, Some(Role::Planner)) => ledger.planner += usage,
                (Some(task), _) => *ledger.tasks.entry(task.to_string()).or_default() += usage,
            }
        }
        Ok(ledger)
    }
}

fn history(here: &Here) -> Result<Shares> {
    let mut days = Shares::new();
    for run in here.runs()? {
        let Ok((_, began)) = start_of(&run) else { continue };
        let usage = match end_of(&run) {
            Some(end) => end.usage,
            None => Ledger::of(&run)?.usage,
        };
        if usage != Usage::default() {
            *days.entry(began.strftime("%F").to_string()).or_default() += usage;
        }
    }
    Ok(days)
}

impl Report {
    fn lines(mut self, look: Look) -> Vec<String> {
        let Ledger { run, models, tasks, planner, .. } = &mut self.ledger;
        if *planner != Usage::default() {
            tasks.insert("(planner)".into(), *planner);
        }
        let mut lines = vec![look.paint(Tone::Strong, format!("Run {run}"))];
        lines.extend(table("model", models, look));
        if tasks.len() > 1 {
            lines.push(String::new());
            lines.extend(table("task", tasks, look));
        }
        lines.extend([String::new(), look.paint(Tone::Strong, "This project's kept runs")]);
        lines.extend(table("day (UTC)", &self.days, look));
        lines
    }
}

pub(crate) fn table(heading: &str, shares: &Shares, look: Look) -> Vec<String> {
    if shares.is_empty() {
        return vec!["no model was called".into()];
    }
    let row = |name, usage: &Usage| {
        let counts = [usage.input, usage.output, usage.cache_read, usage.cache_write];
        [name].into_iter().chain(counts.map(plain)).chain([plain(text::cost(usage))]).collect()
    };
    let total = (shares.len() > 1).then(|| shares.values().copied().sum());
    let total = total.map(|total| row((Tone::Strong, "total".into()), &total));
    let rows = shares.iter().map(|(name, usage)| row(plain(name), usage)).chain(total);
    Table::new(&[heading, ">input", ">output", ">cache read", ">cache write", ">cost"], rows)
        .lines(look)
}
