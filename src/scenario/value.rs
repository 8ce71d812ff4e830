//! The values of settings: how each type is read and recorded, and the rules that a flag and a
//! scenario file share.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::Notice;
use crate::audio::room::{self, Echo, RoomError};
use crate::audio::{Clip, decode};
use crate::clock::{Span, SpanError};
use crate::conversation::Provider;
use crate::named::{self, Named, UnknownName};
use crate::text::{self, ReadError};

/// Why a setting does not accept a value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ValueError {
    #[error(transparent)]
    Name(#[from] UnknownName),
    #[error(transparent)]
    Span(#[from] SpanError),
    #[error(transparent)]
    Room(#[from] RoomError),
    #[error(transparent)]
    File(#[from] ReadError),
    #[error(transparent)]
    Recording(#[from] decode::LoadError),
    #[error("`{0}` is not a model id, such as {like}", like = Provider::Gemini.default_model())]
    Model(String),
    #[error("a chunk lasts from 10ms to 1s, not {0}")]
    Chunk(Span),
    #[error("`{given}` is not white, pink, none or a file{hint}")]
    Noise { given: String, hint: String },
    #[error("{0} (or give a whole sentence)")]
    Wording(UnknownName),
}

/// What the values of a range measure. A range counts in thousandths, so that its steps are exact.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Time,
    Decibels,
}

impl Unit {
    /// How the name of a parameter in this unit ends.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Time => "_ms",
            Self::Decibels => "_db",
        }
    }

    pub(super) fn read_thousandths(self, given: &str) -> Result<i64, ValueError> {
        match self {
            Self::Time => Ok(given.parse::<Span>()?.0 as i64),
            Self::Decibels => Ok((room::decibels(given)? * 1000.0).round() as i64),
        }
    }

    pub(super) fn write_thousandths(self, thousandths: i64) -> String {
        match self {
            Self::Time => Span(thousandths as u64).to_string(),
            Self::Decibels => (thousandths as f64 / 1000.0).to_string(),
        }
    }
}

/// A type that a plain setting can have.
pub(super) trait SettingValue: Serialize + Sized {
    /// Its unit, if it can be swept over a range.
    const UNIT: Option<Unit> = None;
    /// What its flag means with no value, if it may come so.
    const ALONE: Option<&str> = None;

    fn read(given: &str) -> Result<Self, ValueError>;

    /// Its value as a parameter.
    fn record(&self) -> Value {
        json!(self)
    }
}

impl<T: Named + Serialize> SettingValue for T {
    fn read(given: &str) -> Result<Self, ValueError> {
        Ok(given.parse()?)
    }
}

impl SettingValue for bool {
    const ALONE: Option<&str> = Some("true");

    fn read(given: &str) -> Result<Self, ValueError> {
        Ok(named::switch(given)?)
    }
}

impl SettingValue for String {
    fn read(given: &str) -> Result<Self, ValueError> {
        Ok(given.to_owned())
    }
}

impl SettingValue for Span {
    const UNIT: Option<Unit> = Some(Unit::Time);

    fn read(given: &str) -> Result<Self, ValueError> {
        Ok(given.parse()?)
    }

    fn record(&self) -> Value {
        json!(self.0)
    }
}

impl SettingValue for Echo {
    fn read(given: &str) -> Result<Self, ValueError> {
        Ok(given.parse()?)
    }
}

impl<T: SettingValue> SettingValue for Option<T> {
    const UNIT: Option<Unit> = T::UNIT;

    fn read(given: &str) -> Result<Self, ValueError> {
        if is_none(given) {
            return Ok(None);
        }
        T::read(given).map(Some)
    }

    fn record(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::record)
    }
}

/// Whether this word unsets an optional setting.
pub(super) fn is_none(given: &str) -> bool {
    matches!(
        given.trim().to_lowercase().as_str(),
        "none" | "off" | "default"
    )
}

pub(super) fn model_id(given: &str) -> Result<String, ValueError> {
    let id = given.trim().trim_start_matches("models/").to_lowercase();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-@".contains(c);
    if id.is_empty() || !id.chars().all(is_allowed) {
        return Err(ValueError::Model(given.to_owned()));
    }
    Ok(id)
}

pub(super) fn check_chunk(chunk: Span) -> Result<(), ValueError> {
    if !(10..=1000).contains(&chunk.0) {
        return Err(ValueError::Chunk(chunk));
    }
    Ok(())
}

/// A scenario's noise. The default is none.
#[derive(Clone, Default)]
pub(super) struct Noise {
    pub(super) name: Option<String>,
    pub(super) clip: Option<Clip>,
}

/// A noise that we generate, or a recording in `folder`.
pub(super) fn noise(
    given: &str,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<Noise, ValueError> {
    let given = given.trim();
    if is_none(given) {
        return Ok(Noise::default());
    }
    if let Some(clip) = room::generated(given) {
        return Ok(Noise {
            name: Some(given.to_lowercase()),
            clip: Some(clip),
        });
    }
    let path = folder.unwrap_or(Path::new("")).join(given);
    if !path.exists() {
        return Err(ValueError::Noise {
            given: given.to_owned(),
            hint: text::suggestion(given, ["white", "pink"]),
        });
    }
    Ok(Noise {
        name: Some(given.to_owned()),
        clip: Some(recording(&path, notices)?),
    })
}

/// Reads a recording, with a notice if it had to be converted.
pub(super) fn recording(path: &Path, notices: &mut Vec<Notice>) -> Result<Clip, ValueError> {
    let decoded = decode::load(path)?;
    if let Some(from) = decoded.converted_from {
        notices.push(Notice::Converted {
            file: path.to_owned(),
            from,
        });
    }
    Ok(decoded.clip)
}
