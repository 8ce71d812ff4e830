//! The flags that change a scenario: one for each knob, so each can also be varied.

use clap::{Arg, ArgMatches, Command};

use crate::audio::room::Echo;
use crate::scenario::setting::Knob;

/// The knobs that were given, with their values as typed.
pub(super) struct Knobs(pub(super) Vec<(Knob, String)>);

/// A flag's value name and help.
fn describe(knob: Knob) -> (&'static str, &'static str) {
    match knob {
        Knob::Input => ("text|speech", "How the user talks"),
        Knob::StopAfter => (
            "DURATION",
            "The delay of the step labelled `stop`: 250ms, 1.5s, or seconds",
        ),
        Knob::StopWording => (
            "WORDING",
            "study, bare, hesitant, polite, or a whole sentence",
        ),
        Knob::Latency => ("DURATION", "How long the backend takes"),
        Knob::Behavior => (
            "unset|blocking|non-blocking",
            "The tool's declared behaviour",
        ),
        Knob::Scheduling => (
            "none|interrupt|when-idle|silent",
            "The `scheduling` of tool responses",
        ),
        Knob::HonorCancel => ("BOOL", "Whether a cancellation aborts the job"),
        Knob::Model => ("ID", "The model"),
        Knob::Prompt => ("TEXT|FILE", "The system prompt"),
        Knob::Modality => ("audio|text", "How the model replies"),
        Knob::SendMethod => ("realtime|client-content", "How typed text is sent"),
        Knob::Guard => ("BOOL", "Answer calls through the commit guard"),
        Knob::GuardWithout => (
            "PART,...",
            "The guard, less hold, dedupe, note, dropped-calls or playback",
        ),
        Knob::Reconnect => (
            "BOOL",
            "Resume a lost connection, and deliver the pending result",
        ),
        Knob::Voice => ("lj|john|cori", "The voice of the built-in clips"),
        Knob::Noise => (
            "white|pink|FILE",
            "Noise in the microphone, through the silences too",
        ),
        Knob::Snr => (
            "DB",
            "How far the speech lies above the noise [default: 20]",
        ),
        Knob::Echo => (
            "DELAY:GAIN",
            "Feed the model's playback into the microphone [alone: 120ms:-20dB]",
        ),
        Knob::Chunk => (
            "DURATION",
            "The length of a microphone chunk [default: 100ms]",
        ),
        Knob::VadStart => (
            "high|low",
            "The server's sensitivity to the start of speech",
        ),
        Knob::VadEnd => ("high|low", "The server's sensitivity to the end of speech"),
        Knob::VadSilence => ("DURATION", "The silence after which the server ends a turn"),
        Knob::VadPrefix => ("DURATION", "The server's prefix padding"),
    }
}

impl clap::Args for Knobs {
    fn augment_args(command: Command) -> Command {
        command.args(Knob::ALL.iter().map(|&knob| {
            let (value, help) = describe(knob);
            let heading = if knob >= Knob::Voice {
                "Voices and rooms (speech only)"
            } else {
                "Changing the scenario"
            };
            let arg = Arg::new(knob.name())
                .long(knob.name())
                .value_name(value)
                .help(help)
                .help_heading(heading)
                .allow_negative_numbers(true);
            match knob {
                Knob::HonorCancel | Knob::Guard | Knob::Reconnect => {
                    arg.num_args(0..=1).default_missing_value("true")
                }
                Knob::Echo => arg.num_args(0..=1).default_missing_value(Echo::DEFAULT),
                _ => arg,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Knobs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            Knob::ALL
                .iter()
                .filter_map(|&knob| Some((knob, matches.get_one::<String>(knob.name())?.clone())))
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|knobs| *self = knobs)
    }
}
