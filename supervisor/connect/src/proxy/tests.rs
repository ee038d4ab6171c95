//! Every server here is the test's own, on the loopback, and every name leads there.

use std::net::Ipv4Addr;

use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
use tokio::net::{TcpListener, UnixListener};

use super::*;
use crate::dial::Lookup;
use crate::{Forward, forward};

fn to_the_loopback(name: String, port: u16) -> Lookup {
    assert_ne!(name, "other.test", "a name that is not allowed was looked up");
    Box::pin(async move {
        match name.as_str() {
            "remote.test" => Err(io::Error::other("no such name")),
            _ => Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]),
        }
    })
}

struct Fixture {
    proxy: Proxy,
    denied: Arc<Mutex<Vec<Denied>>>,
}

impl Fixture {
    fn new(rules: &[&str], env: &[(&str, &str)]) -> Self {
        let rules: Vec<_> = rules.iter().map(|&rule| rule.into()).collect();
        let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let denied = Arc::<Mutex<Vec<_>>>::default();
        let heard = denied.clone();
        let on_denied = move |denied| heard.lock().push(denied);
        let allowed = Allowed::parse(&rules).unwrap();
        Self { proxy: Proxy::with_resolver(allowed, &env, on_denied, to_the_loopback), denied }
    }

    async fn ask(&self, request: &str) -> String {
        let (near, far) = duplex(1 << 16);
        let proxy = self.proxy.clone();
        tokio::spawn(async move { proxy.serve(far).await });
        exchange(near, request).await
    }

    fn flags(&self) -> Vec<String> {
        self.denied.lock().iter().flat_map(|denied| denied.allow.clone()).collect()
    }
}

async fn exchange(mut stream: impl Stream, request: &str) -> String {
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.shutdown().await.unwrap();
    let mut answer = String::new();
    within(Duration::from_secs(20), stream.read_to_string(&mut answer)).await.unwrap();
    answer
}

/// Answers a request with 200, and with the request's own head as the body.
async fn mirror(mut stream: impl Stream) {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    stream.write_all(&[b"HTTP/1.1 200 OK\r\n\r\n", &*head].concat()).await.unwrap();
}

async fn mirror_server() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            mirror(listener.accept().await.unwrap().0).await;
        }
    });
    port
}

#[tokio::test]
async fn a_refusal_is_explained_every_time_and_reported_once() {
    let fixture = Fixture::new(&[], &[]);
    for _ in 0..2 {
        let answer = fixture.ask("CONNECT other.test:443 HTTP/1.1\r\n\r\n").await;
        let status_line = answer.lines().next().unwrap();
        assert!(status_line.starts_with("HTTP/1.1 403"), "{answer}");
        assert!(status_line.ends_with("--allow-net other.test"), "{answer}");
    }
    assert_eq!(fixture.flags(), ["--allow-net other.test"]);
}

#[tokio::test]
async fn a_tunnel_carries_bytes_that_were_sent_before_it_opened() {
    let port = mirror_server().await;
    let fixture = Fixture::new(&[&format!("localhost:{port}")], &[]);
    let answer =
        fixture.ask(&format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\nearly\r\n\r\n")).await;
    assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with("early\r\n\r\n"), "{answer}");
}

#[tokio::test]
async fn a_name_that_leads_to_a_private_address_needs_that_address_allowed_too() {
    let port = mirror_server().await;
    let request = format!("GET http://site.test:{port}/a?b HTTP/1.1\r\nHost: other.test\r\n\r\n");

    let fixture = Fixture::new(&["site.test"], &[]);
    assert!(fixture.ask(&request).await.starts_with("HTTP/1.1 403"));
    assert_eq!(fixture.flags(), [format!("--allow-net localhost:{port}")]);

    let answer =
        Fixture::new(&["site.test", &format!("localhost:{port}")], &[]).ask(&request).await;
    assert!(
        answer.contains(&format!("GET /a?b HTTP/1.1\r\nhost: site.test:{port}\r\n")),
        "{answer}"
    );
}

#[tokio::test]
async fn the_users_own_proxy_gets_their_login_and_only_allowed_requests() {
    let upstream = format!("http://me:secret@127.0.0.1:{}", mirror_server().await);
    let env = [("HTTP_PROXY", &*upstream), ("https_proxy", &upstream)];
    let fixture = Fixture::new(&["remote.test", "site.test"], &env);
    let login = "proxy-authorization: Basic bWU6c2VjcmV0";

    let tunnel = fixture.ask("CONNECT remote.test:443 HTTP/1.1\r\n\r\n").await;
    assert!(tunnel.contains("CONNECT remote.test:443") && tunnel.contains(login), "{tunnel}");

    let two = "GET http://remote.test/ HTTP/1.1\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n";
    let answers = fixture.ask(two).await;
    assert!(answers.contains("GET http://remote.test/") && answers.contains(login), "{answers}");
    assert!(!answers.contains("GET http://other.test/"), "{answers}");

    fixture.ask("CONNECT site.test:443 HTTP/1.1\r\n\r\n").await;
    assert_eq!(fixture.flags(), ["--allow-net other.test", "--allow-net localhost:443"]);
}

#[tokio::test]
async fn no_proxy_keeps_a_host_away_from_the_users_proxy() {
    let upstream = format!("127.0.0.1:{}", mirror_server().await);
    let env = [("https_proxy", &*upstream), ("no_proxy", "remote.test")];
    let fixture = Fixture::new(&["remote.test"], &env);
    let answer = fixture.ask("CONNECT remote.test:443 HTTP/1.1\r\n\r\n").await;
    assert!(answer.starts_with("HTTP/1.1 502") && answer.contains("no such name"), "{answer}");
}

#[tokio::test]
async fn what_is_no_proxy_request_gets_400() {
    for request in ["GET / HTTP/1.1\r\n\r\n", "CONNECT site.test HTTP/1.1\r\n\r\n", "\x16\x03\x01"]
    {
        let answer = Fixture::new(&["site.test"], &[]).ask(request).await;
        assert!(answer.starts_with("HTTP/1.1 400"), "{request:?}: {answer}");
    }
}

#[tokio::test]
async fn a_forward_reaches_a_port_or_a_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db.sock");
    let listener = UnixListener::bind(&path).unwrap();
    tokio::spawn(async move { mirror(listener.accept().await.unwrap().0).await });
    for target in [Forward::Port(mirror_server().await), Forward::Unix(path)] {
        let (near, far) = duplex(1 << 16);
        tokio::spawn(async move { forward(far, &target).await });
        assert!(exchange(near, "hello\r\n\r\n").await.ends_with("hello\r\n\r\n"));
    }
}
