//! Markdown as painted lines, whole or while it arrives.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::code::highlight;
use super::wrap::{Span, cells, painted, wrap};
use crate::screen::{Look, Tone};

const MARGIN: &str = "  ";
const GUTTER: &str = "  ";

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS)
}

/// Each block starts with an empty line.
pub(crate) fn render(look: Look, source: &str) -> Vec<String> {
    let mut page = Page { look, ..Page::default() };
    parser(source).for_each(|event| page.add(event));
    page.lines
}

/// How much of a text that is still arriving can no longer change: all but its last block.
pub(crate) fn settled(source: &str) -> usize {
    let line_start = |at: usize| source[..at].rfind('\n').map_or(0, |end| end + 1);
    let (mut last, mut end) = (0, 0);
    for (_, block) in parser(&source[..line_start(source.len())]).into_offset_iter() {
        if block.start >= end {
            (last, end) = (block.start, block.end);
        }
    }
    line_start(last)
}

#[derive(Default)]
struct Page {
    look: Look,
    lines: Vec<String>,
    /// The text of the paragraph, code or cell at hand.
    spans: Vec<Span>,
    tones: Vec<Tone>,
    /// What each open item or quote puts before the next line.
    margins: Vec<String>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    language: String,
    link: String,
    rows: Vec<Vec<Vec<Span>>>,
}

impl Page {
    fn add(&mut self, event: Event) {
        let tone = self.tones.last().copied().unwrap_or_default();
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.say(tone, &text)
            }
            Event::Code(code) => self.say(Tone::Accent, &code),
            // A model that breaks a line means it.
            Event::SoftBreak | Event::HardBreak => self.say(tone, "\n"),
            Event::TaskListMarker(done) => self.say(tone, if done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.begin_block();
                self.line(&[(Tone::Faint, "─".repeat(self.room().min(40)))]);
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Strong => self.tones.push(Tone::Strong),
            Tag::Emphasis => self.tones.push(Tone::Emphasis),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.link = dest_url.to_string()
            }
            Tag::TableHead => {
                self.tones.push(Tone::Strong);
                self.rows.push(Vec::new());
            }
            Tag::TableRow => self.rows.push(Vec::new()),
            Tag::TableCell => {}
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| std::mem::replace(next, *next + 1));
                self.margins.push(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            block => {
                self.begin_block();
                match block {
                    Tag::Heading { .. } => self.tones.push(Tone::Strong),
                    Tag::BlockQuote(_) => self.margins.push("│ ".into()),
                    Tag::List(first) => self.lists.push(first),
                    Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                        self.language =
                            info.split([' ', ',']).take(1).collect::<String>().to_lowercase();
                    }
                    _ => {}
                }
            }
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::TableHead => drop(self.tones.pop()),
            TagEnd::Link | TagEnd::Image => {
                if self.spans.last().is_none_or(|(_, text)| *text != self.link) {
                    self.say(Tone::Faint, &format!(" ({})", self.link));
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.spans);
                self.rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.table(),
            TagEnd::CodeBlock => self.code(),
            block => {
                self.paragraph();
                match block {
                    TagEnd::Heading(_) => drop(self.tones.pop()),
                    TagEnd::Item | TagEnd::BlockQuote(_) => drop(self.margins.pop()),
                    TagEnd::List(_) => drop(self.lists.pop()),
                    _ => {}
                }
            }
        }
    }

    fn say(&mut self, tone: Tone, text: &str) {
        self.spans.push((tone, text.to_owned()));
    }

    fn begin_block(&mut self) {
        self.paragraph();
        if self.margins.is_empty() {
            self.lines.push(String::new());
        }
    }

    fn room(&self) -> usize {
        let margins = MARGIN.len() + self.margins.iter().map(|it| cells(it)).sum::<usize>();
        self.look.width.unwrap_or(usize::MAX).saturating_sub(margins).max(8)
    }

    fn line(&mut self, spans: &[Span]) {
        let margin = self.look.paint(Tone::Faint, self.margins.concat());
        self.lines.push(format!("{MARGIN}{margin}{}", painted(self.look, spans)));
        for marker in self.margins.iter_mut().filter(|margin| !margin.starts_with('│')) {
            *marker = " ".repeat(cells(marker));
        }
    }

    fn paragraph(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if !spans.is_empty() {
            wrap(&spans, self.room()).iter().for_each(|line| self.line(line));
        }
    }

    /// Long lines are left for the terminal to fold, so that they can be copied whole.
    fn code(&mut self) {
        let code: String = self.spans.drain(..).map(|(_, text)| text).collect();
        let language = std::mem::take(&mut self.language);
        for line in code.lines() {
            self.line(&[vec![(Tone::Plain, GUTTER.into())], highlight(&language, line)].concat());
        }
    }

    fn table(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let widths = column_widths(&rows, self.room());
        for (number, row) in rows.iter().enumerate() {
            let row: Vec<_> = row.iter().zip(&widths).map(|(it, width)| wrap(it, *width)).collect();
            for level in 0..row.iter().map(Vec::len).max().unwrap_or_default() {
                let mut line = Vec::new();
                for (cell, width) in row.iter().zip(&widths) {
                    let part = cell.get(level).cloned().unwrap_or_default();
                    let gap = " ".repeat(width.saturating_sub(span_cells(&part))) + GUTTER;
                    line.extend(part.into_iter().chain([(Tone::Plain, gap)]));
                }
                line.pop();
                self.line(&line);
            }
            if number == 0 {
                let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
                self.line(&[(Tone::Faint, rules.join(GUTTER))]);
            }
        }
    }
}

fn span_cells(spans: &[Span]) -> usize {
    spans.iter().map(|(_, text)| cells(text)).sum()
}

/// The widest columns give way first.
fn column_widths(rows: &[Vec<Vec<Span>>], room: usize) -> Vec<usize> {
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|it: &Vec<_>| span_cells(it)).max()
    };
    let mut widths: Vec<_> = (0..).map_while(widest).collect();
    let needed = widths.iter().sum::<usize>() + GUTTER.len() * widths.len().saturating_sub(1);
    for _ in room..needed {
        widths
            .iter_mut()
            .filter(|width| **width > 2)
            .max()
            .into_iter()
            .for_each(|width| *width -= 1);
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "# Done\n\nSee [this](http://a.test), **now**.\n\n1. one two three four five six\n   - `in`\n\n\
        ```rust\nlet a;\n\nb\n```\n\n| 名字 | n |\n|-|-|\n| a | 1 |\n\n> quoted\n";

    #[test]
    fn blocks_keep_their_shape_within_the_width() {
        let lines = render(Look::plain(Some(24)), SOURCE);
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
        let expected = "\n  Done\n\n  See this\n  (http://a.test), now.\n\n  1. one two three four\n     five six\n     \
            • in\n\n    let a;\n\n    b\n\n  名字  n\n  ────  ─\n  a     1\n\n  │ quoted";
        assert_eq!(lines.join("\n"), expected);
    }

    #[test]
    fn a_text_that_arrives_in_pieces_looks_as_it_does_whole() {
        let (look, mut lines, mut done) = (Look::plain(Some(24)), Vec::new(), 0);
        for (end, _) in SOURCE.char_indices() {
            let length = settled(&SOURCE[done..end]);
            lines.extend(render(look, &SOURCE[done..done + length]));
            done += length;
        }
        assert!(done > SOURCE.len() / 2);
        lines.extend(render(look, &SOURCE[done..]));
        assert_eq!(lines, render(look, SOURCE));
    }
}
