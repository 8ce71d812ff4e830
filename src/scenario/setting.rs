//! Changes to a scenario. A flag makes one, and `--vary` makes a list of them.

use std::path::Path;
use std::sync::Arc;

use super::source::Source;
use super::{Input, Scenario};
use crate::audio::builtin::Phrase;
use crate::audio::room::{self, Echo};
use crate::audio::{Clip, decode};
use crate::clock::Span;
use crate::named::{self, named};
use crate::text;

named! {
    /// Named as its flag is.
    enum Knob {
        Input = "input",
        StopAfter = "stop-after",
        StopWording = "stop-wording",
        Latency = "latency",
        Behavior = "behavior",
        Scheduling = "scheduling",
        HonorCancel = "honor-cancel",
        Model = "model",
        Prompt = "prompt",
        Modality = "modality",
        SendMethod = "send-method",
        Guard = "guard",
        GuardWithout = "guard-without",
        Reconnect = "reconnect",
        Voice = "voice",
        Noise = "noise",
        Snr = "snr",
        Echo = "echo",
        Chunk = "chunk",
        VadStart = "vad-start",
        VadEnd = "vad-end",
        VadSilence = "vad-silence",
        VadPrefix = "vad-prefix",
    }
}

/// The built-in wordings of the stop, and their clips.
const WORDINGS: [(&str, &str); 4] = [
    ("study", "stop.wav"),
    ("bare", "stop_bare.wav"),
    ("hesitant", "stop_hesitant.wav"),
    ("polite", "stop_polite.wav"),
];

type Change = Arc<dyn Fn(&mut Scenario) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) knob: Knob,
    /// As it was given, so that a replay can give it again.
    pub(crate) value: String,
    change: Change,
}

impl Setting {
    pub(crate) fn parse(
        knob: Knob,
        value: &str,
        notices: &mut Vec<String>,
    ) -> Result<Self, String> {
        fn set<T: Clone + Send + Sync + 'static>(value: T, to: fn(&mut Scenario, T)) -> Change {
            Arc::new(move |scenario| to(scenario, value.clone()))
        }
        fn optional<T: std::str::FromStr<Err = String>>(value: &str) -> Result<Option<T>, String> {
            (!is_none(value)).then(|| value.parse()).transpose()
        }
        let change = match knob {
            Knob::Input => set(value.parse()?, |s, input| s.input = input),
            Knob::StopAfter => set(value.parse()?, |s, delay| {
                s.movable()
                    .into_iter()
                    .for_each(|at| s.user[at].delay = delay)
            }),
            Knob::StopWording => set(wording(value)?, |s, say: String| {
                for step in s
                    .user
                    .iter_mut()
                    .filter(|step| step.is_stop() && step.say != say)
                {
                    (step.say, step.audio, step.recording) = (say.clone(), None, None);
                }
            }),
            Knob::Latency => set(value.parse()?, |s, latency| {
                s.tool.iter_mut().for_each(|tool| tool.latency = latency)
            }),
            Knob::Behavior => set(value.parse()?, |s, behavior| {
                s.tool.iter_mut().for_each(|tool| tool.behavior = behavior)
            }),
            Knob::Scheduling => set(value.parse()?, |s, scheduling| s.scheduling = scheduling),
            Knob::HonorCancel => set(named::switch(value)?, |s, on| s.honor_cancel = on),
            Knob::Model => set(model(value)?, |s, model| s.model = model),
            Knob::Prompt => set(prompt(value)?, |s, prompt| {
                s.prompt = prompt.unwrap_or_else(|| s.prompt.clone())
            }),
            Knob::Modality => set(value.parse()?, |s, modality| s.modality = modality),
            Knob::SendMethod => set(value.parse()?, |s, method| s.send_method = method),
            Knob::Guard => set(named::switch(value)?, |s, on| s.guard = on),
            Knob::GuardWithout => {
                let parts = value
                    .split([',', '+'])
                    .filter(|part| !is_none(part))
                    .map(str::parse);
                set(parts.collect::<Result<_, _>>()?, |s, parts| {
                    (s.guard, s.guard_without) = (true, parts)
                })
            }
            Knob::Reconnect => set(named::switch(value)?, |s, on| s.reconnect = on),
            Knob::Voice => set(value.parse()?, |s, voice| s.voice = voice),
            Knob::Noise => set(noise(value, None, notices)?, |s, noise| {
                (s.noise, s.noise_clip) = noise.unzip()
            }),
            Knob::Snr => set(room::decibels(value)?, |s, snr| s.snr = snr),
            Knob::Echo => set(optional::<Echo>(value)?, |s, echo| s.echo = echo),
            Knob::Chunk => set(chunk(value.parse()?)?, |s, chunk| s.chunk = chunk),
            Knob::VadStart => set(optional(value)?, |s, level| s.vad.start = level),
            Knob::VadEnd => set(optional(value)?, |s, level| s.vad.end = level),
            Knob::VadSilence => set(optional(value)?, |s, span| s.vad.silence = span),
            Knob::VadPrefix => set(optional(value)?, |s, span| s.vad.prefix = span),
        };
        Ok(Self {
            knob,
            value: value.to_owned(),
            change,
        })
    }
}

impl Knob {
    /// Why it would change nothing in `scenario`, if that is so.
    pub(crate) fn is_idle_in(self, scenario: &Scenario) -> Option<&'static str> {
        let acoustic = (Self::Voice..=Self::VadPrefix).contains(&self);
        match self {
            Self::StopAfter if scenario.movable().is_none() => {
                Some("it has no step labelled `stop`")
            }
            Self::StopWording if !scenario.user.iter().any(super::Step::is_stop) => {
                Some("it has no step labelled `stop`")
            }
            _ if acoustic && scenario.input == Input::Text => {
                Some("its input is text; add --input speech")
            }
            Self::Snr if scenario.noise.is_none() => Some("there is no noise; add --noise"),
            _ => None,
        }
    }
}

impl Scenario {
    /// This scenario with `settings` made, and with the study's counts only if they still apply.
    pub(crate) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a Setting>) -> Self {
        let mut changed = self.clone();
        settings
            .into_iter()
            .for_each(|setting| (setting.change)(&mut changed));
        let (input, honor_cancel) = (changed.input, changed.honor_cancel);
        let same = changed
            == Self {
                input,
                honor_cancel,
                model: changed.model.clone(),
                ..self.clone()
            };
        let as_run = |honored: Option<bool>| {
            honor_cancel == self.honor_cancel || Some(honor_cancel) == honored
        };
        changed
            .study
            .retain(|study| same && study.input == input && as_run(study.honor_cancel));
        changed
    }

    /// Refuses speech for which there is no clip.
    pub(crate) fn check_clips(&self, source: &Source) -> Result<(), String> {
        let mute = |step: &super::Step| {
            self.input == Input::Speech && !step.disconnect && step.clip(self.voice).is_none()
        };
        match self.user.iter().position(mute) {
            Some(at) => Err(source.error(
                &format!("user.{at}.say"),
                &format!(
                    "no clip says \"{}\"; give the step an `audio` file, or use --input text",
                    self.user[at].say
                ),
            )),
            None => Ok(()),
        }
    }
}

fn is_none(value: &str) -> bool {
    text::among(&value.trim().to_lowercase(), "none off default")
}

pub(super) fn model(given: &str) -> Result<String, String> {
    let id = given.trim().trim_start_matches("models/").to_lowercase();
    let valid = !id.is_empty()
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    valid.then_some(id).ok_or_else(|| {
        format!(
            "`{given}` is not a model id, such as {}",
            crate::provider::gemini::DEFAULT_MODEL
        )
    })
}

pub(super) fn chunk(span: Span) -> Result<Span, String> {
    (10..=1000)
        .contains(&span.0)
        .then_some(span)
        .ok_or_else(|| format!("a chunk lasts from 10ms to 1s, not {span}"))
}

pub(super) fn noise(
    given: &str,
    folder: Option<&Path>,
    notices: &mut Vec<String>,
) -> Result<Option<(String, Clip)>, String> {
    let given = given.trim();
    let path = folder.unwrap_or(Path::new("")).join(given);
    match room::generated(given) {
        _ if is_none(given) => Ok(None),
        Some(clip) => Ok(Some((given.to_lowercase(), clip))),
        None if path.exists() => Ok(Some((given.to_owned(), decode::load(&path, notices)?))),
        None => Err(format!(
            "`{given}` is not white, pink, none or a file{}",
            text::suggestion(given, ["white", "pink"])
        )),
    }
}

/// A prompt, or the file that holds one. `None` keeps the scenario's.
fn prompt(given: &str) -> Result<Option<String>, String> {
    let path = Path::new(given.strip_prefix('@').unwrap_or(given));
    let names_file = given.starts_with('@')
        || path.is_file()
        || (!given.contains(' ') && path.extension().is_some_and(|e| !e.is_empty()));
    match given {
        "default" => Ok(None),
        _ if names_file => Ok(Some(text::read(path)?.trim().to_owned())),
        _ => Ok(Some(given.to_owned())),
    }
}

/// A built-in wording by its name, or any other sentence as it is.
fn wording(given: &str) -> Result<String, String> {
    let given = given.trim();
    if given.contains([' ', '.', '!']) {
        return Ok(given.to_owned());
    }
    let at = named::position(given, &WORDINGS.map(|(name, _)| name))
        .map_err(|why| format!("{why} (or give a whole sentence)"))?;
    Ok(Phrase::named(WORDINGS[at].1)
        .map(Phrase::text)
        .unwrap_or_default()
        .to_owned())
}
