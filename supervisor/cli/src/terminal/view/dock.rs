//! The line at the foot of the screen: the mode, the model, and what has been used.

use ganger_protocol::event::{Event, Kind, Mode};
use ganger_protocol::usage::Usage;
use ganger_protocol::value::Tier;
use ganger_runtime::thread::Style;

use super::wrap::cells;
use crate::screen::{Look, Tone, text};

const SEPARATOR: &str = " · ";

#[derive(Default)]
pub(crate) struct Dock {
    pub(crate) model: String,
    pub(crate) window: u64,
    /// The size of the conversation at its last model call.
    pub(crate) context: Option<u64>,
    pub(crate) folder: String,
    pub(crate) skills: usize,
    pub(crate) mcp_servers: usize,
    /// Not known until a turn has tried the sandbox.
    tier: Option<Tier>,
    mode: Option<Mode>,
    usage: Usage,
}

pub(crate) fn mode_name(style: Style) -> &'static str {
    match style {
        Style::React => "react",
        Style::Plan => "plan",
        Style::Team => "team",
    }
}

impl Dock {
    pub(crate) fn observe(&mut self, event: &Event) {
        match &event.kind {
            Kind::RunStart(start) => {
                (self.tier, self.mode) = (Some(start.sandbox), Some(start.mode))
            }
            Kind::ModelCall { usage, .. } => {
                self.usage += *usage;
                if self.mode == Some(Mode::Ask) && event.origin.role.is_none() {
                    self.context = Some(usage.tokens().saturating_add(usage.cache_read));
                }
            }
            _ => {}
        }
    }

    /// On a narrow screen, the parts at the end are left out whole.
    pub(crate) fn line(&self, look: Look, style: Style) -> String {
        let share = self.context.and_then(|used| used.saturating_mul(100).checked_div(self.window));
        let tokens = Some(self.usage.tokens()).filter(|tokens| *tokens > 0);
        let alarm = |alarming| if alarming { Tone::Warning } else { Tone::Faint };
        let parts = [
            (Tone::Keyword, Some(mode_name(style).to_owned())),
            (Tone::Faint, Some(self.model.clone())),
            (alarm(share >= Some(75)), share.map(|share| format!("{share}% context"))),
            (Tone::Faint, Some(text::known_cost(&self.usage))),
            (Tone::Faint, tokens.map(|tokens| format!("{} tokens", text::tokens(tokens)))),
            (alarm(self.tier == Some(Tier::Off)), self.tier.map(|tier| format!("sandbox {tier}"))),
            (Tone::Faint, (self.skills > 0).then(|| text::plural(self.skills, "skill"))),
            (
                Tone::Faint,
                (self.mcp_servers > 0).then(|| text::plural(self.mcp_servers, "MCP server")),
            ),
            (Tone::Faint, Some(self.folder.clone())),
        ];
        let parts = parts
            .into_iter()
            .filter_map(|(tone, text)| Some((tone, text.filter(|it| !it.is_empty())?)));
        let mut used = 0;
        let fitting = parts.take_while(|(_, text)| {
            used += cells(text) + cells(SEPARATOR);
            look.width.is_none_or(|width| used <= width)
        });
        let painted: Vec<_> = fitting.map(|(tone, text)| look.paint(tone, text)).collect();
        format!("  {}", painted.join(&look.paint(Tone::Faint, SEPARATOR)))
    }
}
