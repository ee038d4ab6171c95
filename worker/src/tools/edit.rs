//! `write_file`, `edit_file` and `copy_skill_resource`.
//!
//! A model is shown neither carriage returns nor a byte order mark, so an edit keeps them for it.

use std::borrow::Cow;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use ganger_protocol::link::Attachment;
use ganger_protocol::tools::{CopySkillResource, EditFile, WriteFile};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::files::{self, Files, MAX_MEGABYTES};
use super::project::Project;
use super::{Failure, Outcome, fail};

const BOM: &[u8] = b"\xEF\xBB\xBF";

pub(super) struct Written {
    pub(super) summary: String,
    pub(super) path: PathBuf,
    pub(super) old: Vec<u8>,
    pub(super) new: Vec<u8>,
}

pub(super) fn write_file(
    project: &Project,
    files: &Files,
    args: WriteFile,
) -> Result<Written, Failure> {
    let WriteFile { path, mut content } = args;
    if path.ends_with('/') {
        return fail(format!("{path} names a folder, not a file."));
    }
    let place = project.locate(&path)?;
    let Some(old) = files.before_write(&place)? else {
        files.write(&place, None, content.as_bytes())?;
        let summary = format!("Created {path}.");
        return Ok(Written { summary, path: place.path, old: Vec::new(), new: content.into() });
    };
    if old.is_opaque() {
        return Err(not_utf8(&path, "it cannot be replaced here"));
    }
    if !old.is_utf8() {
        return Err(not_utf8(&path, "it takes only ASCII, by edit_file"));
    }
    let mut kept = "";
    let crlfs = memmem::find_iter(&old.bytes, "\r\n").count();
    if crlfs > 0 && crlfs == memchr_iter(b'\n', &old.bytes).count() {
        content = with_crlf(&content);
        kept = ", and kept its CRLF line endings";
    }
    if old.bytes.starts_with(BOM) && !content.as_bytes().starts_with(BOM) {
        content.insert(0, '\u{FEFF}');
    }
    files.write(&place, Some(&old), content.as_bytes())?;
    let summary = format!("Replaced {path}{kept}.");
    Ok(Written { summary, path: place.path, old: old.bytes, new: content.into() })
}

pub(super) fn edit_file(
    project: &Project,
    files: &Files,
    args: EditFile,
) -> Result<Written, Failure> {
    let place = project.locate(&args.path)?;
    let Some(old) = files.before_write(&place)? else {
        return fail(format!("{} does not exist. write_file creates files.", args.path));
    };
    if old.partial {
        return fail(format!("{} is over {MAX_MEGABYTES} MB, too large to edit here.", args.path));
    }
    if old.is_opaque() {
        return Err(not_utf8(&args.path, "it cannot be edited here"));
    }
    if !args.new_text.is_ascii() && !old.is_utf8() {
        return Err(not_utf8(&args.path, "new_text must be ASCII"));
    }
    let text = Text::new(&old.bytes);
    let target = args.old_text.replace("\r\n", "\n");
    let starts = text.find(&target, args.replace_all == Some(true))?;
    let new = text.replace(&starts, target.len(), &args.new_text);
    if new == old.bytes {
        return fail("new_text is the same as old_text, so nothing changed.");
    }
    files.write(&place, Some(&old), &new)?;
    let summary = format!("Edited {} at {}.", args.path, text.lines_of(&starts));
    Ok(Written { summary, path: place.path, old: old.bytes, new })
}

pub(super) fn copy_skill_resource(
    project: &Project,
    resource: Option<&Attachment>,
    args: CopySkillResource,
) -> Outcome {
    let Some(Attachment { data, executable }) = resource else {
        return fail("There is no such resource.");
    };
    let mode = if *executable { 0o777 } else { 0o666 };
    files::create(&project.locate(&args.path)?, &BASE64_STANDARD.decode(data)?, mode)?;
    Ok(format!("Created {}.", args.path))
}

fn not_utf8(name: &str, consequence: &str) -> Failure {
    Failure::Other(format!(
        "{name} is not UTF-8 text, so {consequence}. A command such as iconv can keep its encoding."
    ))
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// A file's bytes, searched as if each line ended in a bare `\n`. Offsets count in `plain`.
struct Text<'a> {
    original: &'a [u8],
    plain: Cow<'a, [u8]>,
    /// The offset of each `\n` that had a `\r` before it.
    crlfs: Vec<usize>,
}

impl<'a> Text<'a> {
    fn new(original: &'a [u8]) -> Self {
        let (mut plain, mut crlfs, mut copied) = (Vec::new(), Vec::new(), 0);
        for at in memmem::find_iter(original, "\r\n") {
            plain.extend(&original[copied..at]);
            crlfs.push(plain.len());
            copied = at + 1;
        }
        if crlfs.is_empty() {
            return Self { original, plain: original.into(), crlfs };
        }
        plain.extend(&original[copied..]);
        Self { original, plain: plain.into(), crlfs }
    }

    fn find(&self, target: &str, all: bool) -> Result<Vec<usize>, Failure> {
        if target.is_empty() {
            return fail("old_text is empty. Give the text to replace, or use write_file.");
        }
        let mut starts: Vec<_> = memmem::find_iter(&self.plain, target).collect();
        if let (&[only], false) = (&starts[..], all) {
            let overlapping = memmem::find(&self.plain[only + 1..], target.as_bytes());
            starts.extend(overlapping.map(|at| only + 1 + at));
        }
        match starts.len() {
            0 => fail(format!("old_text is not in the file. {}", self.near_miss(target))),
            count @ 2.. if !all => fail(format!(
                "old_text matches {count} times, at {}. Add context, or set replace_all.",
                self.lines_of(&starts)
            )),
            _ => Ok(starts),
        }
    }

    fn near_miss(&self, target: &str) -> String {
        let longest = target.lines().map(str::trim).max_by_key(|line| line.len());
        let found = longest.and_then(|line| memmem::find(&self.plain, line.as_bytes()));
        match found {
            Some(at) => format!(
                "Part of it is at {}: read there and copy the text exactly, with its white space.",
                self.lines_of(&[at])
            ),
            None => "Read the file and copy the text exactly.".into(),
        }
    }

    fn replace(&self, starts: &[usize], length: usize, new: &str) -> Vec<u8> {
        let original_offset = |at| at + self.crlfs.partition_point(|&crlf| crlf < at);
        let new_with_crlf = with_crlf(new);
        let (mut result, mut copied) = (Vec::new(), 0);
        for &start in starts {
            result.extend(&self.original[copied..original_offset(start)]);
            result.extend(if self.uses_crlf_at(start) { &new_with_crlf } else { new }.as_bytes());
            copied = original_offset(start + length);
        }
        result.extend(&self.original[copied..]);
        result
    }

    /// Goes by the line's own ending, or for a last line with none, by the one before.
    fn uses_crlf_at(&self, at: usize) -> bool {
        let ending = || {
            let own = memchr(b'\n', &self.plain[at..]).map(|ahead| at + ahead);
            own.or_else(|| memrchr(b'\n', &self.plain))
        };
        !self.crlfs.is_empty() && ending().is_some_and(|at| self.crlfs.binary_search(&at).is_ok())
    }

    fn lines_of(&self, offsets: &[usize]) -> String {
        const SHOWN: usize = 10;
        let number = |&at: &usize| (memchr_iter(b'\n', &self.plain[..at]).count() + 1).to_string();
        let numbers = offsets.iter().take(SHOWN).map(number).collect::<Vec<_>>().join(", ");
        match offsets.len() {
            1 => format!("line {numbers}"),
            ..=SHOWN => format!("lines {numbers}"),
            count => format!("lines {numbers} and {} more", count - SHOWN),
        }
    }
}
