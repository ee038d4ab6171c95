//! Columns that line up, in display cells.

use console::{Alignment, measure_text_width, pad_str};

use super::{Look, Tone};

pub(crate) type Cell = (Tone, String);

pub(crate) fn plain(text: impl ToString) -> Cell {
    (Tone::Plain, text.to_string())
}

pub(crate) struct Table<'a> {
    /// A heading that starts with `>` is that of a column of numbers.
    headings: &'a [&'a str],
    rows: Vec<Vec<Cell>>,
}

impl<'a> Table<'a> {
    pub(crate) fn new(headings: &'a [&'a str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { headings, rows: rows.into_iter().collect() }
    }

    /// A column with nothing in it is left out. On a terminal, long rows are cut.
    pub(crate) fn lines(&self, look: Look) -> Vec<String> {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (column, heading) in self.headings.iter().enumerate() {
            if self.rows.iter().all(|row| row[column].1.is_empty()) {
                continue;
            }
            let (heading, alignment) = match heading.strip_prefix('>') {
                Some(heading) => (heading, Alignment::Right),
                None => (*heading, Alignment::Left),
            };
            let body = self.rows.iter().map(|row| &row[column]);
            let body = body.map(|(tone, text)| look.paint(*tone, text.replace(['\n', '\t'], " ")));
            let cells: Vec<_> =
                [look.paint(Tone::Faint, heading)].into_iter().chain(body).collect();
            let width = cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or_default();
            for (line, cell) in lines.iter_mut().zip(&cells) {
                line.extend([&pad_str(cell, width, alignment, None), "  "]);
            }
        }
        lines.iter().map(|line| look.fit(line.trim_end())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_and_numbers_line_up() {
        let rows = [["中文", "", "5", "a long last cell"], ["b", "", "1200", ""]];
        let table =
            Table::new(&["id", "empty", ">n", "note"], rows.map(|row| row.map(plain).into()));
        assert_eq!(
            table.lines(Look { colours: false, width: Some(20) }),
            ["id       n  note", "中文     5  a long …", "b     1200"]
        );
    }
}
