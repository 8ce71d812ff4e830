//! Audio in a frame.

use std::ops::RangeInclusive;

use super::fields::{Fields, Malformed};
use crate::conversation::Pcm;

const RATES: RangeInclusive<u32> = 4_000..=384_000;

/// The JSON of a blob, between two texts. Base64 needs no escaping, and audio is most of what we send.
pub(super) fn encode(before: &str, pcm: &Pcm, after: &str) -> String {
    let rest = format!(r#"","mimeType":"{}"}}"#, Pcm::mime_type(pcm.rate));
    [before, r#"{"data":""#, &pcm.base64, &rest, after].concat()
}

/// Reads a blob if it is audio, and leaves any other among the unknown.
pub(super) fn read(blob: &mut Fields, default_rate: u32) -> Result<Option<Pcm>, Malformed> {
    let mime = blob.string("mimeType")?;
    let mime = mime.as_deref().unwrap_or("audio/pcm").to_lowercase();
    let base64 = blob.string("data")?.unwrap_or_default();
    if !mime.starts_with("audio/") {
        blob.put_back("mimeType", mime.into());
        blob.put_back("data", base64.into());
        return Ok(None);
    }
    match sample_rate(&mime, default_rate) {
        Some(rate) if RATES.contains(&rate) => Ok(Some(Pcm { base64, rate })),
        _ => Err(Malformed::SampleRate { mime }),
    }
}

/// The 16000 of `audio/pcm;rate=16000`.
fn sample_rate(mime: &str, default: u32) -> Option<u32> {
    let Some((_, rest)) = mime.split_once("rate=") else {
        return Some(default);
    };
    rest.split(';').next()?.trim().parse().ok()
}
