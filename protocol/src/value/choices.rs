//! The settings that are one of a few words.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SettingValue, Shape, parse};

/// Declares a setting that is one of a few words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)+
        }

        impl SettingValue for $name {
            const SHAPE: Shape = Shape::One("CHOICE");

            fn read(value: &Value) -> Result<Self, String> {
                parse(value, &format!("one of {}", [$($word),+].join(", ")), |text| match text {
                    $($word $(| $alias)* => Some(Self::$variant),)+
                    _ => None,
                })
            }

            fn write(&self) -> Value {
                self.to_string().into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}

words! {
    /// The format of a model API.
    Wire {
        /// OpenAI chat completions.
        Chat = "chat",
        /// Anthropic Messages.
        Messages = "messages",
        /// OpenAI Responses.
        Responses = "responses",
    }
}

words! {
    /// When a model reviews an agent's changes.
    Review {
        /// Where no check of the user's proved them.
        Auto = "auto",
        Always = "always" | "true",
        Never = "never" | "false" | "off",
    }
}

words! {
    /// Which steps need an approval.
    #[derive(Default)]
    Oversight {
        /// What would leave the sandbox.
        #[default]
        Auto = "auto",
        /// Each write and command too.
        Always = "always" | "on" | "true",
        /// Nobody is asked, so what would leave the sandbox is denied.
        Never = "never" | "off" | "false",
    }
}

words! {
    /// The sandbox that the user asks for.
    SandboxChoice {
        /// The strongest tier that works here. Never `Off`.
        Auto = "auto",
        Namespaces = "namespaces",
        Landlock = "landlock",
        Off = "off" | "false",
    }
}

words! {
    /// The sandbox that a run has.
    Tier {
        Namespaces = "namespaces",
        Landlock = "landlock",
        Off = "off",
    }
}
