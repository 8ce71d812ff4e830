//! The flags that change a scenario: one for each setting of the scenario's table.

use clap::{Arg, ArgMatches, Command};

use crate::scenario::setting::Setting;

/// The settings that were given, in the order of the help.
pub(super) struct SettingFlags(pub(super) Vec<Given>);

pub(super) struct Given {
    pub(super) setting: &'static Setting,
    /// As it was typed.
    pub(super) value: String,
}

fn flag(setting: &'static Setting) -> Arg {
    let heading = if setting.speech_only {
        "Voices and rooms (speech only)"
    } else {
        "Changing the scenario"
    };
    let flag = Arg::new(setting.name.as_str())
        .long(setting.name.as_str())
        .value_name(setting.value_name)
        .help(setting.help)
        .help_heading(heading)
        .allow_negative_numbers(true);
    match setting.alone {
        Some(value) => flag.num_args(0..=1).default_missing_value(value),
        None => flag,
    }
}

impl clap::Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Setting::all().iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for setting in Setting::all() {
            if let Some(value) = matches.get_one::<String>(&setting.name) {
                given.push(Given {
                    setting,
                    value: value.clone(),
                });
            }
        }
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
