//! `--vary KEY=VALUES`: one axis of a sweep.

use super::setting::{Knob, Setting};
use crate::audio::room::decibels;
use crate::clock::Span;

pub(crate) const MOST_SESSIONS: u64 = 1_000_000;

/// The values of one knob. A range is not written out, so that a huge one is refused at once.
#[derive(Clone)]
pub(crate) enum Axis {
    List(Vec<Setting>),
    /// In thousandths of the knob's unit.
    Range {
        knob: Knob,
        from: i64,
        step: i64,
        count: u64,
    },
}

impl Axis {
    pub(crate) fn parse(given: &str, notices: &mut Vec<String>) -> Result<Self, String> {
        let (key, values) = given.split_once('=').ok_or(
            "expected KEY=VALUES, like behavior=unset,blocking or stop-after=0s..6s:250ms",
        )?;
        let knob: Knob = if key.trim() == "wording" {
            Knob::StopWording
        } else {
            key.parse()?
        };
        let numeric = matches!(
            knob,
            Knob::StopAfter
                | Knob::Latency
                | Knob::Chunk
                | Knob::VadSilence
                | Knob::VadPrefix
                | Knob::Snr
        );
        if let Some((from, rest)) = values.split_once("..").filter(|_| numeric) {
            return Self::range(knob, from, rest, notices);
        }
        // Sentences hold commas, so a bar parts them.
        let values: Vec<&str> = values
            .split(if values.contains('|') { '|' } else { ',' })
            .map(str::trim)
            .collect();
        if values.contains(&"") {
            return Err("a value is empty".into());
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = values.iter().find(|value| !seen.insert(**value)) {
            return Err(format!("`{twice}` is given twice"));
        }
        values
            .iter()
            .map(|value| Setting::parse(knob, value, notices))
            .collect::<Result<_, _>>()
            .map(Self::List)
    }

    fn range(
        knob: Knob,
        from: &str,
        rest: &str,
        notices: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (to, step) = rest
            .split_once(':')
            .ok_or("a range needs a step, like 0s..6s:250ms")?;
        let read = |value: &str| match knob {
            Knob::Snr => decibels(value).map(|db| (db * 1000.0).round() as i64),
            _ => value.parse::<Span>().map(|span| span.0 as i64),
        };
        let (from, to, step) = (read(from)?, read(to)?, read(step)?);
        if step <= 0 {
            return Err("the step must be more than zero".into());
        }
        if to < from {
            return Err("the range is reversed; put the lower end first".into());
        }
        let count = ((to - from) / step + 1) as u64;
        let range = Self::Range {
            knob,
            from,
            step,
            count,
        };
        // A knob's valid values lie between two bounds, so the ends stand for the whole.
        [0, count - 1]
            .into_iter()
            .try_for_each(|at| range.get(at).map(drop))?;
        if (to - from) % step != 0 {
            let last = range.get(count - 1)?.value;
            notices.push(format!(
                "the steps of {knob} do not land on the range's end, so the last value is {last}"
            ));
        }
        Ok(range)
    }

    pub(crate) fn knob(&self) -> Knob {
        match self {
            Self::List(settings) => settings[0].knob,
            Self::Range { knob, .. } => *knob,
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::List(settings) => settings.len() as u64,
            Self::Range { count, .. } => *count,
        }
    }

    pub(crate) fn get(&self, at: u64) -> Result<Setting, String> {
        match *self {
            Self::List(ref settings) => Ok(settings[at as usize].clone()),
            Self::Range {
                knob, from, step, ..
            } => {
                let value = from + step * at as i64;
                let value = if knob == Knob::Snr {
                    (value as f64 / 1000.0).to_string()
                } else {
                    Span(value as u64).to_string()
                };
                Setting::parse(knob, &value, &mut Vec::new())
            }
        }
    }
}
