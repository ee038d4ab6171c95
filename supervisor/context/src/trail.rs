//! What an agent did, as its reviewer is shown it.

use std::collections::VecDeque;
use std::fmt;

use ganger_protocol::event::Kind;
use ganger_protocol::excerpt::clip;

/// The newest calls say most about the state that the work was left in.
const KEPT: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Trail {
    steps: VecDeque<Step>,
    dropped: usize,
}

#[derive(Debug, Clone)]
struct Step {
    /// The call's id, until its result is in.
    open: Option<String>,
    action: String,
    failed: bool,
    result: String,
}

impl Trail {
    pub fn note(&mut self, event: &Kind) {
        match event {
            Kind::ToolStart(call) => self.add(Step {
                open: Some(call.call_id.clone()),
                action: format!("{} {}", clip(&call.tool, 100), clip(call.args.to_string(), 300)),
                failed: true,
                result: "never finished".into(),
            }),
            Kind::ToolEnd(result) => {
                let id = Some(&result.call_id);
                if let Some(step) = self.steps.iter_mut().rfind(|step| step.open.as_ref() == id) {
                    step.open = None;
                    step.failed = !result.ok;
                    step.result = clip(&result.output, if result.ok { 200 } else { 600 });
                }
            }
            Kind::Denied(denied) => self.add(Step {
                open: None,
                action: format!("reaching {}", clip(&denied.target, 300)),
                failed: true,
                result: "denied by the sandbox".into(),
            }),
            _ => {}
        }
    }

    /// When full, it forgets the oldest call that went well before any that did not.
    fn add(&mut self, step: Step) {
        if self.steps.len() == KEPT {
            let older_half = self.steps.iter().take(KEPT / 2);
            let forgettable = older_half.into_iter().position(|step| !step.failed);
            self.steps.remove(forgettable.unwrap_or(0));
            self.dropped += 1;
        }
        self.steps.push_back(step);
    }
}

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.steps.is_empty() {
            return f.write_str("None were recorded.");
        }
        if self.dropped > 0 {
            writeln!(f, "({} earlier calls are left out.)", self.dropped)?;
        }
        self.steps.iter().try_for_each(|step| {
            let outcome = if step.failed { "FAILED" } else { "ok" };
            writeln!(
                f,
                "- {}\n  {outcome}: {}",
                step.action,
                step.result.trim().replace('\n', "\n  ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ganger_protocol::event::{ToolEnd, ToolStart};

    #[test]
    fn an_early_failure_outlasts_many_calls_that_went_well() {
        let mut trail = Trail::default();
        for n in 0..3 * KEPT {
            let (call_id, tool) = (n.to_string(), "test".to_owned());
            let start = ToolStart { call_id: call_id.clone(), tool: tool.clone(), args: n.into() };
            trail.note(&Kind::ToolStart(start));
            trail.note(&Kind::ToolEnd(ToolEnd {
                call_id,
                tool,
                ok: n != 1,
                output: "said".into(),
            }));
        }
        let shown = trail.to_string();
        assert!(shown.starts_with("(200 earlier calls are left out.)\n- test 1\n  FAILED: said"));
        assert!(shown.ends_with("- test 299\n  ok: said\n"));
    }
}
