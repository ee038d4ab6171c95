//! The results as a Markdown table, a row as soon as it is known.

#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Seconds,
    Bytes,
}

/// What ganger's figure should be, against another.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// At most this multiple of it.
    Within(f64),
    /// At most this part of it: 10 is a tenth.
    Part(f64),
    None,
}

/// One figure of ganger's, to set beside others.
pub(crate) struct Figure {
    pub(crate) work: String,
    pub(crate) ours: f64,
    pub(crate) unit: Unit,
}

pub(crate) fn print_head() {
    println!("| work | ganger | against | its figure | ratio | goal | met |");
    println!("|---|--:|---|--:|--:|--:|---|");
}

impl Figure {
    pub(crate) fn seconds(work: impl Into<String>, ours: f64) -> Self {
        Self { work: work.into(), ours, unit: Unit::Seconds }
    }

    pub(crate) fn against(&self, other: &str, theirs: f64, goal: Goal) {
        let ratio = self.ours / theirs;
        let met = |limit: f64| if ratio <= limit { "yes" } else { "**no**" };
        let (goal, met) = match goal {
            Goal::Within(multiple) => (format!("≤ {multiple}"), met(multiple)),
            Goal::Part(parts) => (format!("≤ 1/{parts}"), met(parts.recip())),
            Goal::None => (String::new(), ""),
        };
        let ratio = match ratio {
            0.0001..0.5 => format!("1/{:.1}", ratio.recip()),
            _ => format!("{ratio:.2}"),
        };
        let (work, ours, theirs) = (&self.work, self.show(self.ours), self.show(theirs));
        println!("| {work} | {ours} | {other} | {theirs} | {ratio} | {goal} | {met} |");
    }

    fn show(&self, value: f64) -> String {
        match self.unit {
            Unit::Bytes => format!("{:.1} MB", value / 1e6),
            Unit::Seconds if value < 1.0 => format!("{:.1} ms", value * 1e3),
            Unit::Seconds => format!("{value:.3} s"),
        }
    }
}
