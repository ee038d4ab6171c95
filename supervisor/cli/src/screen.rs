//! Everything that reaches a terminal.

pub(crate) mod evidence;
pub(crate) mod live;
pub(crate) mod outlet;
pub(crate) mod progress;
pub(crate) mod summary;
pub(crate) mod table;
pub(crate) mod telling;
pub(crate) mod text;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use console::{Style, Term};
use ganger_protocol::verdict::Verdict;

/// How to dress text for one of the two output streams.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Look {
    colours: bool,
    /// `None` in a pipe, where nothing is cut to fit.
    pub(crate) width: Option<usize>,
}

/// What a piece of text is, for its colour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
    Accent,
    Emphasis,
    Keyword,
}

impl Look {
    pub(crate) fn of_stdout() -> Self {
        Self { colours: console::colors_enabled(), width: width(&Term::stdout()) }
    }

    pub(crate) fn of_stderr() -> Self {
        Self { colours: console::colors_enabled_stderr(), width: width(&Term::stderr()) }
    }

    pub(crate) fn plain(width: Option<usize>) -> Self {
        Self { colours: false, width }
    }

    /// The text in its colour. This is also where it is made harmless, whoever wrote it.
    pub(crate) fn paint(self, tone: Tone, text: impl Display) -> String {
        let style = Style::new().force_styling(self.colours);
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Good => style.green(),
            Tone::Warning => style.yellow(),
            Tone::Bad => style.red(),
            Tone::Accent => style.cyan(),
            Tone::Emphasis => style.italic(),
            Tone::Keyword => style.magenta(),
        };
        style.apply_to(text::harmless(&text.to_string())).to_string()
    }

    /// An answer, or JSON: exact for a program, and harmless for a terminal.
    pub(crate) fn raw(self, content: &[u8]) -> Cow<'_, [u8]> {
        match self.width {
            Some(_) => text::harmless(&String::from_utf8_lossy(content)).into_bytes().into(),
            None => content.into(),
        }
    }

    /// A painted line, cut to the terminal's width.
    pub(crate) fn fit(self, line: &str) -> String {
        match self.width {
            Some(width) => console::truncate_str(line, width, "…").into_owned(),
            None => line.to_owned(),
        }
    }
}

fn width(terminal: &Term) -> Option<usize> {
    terminal.is_term().then(|| terminal.size().1.into())
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Verified => Self::Good,
            Verdict::Unverified | Verdict::Paused | Verdict::Cancelled => Self::Warning,
            Verdict::Failed => Self::Bad,
            Verdict::Skipped => Self::Faint,
        }
    }
}

/// A line on standard error. If nobody is there to read it, nothing is lost.
pub(crate) fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::harmless(&message.to_string()));
}

pub(crate) fn error(message: &str) {
    let look = Look::of_stderr();
    let (label, message) = (look.paint(Tone::Bad, "error:"), text::harmless(message));
    let _ = writeln!(io::stderr(), "{label} {message}");
}

/// Painted lines on standard output.
pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    io::stdout().write_all(joined(lines).as_bytes())
}

pub(crate) fn print_json(objects: &[impl serde::Serialize]) -> io::Result<()> {
    let lines = objects.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
    io::stdout().write_all(&Look::of_stdout().raw(joined(lines).as_bytes()))
}

pub(crate) fn joined(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}
