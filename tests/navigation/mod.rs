//! How the native worker finds its way in code, and what it is told of its edits.

mod diagnostics;
mod index;
mod languages;
mod search;

use ganger_testkit::*;

use crate::tools::{ONCE, failure, output, results};

fn search(mode: &str, query: &str) -> Reply {
    call("search_code", json!({"query": query, "mode": mode}))
}
