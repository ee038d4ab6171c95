use std::io::{self, BufWriter, Write};
use std::thread::sleep;
use std::time::Duration;

use ganger_protocol::event::{Event, Kind};
use ganger_protocol::plan::TaskId;
use ganger_server::page::{self, Delivery};
use ganger_store::{Line, RunDir};

use crate::args::WhichRun;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::evidence::{Evidence, transcript};
use crate::screen::progress::{Detail, Progress};
use crate::screen::summary::{Summary, fact};
use crate::screen::{self, Look, joined, text};

const GLANCE: Duration = Duration::from_millis(50);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Print this task's whole transcript
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Replay the events, one JSON object a line
    #[arg(long)]
    json: bool,
    /// Print the run as one web page
    #[arg(long, conflicts_with_all = ["task", "follow", "json"])]
    html: bool,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let (run, look) = (here.run(&self.which)?, Look::of_stdout());
        let task = self.task.as_deref().map(TaskId::from);
        match &task {
            Some(task) => self.one_task(&run, task, look)?,
            None if self.html => {
                let page = page::of_run(&here.runtime, &run, Delivery::File)?;
                io::stdout().write_all(&look.raw(page.as_bytes()))?;
            }
            None if self.json => self.replay(&run, |json| Ok(look.raw(json).into()))?,
            None => self.whole_run(&run, look)?,
        }
        Ok(status::OK)
    }

    fn whole_run(&self, run: &RunDir, look: Look) -> Result<()> {
        let (mut summary, mut evidence) = (Summary::default(), Evidence::default());
        let mut progress = Progress::new(look, Detail::EveryStep);
        self.replay_events(run, |event, _| {
            summary.observe(event);
            if self.follow {
                return joined(progress.lines(event)).into();
            }
            evidence.observe(look, event);
            Vec::new()
        })?;
        let unended = match run.is_live() {
            _ if summary.has_ended() => None,
            true => Some("the run is still going; --follow keeps up with it"),
            false => Some("the run was killed; `ganger resume` goes on"),
        };
        let lines = evidence.into_lines().chain(summary.lines(look));
        Ok(screen::print(lines.chain(unended.map(|text| fact(look, "no verdict", text))))?)
    }

    fn one_task(&self, run: &RunDir, task: &TaskId, look: Look) -> Result<()> {
        let mut ids = Vec::new();
        self.replay_events(run, |event, json| {
            if let Kind::Plan { tasks, .. } = &event.kind {
                ids.extend(tasks.iter().map(|task| task.id.to_string()));
            }
            match event.origin.task.as_ref() == Some(task) {
                true if self.json => look.raw(json).into(),
                true => joined(transcript(look, event)).into(),
                false => Vec::new(),
            }
        })?;
        if ids.iter().any(|id| id == task.as_str()) {
            return Ok(());
        }
        Err(Error::refused(format_args!(
            "the run has no task `{task}`, only {}",
            text::first_of(&ids, 20)
        )))
    }

    fn replay_events(
        &self,
        run: &RunDir,
        mut show: impl FnMut(&Event, &[u8]) -> Vec<u8>,
    ) -> Result<()> {
        self.replay(run, |json| {
            let damaged = Error::at(format!("the journal of run {} is damaged", run.id()));
            Ok(show(&serde_json::from_slice(json).map_err(damaged)?, json))
        })
    }

    /// Prints what `show` makes of each event's line.
    fn replay(&self, run: &RunDir, mut show: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let (mut lines, mut out) = (run.lines()?, BufWriter::new(io::stdout().lock()));
        loop {
            // Asked first, so that the last lines of a run that ends meanwhile are still read.
            let more_to_come = self.follow && run.is_live();
            while let Some(line) = lines.next_line()? {
                if let Line::Event(json) = line {
                    out.write_all(&show(json)?)?;
                }
            }
            out.flush()?;
            if !more_to_come {
                return Ok(());
            }
            sleep(GLANCE);
        }
    }
}
