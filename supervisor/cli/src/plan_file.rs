//! Plans as files: YAML, or JSON.

use std::fs::File;
use std::io;
use std::path::Path;

use bytesize::ByteSize;
use ganger_protocol::plan::Plan;
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;
use serde_saphyr::granit_parser::{Parser, ScalarStyle};

use crate::error::{Error, Result};
use crate::input::{self, Strays};

const MAX_PLAN: ByteSize = ByteSize::mib(16);

/// `-` is standard input.
pub(crate) fn read(path: &Path) -> Result<Plan> {
    if path == Path::new("-") {
        return parse(&input::standard_input(Strays::Refused)?)
            .map_err(Error::at("standard input"));
    }
    let text = File::open(path).and_then(|file| input::read_text(file, MAX_PLAN, Strays::Refused));
    parse(&text.map_err(Error::at(path.display()))?).map_err(Error::at(path.display()))
}

fn parse(text: &str) -> std::result::Result<Plan, String> {
    let options = serde_saphyr::options! {
        // So that `run: yes`, `id: 01` and `writes: 2024_01` stay what they say.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        with_snippet: false,
        // Many tasks may share one anchor. What aliases expand to stays bounded.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    };
    let value: Value = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| explain(&error, text))?;
    if let Some((line, how)) = first_rewritten(text) {
        return Err(format!("line {line}: YAML {how}; put the value in quotes"));
    }
    Plan::try_from(value).map_err(|error| error.to_string())
}

/// The commonest faults are a prompt with a colon in it, and a glob that YAML takes for an alias.
fn explain(error: &serde_saphyr::Error, text: &str) -> String {
    let fault = error.render_with_formatter(&UserMessageFormatter);
    let number = error.location().map_or(0, |place| place.line() as usize);
    let line = number.checked_sub(1).and_then(|index| text.lines().nth(index)).unwrap_or_default();
    match line.contains('*') || line.matches(": ").count() > 1 {
        true => fault + "; a value that holds `: ` or starts with `*` needs quotes",
        false => fault,
    }
}

/// The line of the first value that YAML does not leave as it was written, and what it does to it.
fn first_rewritten(text: &str) -> Option<(usize, &'static str)> {
    let mut events = Parser::new_from_str(text).map_while(|event| event.ok());
    events.find_map(|(event, span)| {
        let after = span.end.byte_offset().and_then(|end| text.get(end..)).unwrap_or_default();
        let how = match event.scalar() {
            // `check: ! grep TODO` would check the opposite.
            _ if event.tag().is_some() => "drops a `!` that starts a value",
            Some((text, ScalarStyle::Plain { .. })) if is_respelt(text) => {
                "spells this number otherwise"
            }
            Some((_, ScalarStyle::Plain { .. })) if starts_with_an_issue_number(after) => {
                "drops the `#` and the rest of the line as a comment"
            }
            _ => return None,
        };
        Some((span.start.line(), how))
    })
}

/// Whether it is a whole number like `0x1f` or `+1`.
fn is_respelt(text: &str) -> bool {
    let digits = text.trim_start_matches(['+', '-']).to_lowercase();
    let in_radix = |(prefix, radix): (&str, u32)| {
        digits.strip_prefix(prefix).is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(in_radix)
        || (text.starts_with('+') && in_radix(("", 10)))
}

/// As in `prompt: Fix issue #12`, which nobody means as a comment.
fn starts_with_an_issue_number(text: &str) -> bool {
    text.strip_prefix(" #").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// JSON if the name says so, and otherwise YAML.
pub(crate) fn text(plan: &Plan, path: &Path) -> io::Result<String> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        Ok(serde_json::to_string_pretty(plan)? + "\n")
    } else {
        serde_saphyr::to_string(plan).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use ganger_protocol::plan::Work;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_saved_plan_reads_back_the_same() {
        let prompts = [
            "no",
            " two\n\nlines: #1 \n",
            "1.10",
            "0x1f",
            "+1",
            "null",
            &"a long  line ".repeat(40),
        ];
        let tasks: Vec<_> = (prompts.iter().enumerate())
            .map(|(n, prompt)| json!({"id": format!("0{n}"), "prompt": prompt, "writes": ["*.rs"]}))
            .collect();
        let plan = Plan::try_from(json!({"check": "true", "tasks": tasks})).unwrap();
        for name in ["plan.yaml", "plan.json"] {
            assert_eq!(parse(&text(&plan, Path::new(name)).unwrap()), Ok(plan.clone()), "{name}");
        }
    }

    #[test]
    fn words_that_old_yaml_took_for_booleans_stay_words() {
        let plan = parse("apply: no\ntasks: [{id: n, run: yes}, {id: 01, run: x}]").unwrap();
        assert_eq!(plan.settings.apply, Some(false));
        assert_eq!(plan.tasks[0].work, Work::Run("yes".into()));
        assert_eq!([plan.tasks[0].id.as_str(), plan.tasks[1].id.as_str()], ["n", "01"]);
    }

    #[test]
    fn a_number_that_stands_for_text_is_kept_as_written_or_refused() {
        let plan = |name| parse(&format!("protect: [{name}]\ntasks: [{{id: a, run: x}}]"));
        for name in ["3.10", "1e3", "0x1F", "0o17", "+1"] {
            assert!(plan(name).unwrap_err().contains("in quotes"), "{name}");
        }
        for name in ["7", "007", "2024_01", "'3.10'", "3.10.1"] {
            assert_eq!(plan(name).unwrap().settings.protect(), [name.trim_matches('\'')]);
        }
    }

    #[test]
    fn an_amount_may_have_grouped_digits_and_a_comment() {
        let plan = parse("max-cost: 1_000 # 2 days' worth\ntasks: [{id: a, run: x}]").unwrap();
        assert_eq!(plan.settings.max_cost().0, 1000.0);
    }

    #[test]
    fn a_slip_is_explained_to_the_plans_writer() {
        for (lines, named) in [
            ("prompt: Fix it: now", "needs quotes"),
            ("run: x\n  writes: [*.md]", "needs quotes"),
            ("prompt: Répare le bug #12 vite", "line 3: YAML drops the `#`"),
            ("run: x\n  run: y", "line 4"),
            ("run: x\n---\ntasks: []", "document"),
            ("run: x\n  depends_on: [b]", "did you mean `needs`?"),
        ] {
            let error = parse(&format!("tasks:\n- id: a\n  {lines}\n")).unwrap_err();
            assert!(error.contains(named), "{error}");
            assert!(!error.contains("Options") && !error.contains("from_str"), "{error}");
        }
    }

    #[test]
    fn json_reads_as_it_would_anywhere() {
        let json = "{\n\t\"tasks\":[{\n\t\t\"id\":\"a\",\"run\":\"\\ud83d\\ude00\\/ \u{2028}\u{85}\"\n\t}]\n}";
        assert_eq!(parse(json), Ok(serde_json::from_str(json).unwrap()));
    }

    #[test]
    fn ten_thousand_tasks_may_share_an_anchor() {
        let tasks: String = (1..10_000).map(|n| format!("- {{<<: *first, id: t{n}}}\n")).collect();
        let plan = parse(&format!("tasks:\n- &first {{id: t0, run: make}}\n{tasks}")).unwrap();
        assert_eq!(plan.tasks.len(), 10_000);
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        let nested = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
        let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(40_000));
        for bomb in [nested, wide] {
            let error = parse(&bomb).unwrap_err();
            assert!(!error.contains("unknown key"), "it was expanded: {error}");
        }
    }
}
