//! Audio in a frame.

use super::fields::Fields;
use crate::conversation::Pcm;

/// The JSON of a blob. Base64 needs no escaping, and audio is most of what we send.
pub(super) fn encode(pcm: &Pcm) -> String {
    format!(
        r#"{{"data":"{}","mimeType":"{}"}}"#,
        pcm.base64,
        Pcm::mime_type(pcm.rate)
    )
}

/// Reads a blob if it is audio, and leaves any other among the unknown.
pub(super) fn read(blob: &mut Fields, default_rate: u32) -> Result<Option<Pcm>, String> {
    let mime = blob
        .string("mimeType")?
        .unwrap_or_else(|| "audio/pcm".into())
        .to_lowercase();
    let base64 = blob.string("data")?.unwrap_or_default();
    if !mime.starts_with("audio/") {
        blob.0.extend([
            ("mimeType".into(), mime.into()),
            ("data".into(), base64.into()),
        ]);
        return Ok(None);
    }
    let rate = match mime.split_once("rate=") {
        Some((_, rate)) => rate
            .split(';')
            .next()
            .and_then(|rate| rate.trim().parse().ok()),
        None => Some(default_rate),
    };
    let rate = rate
        .filter(|rate| (4_000..=384_000).contains(rate))
        .ok_or_else(|| format!("bad sample rate in `{mime}`"))?;
    Ok(Some(Pcm { base64, rate }))
}
