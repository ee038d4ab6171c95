//! As much of HTTP/1.1 as the server needs, with control over each byte that it sends.

use std::collections::BTreeMap;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;
use std::{mem, thread};

pub(crate) struct Message {
    pub(crate) path: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

pub(crate) fn read(reader: &mut impl BufRead) -> io::Result<Message> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(read_line(reader)?);
    }
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: BTreeMap<String, String> = (parsed.headers.iter())
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        body.resize(length.parse().map_err(io::Error::other)?, 0);
        reader.read_exact(&mut body)?;
    } else if headers.contains_key("transfer-encoding") {
        while read_chunk(reader, &mut body)? > 0 {}
    }
    Ok(Message { path: parsed.path.unwrap_or_default().into(), headers, body })
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match reader.read_until(b'\n', &mut line)? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        _ => Ok(line),
    }
}

fn read_chunk(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<u64> {
    let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&read_line(reader)?)
    else {
        return Err(ErrorKind::InvalidData.into());
    };
    reader.take(size).read_to_end(body)?;
    read_line(reader).map(|_| size)
}

/// What follows the pieces of a response.
#[derive(Clone, Default)]
pub(crate) enum Ending {
    #[default]
    Finish,
    Disconnect,
    Hang,
    Repeat(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) pieces: Vec<Vec<u8>>,
    /// The time between pieces. With none, the whole response is one write.
    pub(crate) pace: Duration,
    pub(crate) ending: Ending,
}

impl Response {
    pub(crate) fn json(status: u16, pieces: Vec<Vec<u8>>) -> Self {
        Self::of_type("application/json", status, pieces)
    }

    pub(crate) fn stream(pieces: Vec<Vec<u8>>) -> Self {
        Self::of_type("text/event-stream", 200, pieces)
    }

    fn of_type(kind: &str, status: u16, pieces: Vec<Vec<u8>>) -> Self {
        Self {
            status,
            headers: [("content-type".into(), kind.into())].into(),
            pieces,
            ..Self::default()
        }
    }

    /// An error means that the connection is over, by the client's doing or the script's.
    pub(crate) fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut unsent = format!("HTTP/1.1 {} Scripted\r\n", self.status).into_bytes();
        for (name, value) in &self.headers {
            write!(unsent, "{name}: {value}\r\n")?;
        }
        if self.status == 404 && self.pieces.is_empty() {
            // This also answers HEAD, which must get no body, not even an empty chunk.
            return stream.write_all(&[&unsent[..], b"content-length: 0\r\n\r\n"].concat());
        }
        unsent.extend(b"transfer-encoding: chunked\r\n\r\n");
        for piece in self.pieces.iter().filter(|piece| !piece.is_empty()) {
            unsent.extend(chunk(piece));
            if !self.pace.is_zero() {
                stream.write_all(&mem::take(&mut unsent))?;
                thread::sleep(self.pace);
            }
        }
        if let Ending::Finish = self.ending {
            unsent.extend(chunk(b""));
        }
        stream.write_all(&unsent)?;
        match &self.ending {
            Ending::Finish => Ok(()),
            Ending::Disconnect => Err(ErrorKind::ConnectionAborted.into()),
            Ending::Hang => io::copy(&mut stream, &mut io::sink()).map(drop),
            Ending::Repeat(piece) => loop {
                stream.write_all(&chunk(piece))?;
                thread::sleep(self.pace);
            },
        }
    }
}

fn chunk(piece: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat()
}
