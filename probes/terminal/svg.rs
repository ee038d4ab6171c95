//! A terminal's screen as a picture.

use vt100::{Cell, Color, Screen};

const CELL_WIDTH: f32 = 8.4;
const LINE_HEIGHT: usize = 18;
const PADDING: usize = 16;
/// The banner names the throwaway project, and is left out.
const FIRST_ROW: usize = 2;
const PALETTE: [&str; 8] =
    ["#484f58", "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", "#e6edf3"];

pub(crate) fn of(screen: &Screen) -> String {
    let rows = screen.contents().lines().count() - FIRST_ROW;
    let width = (f32::from(screen.size().1.get()) * CELL_WIDTH) as usize + 2 * PADDING;
    let height = rows * LINE_HEIGHT + 2 * PADDING;
    let lines: String = (0..rows).map(|row| line(screen, row)).collect();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"14\">\n\
         <title>A team run in ganger's terminal</title>\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#0d1117\"/>\n{lines}</svg>\n"
    )
}

/// Each word is placed by its column, so that the columns line up in any font.
fn line(screen: &Screen, row: usize) -> String {
    let cells =
        (0..).map_while(|column| Some((column, screen.cell((FIRST_ROW + row) as u16, column)?)));
    let cells: Vec<_> = cells.filter(|(_, cell)| !cell.contents().trim().is_empty()).collect();
    let words = cells.chunk_by(|a, b| a.0 + 1 == b.0 && dress(a.1) == dress(b.1)).map(|word| {
        let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
        let x = PADDING as f32 + f32::from(word[0].0) * CELL_WIDTH;
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        format!("<tspan x=\"{x:.1}\" {}>{text}</tspan>", dress(word[0].1))
    });
    format!(
        "<text y=\"{}\">{}</text>\n",
        PADDING + row * LINE_HEIGHT + 14,
        words.collect::<String>()
    )
}

fn dress(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        _ if cell.dim() => "#8b949e",
        Color::Idx(index) => PALETTE[usize::from(index) % PALETTE.len()],
        _ => PALETTE[7],
    };
    format!("fill=\"{colour}\"{}", if cell.bold() { " font-weight=\"bold\"" } else { "" })
}
