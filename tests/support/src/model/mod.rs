//! A model server on loopback whose every reply is scripted.

mod cast;
mod embedder;
pub(crate) mod http;
mod reply;
mod request;
mod wire;

use std::io::{self, BufReader};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;

pub use cast::{Cast, in_order};
pub use embedder::Embedder;
pub use reply::*;
pub use request::{Request, Role};
pub use wire::Wire;

use crate::decoy::Listener;

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

/// It serves until the last clone is dropped, and then fails the test if its script panicked.
#[derive(Clone)]
pub struct Model(Arc<Running>);

struct Running {
    listener: Listener,
    server: Arc<Server>,
}

struct Server {
    script: Box<Script>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    requests: Vec<Arc<Request>>,
    waiting: usize,
    peak: usize,
    panics: usize,
}

impl Model {
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server { script: Box::new(script), record: Mutex::default() });
        let shared = Arc::clone(&server);
        // A client may hang up at any point, so a failed connection is no news.
        let listener = Listener::start(move |stream| drop(shared.serve(&stream)));
        Self(Arc::new(Running { listener, server }))
    }

    pub fn port(&self) -> u16 {
        self.0.listener.port
    }

    /// The base URL, with its `/v1`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port())
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.0.server.record.lock().unwrap().requests.clone()
    }

    pub fn requests_by(&self, role: Role) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.role == role).collect()
    }

    /// The first request in this role that holds the cue. There must be one.
    #[track_caller]
    pub fn first(&self, role: Role, cue: &str) -> Arc<Request> {
        let found = self.requests_by(role).into_iter().find(|request| request.heard(cue));
        let Some(request) = found else { panic!("no {role:?} was told {cue:?}") };
        request
    }

    /// The latest request in this role. There must be one.
    #[track_caller]
    pub fn last(&self, role: Role) -> Arc<Request> {
        let Some(request) = self.requests_by(role).pop() else { panic!("no {role:?} asked") };
        request
    }

    /// The most requests that have waited for their replies at once.
    pub fn peak(&self) -> usize {
        self.0.server.record.lock().unwrap().peak
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let panics = self.server.record.lock().unwrap().panics;
        assert!(panics == 0 || thread::panicking(), "the model's script panicked");
    }
}

impl Server {
    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let message = http::read(&mut reader)?;
            let last = message.headers.get("connection").is_some_and(|value| value == "close");
            let response = match Request::parse(message) {
                Some(request) => self.answer(request),
                None => http::Response::json(404, Vec::new()),
            };
            response.send(stream)?;
            if last {
                return Ok(());
            }
        }
    }

    fn answer(&self, request: Request) -> http::Response {
        let request = Arc::new(request);
        let number = {
            let mut record = self.record.lock().unwrap();
            record.requests.push(Arc::clone(&request));
            record.waiting += 1;
            record.peak = record.peak.max(record.waiting);
            record.requests.len()
        };
        let reply = catch_unwind(AssertUnwindSafe(|| (self.script)(&request).settle(&request)));
        let reply = reply.unwrap_or_else(|_| {
            self.record.lock().unwrap().panics += 1;
            http_error(400, "the model's script panicked")
        });
        // Counted out before it is sent, or the client's next request could seem to overlap it.
        self.record.lock().unwrap().waiting -= 1;
        wire::render(&request, reply, number)
    }
}
