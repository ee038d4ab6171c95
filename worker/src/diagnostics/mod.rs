//! The errors that an edit brings in, as a language server sees them.
//!
//! Each server is served by a thread of its own, so a tool waits only as long as it likes. What
//! comes later goes out with a later result.

mod client;
mod rpc;
mod servers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use self::client::{Client, Error};
use self::servers::Kind;
use crate::clip;

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_WAITING: usize = 32;
const MAX_FILE: usize = 1 << 20;
const ERRORS_SHOWN: usize = 10;
const MESSAGE_WIDTH: usize = 300;

struct Edit {
    path: PathBuf,
    language: &'static str,
    old: String,
    new: String,
}

/// A server that is not installed is `None`.
#[derive(Default)]
pub(crate) struct Diagnostics(Mutex<HashMap<Kind, Option<Server>>>);

struct Server {
    edits: SyncSender<Edit>,
    /// One for each edit, in order: its new errors, one a line.
    reports: Receiver<String>,
    unreported: usize,
}

impl Diagnostics {
    /// What to add to the result of an edit.
    pub(crate) fn after_edit(&self, root: &Path, path: &Path, old: &[u8], new: &[u8]) -> String {
        let overdue = self.overdue();
        let Some((kind, language)) = servers::for_file(path).filter(|_| new.len() <= MAX_FILE)
        else {
            return overdue;
        };
        let text = |bytes| String::from_utf8_lossy(bytes).trim_start_matches('\u{FEFF}').to_owned();
        let edit = Edit { path: path.to_owned(), language, old: text(old), new: text(new) };
        let mut servers = self.servers();
        let server = servers.entry(kind).or_insert_with(|| Server::start(kind, root));
        let report = server.as_mut().and_then(|server| server.check(edit)).unwrap_or_default();
        section("New errors", &report) + &overdue
    }

    /// What to add to any result: the reports that came too late for their own.
    pub(crate) fn overdue(&self) -> String {
        let mut reports = String::new();
        for server in self.servers().values_mut().flatten() {
            reports.extend(server.reports.try_iter().inspect(|_| server.unreported -= 1));
        }
        section("Errors that an earlier edit brought in", &reports)
    }

    fn servers(&self) -> MutexGuard<'_, HashMap<Kind, Option<Server>>> {
        self.0.lock()
    }
}

impl Server {
    fn start(kind: Kind, root: &Path) -> Option<Self> {
        let (process, root) = (kind.start()?, root.to_owned());
        let (edits, waiting) = mpsc::sync_channel(MAX_WAITING);
        let (reporter, reports) = mpsc::channel();
        let serve = move || {
            let mut client = Client::connect(kind, process, root.clone()).ok()?;
            waiting.into_iter().try_for_each(|edit: Edit| {
                let errors = client.new_errors(&edit).ok()?;
                reporter.send(report(edit.path.strip_prefix(&root).ok()?, errors)).ok()
            })
        };
        thread::Builder::new().spawn(serve).ok()?;
        Some(Self { edits, reports, unreported: 0 })
    }

    /// A server that is still busy with an earlier edit is not waited for again.
    fn check(&mut self, edit: Edit) -> Option<String> {
        self.edits.try_send(edit).ok()?;
        self.unreported += 1;
        let report = (self.unreported == 1).then(|| self.reports.recv_timeout(PATIENCE))?.ok()?;
        self.unreported = 0;
        Some(report)
    }
}

fn report(name: &Path, mut errors: Vec<Error>) -> String {
    errors.sort_by_key(|error| error.line);
    let more = errors.len().saturating_sub(ERRORS_SHOWN);
    let lines = errors.iter().take(ERRORS_SHOWN).map(|Error { line, message }| {
        let message = Vec::from_iter(message.split_whitespace()).join(" ");
        format!("\n{}:{line}: {}", name.display(), clip::line(message.as_bytes(), 0, MESSAGE_WIDTH))
    });
    lines.chain((more > 0).then(|| format!("\n[And {more} more.]"))).collect()
}

fn section(title: &str, report: &str) -> String {
    if report.is_empty() { String::new() } else { format!("\n{title}:{report}") }
}
