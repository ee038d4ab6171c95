//! Looks after a sandbox that outlives its turns: serves its doors, notices its ports, and ends it
//! if its walls give way.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ganger_connect::{Allowed, Proxy};
use ganger_sandbox::{Census, Confined, View, remove_tree};
use ganger_workspace::Fence;
use nix::libc;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::SetOnce;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::Reporter;
use super::cell::{Cell, GRACE, MAX_CONNECTIONS, serve};
use crate::operator::Desk;
use crate::{Access, Intercom, Request};

const BETWEEN_ROUNDS: Duration = Duration::from_millis(250);

/// Dropping it ends the sandbox.
pub(super) struct Warden {
    pub(super) post: Arc<Post>,
}

/// What the warden's task shares with turns and with the thread.
pub(super) struct Post {
    orders: UnboundedSender<Order>,
    /// A mount vanishes when the file under it is replaced from outside, as editors and git do.
    /// Each is held open, so that no new file can be given its inode.
    guarded: Vec<(PathBuf, Option<File>)>,
    state: Mutex<State>,
    /// Why the sandbox ended, once it is dead.
    closed: SetOnce<String>,
}

#[derive(Default)]
struct State {
    turn: Option<(Reporter, Option<Intercom>)>,
    /// That of the latest turn.
    desk: Option<Arc<Desk>>,
    census: Census,
    offered: Vec<u16>,
    opened: BTreeMap<u16, SocketAddr>,
}

pub(super) enum Order {
    /// Make rounds, until there is no turn and no background command.
    Watch,
    Forward(TcpListener, u16),
    Join(TcpStream, u16),
    Close,
}

impl Warden {
    pub(super) fn start(
        post: Arc<Post>,
        orders: UnboundedReceiver<Order>,
        cell: Cell,
        fence: Option<Arc<Fence>>,
        scratch: PathBuf,
    ) -> Self {
        let warden = Self { post: post.clone() };
        tokio::spawn(async move {
            let Cell { mut confined, doors, .. } = cell;
            let mishap = tokio::select! {
                mishap = post.tend(&mut confined, orders) => mishap,
                never = serve(&doors) => match never {},
            };
            confined.stop(if mishap.is_some() { Duration::ZERO } else { GRACE }).await;
            drop(fence);
            tokio::task::spawn_blocking(move || remove_tree(&scratch)).await.ok();
            post.mourn(mishap);
        });
        warden
    }

    pub(super) fn begin_turn(&self, reporter: Reporter, intercom: Option<Intercom>) {
        let mut state = self.post.state.lock();
        state.desk = intercom.as_ref().map(|intercom| intercom.desk.clone());
        state.turn = Some((reporter, intercom));
        self.post.order(Order::Watch);
    }

    pub(super) fn end_turn(&self) {
        self.post.state.lock().turn = None;
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.end_turn();
        self.post.order(Order::Close);
    }
}

impl Post {
    pub(super) fn new(view: &View) -> (Arc<Self>, UnboundedReceiver<Order>) {
        let covered = view.covered.iter().map(|(path, _)| path);
        let paths = view.hidden.iter().chain(&view.frozen).chain(covered).chain([&view.cwd]);
        let mut hold = File::options();
        hold.read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW);
        let guarded = paths.map(|path| (path.clone(), hold.open(path).ok())).collect();
        let (orders, receiver) = mpsc::unbounded_channel();
        let post = Self { orders, guarded, state: Mutex::default(), closed: SetOnce::new() };
        (Arc::new(post), receiver)
    }

    /// During a turn it is that turn's. Between turns nobody is asked, and earlier answers hold.
    pub(super) fn proxy(self: &Arc<Self>, net: Allowed, env: &BTreeMap<String, String>) -> Proxy {
        let post = self.clone();
        let proxy = Proxy::new(net, env, move |denied| {
            let turn = post.state.lock().turn.clone();
            turn.inspect(|(reporter, _)| reporter.refused(denied));
        });
        let post = self.clone();
        proxy.appeal_to(move |host| {
            let (state, host) = (post.state.lock(), Access::Host(host));
            let intercom = state.turn.as_ref().and_then(|(_, intercom)| intercom.clone());
            let known = state.desk.as_ref().and_then(|desk| desk.known(&host));
            Box::pin(async move {
                match intercom {
                    Some(intercom) => intercom.approve(host).await,
                    None => known == Some(true),
                }
            })
        });
        proxy
    }

    /// Whether the sandbox is alive, with all its walls.
    pub(super) fn holds(&self) -> bool {
        !self.orders.is_closed() && self.breach().is_none()
    }

    pub(super) fn has_background(&self) -> bool {
        self.state.lock().census.others > 0
    }

    pub(super) fn ports(&self) -> Vec<u16> {
        self.state.lock().census.ports.clone()
    }

    pub(super) async fn open(&self, port: u16) -> io::Result<SocketAddr> {
        if let Some(address) = self.state.lock().opened.get(&port) {
            return Ok(*address);
        }
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        let address = listener.local_addr()?;
        self.state.lock().opened.insert(port, address);
        self.order(Order::Forward(listener, port));
        Ok(address)
    }

    pub(super) async fn close(&self) {
        self.order(Order::Close);
        self.closed().await;
    }

    pub(super) async fn closed(&self) -> String {
        self.closed.wait().await.clone()
    }

    /// Returns when the sandbox has to end, with the reason unless that was an order.
    async fn tend(
        &self,
        confined: &mut Confined,
        mut orders: UnboundedReceiver<Order>,
    ) -> Option<String> {
        let (mut rounds, mut watching, mut errands) =
            (interval(BETWEEN_ROUNDS), false, JoinSet::new());
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                exit = confined.wait() => return Some(format!("the agent's sandbox {exit}")),
                Some(_) = errands.join_next() => {}
                _ = rounds.tick(), if watching => {
                    if let Some(path) = self.breach() {
                        return Some(format!("{} was replaced, so the sandbox was closed", path.display()));
                    }
                    // What a turn has started just before its end is seen by one more round.
                    let in_turn = self.state.lock().turn.is_some();
                    if let Ok(census) = confined.census().await {
                        watching = in_turn || census.others > 0;
                        self.note(census);
                        if !watching {
                            confined.rest();
                        }
                    }
                }
                order = orders.recv() => match order? {
                    Order::Close => return None,
                    Order::Watch => watching = true,
                    Order::Forward(listener, port) => drop(errands.spawn(accept(listener, port, self.orders.clone()))),
                    Order::Join(mut outside, port) => {
                        if errands.len() < MAX_CONNECTIONS && let Ok(mut inside) = confined.dial(port).await {
                            errands.spawn(async move {
                                tokio::io::copy_bidirectional(&mut outside, &mut inside).await.ok();
                            });
                        }
                    }
                },
            }
        }
    }

    /// A port is offered once, and not while a turn's own commands may be using it.
    fn note(&self, census: Census) {
        let mut state = self.state.lock();
        let new = census
            .ports
            .iter()
            .filter(|port| state.turn.is_none() && !state.offered.contains(port));
        let (new, desk): (Vec<_>, _) = (new.copied().collect(), state.desk.clone());
        state.offered.extend(&new);
        state.census = census;
        drop(state);
        for (desk, port) in desk.iter().cycle().zip(new) {
            desk.tell(Request::Listening(port));
        }
    }

    fn mourn(&self, mishap: Option<String>) {
        let State { desk, census, .. } = std::mem::take(&mut *self.state.lock());
        if let Some((desk, why)) = desk.zip(mishap.as_ref()).filter(|_| census.others > 0) {
            desk.tell(Request::Notice(format!("the background commands were ended: {why}")));
        }
        self.closed.set(mishap.unwrap_or_else(|| "the session was closed".into())).ok();
    }

    fn breach(&self) -> Option<&Path> {
        let replaced = self.guarded.iter().find(|(path, held)| {
            let was = held.as_ref().and_then(|file| file.metadata().ok());
            path.symlink_metadata().ok().map(|now| now.ino()) != was.map(|was| was.ino())
        });
        replaced.map(|(path, _)| &**path)
    }

    fn order(&self, order: Order) {
        self.orders.send(order).ok();
    }
}

async fn accept(listener: TcpListener, port: u16, orders: UnboundedSender<Order>) {
    while let Ok((connection, _)) = listener.accept().await {
        orders.send(Order::Join(connection, port)).ok();
    }
}
