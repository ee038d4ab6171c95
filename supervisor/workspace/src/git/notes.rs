//! What the user has to be told about git after a landing.

use std::io;

use ganger_protocol::wording::some_of;

pub(crate) const NOT_UNDONE: &str = "Since the run you have moved or switched branches, or staged its files, so your branches \
     and index stay as they are.";

pub(crate) const IN_USE: &str =
    "since the run you have moved or switched branches, or checked its branch out";

pub(super) const OVERTAKEN: &str =
    "Since the run began you have moved or switched branches, or staged the same files";

pub(super) const GARBLED: &str = "The name of a branch or tag is not UTF-8";

pub(super) fn unreadable(error: &io::Error) -> String {
    format!("What the task did in git landed only as file content ({error}).")
}

pub(crate) fn unstaged(secret: &str) -> String {
    format!("{secret} is hidden from agents, so it was taken out of git's index.")
}

pub(crate) fn no_repository(marks: &[String]) -> Option<String> {
    let why = "since git would take the folder for a repository and run what its config says";
    (!marks.is_empty()).then(|| format!("{} did not land, {why}.", some_of(marks)))
}

pub(super) fn outside(paths: &[String]) -> String {
    format!("The commits change {}, outside the project", some_of(paths))
}

/// The task's commits, if it made any, are under `prefix`.
pub(super) fn set_aside(why: &str, prefix: Option<&str>) -> String {
    let commits = prefix.map(|it| format!(" Its commits are under {it}/.")).unwrap_or_default();
    format!("{why}, so the task's work landed as uncommitted changes.{commits}")
}

pub(super) fn hollow_submodule(path: &str) -> String {
    let word = shlex::try_quote(path).unwrap_or_default();
    format!(
        "The submodule {path} landed as plain files, without its repository. Move it away and run \
         `git submodule update --init -- {word}`. A commit that the task made in it is lost: in \
         that case, run `git rm --cached -- {word}; git add -- {word}` to keep the files instead."
    )
}
