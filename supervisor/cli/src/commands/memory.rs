use ganger_runtime::pipeline::memory::{self, Change, Fact, Memory, Scope};
use ganger_runtime::pipeline::secrets::Secrets;

use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::screen::table::{Cell, Table, plain};
use crate::screen::{self, Look, Tone, text};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Remember a fact
    Save {
        /// One line
        #[arg(required = true)]
        fact: Vec<String>,
        /// For every project
        #[arg(long)]
        global: bool,
    },
    /// List this project's facts and the global ones (the default)
    List,
    /// List the facts that bear on some words, best first
    Search {
        /// What the facts should be about
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// List the deleted facts too
    History,
    /// Show who saved, deleted or restored each fact, and when
    Audit,
    /// Bring a deleted fact back
    Restore {
        /// Its id in `ganger memory history`
        id: i64,
    },
    /// Stop recalling a fact
    Delete {
        /// Its id in `ganger memory list`
        id: i64,
    },
    /// Delete this project's facts
    Clear {
        /// Delete the global ones instead
        #[arg(long)]
        global: bool,
    },
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        screen::print(self.lines(here, Look::of_stdout())?)?;
        Ok(status::OK)
    }

    pub(crate) fn lines(self, here: &Here, mut look: Look) -> Result<Vec<String>> {
        let memory = here.runtime.memory(&here.project);
        let scope = |global| if global { Scope::Global } else { Scope::Project };
        // A fact is shown whole, however narrow the terminal.
        look.width = None;
        let table = |headings, rows: Vec<_>| match rows.is_empty() {
            true => vec![look.paint(Tone::Faint, "no facts")],
            false => Table::new(headings, rows).lines(look),
        };
        let list = |facts: Vec<_>| {
            table(&[">id", "scope", "state", "fact"], facts.iter().map(row).collect())
        };
        Ok(match self.verb.unwrap_or(Verb::List) {
            Verb::Save { fact, global } => {
                let fact = memory::wording(&fact.join(" "), &Secrets::among(&here.host().env));
                let id =
                    memory.save(&fact.map_err(Error::refused)?, scope(global), Memory::USER)?;
                vec![format!("saved fact {id}")]
            }
            Verb::List => list(memory.facts()?),
            Verb::Search { words } => list(memory::search(&memory, &words.join(" "))?),
            Verb::History => list(memory.history()?),
            Verb::Audit => {
                let rows = memory.audit()?.iter().map(audit_row).collect();
                table(&["time", "by", "change", ">id", "fact"], rows)
            }
            Verb::Restore { id } => {
                memory.restore(id).map(|()| vec![format!("restored fact {id}")])?
            }
            Verb::Delete { id } => {
                memory.delete(id).map(|()| vec![format!("deleted fact {id}")])?
            }
            Verb::Clear { global } => {
                vec![format!("deleted {}", text::plural(memory.clear(scope(global))?, "fact"))]
            }
        })
    }
}

fn row(fact: &Fact) -> Vec<Cell> {
    let scope = if fact.scope == Scope::Global { "global" } else { "project" };
    let state = if fact.deleted { "deleted" } else { "" };
    vec![
        plain(fact.id),
        (Tone::Faint, scope.into()),
        (Tone::Warning, state.into()),
        plain(&fact.text),
    ]
}

fn audit_row(Change { time, action, author, fact }: &Change) -> Vec<Cell> {
    let action = format!("{action:?}").to_lowercase();
    vec![
        (Tone::Faint, time.to_string()),
        plain(author),
        plain(action),
        plain(fact.id),
        plain(&fact.text),
    ]
}
