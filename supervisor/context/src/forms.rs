//! The tools that the supervisor answers itself.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy)]
pub struct Form {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: fn() -> Value,
}

pub const SUBMIT_PLAN: Form = Form {
    name: "submit_plan",
    description: "Hand in the plan. If it is invalid you are told why, and can hand it in again.",
    parameters: || {
        let texts =
            |about| json!({"type": "array", "items": {"type": "string"}, "description": about});
        json!({
            "type": "object",
            "properties": {
                "tasks": {"type": "array", "items": {
                    "type": "object",
                    "properties": {
                        "id": {"type": "string", "description": "Short and unique, such as parse-commas"},
                        "prompt": {"type": "string", "description": "All that the agent needs to know"},
                        "needs": texts("Ids of the tasks that must succeed first"),
                        "writes": texts("Globs of the paths that it changes; [] if it only reads"),
                        "check": {"type": "string", "description": "A shell command that must pass after it"},
                    },
                    "required": ["id", "prompt"],
                }},
                "check": {"type": "string", "description": "A shell command that must pass on the merged result"},
            },
            "required": ["tasks"],
        })
    },
};

pub const SUBMIT_REVIEW: Form = Form {
    name: "submit_review",
    description: "Hand in your verdict on the work.",
    parameters: || {
        json!({
            "type": "object",
            "properties": {
                "feedback": {"type": "string", "description": "What you found; on a rejection, what to fix"},
                "approved": {"type": "boolean"},
            },
            "required": ["feedback", "approved"],
        })
    },
};

pub const REVERT_TURN: Form = Form {
    name: "revert_turn",
    description: "Take back all file changes of this attempt, by tools and commands alike.",
    parameters: || json!({"type": "object", "properties": {}}),
};
