//! Refuses a key that is given twice, where a map would keep one value and drop the other.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::settings::{SettingError, canonical};

/// Refuses two spellings of one key, such as `max-turns` and `Max_Turns`.
pub fn distinct<'a>(keys: impl IntoIterator<Item = &'a String>) -> Result<(), SettingError> {
    let mut seen = HashSet::new();
    let again = keys.into_iter().find_map(|key| seen.replace(canonical(key)));
    again.map_or(Ok(()), |key| Err(SettingError::Repeated(key)))
}

/// All that a mapping holds, in the order in which it was written.
pub struct Entries<V>(pub Vec<(String, V)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<V> {
    type Value = Entries<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries<V>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
    }
}

/// A value in which no mapping, however deep, had the very same key twice.
pub struct Unrepeated(pub Value);

impl<'de> Deserialize<'de> for Unrepeated {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

macro_rules! scalars {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })+
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.map(|item| item.map(|Unrepeated(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        for (key, Unrepeated(value)) in Entries::deserialize(MapAccessDeserializer::new(access))?.0
        {
            if map.contains_key(&key) {
                return Err(de::Error::custom(SettingError::Repeated(key)));
            }
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::Plan;
    use crate::settings::Settings;

    #[test]
    fn a_key_given_twice_is_refused_wherever_it_stands() {
        for twice in [r#""check": "a", "check": "b""#, r#""check": "a", "Check": "b""#] {
            let task = r#""id": 1, "run": "x""#;
            let plan = |text: String| serde_json::from_str::<Plan>(&text).unwrap_err();
            for error in [
                serde_json::from_str::<Settings>(&format!("{{{twice}}}")).unwrap_err(),
                plan(format!(r#"{{"tasks": [{{{task}}}], {twice}}}"#)),
                plan(format!(r#"{{"tasks": [{{{task}, {twice}}}]}}"#)),
            ] {
                assert!(error.to_string().contains("`check` is given twice"), "{error}");
            }
        }
    }
}
