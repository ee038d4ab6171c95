//! Following runs. Each follower reads the journals for itself, at its own pace: a run never knows
//! that it is followed, and no follower waits for another.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ganger_store::{Line, Lines, RunDir};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::threads::Open;

/// Waits before another look at a run: briefly at first, and longer as the silence goes on.
pub(crate) async fn pause(waiting_since: Instant) {
    let longest = Duration::from_millis(50);
    sleep((waiting_since.elapsed() / 4).clamp(Duration::from_millis(1), longest)).await;
}

/// An event's place: `RUN:SEQ` in a thread, and `SEQ` in a run. Run ids sort by age.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cursor {
    run: String,
    seq: u64,
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (run, seq) = text.split_once(':').unwrap_or(("", text));
        let seq = seq.parse().map_err(|_| Error::Refused(format!("{text:?} is no event's id")))?;
        Ok(Self { run: run.into(), seq })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.run.as_str() {
            "" => write!(f, "{}", self.seq),
            run => write!(f, "{run}:{}", self.seq),
        }
    }
}

pub(crate) enum Source {
    Run(RunDir),
    /// It may always get another run.
    Thread(Open),
}

pub(crate) struct Follower {
    source: Source,
    /// The last event that was given out.
    pub(crate) cursor: Cursor,
    reading: Option<Lines>,
}

impl Follower {
    pub(crate) fn new(source: Source, after: Cursor) -> Result<Self, Error> {
        let (run, cursor) = match &source {
            Source::Run(run) => (Some(run.clone()), Cursor { run: String::new(), ..after }),
            Source::Thread(Open { runs, .. }) => {
                (runs.lock().iter().find(|run| run.id() == after.run).cloned(), after)
            }
        };
        Ok(Self { reading: run.map(|run| run.lines()).transpose()?, source, cursor })
    }

    /// The JSON of the next event, waiting for it as long as there may be one.
    pub(crate) async fn next(&mut self) -> Result<Option<String>, Error> {
        tokio::task::coop::consume_budget().await;
        let began = Instant::now();
        loop {
            if let Some(json) = self.written()? {
                return Ok(Some(json));
            }
            if matches!(&self.source, Source::Run(run) if !run.is_live()) {
                // It may have ended since the last look.
                return self.written();
            }
            pause(began).await;
        }
    }

    /// The JSON of the next event, if it has been written.
    pub(crate) fn written(&mut self) -> Result<Option<String>, Error> {
        loop {
            if let Some(json) = self.read()? {
                return Ok(Some(json));
            }
            let Source::Thread(Open { runs, .. }) = &self.source else { return Ok(None) };
            let later = runs.lock().iter().find(|run| *run.id() > *self.cursor.run).cloned();
            let Some(run) = later else { return Ok(None) };
            self.reading = Some(run.lines()?);
            self.cursor = Cursor { run: run.id().into(), seq: 0 };
        }
    }

    fn read(&mut self) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Numbered {
            seq: u64,
        }
        let Some(lines) = &mut self.reading else { return Ok(None) };
        while let Some(line) = lines.next_line()? {
            let Line::Event(json) = line else { continue };
            let json = String::from_utf8_lossy(json.trim_ascii_end()).into_owned();
            let Numbered { seq } = lines.parse()?;
            if seq > self.cursor.seq {
                self.cursor.seq = seq;
                return Ok(Some(json));
            }
        }
        Ok(None)
    }
}
