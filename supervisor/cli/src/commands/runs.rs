use ganger_protocol::event::{Event, Kind, Mode, RunEnd};
use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Reason, Verdict};
use ganger_store::{RunDir, Standing, StoreError};
use jiff::Timestamp;
use serde::Serialize;

use crate::error::{Result, status};
use crate::here::{Here, start_of};
use crate::screen::table::{Cell, Table, plain};
use crate::screen::{self, Look, Tone, text};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many of the latest runs to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    last: usize,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed {
    run: String,
    time: Timestamp,
    mode: Mode,
    title: String,
    live: bool,
    /// `None` for a run that is going, or was killed.
    verdict: Option<Verdict>,
    reason: Option<Reason>,
    work: Standing,
    usage: Option<Usage>,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let runs = here.runs()?;
        let mut listed: Vec<_> = runs.iter().rev().filter_map(Listed::of).take(self.last).collect();
        listed.reverse();
        if self.json {
            screen::print_json(&listed)?;
        } else if listed.is_empty() {
            screen::note(StoreError::NoRuns(here.project.clone()));
        } else {
            let headings = &["run", ">age", "verdict", "work", ">cost", "title"];
            screen::print(
                Table::new(headings, listed.iter().map(Listed::row)).lines(Look::of_stdout()),
            )?;
        }
        Ok(status::OK)
    }
}

pub(super) fn end_of(run: &RunDir) -> Option<RunEnd> {
    match run.last_event() {
        Ok(Some(Event { kind: Kind::RunEnd(end), .. })) => Some(end),
        _ => None,
    }
}

impl Listed {
    fn of(run: &RunDir) -> Option<Self> {
        let ((start, time), live, end) = (start_of(run).ok()?, run.is_live(), end_of(run));
        Some(Self {
            run: run.id().to_owned(),
            time,
            mode: start.mode,
            title: start.title,
            live,
            verdict: end.as_ref().map(|end| end.judgement.verdict),
            reason: end.as_ref().map(|end| end.judgement.reason),
            work: run.standing(),
            usage: end.map(|end| end.usage),
        })
    }

    fn row(&self) -> Vec<Cell> {
        let verdict = match self.verdict {
            Some(verdict) => (verdict.into(), verdict.to_string()),
            None if self.live => (Tone::Accent, "running".into()),
            None => (Tone::Warning, "killed".into()),
        };
        let work = match self.work {
            Standing::Kept if !self.live => "kept",
            Standing::Kept | Standing::Empty => "",
            Standing::Landed => "landed",
            Standing::Undone => "undone",
        };
        let age = Timestamp::now().duration_since(self.time).unsigned_abs();
        vec![
            plain(&self.run),
            (Tone::Faint, text::age(age)),
            verdict,
            plain(work),
            plain(self.usage.as_ref().map(text::known_cost).unwrap_or_default()),
            plain(&self.title),
        ]
    }
}
