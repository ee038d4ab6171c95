//! Messages of any size, over three streams: jobs, replies, and the parts of large ones.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use async_nats::jetstream::stream::{self, RawMessageError, RawMessageErrorKind, RetentionPolicy};
use async_nats::jetstream::{self, Message};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::{Parcel, Reply};
use crate::Error;

/// The header of a large message: the sequence numbers of its parts.
const PARTS: &str = "Ganger-Parts";
const NODES: &str = "nodes";
const MAX_AGE: Duration = Duration::from_hours(30 * 24);
/// How long the server may be away before a step is given up.
const PATIENCE: Duration = Duration::from_mins(10);
const PAUSE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_secs(2);
/// A node looks its message up at every renewal of its lease, so that is kept small.
const INLINE: usize = 16 << 10;

/// A connection to the server.
pub struct Queue {
    jetstream: jetstream::Context,
    jobs: stream::Stream,
    replies: stream::Stream,
    parts: stream::Stream,
    part_size: usize,
}

impl Queue {
    /// Makes the streams, unless the server has them already.
    pub async fn connect(urls: &str, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        let client = super::connect::connect(urls, env).await?;
        // A part is read back in base 64, and must fit then too.
        let part_size = (client.max_payload() / 2).min(1 << 20);
        let jetstream = jetstream::new(client);
        let open = async |name: &str, retention| {
            let config = stream::Config {
                name: format!("GANGER_{}", name.to_uppercase()),
                subjects: vec![format!("ganger.{name}.>")],
                max_age: MAX_AGE,
                duplicate_window: 2 * PATIENCE,
                retention,
                ..stream::Config::default()
            };
            jetstream.get_or_create_stream(config).await.map_err(|why| {
                Error::Queue(format!("cannot use JetStream: {why}; does nats-server have -js?"))
            })
        };
        let jobs = open("jobs", RetentionPolicy::WorkQueue).await?;
        let replies = open("replies", RetentionPolicy::WorkQueue).await?;
        let parts = open("parts", RetentionPolicy::Limits).await?;
        Ok(Self { jetstream, jobs, replies, parts, part_size })
    }

    /// Whether any node is waiting for a job or working on one.
    pub async fn has_nodes(&self) -> bool {
        let nodes = self.jobs.consumer_info(NODES).await;
        nodes.is_ok_and(|nodes| nodes.num_waiting + nodes.num_ack_pending > 0)
    }

    /// A job whose message is not heard of for the time of a `lease` goes to another node.
    pub(super) async fn job_inbox(&self, lease: Duration) -> Result<Inbox, Error> {
        let config = pull::Config { ack_wait: lease, ..inbox(NODES.into()) };
        self.jobs.create_consumer(config).await.map(Inbox).map_err(fault)
    }

    /// False for a new batch, and after the server has lost its streams.
    pub(super) async fn knows(&self, batch: u64) -> bool {
        self.replies.consumer_info(batch.to_string()).await.is_ok()
    }

    pub(super) async fn reply_inbox(&self, batch: u64) -> Result<Inbox, Error> {
        let config = pull::Config {
            filter_subject: format!("ganger.replies.{batch}"),
            ack_wait: Duration::from_secs(10),
            inactive_threshold: MAX_AGE,
            ..inbox(batch.to_string())
        };
        self.replies.create_consumer(config).await.map(Inbox).map_err(fault)
    }

    pub(super) async fn close_reply_inbox(&self, batch: u64) {
        self.replies.delete_consumer(&batch.to_string()).await.ok();
    }

    pub(super) async fn send_job(&self, parcel: &Parcel) -> Result<(), Error> {
        self.send(format!("ganger.jobs.{}", parcel.ticket), parcel.ticket, parcel).await
    }

    pub(super) async fn send_reply(&self, to: &Parcel, reply: &Reply) -> Result<(), Error> {
        self.send(format!("ganger.replies.{}", to.batch), to.ticket, reply).await
    }

    /// Whether a job's message is known to be gone: withdrawn, or answered by another node.
    pub(super) async fn is_gone(&self, sequence: u64) -> bool {
        matches!(found(self.jobs.get_raw_message(sequence).await), Ok(None))
    }

    /// Takes a job out of the queue. False if it has been answered already.
    pub(super) async fn withdraw(&self, ticket: u64) -> Result<bool, Error> {
        let subject = format!("ganger.jobs.{ticket}");
        match found(self.jobs.get_last_raw_message_by_subject(&subject).await).map_err(fault)? {
            Some(job) => Ok(self.jobs.delete_message(job.sequence).await.unwrap_or(false)),
            None => Ok(false),
        }
    }

    /// What cannot be deleted now expires.
    pub(super) async fn discard_parts(&self, ticket: u64) {
        self.parts.purge().filter(format!("ganger.parts.{ticket}")).await.ok();
    }

    /// `None` for a message that cannot be made sense of, or whose parts are gone.
    pub(super) async fn read<T: DeserializeOwned>(
        &self,
        message: &Message,
    ) -> Result<Option<T>, Error> {
        let mut whole = message.payload.to_vec();
        let parts = message.headers.as_ref().and_then(|headers| headers.get(PARTS));
        for sequence in
            parts.iter().flat_map(|parts| parts.as_str().split(',')).flat_map(str::parse)
        {
            let fetch = || async { found(self.parts.get_raw_message(sequence).await) };
            let Some(part) = patiently(fetch).await? else { return Ok(None) };
            whole.extend_from_slice(&part.payload);
        }
        Ok(serde_json::from_slice(&whole).ok())
    }

    async fn send(&self, to: String, ticket: u64, content: &impl Serialize) -> Result<(), Error> {
        let mut content = Bytes::from(serde_json::to_vec(content).expect("a message is JSON"));
        let mut headers = HeaderMap::new();
        if content.len() > INLINE.min(self.part_size) {
            let mut sequences = Vec::new();
            while !content.is_empty() {
                let part = content.split_to(self.part_size.min(content.len()));
                let subject = format!("ganger.parts.{ticket}");
                sequences.push(self.publish(&subject, &HeaderMap::new(), &part).await?.to_string());
            }
            headers.insert(PARTS, sequences.join(","));
        }
        // The server drops a second message with the same id.
        headers.insert(NATS_MESSAGE_ID, ticket.to_string());
        self.publish(&to, &headers, &content).await.map(drop)
    }

    /// Returns its sequence number, once the server has stored it.
    async fn publish(&self, to: &str, headers: &HeaderMap, content: &Bytes) -> Result<u64, Error> {
        let publish = || async {
            let sent = self.jetstream.publish_with_headers(
                to.to_owned(),
                headers.clone(),
                content.clone(),
            );
            sent.await?.await
        };
        Ok(patiently(publish).await?.sequence)
    }
}

fn inbox(name: String) -> pull::Config {
    pull::Config { durable_name: Some(name), max_ack_pending: -1, ..pull::Config::default() }
}

pub(super) struct Inbox(PullConsumer);

impl Inbox {
    /// Asks for one message at a time, so that none waits here which another node could be running.
    pub(super) async fn next(&self) -> Result<Message, Error> {
        loop {
            let asked = self.0.batch().max_messages(1).expires(POLL).messages().await;
            match asked.map_err(fault)?.next().await {
                Some(Ok(message)) => return Ok(message),
                // The server is restarting, or has lost its leader.
                Some(Err(_)) => sleep(PAUSE).await,
                None => {}
            }
            let missing = [ConsumerInfoErrorKind::NotFound, ConsumerInfoErrorKind::StreamNotFound];
            if self.0.get_info().await.is_err_and(|error| missing.contains(&error.kind())) {
                return Err(fault("it has lost its streams; start this command again"));
            }
        }
    }
}

pub(super) fn ticket_of(message: &Message) -> Option<u64> {
    message.headers.as_ref()?.get(NATS_MESSAGE_ID)?.as_str().parse().ok()
}

fn found<T>(message: Result<T, RawMessageError>) -> Result<Option<T>, RawMessageError> {
    match message {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        message => message.map(Some),
    }
}

/// Repeats a step until the server takes it.
async fn patiently<T, E: Display, F: Future<Output = Result<T, E>>>(
    step: impl Fn() -> F,
) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match step().await.map_err(fault) {
            Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
            done => return done,
        }
    }
}

fn fault(cause: impl Display) -> Error {
    Error::Queue(format!("the queue's server: {cause}"))
}
