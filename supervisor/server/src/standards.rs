//! Whether a request would have work judged less strictly than the server was told to.

use ganger_protocol::settings::Settings;
use ganger_protocol::value::Review;

/// Each completes the sentence "a request may not".
pub(crate) fn lowered(own: &Settings, asked: &Settings) -> Vec<&'static str> {
    let both = own.overlaid(asked);
    let is_checked = own.check.is_some();
    let keeps_tests = match (&own.tests, &asked.tests) {
        (Some(own), Some(asked)) => extends(own, asked),
        // A list takes the place of the usual names.
        (None, Some(_)) => !is_checked,
        (_, None) => true,
    };
    [
        // What it makes is there when the check runs.
        ((is_checked || own.setup.is_some()) && both.setup != own.setup, "replace the setup"),
        (!extends(&own.protect(), &both.protect()), "change protect, except by adding at its end"),
        (!keeps_tests, "change what counts as tests"),
        (own.is_read_only() && !both.is_read_only(), "set writes where all is read-only"),
        (both.review.map(rigour) < own.review.map(rigour), "lower review"),
        (own.require_verified() && !both.require_verified(), "turn off require-verified"),
        (!own.apply() && both.apply(), "turn on apply"),
    ]
    .into_iter()
    .filter_map(|(is_lowered, how)| is_lowered.then_some(how))
    .collect()
}

/// The check that is `asked` comes on top of one's `own`, whose failure nothing in it can undo.
pub(crate) fn check(own: &Settings, asked: &Settings) -> Option<String> {
    match (&own.check, &asked.check) {
        (Some(own), Some(asked)) if own != asked => Some(format!("( {own}\n) || exit\n{asked}")),
        (own, asked) => own.clone().or(asked.clone()),
    }
}

/// Order counts among globs, and a `!` makes an exception to those before it.
fn extends(own: &[String], asked: &[String]) -> bool {
    let adds_only = |added: &[String]| !added.iter().any(|glob| glob.contains('!'));
    own.is_empty() || asked.strip_prefix(own).is_some_and(adds_only)
}

fn rigour(review: Review) -> u8 {
    match review {
        Review::Never => 0,
        Review::Auto => 1,
        Review::Always => 2,
    }
}
