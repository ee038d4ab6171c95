//! `!command`: the user's own, outside the sandbox. The conversation hears of it afterwards.

use std::io;
use std::time::Duration;

use ganger_runtime::pipeline::ProcessGroup;
use ganger_runtime::pipeline::secrets::Secrets;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::app::App;
use super::input::feed::Feed;
use super::work::News;
use crate::error::{Error, Result};
use crate::screen::telling::quote;
use crate::screen::{Tone, text};

const SHOWN_BYTES: usize = 1 << 20;
const LONGEST_LINE: u64 = 16 << 10;
/// For the last output, since something that it left running may hold the pipe open.
const LINGER: Duration = Duration::from_millis(100);
/// How long an unfinished line is held back. It is less than [`LINGER`], so that none is lost.
const QUESTION: Duration = Duration::from_millis(80);

impl App {
    pub(super) fn start_shell(&mut self, command: &str) -> Result<()> {
        let shell = self.here.host().env.get("SHELL").map_or("sh", String::as_str);
        let mut process = Command::new(shell);
        let (feed, input) =
            Feed::open().map_err(Error::at("cannot open a terminal for its input"))?;
        process.args(["-c", command]).current_dir(&self.here.project).stdin(input);
        let (group, mut child, output) = start(process).map_err(Error::at(shell))?;
        self.feed = Some(feed);
        let (look, post) = (self.surface.look, self.post.clone());
        let (thread, command) = (self.thread.clone(), command.to_owned());
        let secrets = Secrets::among(self.here.host().env.iter().chain(&self.context.dotenv));
        self.stoppable_errand("running", async move {
            let mut printed = String::new();
            let show = |line: &str| {
                printed += line;
                let shown = quote(look, "  ", &text::tail(line, 1).concat());
                post.send(News::Lines(vec![shown])).ok();
                printed.len() < SHOWN_BYTES
            };
            let mut reading = Box::pin(read_lines(output, show));
            let status = tokio::select! {
                () = &mut reading => child.wait().await,
                status = child.wait() => {
                    timeout(LINGER, &mut reading).await.ok();
                    status
                }
            };
            drop(reading);
            group.disband();
            let cut = (printed.len() >= SHOWN_BYTES).then(|| "the rest is left out".to_owned());
            let failure = Some(status?).filter(|it| !it.success()).map(|it| it.to_string());
            let remarks: Vec<_> = cut.into_iter().chain(failure).collect();
            let output = printed + &remarks.join("\n");
            thread.add_command(&secrets.mask(&command), &secrets.mask(&output))?;
            Ok(remarks
                .iter()
                .map(|remark| look.paint(Tone::Warning, format!("  {remark}")))
                .collect())
        });
        Ok(())
    }

    /// What the command has not read was typed ahead, and is for ganger.
    pub(super) fn close_feed(&mut self) {
        let unread = self.feed.take().map(Feed::into_unread).unwrap_or_default();
        unread.iter().for_each(|text| self.add_to_history(text));
        for text in unread.into_iter().rev() {
            self.queued.push_front(text);
        }
    }
}

fn start(mut command: Command) -> io::Result<(ProcessGroup, Child, pipe::Receiver)> {
    let (reader, writer) = io::pipe()?;
    let (group, child) = ProcessGroup::spawn(command.stdout(writer.try_clone()?).stderr(writer))?;
    Ok((group, child, pipe::Receiver::from_owned_fd(reader.into())?))
}

/// Once `each` wants no more, the rest is only drained.
async fn read_lines(output: pipe::Receiver, mut each: impl FnMut(&str) -> bool) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while output.fill_buf().await.is_ok_and(|waiting| !waiting.is_empty()) {
        // A question may not end its line.
        timeout(QUESTION, (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line)).await.ok();
        if !each(&String::from_utf8_lossy(&line)) {
            break;
        }
        line.clear();
    }
    tokio::io::copy_buf(&mut output, &mut tokio::io::sink()).await.ok();
}
