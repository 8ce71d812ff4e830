//! How a value is applied, for the settings that do more than parse it into one field.

use std::path::Path;

use super::setting::{Edit, edit};
use super::value::{self, ValueError};
use super::{ASK, Anchor, GuardPart, Notice, Scenario, Step};
use crate::audio::builtin::Phrase;
use crate::audio::room;
use crate::clock::Span;
use crate::{named, text};

/// The built-in wordings of the stop, and their clips.
const WORDINGS: [(&str, &str); 4] = [
    ("study", "stop.wav"),
    ("bare", "stop_bare.wav"),
    ("hesitant", "stop_hesitant.wav"),
    ("polite", "stop_polite.wav"),
];

pub(super) fn model(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(value::model_id(given)?, |scenario, id| {
        scenario.model = id
    }))
}

pub(super) fn provider(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(given.parse()?, Scenario::set_provider))
}

/// A prompt, or the file that holds one. `default` keeps the scenario's.
pub(super) fn prompt(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    if given == "default" {
        return Ok(edit((), |_, ()| {}));
    }
    let path = Path::new(given.strip_prefix('@').unwrap_or(given));
    // A mistyped file name must fail, and not become the prompt.
    let has_ending = path.extension().is_some_and(|ending| !ending.is_empty());
    let looks_like_file = has_ending && !given.contains(' ');
    let prompt = if given.starts_with('@') || path.is_file() || looks_like_file {
        text::read(path)?.trim().to_owned()
    } else {
        given.to_owned()
    };
    Ok(edit(prompt, |scenario, prompt| scenario.prompt = prompt))
}

pub(super) fn chunk(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    let chunk = given.parse()?;
    value::check_chunk(chunk)?;
    Ok(edit(chunk, |scenario, chunk| scenario.chunk = chunk))
}

pub(super) fn noise(given: &str, notices: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    let noise = value::noise(given, None, notices)?;
    Ok(edit(noise, |scenario, noise| {
        scenario.noise = noise.name;
        scenario.noise_clip = noise.clip;
    }))
}

pub(super) fn snr(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(room::decibels(given)?, |scenario, snr| {
        scenario.snr = snr
    }))
}

/// Turns the guard on too. A sweep parts its values with commas, so `+` also parts the parts.
pub(super) fn guard_without(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    let mut parts: Vec<GuardPart> = Vec::new();
    for name in given.split([',', '+']) {
        if !value::is_none(name) {
            parts.push(name.parse()?);
        }
    }
    Ok(edit(parts, |scenario, parts| {
        scenario.guard = true;
        scenario.guard_without = parts;
    }))
}

pub(super) fn latency(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(given.parse()?, |scenario, latency| {
        // A lookup keeps its own, unless lookups are all there is.
        let has_writes = !scenario.main_tool().is_read();
        for tool in &mut scenario.tool {
            if !(has_writes && tool.is_read()) {
                tool.latency = latency;
            }
        }
    }))
}

pub(super) fn backend_fault(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    let fault = if value::is_none(given) {
        None
    } else {
        Some(given.parse()?)
    };
    Ok(edit(fault, |scenario, fault| {
        scenario.faults.backend = fault
    }))
}

pub(super) fn behavior(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(given.parse()?, |scenario, behavior| {
        for tool in &mut scenario.tool {
            tool.behavior = behavior;
        }
    }))
}

/// Adds or removes the follow-up question, which comes once all else has been answered.
pub(super) fn ask(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(named::switch(given)?, |scenario, asks| {
        if scenario.asks() {
            scenario.user.pop();
        }
        if asks && !scenario.hangs_up() {
            scenario.user.push(Step {
                label: ASK.into(),
                say: "Did you book it?".into(),
                after: Anchor::Reply,
                delay: Span(500),
                ..Step::default()
            });
        }
    }))
}

pub(super) fn stop_after(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(given.parse()?, |scenario, delay| {
        if let Some(at) = scenario.movable() {
            scenario.user[at].delay = delay;
        }
    }))
}

pub(super) fn stop_wording(given: &str, _: &mut Vec<Notice>) -> Result<Edit, ValueError> {
    Ok(edit(wording(given)?, |scenario, say| {
        let stop = scenario.user.iter_mut().find(|step| step.is_stop());
        if let Some(stop) = stop
            && stop.say != say
        {
            // The clip that it had says the old words.
            stop.say = say;
            stop.audio = None;
            stop.recording = None;
        }
    }))
}

/// A built-in wording by its name, or any other sentence as it is.
fn wording(given: &str) -> Result<String, ValueError> {
    let given = given.trim();
    if given.contains([' ', '.', '!']) {
        return Ok(given.to_owned());
    }
    let names = WORDINGS.map(|(name, _)| name);
    let at = named::position(given, &names).map_err(ValueError::Wording)?;
    let (_, file) = WORDINGS[at];
    let phrase = Phrase::named(file).expect("every wording has a built-in clip");
    Ok(phrase.text().to_owned())
}
