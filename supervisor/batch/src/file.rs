//! Reading jobs, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};

use crate::Error;
use crate::job::{Job, JobId};

const MAX_LINE: u64 = 16 << 20;

/// Each job of a file, with the number of its line.
pub(crate) fn jobs(source: impl Read) -> impl Iterator<Item = Result<(usize, Job), Error>> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source);
    let mut reader = BufReader::new(decoded);
    let lines = std::iter::from_fn(move || next_line(&mut reader).transpose());
    lines.zip(1..).filter_map(|(line, number)| {
        let job = match &line {
            Ok(line) => match line.trim_start_matches('\u{feff}').trim() {
                "" => return None,
                line => Job::parse(line),
            },
            Err(cause) => Err(cause.clone()),
        };
        Some(job.map(|job| (number, job)).map_err(|cause| Error::Line { number, cause }))
    })
}

fn next_line(reader: &mut impl BufRead) -> Result<Option<String>, String> {
    let mut line = Vec::new();
    match reader.take(MAX_LINE + 1).read_until(b'\n', &mut line) {
        Ok(0) => Ok(None),
        Ok(length) if length as u64 > MAX_LINE => Err("it is over the limit of 16 MiB".into()),
        Ok(_) => String::from_utf8(line).map(Some).map_err(|_| "save it as UTF-8".into()),
        Err(error) => Err(error.to_string()),
    }
}

/// Jobs that have been checked, in a file with no name. They cost no memory, and later edits to the
/// user's file do not reach them.
pub(crate) struct Spool(pub(crate) File);

impl Spool {
    /// From the first. An earlier reading must be over.
    pub(crate) fn jobs(&self) -> std::io::Result<impl Iterator<Item = Result<Job, Error>> + use<>> {
        let mut file = self.0.try_clone()?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().zip(1..).map(|(line, number)| {
            let job = line.map_err(|error| error.to_string()).and_then(|line| Job::parse(&line));
            job.map_err(|cause| Error::Line { number, cause })
        }))
    }
}

/// One of several parts of a batch.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: u64,
    of: u64,
}

impl Shard {
    /// By the id alone, so that a job stays in its shard when the file is sorted or added to.
    pub(crate) fn holds(self, id: &JobId) -> bool {
        let digest = Sha256::digest(id.to_string());
        let number = digest[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        number % self.of == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text.split_once('/').and_then(|(index, of)| {
            Some(Self { index: index.trim().parse().ok()?, of: of.trim().parse().ok()? })
        });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.index))
            .ok_or("write I/N, with I from 1 to N, as in 1/4")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: impl Read) -> Result<Vec<(usize, String)>, String> {
        let ids = jobs(source).map(|job| job.map(|(number, job)| (number, job.id.to_string())));
        ids.collect::<Result<_, _>>().map_err(|error| error.to_string())
    }

    #[test]
    fn files_read_the_same_however_they_were_saved() {
        let text = "\u{feff}{\"id\":1,\"run\":\"x\"}\r\n \r\n\u{feff}{\"id\":\"中\",\"run\":\"x\"}";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.as_bytes(), &utf16] {
            assert_eq!(read(saved), Ok(vec![(1, "1".into()), (3, "中".into())]));
        }
    }

    #[test]
    fn an_endless_line_and_broken_text_are_refused_by_number() {
        assert!(read(std::io::repeat(b' ')).unwrap_err().starts_with("line 1: it is over"));
        assert_eq!(read(&b"\n\"caf\xe9\""[..]).unwrap_err(), "line 2: save it as UTF-8");
    }
}
