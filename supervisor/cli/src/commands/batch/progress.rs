//! What a batch prints: its results, a progress bar on a terminal, and a summary.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::Instant;

use ganger_batch::Tally;
use ganger_protocol::verdict::Verdict;

use crate::screen::live::WIPE;
use crate::screen::outlet::Outlet;
use crate::screen::table::{Table, plain};
use crate::screen::text::{self, one_line, plural};
use crate::screen::{Look, Tone, joined};

const BAR: usize = 20;

pub(super) struct Progress {
    results: Outlet,
    status: Outlet,
    bar: Bar,
    tally: Tally,
    started: Instant,
}

#[derive(PartialEq)]
enum Bar {
    Hidden,
    Alone,
    /// On the terminal that shows the results. One writer keeps the two in order.
    BelowResults,
}

impl Progress {
    pub(super) fn new(tally: &Tally) -> Self {
        let bar = match (Look::of_stderr().width.is_some(), io::stdout().is_terminal()) {
            (false, _) => Bar::Hidden,
            (true, false) => Bar::Alone,
            (true, true) => Bar::BelowResults,
        };
        let (results, status) = (Outlet::open(io::stdout()), Outlet::open(io::stderr()));
        Self { results, status, bar, tally: tally.clone(), started: Instant::now() }
    }

    pub(super) fn result(&mut self, line: &str, tally: &Tally) {
        let wipe = if self.bar == Bar::BelowResults { WIPE } else { "" };
        self.results.write(&[wipe.as_bytes(), &Look::of_stdout().raw(line.as_bytes())].concat());
        self.tally.clone_from(tally);
    }

    pub(super) fn redraw(&self) {
        if let Some(terminal) = self.terminal().filter(|terminal| !terminal.is_behind()) {
            let line = bar(&self.tally, self.started.elapsed().as_secs_f64(), Look::of_stderr());
            terminal.write(format!("{WIPE}{line}\r").as_bytes());
        }
    }

    fn terminal(&self) -> Option<&Outlet> {
        match self.bar {
            Bar::Hidden => None,
            Bar::Alone => Some(&self.status),
            Bar::BelowResults => Some(&self.results),
        }
    }

    /// An error means that the reader did not get every result.
    pub(super) async fn close(self, tally: &Tally) -> io::Result<()> {
        self.terminal().inspect(|terminal| terminal.write(WIPE.as_bytes()));
        let delivered = self.results.close().await;
        let summary = summary(tally, &text::duration(self.started.elapsed()), Look::of_stderr());
        self.status.write(joined(summary).as_bytes());
        self.status.close().await.ok();
        delivered
    }
}

fn bar(tally: &Tally, seconds: f64, look: Look) -> String {
    let (ended, mut verdicts) = (tally.ended(), BTreeMap::<Verdict, usize>::new());
    for ((verdict, _), group) in &tally.groups {
        *verdicts.entry(*verdict).or_default() += group.count;
    }
    let full = (BAR * ended).checked_div(tally.jobs).unwrap_or(BAR);
    let mut parts = vec![format!(
        "{}{} {ended}/{}",
        look.paint(Tone::Accent, "█".repeat(full)),
        look.paint(Tone::Faint, "░".repeat(BAR - full)),
        tally.jobs
    )];
    let rate = (ended - tally.skipped) as f64 / seconds;
    if let Ok(left) = std::time::Duration::try_from_secs_f64((tally.jobs - ended) as f64 / rate) {
        let (rate, unit) = if rate < 1.0 { (rate * 60.0, "min") } else { (rate, "s") };
        parts.extend([format!("{rate:.1}/{unit}"), format!("{} left", text::duration(left))]);
    }
    parts.extend(Some(text::known_cost(&tally.usage)).filter(|cost| !cost.is_empty()));
    let counts = verdicts.into_iter();
    parts.extend(counts.map(|(verdict, n)| look.paint(verdict.into(), format!("{n} {verdict}"))));
    look.fit(&parts.join(" · "))
}

fn summary(tally: &Tally, took: &str, look: Look) -> Vec<String> {
    let rows = tally.groups.iter().map(|(&(verdict, reason), group)| {
        let example = group.example.as_ref().filter(|_| !verdict.succeeded());
        let example = example.map(|(id, message)| one_line(&format!("{id}: {message}")));
        let verdict = (verdict.into(), verdict.to_string());
        vec![plain(group.count), verdict, plain(reason), (Tone::Faint, example.unwrap_or_default())]
    });
    let mut lines = Table::new(&[">jobs", "verdict", "reason", "such as"], rows).lines(look);
    let count = |n, what| if n > 0 { format!("{n} {what}") } else { String::new() };
    let parts = [
        format!("{} of {} succeeded", tally.succeeded, plural(tally.jobs, "job")),
        count(tally.skipped, "had ended before"),
        count(tally.jobs - tally.ended(), "not run"),
        took.to_owned(),
        text::usage(&tally.usage),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    lines.push(look.paint(Tone::Strong, parts.join(" · ")));
    let halt = tally.halt.iter().filter(|_| tally.open() > 0);
    lines.extend(
        halt.map(|why| look.paint(why.verdict.into(), format!("Stopped: {}", why.message))),
    );
    lines.retain(|line| !line.is_empty());
    lines
}
