//! The tasks as a drawing: each stands to the right of all that it needs.

use maud::{Markup, html};

use super::story::Story;

const WIDTH: usize = 148;
const HEIGHT: usize = 38;
const LETTERS: usize = 19;
const COLUMN: usize = WIDTH + 48;
const ROW: usize = HEIGHT + 10;

pub(super) fn draw(story: &Story) -> Markup {
    let numbers = |needs: &[_]| needs.iter().filter_map(|id| story.number(id)).collect();
    let needs: Vec<Vec<_>> = story.tasks.iter().map(|it| numbers(&it.task.needs)).collect();
    let corners = corners(&needs);
    let width = corners.iter().map(|(x, _)| x + WIDTH).max().unwrap_or_default();
    let height = corners.iter().map(|(_, y)| y + HEIGHT).max().unwrap_or_default();
    html! {
        div.graph {
            svg width=(width) height=(height) {
                @for (needs, &to) in needs.iter().zip(&corners) {
                    @for &need in needs { path d=(curve(corners[need], to)) {} }
                }
                @for (number, (chapter, (x, y))) in story.tasks.iter().zip(&corners).enumerate() {
                    a.(chapter.state) href={ "#task-" (number) } {
                        title { (chapter.task.id) }
                        // An inner `svg` cuts off a name in wide letters.
                        svg x=(x) y=(y) width=(WIDTH) height=(HEIGHT) {
                            rect x="1" y="1" width=(WIDTH - 2) height=(HEIGHT - 2) rx="6" {}
                            text x="10" y="16" { (label(chapter.task.id.as_str())) }
                            text.state x="10" y="30" { (chapter.state) }
                        }
                    }
                }
            }
        }
    }
}

fn label(id: &str) -> String {
    if id.chars().count() > LETTERS { format!("{id:.*}…", LETTERS - 1) } else { id.into() }
}

fn curve((left, top): (usize, usize), (right, bottom): (usize, usize)) -> String {
    let (x1, y1, x2, y2) = (left + WIDTH, top + HEIGHT / 2, right, bottom + HEIGHT / 2);
    let bend = (COLUMN - WIDTH) / 2;
    // It turns in the first gap, and then keeps to the row of the task that it leads to.
    format!(
        "M{x1} {y1}c{bend} 0 {bend} {0} {1} {0}H{x2}",
        y2.cast_signed() - y1.cast_signed(),
        2 * bend
    )
}

/// Each task's top left corner: as near to level with what it needs as its column has room for.
fn corners(needs: &[Vec<usize>]) -> Vec<(usize, usize)> {
    let mut corners = vec![(0, 0); needs.len()];
    for (column, mut tasks) in columns(needs).into_iter().enumerate() {
        let level = |task: usize, corners: &[(usize, usize)]| {
            let heights = needs[task].iter().map(|&need| corners[need].1);
            heights.sum::<usize>() / needs[task].len().max(1)
        };
        tasks.sort_by_key(|&task| level(task, &corners));
        let mut free = 0;
        for task in tasks {
            let y = level(task, &corners).max(free);
            (corners[task], free) = ((column * COLUMN, y), y + ROW);
        }
    }
    corners
}

fn columns(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut dependents = vec![Vec::new(); needs.len()];
    for (task, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| dependents[need].push(task));
    }
    let mut missing: Vec<_> = needs.iter().map(Vec::len).collect();
    let first: Vec<_> = (0..needs.len()).filter(|&task| missing[task] == 0).collect();
    let next = |column: &Vec<usize>| {
        let freed = column.iter().flat_map(|&task| &dependents[task]).copied().filter(|&task| {
            missing[task] -= 1;
            missing[task] == 0
        });
        Some(Vec::from_iter(freed)).filter(|next| !next.is_empty())
    };
    std::iter::successors(Some(first), next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_stands_right_of_its_deepest_need_and_level_with_its_needs() {
        let diamond = [vec![1, 2, 3], vec![], vec![1], vec![1]];
        assert_eq!(corners(&diamond), [(2 * COLUMN, ROW / 3), (0, 0), (COLUMN, 0), (COLUMN, ROW)]);
    }
}
