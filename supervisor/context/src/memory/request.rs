//! Tells whether the user may be asking for something to be remembered.
//!
//! The model has the last word, so this only rules out what is plainly no request. The lists are
//! phrases between `|`.

/// Before "remember", these aim it at the agent. "The app should remember" is a task.
const LEADS: &str = "please|pls|and|also|then|now|just|so|but|ok|do|always|you|to";

/// Plain `memory` is not here: programs have that.
const CUES: &str = "memoriz|memoris| to memory|your memory|term memory|save_memory|keep in mind|\
    don't forget|don’t forget|do not forget|from now on|for future|for next time|\
    记住|记下|记一下|到记忆|記住|記下|到記憶|覚えて|기억해|recuerda|lembre|souviens|retiens|merk dir|\
    merke dir|запомни";

/// Features of a login form.
const FEATURES: &str = "记住密码|记住登录|記住密碼";

pub fn is_requested(words: &str) -> bool {
    let words = FEATURES.split('|').fold(words.to_lowercase(), |all, it| all.replace(it, ""));
    let mut unquoted = words.split(['"', '“', '”', '「', '」']).step_by(2);
    unquoted.any(|part| CUES.split('|').any(|cue| part.contains(cue)) || says_remember(part))
}

fn says_remember(text: &str) -> bool {
    text.split(|c| "\n.,;:!?(—".contains(c)).any(|clause| {
        let words = clause.split_whitespace().map(|it| it.trim_matches(['*', '-']));
        let words = Vec::from_iter([""].into_iter().chain(words).chain([""]));
        let leads = |word: &str| word.is_empty() || LEADS.split('|').any(|lead| lead == word);
        words
            .array_windows()
            .any(|&[before, word, after]| leads(before) && word == "remember" && after != "me")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_counts_in_any_wording() {
        for words in [
            "Remember: we use pnpm",
            "Remember the deploy is Tuesday",
            "Remember I use pnpm",
            "Remember meetings are on Monday",
            "Fix the build and remember that we use pnpm",
            "I'd like you to remember our port is 81",
            "- **Remember** to use tabs",
            "We use pnpm, save this to memory please",
            "Use tabs from now on",
            "Keep in mind that CI is slow",
            "请帮我记住我喜欢茶",
            "これを覚えておいて。",
        ] {
            assert!(is_requested(words), "{words}");
        }
    }

    #[test]
    fn a_task_that_speaks_of_remembering_is_no_request() {
        for words in [
            r#"Change the label to "Done. Remember this?""#,
            "Remember me is broken",
            "Rename remember_token",
            "The app should remember the window's size",
            "I can't remember where it loads the file into memory",
            "修复记忆泄漏",
            "修复记住密码功能",
        ] {
            assert!(!is_requested(words), "{words}");
        }
    }
}
