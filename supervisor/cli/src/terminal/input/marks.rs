//! The parts of a message that stand out while it is typed.

use std::ops::Range;

use ganger_runtime::pipeline::guard;
use ganger_runtime::pipeline::mentions;
use ganger_runtime::pipeline::secrets::Secrets;

use crate::screen::Tone;
use crate::terminal::slash;

/// A longer text was pasted, and is not searched again at each key.
const LONGEST_MARKED: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Marks {
    /// Later ones lie on top.
    ranges: Vec<(Range<usize>, Tone)>,
    pub(super) warning: Option<String>,
}

impl Marks {
    pub(super) fn of(text: &str, secrets: &Secrets) -> Self {
        let mut marks = Self::default();
        if text.is_empty() || text.len() > LONGEST_MARKED {
            return marks;
        }
        if let Some((name, _)) = slash::split(text) {
            let known = slash::COMMANDS.iter().any(|command| command.name.starts_with(name));
            marks.ranges.push((0..name.len() + 1, if known { Tone::Keyword } else { Tone::Bad }));
        }
        marks.ranges.extend(mentions::find(text).map(|(range, _)| (range, Tone::Accent)));
        if let Some(command) = text.strip_prefix('!') {
            let objection = guard::objection(command);
            marks.ranges.push((0..text.len(), objection.map_or(Tone::Warning, |_| Tone::Bad)));
            let danger = objection.map(|what| format!("; careful: {what}")).unwrap_or_default();
            marks.warning = Some(format!("runs outside the sandbox{danger}"));
        }
        for secret in secrets.find(text) {
            marks.ranges.push((secret, Tone::Bad));
            marks.warning.get_or_insert_with(|| "this looks like a secret".into());
        }
        marks
    }

    pub(super) fn tone_at(&self, at: usize) -> Tone {
        self.ranges.iter().rfind(|(range, _)| range.contains(&at)).map_or(Tone::Plain, |it| it.1)
    }
}
