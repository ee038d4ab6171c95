//! Patches in git's format. They are always UTF-8: any other content goes in as binary.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use crate::error::{Result, step};
use crate::git::Naming;
use crate::handles::{ChangeSet, Tree};
use crate::node::{Entry, Key, Kind, Node};
use crate::project::{Repository, relative};
use crate::store::MERGEABLE;
use crate::text::{Edit, edits, lines};
use crate::workspace::Workspace;

/// A file too large to merge is named, as git names a binary one, but its content is left out. So
/// are all files once a patch, or what it adds to the project, is this large.
const MOST: u64 = 512 << 20;
const CONTEXT_LINES: usize = 3;
const LINK: u32 = 0o120_000;

/// A file or a link on one side of a patch.
struct Side {
    mode: u32,
    content: Option<Vec<u8>>,
}

impl Workspace {
    /// A patch for `git apply` with the tree's changes to the project. Ignored files are left out.
    /// Paths start at the top of the repository, since git skips any others without a word.
    pub fn diff_tree(&self, tree: &Tree) -> Result<Vec<u8>> {
        step("write a patch", || {
            self.patch(self.place_in_repository(), &self.store.state(*tree)?.files)
        })
    }

    /// The same for one change set, against its base.
    pub fn diff_task(&self, changes: &ChangeSet) -> Result<Vec<u8>> {
        self.patch_of(self.place_in_repository(), changes)
    }

    /// The same for an agent to read, with paths that start at the project.
    pub fn diff_changes(&self, changes: &ChangeSet) -> Result<Vec<u8>> {
        self.patch_of("".as_ref(), changes)
    }

    /// The repository around the project, and its top. Git finds one that ignores the project, too.
    fn outer_repository(&self) -> Option<(&Path, Repository)> {
        self.options.project.ancestors().find_map(|it| Some((it, Repository::find(it)?)))
    }

    fn place_in_repository(&self) -> &Path {
        let project = &self.options.project;
        relative(project, self.outer_repository().map_or(project, |(top, _)| top))
    }

    fn patch_of(&self, folder: &Path, changes: &ChangeSet) -> Result<Vec<u8>> {
        step("write a patch", || {
            self.patch(folder, &self.store.state(Tree(changes.record))?.record.entries)
        })
    }

    /// It calls the project `folder`.
    fn patch<'a>(
        &self,
        folder: &Path,
        entries: impl IntoIterator<Item = (&'a Key, &'a Entry)>,
    ) -> io::Result<Vec<u8>> {
        let (mut out, mut room) = (Vec::new(), MOST);
        let naming = self.outer_repository().map(|(_, it)| Naming::of(&it)).unwrap_or_default();
        for (path, entry) in entries.into_iter().filter(|(_, entry)| entry.kind == Kind::Change) {
            if self.how(entry)?.is_none() {
                continue;
            }
            let side = |node| self.side(path, node, room.min(MERGEABLE));
            let (old, new) = (side(&entry.before)?, side(&entry.after)?);
            let [had, has] = [&old, &new]
                .map(|side| side.iter().flat_map(|it| &it.content).map(Vec::len).sum::<usize>());
            let start = out.len();
            let path = &folder.join(relative(path, &self.project.prefix));
            match (old.as_ref(), new.as_ref()) {
                (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                    write_file(&mut out, naming, path, Some(old), None)?;
                    write_file(&mut out, naming, path, None, Some(new))?;
                }
                (old, new) => write_file(&mut out, naming, path, old, new)?,
            }
            room = room.saturating_sub((out.len() - start).max(has.saturating_sub(had)) as u64);
        }
        Ok(out)
    }

    fn side(&self, path: &Path, node: &Node, largest: u64) -> io::Result<Option<Side>> {
        let git_mode = |mode| if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 };
        Ok(Some(match node {
            Node::Absent | Node::Dir { .. } => return Ok(None),
            Node::Link(target) => {
                Side { mode: LINK, content: Some(target.as_os_str().as_encoded_bytes().into()) }
            }
            Node::File(blob) => {
                let content = (blob.size <= largest).then(|| self.store.read(*blob)).transpose()?;
                Side { mode: git_mode(blob.mode), content }
            }
            // With no copy of the base, the patch is against what the project has now.
            Node::Unsaved { .. } | Node::Unknown => {
                let Some(meta) = self.project.stat(path)? else { return Ok(None) };
                let file = self.project.file(path).ok().filter(|_| meta.size <= largest);
                let mut content = Vec::new();
                let read = file.map(|mut file| io::copy(&mut file, &mut content)).transpose()?;
                Side { mode: git_mode(meta.mode), content: read.map(|_| content) }
            }
        }))
    }
}

fn write_file(
    out: &mut Vec<u8>,
    naming: Naming,
    path: &Path,
    old: Option<&Side>,
    new: Option<&Side>,
) -> io::Result<()> {
    let [before, after] =
        [old, new].map(|side| side.map_or(Some(&[][..]), |it| it.content.as_deref()));
    let modes = match (old, new) {
        (None, Some(new)) => format!("new file mode {:o}\n", new.mode),
        (Some(old), None) => format!("deleted file mode {:o}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode)
        }
        _ => String::new(),
    };
    let is_same = before.is_some() && before == after;
    if is_same && modes.is_empty() {
        return Ok(());
    }
    let (a, b) = (quote("a/", path), quote("b/", path));
    write!(out, "diff --git {a} {b}\n{modes}")?;
    let [a, b] = [(old, a), (new, b)].map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
    match before.zip(after) {
        _ if is_same => Ok(()),
        None => writeln!(out, "Binary files {a} and {b} differ"),
        Some((before, after)) if is_text(before) && is_text(after) => {
            // The tab tells `git apply` where a name with spaces ends.
            let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
            writeln!(out, "--- {a}{}\n+++ {b}{}", end(&a), end(&b))?;
            write_hunks(out, before, after)
        }
        Some((before, after)) => {
            let [old, new] = [old.and(Some(before)), new.and(Some(after))]
                .map(|content| content.map_or_else(|| naming.nothing(), |it| naming.blob(it)));
            writeln!(out, "index {old}..{new}")?;
            write_binary(out, after)
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none() && str::from_utf8(bytes).is_ok()
}

fn write_hunks(out: &mut Vec<u8>, old: &[u8], new: &[u8]) -> io::Result<()> {
    let is_near = |one: &Edit, next: &Edit| {
        lines(&old[one.old.end..next.old.start]).nth(2 * CONTEXT_LINES).is_none()
    };
    let (mut in_old, mut in_new) = (line_ranges(old), line_ranges(new));
    for hunk in edits(old, new).chunk_by(is_near) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = lines(&old[..first.old.start]).rev().take(CONTEXT_LINES).flatten().count();
        let trail = lines(&old[last.old.end..]).take(CONTEXT_LINES).flatten().count();
        let removed = in_old(first.old.start - lead..last.old.end + trail);
        let added = in_new(first.new.start - lead..last.new.end + trail);
        writeln!(out, "@@ -{removed} +{added} @@")?;
        let mut done = first.old.start - lead;
        for edit in hunk {
            write_lines(out, b' ', &old[done..edit.old.start]);
            write_lines(out, b'-', &old[edit.old.clone()]);
            write_lines(out, b'+', &new[edit.new.clone()]);
            done = edit.old.end;
        }
        write_lines(out, b' ', &old[done..done + trail]);
    }
    Ok(())
}

/// Turns ranges of bytes, which must come in order, into a hunk's `START,LINES`.
fn line_ranges(text: &[u8]) -> impl FnMut(Range<usize>) -> String {
    let (mut counted, mut before) = (0, 0);
    move |bytes| {
        before += memchr::memchr_iter(b'\n', &text[counted..bytes.start]).count();
        counted = bytes.start;
        let length = lines(&text[bytes]).count();
        format!("{},{length}", before + usize::from(length > 0))
    }
}

fn write_lines(out: &mut Vec<u8>, sign: u8, text: &[u8]) {
    for line in lines(text) {
        out.push(sign);
        out.extend(line);
        if !line.ends_with(b"\n") {
            out.extend(b"\n\\ No newline at end of file\n");
        }
    }
}

/// The content deflated, in git's base 85. Each line starts with a letter for its length.
fn write_binary(out: &mut Vec<u8>, content: &[u8]) -> io::Result<()> {
    const DIGITS: &[u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    writeln!(out, "GIT binary patch\nliteral {}", content.len())?;
    for line in miniz_oxide::deflate::compress_to_vec_zlib(content, 1).chunks(52) {
        out.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let word = u32::from_be_bytes(word);
            out.extend((0..5).rev().map(|place| DIGITS[(word / 85_u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    writeln!(out)
}

fn quote(side: &str, path: &Path) -> String {
    let is_odd = |c: char| c.is_control() || c == '"' || c == '\\';
    if let Some(plain) = path.to_str().filter(|it| !it.contains(is_odd) && !it.ends_with(' ')) {
        return format!("{side}{plain}");
    }
    let escape = |&byte: &u8| match char::from(byte) {
        c if c.is_ascii() && !is_odd(c) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!(
        "\"{side}{}\"",
        String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(escape))
    )
}
