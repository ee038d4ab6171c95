//! A plan, laid out for review.

use ganger_protocol::plan::{Plan, Task, Work};

use super::wrap::{drawn, hanging};
use crate::screen::text::{one_line, plural};
use crate::screen::{Look, Tone};

const MARGIN: &str = "    ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prompts {
    Folded,
    Whole,
}

/// A check is never cut: accepting the plan makes it the user's own.
pub(crate) fn lines(look: Look, plan: &Plan, prompts: Prompts) -> Vec<String> {
    let title = format!("A plan of {}", plural(plan.tasks.len(), "task"));
    let mut lines = vec![String::new(), look.paint(Tone::Strong, title)];
    lines.extend(plan.tasks.iter().flat_map(|task| task_lines(look, task, prompts)));
    if let Some(check) = &plan.settings.check {
        lines.extend(hanging(look, (Tone::Faint, "  final check: "), (Tone::Good, check)));
    }
    lines
}

fn task_lines(look: Look, task: &Task, prompts: Prompts) -> Vec<String> {
    let needs: Vec<_> = task.needs.iter().map(ToString::to_string).collect();
    let after =
        if needs.is_empty() { String::new() } else { format!("  after {}", needs.join(", ")) };
    let id = look.paint(Tone::Accent, format!("○ {}", task.id));
    let mut lines = vec![format!("  {id}{}", look.paint(Tone::Faint, after))];
    let (Work::Prompt(work) | Work::Run(work)) = &task.work;
    lines.extend(match prompts {
        Prompts::Folded => vec![look.fit(&(MARGIN.to_owned() + &drawn(&one_line(work))))],
        Prompts::Whole => hanging(look, (Tone::Plain, MARGIN), (Tone::Plain, work)),
    });
    let writes = task.settings.writes.as_ref();
    let writes =
        writes.map(|globs| if globs.is_empty() { "nothing".into() } else { globs.join(", ") });
    for (label, tone, text) in
        [("writes", Tone::Faint, &writes), ("check", Tone::Good, &task.settings.check)]
    {
        let label = format!("{MARGIN}{label}: ");
        lines.extend(
            text.iter().flat_map(|text| hanging(look, (Tone::Faint, &label), (tone, text))),
        );
    }
    lines
}
