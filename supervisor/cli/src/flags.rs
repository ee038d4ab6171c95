//! A flag for every setting, made from the table of settings.

use std::ffi::OsString;

use bytesize::ByteSize;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use ganger_protocol::settings::{Key, Settings};
use ganger_protocol::value::{Review, SettingValue, Shape};
use serde_json::Value;

/// `-h` lists these, and `--help` all.
const EVERYDAY: &[&str] =
    &["model", "worker", "jobs", "check", "review", "apply", "timeout", "max-cost", "allow-net"];

/// Of any other flag the last counts. Whoever gives two of these wants both.
const COMMANDS: &[&str] = &["check", "setup"];

/// The settings that a command line sets.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Flags(pub(crate) Settings);

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let defaults = Settings::defaults().to_map();
        Settings::KEYS.iter().fold(command, |command, key| {
            let flag = flag(key, defaults.get(&key.name()));
            command.arg(flag).args(negation(key))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let is_repeated = |name| matches.get_raw(name).is_some_and(|given| given.len() > 1);
        if let Some(name) = COMMANDS.iter().find(|name| is_repeated(name)) {
            let fault = format!("--{name} is given twice; join the commands with &&");
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, fault));
        }
        for key in Settings::KEYS {
            if let Some(value) = given(key, matches) {
                let invalid = |error| clap::Error::raw(ErrorKind::InvalidValue, error);
                self.0.set(&key.name(), &value, &[]).map_err(invalid)?;
            }
        }
        Ok(())
    }
}

/// `review` is a choice that also reads as on or off.
fn is_switch(key: &Key) -> bool {
    key.shape == Shape::Switch || key.name() == "review"
}

/// Reads `--review always` as `--review=always`. After any other word, `--review` stands alone.
pub(crate) fn with_review_joined(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut words, mut joined) = (words.peekable(), Vec::new());
    while let Some(mut word) = words.next_if(|word| word != "--") {
        let is_choice = |next: &OsString| Review::read(&next.to_string_lossy().into()).is_ok();
        if let Some(choice) = words.next_if(|next| word == "--review" && is_choice(next)) {
            word.extend(["=".into(), choice]);
        }
        joined.push(word);
    }
    joined.extend(words);
    joined
}

fn flag(key: &Key, default: Option<&Value>) -> Arg {
    let name = key.name();
    let mut help = key.help.to_owned();
    if is_switch(key) {
        help += &format!(" [off: --no-{name}]");
    }
    if let Some(default) = default.and_then(|default| as_typed(key, default)) {
        help += &format!(" [default: {default}]");
    }
    let flag = Arg::new(&name)
        .long(&name)
        .help(help)
        .help_heading("Settings")
        .hide_short_help(!EVERYDAY.contains(&name.as_str()));
    match key.shape {
        Shape::Switch => flag.action(ArgAction::SetTrue),
        // With `=`, so that `--review GOAL` does not take the goal for its value.
        Shape::One(value) if is_switch(key) => flag
            .value_name(value)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Shape::One(value) if !COMMANDS.contains(&name.as_str()) => {
            flag.value_name(value).value_hint(completion(value))
        }
        Shape::One(value) | Shape::Many(value) => {
            flag.value_name(value).value_hint(completion(value)).action(ArgAction::Append)
        }
    }
}

fn completion(placeholder: &str) -> ValueHint {
    if matches!(placeholder, "PATH" | "FILE") { ValueHint::AnyPath } else { ValueHint::Other }
}

fn negation(key: &Key) -> Option<Arg> {
    is_switch(key).then(|| {
        let name = format!("no-{}", key.name());
        Arg::new(&name).long(name).action(ArgAction::SetTrue).overrides_with(key.name()).hide(true)
    })
}

fn given(key: &Key, matches: &ArgMatches) -> Option<Value> {
    let name = key.name();
    match key.shape {
        _ if is_switch(key) && matches.get_flag(&format!("no-{name}")) => Some(false.into()),
        Shape::Switch => matches.get_flag(&name).then_some(true.into()),
        Shape::One(_) => matches.get_one::<String>(&name).map(|text| text.as_str().into()),
        // An empty value adds nothing, so `--writes ''` is the empty list.
        Shape::Many(_) => {
            let items = matches.get_many::<String>(&name)?.map(String::as_str);
            Some(items.filter(|item| !item.is_empty()).collect())
        }
    }
}

/// A value as a person would type it. `None` for an empty list.
pub(crate) fn as_typed(key: &Key, value: &Value) -> Option<String> {
    Some(match (key.shape, value) {
        (_, Value::Array(items)) if items.is_empty() => return None,
        (_, Value::Array(items)) => {
            items.iter().filter_map(|item| as_typed(key, item)).collect::<Vec<_>>().join(", ")
        }
        (_, Value::Bool(on)) => if *on { "on" } else { "off" }.to_owned(),
        (_, Value::String(text)) => text.clone(),
        (Shape::One("SIZE"), size) => {
            ByteSize(size.as_u64()?).to_string().replace(".0 ", "").replace(' ', "")
        }
        (_, Value::Number(number)) => match number.as_f64()? {
            millions @ 1e6.. => format!("{}M", millions / 1e6),
            number => number.to_string(),
        },
        _ => value.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use serde_json::json;

    use super::*;

    fn parse(words: &[&str]) -> Value {
        let command = Command::new("ganger").no_binary_name(true).args_override_self(true);
        let matches = Flags::augment_args(command).try_get_matches_from(words).unwrap();
        Flags::from_arg_matches(&matches).unwrap().0.to_map().into()
    }

    #[test]
    fn a_switch_goes_the_way_that_was_named_last() {
        assert_eq!(parse(&["--review"]), json!({"review": "always"}));
        assert_eq!(parse(&["--review", "--no-review"]), json!({"review": "never"}));
        assert_eq!(parse(&["--no-review", "--review=auto"]), json!({"review": "auto"}));
        assert_eq!(parse(&["--no-apply", "--apply"]), json!({"apply": true}));
        assert_eq!(parse(&["--apply", "--no-apply"]), json!({"apply": false}));
    }

    #[test]
    fn a_list_repeats_and_can_be_empty() {
        assert_eq!(parse(&[]), json!({}));
        assert_eq!(parse(&["--writes", ""]), json!({"writes": []}));
        assert_eq!(parse(&["--env", "A,B", "--env", "C"]), json!({"env": ["A", "B", "C"]}));
    }

    #[test]
    fn review_takes_the_next_word_only_if_that_is_a_choice() {
        let joined =
            |line: &str| with_review_joined(line.split(' ').map(OsString::from)).join(" ".as_ref());
        assert_eq!(joined("plan --review never goal"), "plan --review=never goal");
        assert_eq!(joined("plan --review goal"), "plan --review goal");
        assert_eq!(joined("exec -- tool --review auto"), "exec -- tool --review auto");
    }
}
