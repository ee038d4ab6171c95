//! A tool call, folded to a line, with the edit that it made or the end of what it printed.

use ganger_protocol::event::{ToolEnd, ToolStart};
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::wrap::drawn;
use crate::screen::telling::quote;
use crate::screen::text::{self, plural};
use crate::screen::{Look, Tone};

const MARGIN: &str = "  ";
const DIFF_LINES: usize = 16;
const OUTPUT_LINES: usize = 4;
const CONTEXT_LINES: usize = 2;

pub(crate) fn folded(look: Look, call: &ToolStart, end: &ToolEnd) -> Vec<String> {
    let mark = look.paint(if end.ok { Tone::Good } else { Tone::Bad }, "●");
    let mut lines = vec![format!("{mark} {}", look.paint(Tone::Strong, text::call(call)))];
    let (mut change, printed) = (change(look, call), end.output.lines().count());
    let hidden = if end.ok && !change.is_empty() {
        let hidden = change.split_off(DIFF_LINES.min(change.len())).len();
        lines.extend(change);
        hidden
    } else if !end.ok || call.args.get("command").is_some() {
        let tail = text::tail(&end.output, OUTPUT_LINES);
        lines.extend(tail.iter().map(|line| quote(look, MARGIN, &drawn(line))));
        printed.saturating_sub(OUTPUT_LINES)
    } else {
        lines[0] += &look.paint(Tone::Faint, format!("  {}", plural(printed, "line")));
        0
    };
    let more = format!("{MARGIN}… {} (Ctrl+O)", plural(hidden, "more line"));
    lines.extend((hidden > 0).then(|| look.paint(Tone::Faint, more)));
    lines.iter().map(|line| look.fit(line)).collect()
}

pub(crate) fn unfolded(look: Look, call: &ToolStart, end: &ToolEnd) -> Vec<String> {
    let output = text::tail(&end.output, usize::MAX);
    let output = output.iter().map(|line| quote(look, MARGIN, line));
    let title = look.paint(Tone::Strong, text::call(call));
    [title].into_iter().chain(change(look, call)).chain(output).collect()
}

/// What a call would do to a file, as a diff. Empty for any other call.
pub(crate) fn change(look: Look, call: &ToolStart) -> Vec<String> {
    let lines = |name| call.args.get(name)?.as_str().map(|text| text.lines().collect::<Vec<_>>());
    let Some(new) = lines("new_text").or_else(|| lines("content")) else { return Vec::new() };
    let old = lines("old_text").unwrap_or_default();
    let hunks = group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES);
    let changes = hunks.iter().flatten().flat_map(|step| step.iter_changes(&old, &new));
    let lines = changes.map(|change| {
        let tone = match change.tag() {
            ChangeTag::Insert => Tone::Good,
            ChangeTag::Delete => Tone::Bad,
            ChangeTag::Equal => Tone::Faint,
        };
        look.paint(tone, format!("{MARGIN}{} {}", change.tag(), drawn(change.value())))
    });
    lines.collect()
}
