//! `!command`: the user's own, outside the sandbox. The conversation hears of it afterwards.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::app::App;
use super::work::News;
use crate::error::{Error, Result};
use crate::screen::telling::quote;
use crate::screen::{Tone, text};

const SHOWN_BYTES: usize = 1 << 20;
const LONGEST_LINE: u64 = 16 << 10;
/// For the last output, since something that it left running may hold the pipe open.
const LINGER: Duration = Duration::from_millis(100);

/// Dropped before the command has ended, it ends the command and all that it started.
struct Group(Child);

impl App {
    pub(super) fn start_shell(&mut self, command: &str) -> Result<()> {
        let shell = self.here.host().env.get("SHELL").map_or("sh", String::as_str);
        let mut process = Command::new(shell);
        process.args(["-c", command]).current_dir(&self.here.project);
        let (mut group, output) = Group::start(process).map_err(Error::at(shell))?;
        let (look, post) = (self.surface.look, self.post.clone());
        let (thread, command) = (self.thread.clone(), command.to_owned());
        self.stoppable_errand("running", async move {
            let mut printed = String::new();
            let show = |line: &str| {
                if printed.len() < SHOWN_BYTES {
                    printed += line;
                    let shown = quote(look, "  ", &text::tail(line, 1).concat());
                    post.send(News::Lines(vec![shown])).ok();
                }
            };
            let mut reading = Box::pin(read_lines(output, show));
            let status = tokio::select! {
                () = &mut reading => group.0.wait().await,
                status = group.0.wait() => {
                    timeout(LINGER, &mut reading).await.ok();
                    status
                }
            };
            drop(reading);
            let cut = (printed.len() >= SHOWN_BYTES).then(|| "the rest is left out".to_owned());
            let failure = Some(status?).filter(|it| !it.success()).map(|it| it.to_string());
            let remarks: Vec<_> = cut.into_iter().chain(failure).collect();
            thread.add_command(&command, &(printed + &remarks.join("\n")))?;
            Ok(remarks
                .iter()
                .map(|remark| look.paint(Tone::Warning, format!("  {remark}")))
                .collect())
        });
        Ok(())
    }
}

impl Group {
    fn start(mut command: Command) -> io::Result<(Self, pipe::Receiver)> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        Ok((Self(command.spawn()?), pipe::Receiver::from_owned_fd(reader.into())?))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

async fn read_lines(output: pipe::Receiver, mut each: impl FnMut(&str)) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while let Ok(1..) = (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
        each(&String::from_utf8_lossy(&line));
        line.clear();
    }
}
