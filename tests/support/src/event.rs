//! One line of `--json`, read as a user's script would read it.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

/// It stays plain JSON, so that a renamed field fails a test instead of being renamed with it.
#[derive(Clone, PartialEq)]
pub struct Event(pub Value);

impl Event {
    /// Whether it has these fields. Objects may have more; lists must match whole.
    pub fn matches(&self, fields: &Value) -> bool {
        fits(&self.0, fields)
    }

    /// Fails the test unless it [matches](Self::matches).
    #[track_caller]
    pub fn has(&self, fields: Value) -> &Self {
        assert!(self.matches(&fields), "expected {fields}\n   found {}", self.0);
        self
    }

    /// A field that must be a string.
    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        let Some(text) = self.0[field].as_str() else { panic!("no text `{field}` in {}", self.0) };
        text
    }
}

fn fits(found: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(name, value)| fits(&found[name], value)),
        _ => found == expected,
    }
}

impl Deref for Event {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// Fails the test unless the events keep every rule that readers of a finished run rely on.
#[track_caller]
pub(crate) fn assert_well_formed(events: &[Event]) {
    let [first, between @ .., last] = events else { panic!("too few events: {events:?}") };
    first.has(serde_json::json!({"type": "run_start", "format": 1}));
    assert_eq!(last.text("type"), "run_end", "the last event");
    for event in between {
        let kind = event.text("type");
        assert!(!["run_start", "run_end"].contains(&kind), "{kind} came twice");
        if ["attempt_start", "attempt_end", "task_end"].contains(&kind) && event["role"].is_null() {
            assert!(event["task"].is_string(), "{event:?} names no task");
        }
    }
    for (earlier, later) in events.iter().zip(&events[1..]) {
        assert!(earlier["seq"].is_u64() && later["time"].is_string(), "{later:?} lacks a field");
        assert!(earlier["seq"].as_u64() < later["seq"].as_u64(), "{later:?} is out of order");
        assert_eq!(earlier.text("run"), later.text("run"));
    }
}
