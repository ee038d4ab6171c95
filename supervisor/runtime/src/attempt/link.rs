//! The supervisor's end of the worker link. Nothing that a worker writes, or fails to read, can
//! block it or fill its memory.

use std::collections::VecDeque;

use ganger_protocol::excerpt::{Excerpt, clip};
use ganger_protocol::link::{End, FromWorker, MAX_LINE, ToWorker, read_json};
use ganger_protocol::verdict::StopReason;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::time::Instant;

use super::cell::{Pipes, too_much_output};

const MAX_LOG: usize = 4 << 10;

pub(super) struct Link {
    input: Option<Sender>,
    output: Option<BufReader<Receiver>>,
    errors: Option<Receiver>,
    unsent: VecDeque<u8>,
    line: Vec<u8>,
    /// The line being read is too long, and is dropped.
    overlong: bool,
    received: u64,
    max_output: u64,
    /// Standard error, and lines that mean nothing on the link.
    pub(super) log: Excerpt,
    pub(super) last_heard: Instant,
    /// The worker itself has written its `end`.
    pub(super) has_ended: bool,
}

impl Link {
    pub(super) fn new(pipes: Pipes, max_output: u64) -> Self {
        Self {
            input: pipes.stdin,
            output: pipes.stdout.map(BufReader::new),
            errors: pipes.stderr,
            unsent: VecDeque::new(),
            line: Vec::new(),
            overlong: false,
            received: 0,
            max_output,
            log: Excerpt::new(MAX_LOG),
            last_heard: Instant::now(),
            has_ended: false,
        }
    }

    /// For a worker that is given another task.
    pub(super) fn renew(&mut self) {
        (self.received, self.log, self.has_ended) = (0, Excerpt::new(MAX_LOG), false);
    }

    /// It is written during the next [`Self::receive`].
    pub(super) fn send(&mut self, message: &ToWorker) {
        self.unsent.extend(crate::journal::line(message).as_bytes());
    }

    /// `None` once the worker has closed its output. Cancel-safe.
    pub(super) async fn receive(&mut self) -> Option<FromWorker> {
        let mut errors = [0; 1024];
        while self.output.is_some() || self.errors.is_some() {
            if self.received > self.max_output {
                return Some(FromWorker::End(too_much_output()));
            }
            let room = (MAX_LINE + 1 - self.line.len()) as u64;
            let unsent = self.unsent.as_slices().0;
            tokio::select! {
                biased;
                Some(written) = async { Some(self.input.as_mut()?.write(unsent).await) }, if !unsent.is_empty() => {
                    match written {
                        Ok(length) => drop(self.unsent.drain(..length)),
                        Err(_) => self.input = None,
                    }
                }
                Some(_) = async { Some(self.output.as_mut()?.take(room).read_until(b'\n', &mut self.line).await) } => {
                    if let Some(message) = self.take_line() {
                        return Some(message);
                    }
                }
                Some(read) = async { Some(self.errors.as_mut()?.read(&mut errors).await) } => match read {
                    Ok(length @ 1..) => {
                        self.heard(length);
                        self.log.push(&errors[..length]);
                    }
                    _ => self.errors = None,
                },
            }
        }
        None
    }

    fn heard(&mut self, length: usize) {
        self.received += length as u64;
        self.last_heard = Instant::now();
    }

    fn take_line(&mut self) -> Option<FromWorker> {
        let line = std::mem::take(&mut self.line);
        self.heard(line.len());
        let unfinished = !line.ends_with(b"\n");
        let too_long = unfinished && line.len() > MAX_LINE;
        if unfinished && !too_long {
            self.output = None;
        }
        let dropped = std::mem::replace(&mut self.overlong, too_long) || too_long;
        let message = if dropped { None } else { parse(&line) };
        self.has_ended |= matches!(message, Some(FromWorker::End(_)));
        if message.is_none() {
            self.log.push(&line);
        }
        message
    }
}

fn parse(line: &[u8]) -> Option<FromWorker> {
    if let Ok(message) = serde_json::from_slice(line) {
        return Some(message);
    }
    let Value::Object(mut fields) = read_json(line)? else { return None };
    fields.retain(|_, value| !value.is_null());
    let is_end = fields.get("type")? == "end";
    match serde_json::from_value(fields.into()) {
        Ok(message) => Some(message),
        // The first `end` is final, so one that cannot be read must not leave room for a second.
        Err(error) => is_end.then(|| {
            let message =
                format!("its `end` line cannot be read: {}", clip(error.to_string(), 400));
            FromWorker::End(End::because(StopReason::Error, message))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stop_reason(line: &str) -> Option<StopReason> {
        match parse(line.as_bytes())? {
            FromWorker::End(end) => Some(end.stop_reason),
            _ => None,
        }
    }

    #[test]
    fn an_end_that_cannot_be_read_is_an_error_and_null_is_no_value() {
        assert_eq!(
            stop_reason(r#"{"type":"end","stopReason":"stop","text":null}"#),
            Some(StopReason::Stop)
        );
        assert_eq!(stop_reason(r#"{"type":"end","stopReason":"fine"}"#), Some(StopReason::Error));
        assert_eq!(stop_reason(r#"{"type":"end"}"#), Some(StopReason::Error));
        assert_eq!(parse(b"All done!"), None);
        assert_eq!(parse(br#"{"type":"progress"}"#), None);
    }
}
