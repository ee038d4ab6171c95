//! `read_file`.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::UTF_8;
use ganger_protocol::link::FromWorker;
use ganger_protocol::tools::ReadFile;

use super::files::{Content, Files, MAX_MEGABYTES, is_binary};
use super::ledger::Ledger;
use super::project::Project;
use super::{Outcome, fail};
use crate::{clip, link};

const DEFAULT_LINES: usize = 2000;
const MAX_BYTES: usize = 50_000;
const LINE_WIDTH: usize = 2000;
const MAX_IMAGE_MEGABYTES: usize = 10;

pub(super) fn read_file(
    project: &Project,
    files: &Files,
    ledger: &Ledger,
    call_id: &str,
    args: ReadFile,
) -> Outcome {
    let place = project.locate_to_read(&args.path)?;
    files.read(&place, |content, version| match is_image(&content.bytes) {
        true => show_image(call_id, &args.path, &content.bytes),
        false => {
            page(content, &args, |first, lines| ledger.unsent(&place.path, version, first, lines))
        }
    })
}

/// `join` is given the number of the first line, and the lines.
fn page(content: &Content, args: &ReadFile, join: impl Fn(usize, &[String]) -> String) -> Outcome {
    let (text, encoding, has_strays) = UTF_8.decode(&content.bytes);
    let text = text.as_bytes();
    if text.is_empty() {
        return Ok("[The file is empty.]".into());
    }
    if is_binary(text) {
        return fail(format!("{} is a binary file.", args.path));
    }
    let total = memchr::memchr_iter(b'\n', text).count() + usize::from(!text.ends_with(b"\n"));
    let first = args.offset.unwrap_or(1).max(1);
    let limit = args.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);

    let (mut lines, mut size) = (Vec::new(), 0);
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|at| at + 1));
    let rest = &text[starts.nth(first - 1).unwrap_or(text.len())..];
    for line in rest.split_inclusive(|&byte| byte == b'\n').take(limit) {
        if size >= MAX_BYTES {
            break;
        }
        let line = format!("{}\t{}\n", first + lines.len(), clip::line(line, 0, LINE_WIDTH));
        size += line.len();
        lines.push(line);
    }
    let next = first + lines.len();
    let mut page = join(first, &lines);
    if has_strays && page.contains(char::REPLACEMENT_CHARACTER) {
        page += &format!("[\u{FFFD} stands for bytes that are not {}.]\n", encoding.name());
    }
    if content.partial {
        page += &format!("[Only the first {MAX_MEGABYTES} MB of this file can be read here.]\n");
    }
    if first > total {
        return fail(format!("{page}Offset {first} is past the last line, {total}."));
    }
    if next <= total {
        page += &format!("[{total} lines in all. Go on with offset {next}.]\n");
    }
    Ok(page)
}

/// PNG, JPEG, GIF or WebP, which are what models take.
fn is_image(bytes: &[u8]) -> bool {
    let signatures: [&[u8]; 4] = [b"\x89PNG\r\n", b"\xFF\xD8\xFF", b"GIF87a", b"GIF89a"];
    signatures.iter().any(|signature| bytes.starts_with(signature))
        || bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP")
}

fn show_image(call_id: &str, name: &str, bytes: &[u8]) -> Outcome {
    if bytes.len() > MAX_IMAGE_MEGABYTES << 20 {
        return fail(format!("{name} is an image of over {MAX_IMAGE_MEGABYTES} MB. Shrink it."));
    }
    let data = BASE64_STANDARD.encode(bytes);
    link::send(&FromWorker::Image { call_id: call_id.into(), data })?;
    Ok(format!("{name} is an image."))
}
