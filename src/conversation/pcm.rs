//! Audio as it travels.

use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig};

use crate::audio;

/// 16-bit mono audio as it travels. It stays in base64 until somebody listens.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pcm {
    pub(crate) base64: String,
    pub(crate) rate: u32,
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(LENIENT));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT));
const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);

/// Reads either alphabet, padded or not.
pub(crate) fn decode(base64: &str) -> Option<Vec<u8>> {
    let url_safe = || BASE64.decode(base64.replace('-', "+").replace('_', "/"));
    BASE64.decode(base64).or_else(|_| url_safe()).ok()
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

impl Pcm {
    pub(crate) fn new(samples: &[i16], rate: u32) -> Self {
        Self {
            base64: encode(&audio::to_bytes(samples)),
            rate,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.base64.trim_end_matches('=').len() * 3 / 4
    }

    pub(crate) fn samples(&self) -> Option<Vec<i16>> {
        Some(audio::from_bytes(&decode(&self.base64)?))
    }

    pub(crate) fn length(&self) -> Duration {
        audio::length(self.bytes() / 2, self.rate)
    }

    pub(crate) fn mime_type(rate: u32) -> String {
        format!("audio/pcm;rate={rate}")
    }
}
