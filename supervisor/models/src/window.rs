//! How much a model can read and write, as first assumed and then as its refusals show.

use crate::Model;
use crate::fault::{Fault, FaultKind};

/// The output limit is never lowered below this to make room.
const SMALL_OUTPUT: u64 = 1024;
/// The size of a prompt is an estimate, and may be short by one part in this many.
const MARGIN: u64 = 16;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    /// Prompt and output together, in tokens.
    size: u64,
    output: u64,
}

impl Window {
    pub(crate) fn of(model: &Model) -> Self {
        Self { size: model.window(), output: model.output_limit() }
    }

    /// The largest prompt that leaves room for a good answer.
    pub(crate) fn prompt_room(self) -> u64 {
        (self.size - self.output.min(self.size / 4)) / (MARGIN + 1) * MARGIN
    }

    /// Many providers count the output limit against the window.
    pub(crate) fn output_after(self, prompt: u64) -> u64 {
        let left = self.size.saturating_sub(prompt.saturating_add(prompt / MARGIN));
        left.max(SMALL_OUTPUT).min(self.output)
    }

    /// Shrinks, so that a request of this size is not made again.
    pub(crate) fn learn(&mut self, fault: &Fault, prompt: u64, output: u64) {
        let stated = fault.stated_limit();
        if fault.kind == FaultKind::OutputLimit {
            self.output = stated.filter(|&limit| limit < output).unwrap_or(output.div_ceil(2));
        } else if let Some(size) = stated.filter(|&size| size < self.size.min(prompt + output)) {
            self.size = size;
        } else if output > prompt.max(4 * SMALL_OUTPUT) {
            // It is the output limit that fills the window, and compaction cannot help with that.
            self.output = output / 2;
        } else {
            self.size = self.size.min(prompt) * 9 / 10;
        }
    }
}
