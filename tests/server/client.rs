//! A server on a free loopback port, and a plain client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use ganger_testkit::*;

pub(super) const SERVE_KEY: &str = "decoy-key-of-the-server";

pub(super) struct Server {
    pub(super) process: Run,
    /// The last URL that it printed.
    pub(super) url: String,
    pub(super) host: String,
}

impl Server {
    pub(super) fn start(project: &Project, flags: &[&str]) -> Self {
        Self::of(project, &[&["serve"], flags].concat(), "runs:")
    }

    pub(super) fn of(project: &Project, command: &[&str], label: &str) -> Self {
        project.set_env("GANGER_SERVE_KEY", SERVE_KEY);
        let process = project.start(&[command, &["--port", "0"]].concat());
        let url = || Some(process.stderr().split_once(label)?.1.split_once('\n')?.0.trim().into());
        process.wait_until("the server's address", || url().is_some());
        let url: String = url().unwrap();
        Self { host: url.split('/').nth(2).unwrap().into(), url, process }
    }

    pub(super) fn usual_headers(&self) -> String {
        format!("Host: {}\r\nx-api-key: {SERVE_KEY}\r\n", self.host)
    }

    /// The status and the body. HTTP/1.0 has no chunks to decode.
    pub(super) fn open(
        &self,
        route: &str,
        headers: &str,
        body: &str,
    ) -> (u16, impl BufRead + use<>) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length =
            if body.is_empty() { "".into() } else { format!("Content-Length: {}\r\n", body.len()) };
        stream
            .write_all(format!("{route} HTTP/1.0\r\n{headers}{length}\r\n{body}").as_bytes())
            .unwrap();
        let mut reader = BufReader::new(stream);
        let head: Vec<_> =
            (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), reader)
    }

    #[track_caller]
    pub(super) fn text(&self, route: &str, body: &str, status: u16) -> String {
        let ((got, mut reader), mut text) =
            (self.open(route, &self.usual_headers(), body), String::new());
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(got, status, "{route}: {text}");
        text
    }

    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Value {
        self.text(&format!("GET {path}"), "", 200).parse().unwrap()
    }

    #[track_caller]
    pub(super) fn post(&self, path: &str, body: Value, status: u16) -> Value {
        self.text(&format!("POST {path}"), &body.to_string(), status).parse().unwrap()
    }

    /// The id of what is created.
    #[track_caller]
    pub(super) fn create(&self, path: &str, body: Value) -> String {
        self.post(path, body, 201)["id"].as_str().unwrap().into()
    }

    /// Server-sent events with their ids, as they come.
    pub(super) fn follow(
        &self,
        path: &str,
        after: &str,
    ) -> impl Iterator<Item = (String, Value)> + use<> {
        let headers = format!(
            "{}Accept: text/event-stream\r\nLast-Event-ID: {after}\r\n",
            self.usual_headers()
        );
        let (status, reader) = self.open(&format!("GET {path}/events"), &headers, "");
        assert_eq!(status, 200);
        let mut id = String::new();
        reader.lines().map(Result::unwrap).filter_map(move |line| {
            line.strip_prefix("id: ").inspect(|new| id = new.to_string());
            Some((id.clone(), line.strip_prefix("data: ")?.parse().unwrap()))
        })
    }

    /// A run's last event, once it has ended.
    pub(super) fn end_of(&self, run: &str) -> Event {
        Event(self.follow(&format!("/v1/runs/{run}"), "").last().unwrap().1)
    }
}
