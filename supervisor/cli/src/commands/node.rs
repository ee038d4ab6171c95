use std::time::Duration;

use ganger_batch::{Node, Queue};
use ganger_protocol::value::SettingValue;
use tokio::sync::Notify;

use super::batch::{machine, watch};
use crate::error::{Error, Result, status};
use crate::flags::Flags;
use crate::here::Here;
use crate::screen::{self, text::one_line};
use crate::signals::Stop;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A NATS server with JetStream: nats://HOST:PORT, or tls://HOST:PORT
    #[arg(long, value_name = "URL")]
    queue: String,
    /// Beside the project, a folder that jobs may name, or the start of URLs that they may clone
    #[arg(long, value_name = "DIR|URL")]
    offer: Vec<String>,
    /// How long a node may be silent before its jobs go to another; the same for all nodes
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lease)]
    lease: Duration,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let machine = machine(here, &self.flags, false)?;
        let queue = Queue::connect(&self.queue, &here.host().env).await.map_err(Error::refused)?;
        let node = Node::join(queue, machine, &self.offer, self.lease).await;
        let (node, mut stop, cancel) =
            (node.map_err(Error::refused)?, Stop::catch()?, Notify::new());
        let tell = |news: &str| screen::note(one_line(news));
        tell("waiting for jobs");
        tokio::select! {
            served = node.serve(cancel.notified(), tell) => served.map_err(Error::failed)?,
            error = watch(&mut stop, &cancel) => return Err(error),
        }
        Ok(stop.status().unwrap_or(status::OK))
    }
}

fn lease(text: &str) -> std::result::Result<Duration, &'static str> {
    let lease = Duration::read(&text.into()).ok().filter(|lease| lease.as_secs() >= 1);
    lease.ok_or("give a duration of at least 1s, such as 30s")
}
