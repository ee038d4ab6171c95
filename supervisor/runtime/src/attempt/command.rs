//! A command as an attempt. Its exit status is its stopReason.

use std::ffi::OsString;

use ganger_models::Session;
use ganger_protocol::excerpt::Excerpt;
use ganger_protocol::link::End;
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{Exit, Program, SetupError, Stdio, View};
use tokio::io::AsyncReadExt;

use super::cell::{Fate, too_much_output};
use super::{Attempt, Ending};

/// What is kept of a command's output.
const MAX_TEXT: usize = 16 << 10;

impl Attempt<'_> {
    /// The ending's text is the command's output, whichever way it ended.
    pub(crate) async fn shell(&self, view: View, command: &str) -> Result<Ending, SetupError> {
        let argv = ["/bin/sh", "-c", command].map(OsString::from).into();
        let (cell, pipes) =
            self.confine(Program::Command(argv), view, Stdio::Captured, None).await?;
        let mut output = Excerpt::new(MAX_TEXT);
        let read = async {
            let (mut stdout, mut buffer) = (pipes.stdout?, Vec::with_capacity(1 << 16));
            while output.total() <= self.walls.max_output {
                buffer.clear();
                stdout.read_buf(&mut buffer).await.ok().filter(|&length| length > 0)?;
                output.push(&buffer);
            }
            Some(too_much_output())
        };
        let mut ending = ending(self.watch(cell, read).await);
        ending.end.text = output.to_string();
        Ok(ending)
    }

    /// Runs `argv` on the supervisor's own stdio.
    pub(crate) async fn exec(
        &self,
        view: View,
        argv: &[OsString],
        session: Option<&Session>,
    ) -> Result<Ending, SetupError> {
        let program = Program::Command(argv.to_vec());
        let (cell, _) = self.confine(program, view, Stdio::Inherited, session).await?;
        Ok(ending(self.watch(cell, async { None }).await))
    }
}

fn ending(fate: Fate<End>) -> Ending {
    match fate {
        Fate::Concluded(end) => end.into(),
        Fate::Cut(ending) => ending,
        Fate::Exited(exit) => {
            let end = match exit {
                Exit::Code(0) => End::stop(""),
                _ => End::because(StopReason::Error, format!("it {exit}")),
            };
            Ending { status: Some(exit.status()), ..end.into() }
        }
    }
}
