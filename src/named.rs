//! Enums that people spell: in flags, in scenario files and in timelines.

use crate::text;

/// The spelling under which `NON_BLOCKING` and ` Non-Blocking ` are the same name.
fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

/// A word that is none of the names that were expected.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{given}` is not one of {expected}{hint}")]
pub(crate) struct UnknownName {
    given: String,
    expected: String,
    hint: String,
}

/// The position of `given` in `names`.
pub(crate) fn position(given: &str, names: &[&str]) -> Result<usize, UnknownName> {
    // A timeline spells its names exactly, and a report reads millions of them.
    if let Some(at) = names.iter().position(|name| *name == given) {
        return Ok(at);
    }
    let folded = fold(given);
    match names.iter().position(|name| fold(name) == folded) {
        Some(at) => Ok(at),
        None => Err(UnknownName {
            given: given.to_owned(),
            expected: names.join(", "),
            hint: text::suggestion(&folded, names.iter().copied()),
        }),
    }
}

/// An enum that [`named!`] declared.
pub(crate) trait Named: std::str::FromStr<Err = UnknownName> {}

/// Declares an enum with one name for each variant, read in any letter case.
macro_rules! named {
    ($(#[$meta:meta])* enum $ty:ident { $($(#[$vmeta:meta])* $variant:ident = $name:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum $ty { $($(#[$vmeta])* $variant,)+ }

        impl $ty {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];
            pub(crate) const NAMES: &[&str] = &[$($name),+];

            pub(crate) fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl std::fmt::Display for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $ty {
            type Err = $crate::named::UnknownName;
            fn from_str(given: &str) -> Result<Self, Self::Err> {
                $crate::named::position(given, Self::NAMES).map(|at| Self::ALL[at])
            }
        }

        impl $crate::named::Named for $ty {}

        impl clap::ValueEnum for $ty {
            fn value_variants<'a>() -> &'a [Self] {
                Self::ALL
            }
            fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
                Some(self.name().into())
            }
        }

        $crate::named::spelled!($ty, { "type": "string", "enum": Self::NAMES });
    };
}

/// Stores a type as the string that its `Display` writes.
macro_rules! stored_as_text {
    ($($ty:ty),+) => {$(
        impl serde::Serialize for $ty {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    )+};
}

/// Stores a type as the string that its `Display` writes and its `FromStr` reads.
macro_rules! spelled {
    ($ty:ident, $schema:tt) => {
        $crate::named::stored_as_text!($ty);

        impl<'de> serde::Deserialize<'de> for $ty {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::named::parse_scalar(from)
            }
        }

        impl schemars::JsonSchema for $ty {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($ty).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Reads a string, or a number as its digits, through `FromStr`.
pub(crate) fn parse_scalar<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    use serde::Deserialize;
    use serde::de::Error;
    let given = match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(given) => given,
        other => other.to_string(),
    };
    given.parse().map_err(D::Error::custom)
}

/// A name as the wires and the published recordings spell it: `NON_BLOCKING`.
pub(crate) fn upper_snake(name: impl std::fmt::Display) -> String {
    name.to_string().to_uppercase().replace('-', "_")
}

/// Reads a switch: `true`, `"TRUE"`, `"on"`, `"no"` and their like.
pub(crate) fn switch(given: &str) -> Result<bool, UnknownName> {
    let names = ["true", "false", "on", "off", "yes", "no"];
    let name = names[position(given, &names)?];
    Ok(matches!(name, "true" | "on" | "yes"))
}

pub(crate) use {named, spelled, stored_as_text};
