//! Tells a request to remember something from a task that only speaks of remembering.
//!
//! The lists are phrases between `|`. A doubtful wording is no request, since a saved fact reaches
//! every later prompt.

/// What may come before a request in its clause.
const COURTESIES: &str = "please|and|also|then|now|just|can you|could you|will you|i want you to|\
    por favor|bitte|пожалуйста|请|請|麻烦|帮我|幫我|你|要|另外|并且|并";

/// A bare "remember" would take in "Remember the window's size on exit".
const OPENINGS: &str = "remember that|remember this|remember these|remember the following|\
    remember i|remember we|remember my|remember our|remember always|remember never|\
    remember to always|remember to never|remember for|memorize|memorise|from now on|\
    for future reference|for next time|save to memory|add to memory|commit to memory|\
    save_memory|use save_memory|call save_memory|记住|记下|记一下|記住|記下|\
    recuerda que|recuerda esto|lembre-se|lembre que|souviens-toi|retiens|merk dir|merke dir|запомни";

/// Features of programs that open like a request.
const FEATURES: &str = "remember this device|remember this browser|remember my password|\
    记住密码|记住登录|记住我功能|记住我选项|记住我按钮|记住我复选框|記住密碼";

const ENDINGS: &str = "and remember that|and remember this|and remember it|this to memory|\
    that to memory|your memory|long-term memory|from now on|for future reference|for next time|\
    请记住|记下来|覚えて|覚えておいて|覚えてください|覚えておいてください|기억해|기억해줘|기억해 줘|기억해 주세요";

pub fn is_requested(words: &str) -> bool {
    let words = words.to_lowercase();
    let unquoted = words.split(['"', '`', '“', '”', '「', '」']).step_by(2);
    unquoted.flat_map(|part| part.split(|c| "\n.,;:!?，。；：！？、".contains(c))).any(asks)
}

fn asks(clause: &str) -> bool {
    let mut clause = clause.trim_matches(|c: char| !c.is_alphanumeric());
    while let Some(rest) = after(COURTESIES, clause) {
        clause = rest;
    }
    clause == "remember"
        || after(OPENINGS, clause).is_some() && after(FEATURES, clause).is_none()
        || ENDINGS.split('|').any(|ending| clause.ends_with(ending))
}

/// What follows one of `phrases` at the start of `clause`, unless that is the rest of a word.
fn after<'a>(phrases: &str, clause: &'a str) -> Option<&'a str> {
    phrases.split('|').find_map(|phrase| {
        let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let rest = clause.strip_prefix(phrase)?;
        (!(phrase.ends_with(is_letter) && rest.starts_with(is_letter))).then(|| rest.trim_start())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_addressed_to_the_agent() {
        for words in [
            "Remember: we use pnpm",
            "Fix the build. Can you please remember that we deploy on Tuesdays?",
            "- Use tabs from now on",
            "Add this to your memory: no tabs",
            "请帮我记住我喜欢茶",
            "これを覚えておいて。",
        ] {
            assert!(is_requested(words), "{words}");
        }
    }

    #[test]
    fn a_task_that_speaks_of_remembering_is_no_request() {
        for words in [
            r#"Fix the "Remember me" checkbox"#,
            r#"Change the label to "Done. Remember this?""#,
            "Remember me is broken",
            "Remember the window's size on exit",
            "Remember items in the cart",
            "Remember to run the tests",
            "Load the file to memory for future calls",
            "修复记忆泄漏",
            "修复记住密码功能",
            "记住密码不起作用",
        ] {
            assert!(!is_requested(words), "{words}");
        }
    }
}
