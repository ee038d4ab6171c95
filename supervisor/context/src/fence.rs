//! Reading a project's files from outside the sandbox, where a link could lead anywhere.

use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use ganger_workspace::is_within_secret;

/// A canonical folder. Nothing is read outside it, nor anything in it that may hold a secret.
#[derive(Debug, Clone, Copy)]
pub struct Fence<'a>(pub &'a Path);

impl Fence<'_> {
    /// Where `path` leads. A refusal is of the kind `PermissionDenied`.
    pub fn locate(self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        self.admit(self.0.join(path).canonicalize()?)
    }

    fn admit(self, real: PathBuf) -> io::Result<PathBuf> {
        let refuse = |why: String| Err(io::Error::new(ErrorKind::PermissionDenied, why));
        match real.strip_prefix(self.0) {
            Err(_) => refuse(format!("it is outside {}", self.0.display())),
            Ok(inner) if may_hold_secrets(inner) => refuse("it may hold secrets".into()),
            Ok(_) => Ok(real),
        }
    }

    /// The first `limit` bytes of a file, and one more if there is one.
    pub fn read(self, path: impl AsRef<Path>, limit: usize) -> io::Result<Vec<u8>> {
        let real = self.locate(path)?;
        if !real.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let file = File::open(real)?;
        // A worker's process may have put a link in its place meanwhile.
        self.locate(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let mut bytes = Vec::new();
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The names in a folder, sorted. That of a folder ends in `/`.
    pub fn list(self, path: impl AsRef<Path>) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.locate(path)?)?.flatten();
        let name = |entry: DirEntry| {
            let is_dir = match entry.file_type().ok()? {
                kind if kind.is_symlink() => self.locate(entry.path()).ok()?.is_dir(),
                kind => self.admit(entry.path()).map(|_| kind.is_dir()).ok()?,
            };
            Some(format!("{}{}", entry.file_name().display(), if is_dir { "/" } else { "" }))
        };
        let mut names: Vec<_> = entries.filter_map(name).collect();
        names.sort();
        Ok(names)
    }
}

fn may_hold_secrets(path: &Path) -> bool {
    // By custom these hold no values, and are there to be copied.
    let is_sample = [".env.example", ".env.sample", ".env.template"].map(|it| path.ends_with(it));
    let judged = path.parent().filter(|_| is_sample.contains(&true)).unwrap_or(path);
    is_within_secret(judged) || path.iter().any(|part| part == ".git")
}

/// UTF-8, or UTF-16 with a byte order mark.
pub fn text(bytes: &[u8]) -> io::Result<String> {
    start_of(bytes, bytes.len())
}

/// What [`Fence::read`] gave, as text that says so if it is cut.
pub fn start_of(bytes: &[u8], limit: usize) -> io::Result<String> {
    let (mut decoder, is_whole) = (encoding_rs::UTF_8.new_decoder(), bytes.len() <= limit);
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
    let (.., has_strays) = decoder.decode_to_string(bytes, &mut text, is_whole);
    if has_strays || text.contains('\0') {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    let cut = if is_whole { "" } else { "\n[Cut here. Read the rest from the file.]" };
    Ok(text.replace("\r\n", "\n").replace('\r', "\n") + cut)
}
