//! The values that settings take. Each reads the same from a flag, a variable and a file.

mod choices;

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

pub use self::choices::{Oversight, Review, SandboxChoice, Tier, Wire};

/// How a setting is written on a command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// `--name` and `--no-name`.
    Switch,
    /// `--name VALUE`; holds the placeholder for help.
    One(&'static str),
    /// `--name VALUE`, repeated.
    Many(&'static str),
}

pub trait SettingValue: Sized + Debug {
    const SHAPE: Shape;

    /// Flags and variables arrive as strings, so every type accepts its text form.
    /// The error says what was expected.
    fn read(value: &Value) -> Result<Self, String>;

    fn write(&self) -> Value;
}

/// A scalar as text: YAML reads `check: true` and `id: 7` as a boolean and a number.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn parse<T>(value: &Value, expected: &str, f: impl Fn(&str) -> Option<T>) -> Result<T, String> {
    scalar(value).and_then(|text| f(&text.trim().to_lowercase())).ok_or_else(|| expected.to_owned())
}

/// Digits may be grouped as in TOML, `1_000`, wherever they are written.
fn number<T>(value: &Value, expected: &str, f: impl Fn(&str) -> Option<T>) -> Result<T, String> {
    parse(value, expected, |text| f(&text.replace('_', "")))
}

/// How a number with a point was written is lost by the time that it gets here.
const QUOTED: &str = "text (put a number such as 3.10 in quotes)";

impl SettingValue for String {
    const SHAPE: Shape = Shape::One("TEXT");

    fn read(value: &Value) -> Result<Self, String> {
        if value.is_f64() {
            return Err(QUOTED.to_owned());
        }
        let text = scalar(value).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| "some text".to_owned())
    }

    fn write(&self) -> Value {
        self.as_str().into()
    }
}

impl SettingValue for bool {
    const SHAPE: Shape = Shape::Switch;

    fn read(value: &Value) -> Result<Self, String> {
        parse(value, "true or false", |text| match text {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        })
    }

    fn write(&self) -> Value {
        (*self).into()
    }
}

impl SettingValue for u32 {
    const SHAPE: Shape = Shape::One("N");

    fn read(value: &Value) -> Result<Self, String> {
        number(value, "a whole number", |text| text.strip_suffix(".0").unwrap_or(text).parse().ok())
    }

    fn write(&self) -> Value {
        (*self).into()
    }
}

/// A whole number above zero. `200k` and `50M` are short for thousands and millions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count(pub u64);

impl SettingValue for Count {
    const SHAPE: Shape = Shape::One("N");

    fn read(value: &Value) -> Result<Self, String> {
        number(value, "a whole number above 0, such as 8, 200k or 50M", |text| {
            let (digits, scale) = match text.split_at_checked(text.len().checked_sub(1)?)? {
                (digits, "k") => (digits, 1e3),
                (digits, "m") => (digits, 1e6),
                _ => (text, 1.0),
            };
            let count = digits.parse::<f64>().ok()? * scale;
            let whole = (count - count.round()).abs() < 1e-6;
            (whole && count >= 1.0).then(|| Self(count.round() as u64))
        })
    }

    fn write(&self) -> Value {
        self.0.into()
    }
}

/// US dollars.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Dollars(pub f64);

impl SettingValue for Dollars {
    const SHAPE: Shape = Shape::One("USD");

    fn read(value: &Value) -> Result<Self, String> {
        number(value, "an amount in US dollars, such as 5 or 0.25", |text| {
            let amount = text.trim_start_matches('$').trim_end_matches("usd").trim();
            amount.parse().ok().filter(|n: &f64| n.is_finite() && *n >= 0.0).map(Self)
        })
    }

    fn write(&self) -> Value {
        self.0.into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl SettingValue for Bytes {
    const SHAPE: Shape = Shape::One("SIZE");

    fn read(value: &Value) -> Result<Self, String> {
        number(value, "a size, such as 500MB or 8GiB", |text| {
            text.parse::<bytesize::ByteSize>().ok().map(|size| Self(size.as_u64()))
        })
    }

    fn write(&self) -> Value {
        self.0.into()
    }
}

impl SettingValue for Duration {
    const SHAPE: Shape = Shape::One("DURATION");

    fn read(value: &Value) -> Result<Self, String> {
        // Clocks overflow when a deadline lies too far ahead.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        number(value, "a duration, such as 90s, 10m or a number of seconds", |text| {
            let duration = match text.parse() {
                Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
                Err(_) => humantime::parse_duration(text).ok(),
            };
            duration.filter(|duration| *duration <= CENTURY)
        })
    }

    fn write(&self) -> Value {
        humantime::format_duration(*self).to_string().into()
    }
}

/// One value may stand for a list. Commas are kept, since globs and paths can hold them.
impl SettingValue for Vec<String> {
    const SHAPE: Shape = Shape::Many("VALUE");

    fn read(value: &Value) -> Result<Self, String> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts: Result<_, _> = items.iter().map(String::read).collect();
        texts.map_err(|expected| format!("{expected}, or a list of texts"))
    }

    fn write(&self) -> Value {
        self.as_slice().into()
    }
}

impl SettingValue for Vec<PathBuf> {
    const SHAPE: Shape = Shape::Many("PATH");

    fn read(value: &Value) -> Result<Self, String> {
        Ok(Vec::<String>::read(value)?.into_iter().map(PathBuf::from).collect())
    }

    fn write(&self) -> Value {
        self.iter().map(|path| path.to_string_lossy()).collect()
    }
}

/// A list of names, which may also be written `a,b`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

impl SettingValue for Names {
    const SHAPE: Shape = Shape::Many("NAME");

    fn read(value: &Value) -> Result<Self, String> {
        let items = Vec::<String>::read(value)?;
        let names = items.iter().flat_map(|item| item.split(',')).map(str::trim);
        Ok(Self(names.filter(|name| !name.is_empty()).map(str::to_owned).collect()))
    }

    fn write(&self) -> Value {
        self.0.write()
    }
}

/// A JSON Schema, or the file that holds one.
#[derive(Debug, Clone, PartialEq)]
pub enum Schema {
    File(PathBuf),
    Inline(Value),
}

impl SettingValue for Schema {
    const SHAPE: Shape = Shape::One("FILE");

    fn read(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(path) => Ok(Self::File(path.into())),
            Value::Object(_) => Ok(Self::Inline(value.clone())),
            _ => Err("a JSON Schema, or the name of a file that holds one".to_owned()),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::File(path) => path.to_string_lossy().into(),
            Self::Inline(schema) => schema.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn counts_read_as_people_write_them() {
        for (written, count) in [
            (json!(8), 8),
            (json!("200K"), 200_000),
            (json!("1.5M"), 1_500_000),
            (json!(1e6), 1_000_000),
        ] {
            assert_eq!(Count::read(&written), Ok(Count(count)));
        }
        for written in [json!(0), json!(-1), json!(1.5), json!(""), json!("多"), json!("inf")] {
            assert!(Count::read(&written).is_err(), "{written}");
        }
    }

    #[test]
    fn durations_take_a_unit_or_are_seconds() {
        for written in [json!("90s"), json!("1M 30S"), json!(90), json!("90.0")] {
            assert_eq!(Duration::read(&written), Ok(Duration::from_secs(90)));
        }
        for written in [json!(-1), json!("soon"), json!(1e18)] {
            assert!(Duration::read(&written).is_err(), "{written}");
        }
    }

    #[test]
    fn digits_may_be_grouped_in_every_kind_of_number() {
        let grouped = json!("1_000");
        assert_eq!(u32::read(&grouped), Ok(1000));
        assert_eq!(Count::read(&grouped), Ok(Count(1000)));
        assert_eq!(Dollars::read(&grouped), Ok(Dollars(1000.0)));
        assert_eq!(Bytes::read(&grouped), Ok(Bytes(1000)));
        assert_eq!(Duration::read(&grouped), Ok(Duration::from_secs(1000)));
    }

    #[test]
    fn commas_split_names_but_not_globs() {
        assert_eq!(Names::read(&json!(["a, b", "c"])).unwrap().0, ["a", "b", "c"]);
        assert_eq!(Vec::<String>::read(&json!("*.{c,h}")).unwrap(), ["*.{c,h}"]);
    }
}
