//! Audio as it travels.

use std::sync::LazyLock;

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

impl Pcm {
    pub(crate) fn new(samples: &[i16], rate: u32) -> Self {
        Self {
            base64: BASE64.encode(audio::to_bytes(samples)),
            rate,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.base64.trim_end_matches('=').len() * 3 / 4
    }

    /// Reads either alphabet, padded or not.
    pub(crate) fn samples(&self) -> Option<Vec<i16>> {
        let url_safe = || BASE64.decode(self.base64.replace('-', "+").replace('_', "/"));
        Some(audio::from_bytes(
            &BASE64.decode(&self.base64).or_else(|_| url_safe()).ok()?,
        ))
    }

    pub(crate) fn mime_type(rate: u32) -> String {
        format!("audio/pcm;rate={rate}")
    }
}
