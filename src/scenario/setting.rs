//! A [`Setting`] is something that a flag can change in a scenario, and a [`Change`] is a setting
//! with a value. A flag makes one change, and `--vary` makes a list of them.
//!
//! The settings themselves are in `table`. No other code lists them by what they do.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::value::{SettingValue, Unit, ValueError};
use super::{Input, Notice, Scenario};

/// What a value does to a scenario. The value was checked beforehand, so this cannot fail.
pub(super) type Edit = Arc<dyn Fn(&mut Scenario) + Send + Sync>;
/// Reads a value as it was typed.
pub(super) type Reader = fn(&str, &mut Vec<Notice>) -> Result<Edit, ValueError>;

pub(crate) struct Setting {
    /// The flag without its dashes, which is also the key for `--vary`.
    pub(crate) name: String,
    /// What stands for the value in the help.
    pub(crate) value_name: &'static str,
    pub(crate) help: &'static str,
    /// The value of the flag when it is given none.
    pub(crate) alone: Option<&'static str>,
    /// With a unit, `--vary` takes a range.
    pub(super) unit: Option<Unit>,
    pub(crate) speech_only: bool,
    pub(crate) own_app_only: bool,
    pub(crate) affects_checks: bool,
    need: Option<Need>,
    read: Reader,
    pub(super) param: Option<Param>,
}

/// What a scenario must have for a setting to do anything.
struct Need {
    is_met: fn(&Scenario) -> bool,
    otherwise: &'static str,
}

/// How a setting is recorded among a session's parameters.
pub(super) struct Param {
    pub(super) name: String,
    pub(super) value: fn(&Scenario) -> Value,
}

/// The setting that sets one field of the scenario and records it. Its name follows from the
/// field's (`vad.start` gives `--vad-start` and `vad_start`), and the rest from the field's type.
macro_rules! plain {
    ($($field:ident).+) => {
        Setting::for_field(
            &[$(stringify!($field)),+],
            |scenario| &scenario.$($field).+,
            |given, _| {
                let value = $crate::scenario::value::SettingValue::read(given)?;
                Ok($crate::scenario::setting::edit(value, |scenario, value| {
                    scenario.$($field).+ = value;
                }))
            },
            |scenario| $crate::scenario::value::SettingValue::record(&scenario.$($field).+),
        )
    };
}
pub(super) use plain;

/// The edit that hands `value` to `set`.
pub(super) fn edit<T: Clone + Send + Sync + 'static>(value: T, set: fn(&mut Scenario, T)) -> Edit {
    Arc::new(move |scenario| set(scenario, value.clone()))
}

/// What an entry of the table can say.
impl Setting {
    /// A setting that does more than set one field. It needs [`Self::recorded_as`].
    pub(super) fn new(name: &str, read: Reader) -> Self {
        Self {
            name: name.to_owned(),
            value_name: "",
            help: "",
            alone: None,
            unit: None,
            speech_only: false,
            own_app_only: false,
            affects_checks: false,
            need: None,
            read,
            param: None,
        }
    }

    /// See [`plain!`]. `_field` is there only to give its type.
    pub(super) fn for_field<T: SettingValue>(
        path: &[&str],
        _field: fn(&Scenario) -> &T,
        read: Reader,
        record: fn(&Scenario) -> Value,
    ) -> Self {
        let key = path.join("_");
        let suffix = T::UNIT.map_or("", Unit::suffix);
        let mut setting = Self::new(&key.replace('_', "-"), read);
        setting.alone = T::ALONE;
        setting.unit = T::UNIT;
        setting.recorded_as(&format!("{key}{suffix}"), record)
    }

    pub(super) fn help(mut self, value_name: &'static str, help: &'static str) -> Self {
        self.value_name = value_name;
        self.help = help;
        self
    }

    /// Its value is read by `read`, which knows more than the field's type does.
    pub(super) fn applied_by(mut self, read: Reader) -> Self {
        self.read = read;
        self
    }

    /// The parameter that tells sessions apart by this setting.
    pub(super) fn recorded_as(mut self, name: &str, value: fn(&Scenario) -> Value) -> Self {
        self.param = Some(Param {
            name: name.to_owned(),
            value,
        });
        self
    }

    /// The flag may come without a value, and then has this one.
    pub(super) fn alone_means(mut self, value: &'static str) -> Self {
        self.alone = Some(value);
        self
    }

    /// It can be swept over a range.
    pub(super) fn range_in(mut self, unit: Unit) -> Self {
        self.unit = Some(unit);
        self
    }

    /// It does nothing when the user types.
    pub(super) fn speech_only(mut self) -> Self {
        self.speech_only = true;
        self
    }

    /// It sets up our own app, so with `--app` it is the agent's to decide.
    pub(super) fn own_app_only(mut self) -> Self {
        self.own_app_only = true;
        self
    }

    /// It decides which clips are needed or which other settings work, so a sweep is checked
    /// beforehand with each of its values.
    pub(super) fn affects_checks(mut self) -> Self {
        self.affects_checks = true;
        self
    }

    /// It does nothing unless `is_met`, and the user is then told `otherwise`.
    pub(super) fn needs(mut self, is_met: fn(&Scenario) -> bool, otherwise: &'static str) -> Self {
        self.need = Some(Need { is_met, otherwise });
        self
    }
}

impl Setting {
    /// Why it would change nothing in `scenario`, if that is so.
    pub(crate) fn why_idle_in(&self, scenario: &Scenario) -> Option<&'static str> {
        if self.speech_only && scenario.input == Input::Text {
            return Some("its input is text; add --input speech");
        }
        match &self.need {
            Some(need) if !(need.is_met)(scenario) => Some(need.otherwise),
            _ => None,
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{self}")
    }
}

/// A setting with a value that it accepts.
#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) setting: &'static Setting,
    /// As it was given, so that a replay can give it again.
    pub(crate) value: String,
    edit: Edit,
}

impl Change {
    pub(crate) fn parse(
        setting: &'static Setting,
        value: &str,
        notices: &mut Vec<Notice>,
    ) -> Result<Self, ValueError> {
        Ok(Self {
            setting,
            value: value.to_owned(),
            edit: (setting.read)(value, notices)?,
        })
    }

    pub(super) fn apply(&self, scenario: &mut Scenario) {
        (self.edit)(scenario);
    }
}

/// A setting that changes nothing in one scenario. That is an error if it is so in all of them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("--{setting} does nothing in scenario {scenario}: {why}")]
pub(crate) struct Idle {
    pub(crate) setting: &'static Setting,
    pub(crate) scenario: String,
    pub(crate) why: &'static str,
}
