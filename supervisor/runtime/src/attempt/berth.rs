//! A worker that stays from one turn of a thread to the next, so that its background commands do.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ganger_protocol::event::Kind;
use ganger_protocol::link::{End, FromWorker, ToWorker};
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{Program, SetupError, Stdio, Step, View, remove_tree};
use ganger_workspace::OpenView;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::cell::Fate;
use super::link::Link;
use super::warden::{Post, Warden};
use super::{Attempt, Ending, Sitting};
use crate::resolve::Walls;

/// How long a worker has to end its command and its task, before its whole sandbox is ended.
const COURTESY: Duration = Duration::from_secs(2);

/// Where a thread keeps its worker.
pub(crate) struct Dock {
    scratch: PathBuf,
    /// Empty during a turn, so that a turn which is dropped takes the sandbox with it.
    berth: Mutex<Option<Berth>>,
    post: Mutex<Option<Arc<Post>>>,
}

struct Berth {
    link: Link,
    warden: Warden,
    /// What the sandbox was built from.
    view: View,
    walls: Walls,
}

impl Dock {
    pub(crate) fn new(scratch: PathBuf) -> Self {
        Self { scratch, berth: Mutex::default(), post: Mutex::default() }
    }

    pub(crate) fn ports(&self) -> Vec<u16> {
        self.post().map(|post| post.ports()).unwrap_or_default()
    }

    pub(crate) async fn open_port(&self, port: u16) -> io::Result<SocketAddr> {
        let post = self.post().filter(|post| post.ports().contains(&port));
        post.ok_or_else(|| io::Error::other("no background command listens on it"))?
            .open(port)
            .await
    }

    pub(crate) async fn close(&self) {
        if let Some(post) = self.post() {
            post.close().await;
        }
    }

    fn post(&self) -> Option<Arc<Post>> {
        self.post.lock().clone()
    }
}

impl Attempt<'_> {
    /// Like [`Self::native`], but the worker is the thread's, and outlives the attempt.
    pub(crate) async fn berthed(
        &self,
        dock: &Dock,
        view: &OpenView,
        sitting: &mut Sitting<'_>,
    ) -> Result<Ending, SetupError> {
        let mut berth = self.berth(dock, view).await?;
        let Berth { link, warden, view, .. } = &mut berth;
        warden.begin_turn(self.reporter.clone(), self.intercom());
        link.renew();
        let lost = |why| Fate::Cut(End::because(StopReason::Error, why).into());
        let fate = tokio::select! {
            biased;
            why = self.halt.interrupted() => Fate::Cut(Ending::interrupted(why)),
            Some(word) = self.serve(link, sitting, &view.hidden) => Fate::Concluded(word),
            why = warden.post.closed() => lost(why),
            () = self.clock.run_out() => Fate::Cut(self.timed_out().into()),
        };
        self.journal(sitting);
        let is_at_rest = timeout(COURTESY, rest(link)).await == Ok(true);
        warden.end_turn();
        let ending = self.conclude(fate, link);
        if is_at_rest {
            *dock.berth.lock() = Some(berth);
        } else {
            self.dismiss(berth, "the agent did not stop by itself").await;
        }
        Ok(ending)
    }

    /// The thread's worker, if its walls are still the right ones, or else a new one.
    async fn berth(&self, dock: &Dock, open: &OpenView) -> Result<Berth, SetupError> {
        let view = self.with_index(View { scratch: dock.scratch.clone(), ..open.mounts() });
        let old = dock.berth.lock().take();
        match old {
            Some(old)
                if old.view == view && old.walls == *self.walls && old.warden.post.holds() =>
            {
                return Ok(old);
            }
            Some(old) => self.dismiss(old, "the sandbox has to be built anew").await,
            None => dock.close().await,
        }
        let made = remove_tree(&dock.scratch).and_then(|()| std::fs::create_dir(&dock.scratch));
        made.map_err(|cause| SetupError { step: Step::Scratch, cause })?;
        let (post, orders) = Post::new(&view);
        let proxy = post.proxy(self.walls.net.clone(), &self.site.runtime.host().env);
        let (cell, pipes) =
            self.confine_behind(proxy, Program::Worker, view.clone(), Stdio::Link, None).await?;
        *dock.post.lock() = Some(post.clone());
        let warden = Warden::start(post, orders, cell, open.fence(), dock.scratch.clone());
        let link = Link::new(pipes, self.walls.max_output);
        Ok(Berth { link, warden, view, walls: self.walls.clone() })
    }

    async fn dismiss(&self, berth: Berth, why: &str) {
        if berth.warden.post.has_background() {
            let text = format!("the background commands were ended, because {why}");
            self.reporter.emit(Kind::Notice { text });
        }
        berth.warden.post.close().await;
    }
}

/// Whether the worker has ended its task, or does so when told to.
async fn rest(link: &mut Link) -> bool {
    if link.has_ended {
        return true;
    }
    link.send(&ToWorker::Abort);
    while let Some(message) = link.receive().await {
        if let FromWorker::End(_) = message {
            return link.has_ended;
        }
    }
    false
}
