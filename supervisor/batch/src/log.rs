//! The file of results. Lines are only ever added, and a job's last line counts.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use ganger_protocol::usage::Usage;
use ganger_protocol::verdict::{Reason, Verdict};

use crate::error::at;
use crate::{Error, JobEnd};

const OPENING: &[u8] = br#"{"type":"job_end""#;

pub(crate) struct Log {
    file: File,
    /// Canonical.
    pub(crate) path: PathBuf,
    /// What the lines of earlier calls say was spent, by run. A line without one is by its number.
    pub(crate) spent: HashMap<String, Usage>,
}

/// What is remembered of a job's last line.
pub(crate) struct Past {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Reason,
    pub(crate) ok: bool,
    pub(crate) is_final: bool,
}

impl Log {
    /// Takes the file for this process, and gives what it says of each job, by id.
    pub(crate) fn open(path: &Path) -> Result<(Self, HashMap<String, Past>), Error> {
        let open = || {
            let file = claim(path)?;
            let (mut past, mut spent) = (HashMap::new(), HashMap::new());
            read_and_mend(&file, |number, end| {
                let JobEnd { id, run, verdict, reason, ok, is_final, usage, .. } = end;
                past.insert(id.to_string(), Past { verdict, reason, ok, is_final });
                // A resumed run's line counts all that the run has spent.
                spent.insert(run.unwrap_or_else(|| format!("line {number}")), usage);
            })?;
            Ok((Self { file, path: path.canonicalize()?, spent }, past))
        };
        open().map_err(at(path))
    }

    pub(crate) fn append(&mut self, line: &str) -> Result<(), Error> {
        self.file.write_all(line.as_bytes()).map_err(at(&self.path))
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(at(&self.path))
    }
}

fn claim(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("--out must be a plain file, since it is read back"));
    }
    let file = File::options().read(true).append(true).create(true).open(path)?;
    if !ganger_store::lock(&file)? {
        return Err(io::Error::other("another batch is writing to it; give each its own --out"));
    }
    Ok(file)
}

/// A line that was cut short is passed over. If it is the last, it is also taken away.
fn read_and_mend(mut file: &File, mut remember: impl FnMut(usize, JobEnd)) -> io::Result<()> {
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    for number in 1.. {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match (serde_json::from_slice(text), line.ends_with(b"\n")) {
            (Ok(end), ended) => {
                remember(number, end);
                if !ended {
                    file.write_all(b"\n")?;
                    break;
                }
            }
            (Err(error), _) if error.is_data() || !is_torn(text) => {
                let why =
                    format!("line {number} is not a job's result; name another file for --out");
                return Err(io::Error::other(why));
            }
            (Err(_), true) => {}
            (Err(_), false) => file.set_len(file.metadata()?.len() - line.len() as u64)?,
        }
    }
    Ok(())
}

/// After a loss of power, a file may end in zeros.
fn is_torn(text: &[u8]) -> bool {
    text.iter().zip(OPENING).all(|(found, usual)| found == usual || *found == 0)
}
