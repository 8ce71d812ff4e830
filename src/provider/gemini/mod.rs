//! The Live API: its messages, endpoints and sockets. Google's field names appear nowhere else.

pub(crate) mod accept;
pub(crate) mod client;
pub(crate) mod connect;
pub(crate) mod endpoint;
mod fields;
pub(crate) mod server;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig};

use crate::audio;
use crate::named::named;

pub(crate) const DEFAULT_MODEL: &str = "gemini-3.8-live";

named! {
    #[derive(Default)]
    enum Behavior {
        #[default]
        Unset = "unset",
        Blocking = "blocking",
        NonBlocking = "non-blocking",
    }
}

named! {
    #[derive(Default)]
    enum Scheduling {
        #[default]
        None = "none",
        Interrupt = "interrupt",
        WhenIdle = "when-idle",
        Silent = "silent",
    }
}

named! {
    #[derive(Default)]
    enum Modality {
        #[default]
        Audio = "audio",
        Text = "text",
    }
}

named! {
    enum Sensitivity {
        High = "high",
        Low = "low",
    }
}

named! {
    enum Activity {
        Start = "ACTIVITY_START",
        End = "ACTIVITY_END",
    }
}

/// A name as the wire spells it: `NON_BLOCKING`.
pub(crate) fn wire_name(name: impl std::fmt::Display) -> String {
    name.to_string().to_uppercase().replace('-', "_")
}

/// 16-bit mono audio as it travels. It stays in base64 until somebody listens.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pcm {
    pub(crate) base64: String,
    pub(crate) rate: u32,
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(LENIENT));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT));
const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);

impl Pcm {
    pub(crate) fn new(samples: &[i16], rate: u32) -> Self {
        Self { base64: BASE64.encode(audio::to_bytes(samples)), rate }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.base64.trim_end_matches('=').len() * 3 / 4
    }

    /// Reads either alphabet, padded or not.
    pub(crate) fn samples(&self) -> Option<Vec<i16>> {
        let url_safe = || BASE64.decode(self.base64.replace('-', "+").replace('_', "/"));
        Some(audio::from_bytes(&BASE64.decode(&self.base64).or_else(|_| url_safe()).ok()?))
    }

    pub(crate) fn mime_type(rate: u32) -> String {
        format!("audio/pcm;rate={rate}")
    }

    /// The JSON of a blob. Base64 needs no escaping, and audio is most of what we send.
    fn blob(&self) -> String {
        format!(r#"{{"data":"{}","mimeType":"{}"}}"#, self.base64, Self::mime_type(self.rate))
    }

    /// Reads a blob if it is audio, and leaves any other among the unknown.
    fn read(blob: &mut fields::Fields, default_rate: u32) -> Result<Option<Self>, String> {
        let mime = blob.string("mimeType")?.unwrap_or_else(|| "audio/pcm".into()).to_lowercase();
        let base64 = blob.string("data")?.unwrap_or_default();
        if !mime.starts_with("audio/") {
            blob.0.extend([("mimeType".into(), mime.into()), ("data".into(), base64.into())]);
            return Ok(None);
        }
        let rate = match mime.split_once("rate=") {
            Some((_, rate)) => rate.split(';').next().and_then(|rate| rate.trim().parse().ok()),
            None => Some(default_rate),
        };
        let rate = rate
            .filter(|rate| (4_000..=384_000).contains(rate))
            .ok_or_else(|| format!("bad sample rate in `{mime}`"))?;
        Ok(Some(Self { base64, rate }))
    }
}
