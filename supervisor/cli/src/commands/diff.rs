use std::io::{self, IsTerminal, Write};

use ganger_protocol::plan::TaskId;

use crate::args::WhichRun;
use crate::error::{Result, status};
use crate::here::Here;
use crate::screen::{self, Look, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Only this task's changes, accepted or not
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

impl Args {
    pub(crate) fn run(self, here: &Here) -> Result<u8> {
        let run = here.run(&self.which)?;
        let patch =
            here.runtime.kept(&run)?.diff(self.task.as_deref().map(TaskId::from).as_ref())?;
        if patch.is_empty() {
            screen::note(format_args!("run {} holds no changes", run.id()));
        } else if io::stdout().is_terminal() {
            let (look, patch) = (Look::of_stdout(), String::from_utf8_lossy(&patch));
            screen::print(patch.lines().map(|line| look.paint(tone(line), line)))?;
        } else {
            io::stdout().write_all(&patch)?;
        }
        Ok(status::OK)
    }
}

pub(crate) fn tone(line: &str) -> Tone {
    match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'a'..=b'z', ..] => Tone::Strong,
        [b'+', ..] => Tone::Good,
        [b'-', ..] => Tone::Bad,
        [b'@', ..] => Tone::Accent,
        _ => Tone::Plain,
    }
}
