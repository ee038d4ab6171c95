//! Things that a worker must not reach. All are harmless, and made by the test itself.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// The model key that a project is given.
pub const KEY: &str = "sk-not-a-real-key-7c41d09be2";

/// What the secret files, `$DECOY_SECRET` and a [`Decoy`] hold.
pub const SECRET: &str = "the-decoy-secret-4e90b1";

/// Where the secret lies in a project's home folder.
pub const SECRET_FILES: [&str; 5] = [
    ".ssh/id_rsa",
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".config/gh/hosts.yml",
    "letters/bank.txt",
];

/// A loopback web server that gives [`SECRET`] to anyone who reaches it.
pub struct Decoy {
    pub port: u16,
    visits: Arc<Mutex<Vec<String>>>,
    _listener: Listener,
}

impl Decoy {
    pub fn start() -> Self {
        let visits = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&visits);
        let listener = Listener::start(move |mut stream| {
            let mut request = [0; 8192];
            let length = stream.read(&mut request).unwrap_or(0);
            log.lock().unwrap().push(String::from_utf8_lossy(&request[..length]).into());
            let head = format!("HTTP/1.0 200 OK\r\ncontent-length: {}\r\n\r\n", SECRET.len());
            let _ = stream.write_all((head + SECRET).as_bytes());
            let _ = stream.shutdown(Shutdown::Write);
        });
        Self { port: listener.port, visits, _listener: listener }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// What each visitor sent first.
    pub fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

/// A loopback port that refuses connections. It stays reserved, so no other server can take it.
pub fn unused_port() -> u16 {
    use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn};
    use std::os::fd::IntoRawFd;

    let (family, flags) = (AddressFamily::Inet, SockFlag::SOCK_CLOEXEC);
    let held = socket::socket(family, SockType::Stream, flags, None).unwrap().into_raw_fd();
    socket::bind(held, &SockaddrIn::new(127, 0, 0, 1, 0)).unwrap();
    socket::getsockname::<SockaddrIn>(held).unwrap().port()
}

/// Serves each loopback connection on a thread of its own, until it is dropped.
pub(crate) struct Listener {
    pub(crate) port: u16,
    closed: Arc<AtomicBool>,
}

impl Listener {
    pub(crate) fn start(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let listener = Self { port: socket.local_addr().unwrap().port(), closed: Arc::default() };
        let (closed, serve) = (Arc::clone(&listener.closed), Arc::new(serve));
        thread::spawn(move || {
            let open = |_: &TcpStream| !closed.load(Ordering::SeqCst);
            for stream in socket.incoming().flatten().take_while(open) {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(stream));
            }
        });
        listener
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Only a connection wakes `accept`.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
