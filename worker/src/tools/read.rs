//! `read_file`.

use ganger_protocol::tools::ReadFile;

use super::files::{BOM, Files, MAX_MEGABYTES};
use super::project::Project;
use super::{Outcome, fail};
use crate::clip;

const DEFAULT_LINES: usize = 2000;
const MAX_BYTES: usize = 50_000;
const LINE_WIDTH: usize = 2000;

pub(super) fn read_file(project: &Project, files: &Files, args: ReadFile) -> Outcome {
    let content = files.read(&project.locate(&args.path)?)?;
    let text = content.bytes.strip_prefix(BOM).unwrap_or(&content.bytes);
    if text.is_empty() {
        return Ok("[The file is empty.]".into());
    }
    if text[..text.len().min(8192)].contains(&0) {
        return fail(format!("{} is a binary file.", args.path));
    }
    let total = memchr::memchr_iter(b'\n', text).count() + usize::from(!text.ends_with(b"\n"));
    let first = args.offset.unwrap_or(1).max(1);
    let limit = args.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);

    let mut page = String::new();
    let mut next = first;
    for line in text.split_inclusive(|&byte| byte == b'\n').skip(first - 1).take(limit) {
        if page.len() >= MAX_BYTES {
            break;
        }
        page += &format!("{next}\t{}\n", clip::line(line, 0, LINE_WIDTH));
        next += 1;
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
