//! The formats of audio that the vendors take and give, under all of their names.

use std::collections::HashMap;

use rusty_mp3::{Mp3Encoder, Mp3EncoderConfig};

use super::wire::invalid;
use crate::audio::g711::Law;
use crate::audio::{self, MODEL_RATE, resample};
use crate::conversation::parts::{Asked, Context, Flaw};

const MP3_RATES: [u32; 9] = [
    8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000,
];
const MOST_CONTEXTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Pcm,
    Float,
    G711(Law),
    Wav,
    Mp3,
}

#[derive(Clone, Copy)]
pub(super) struct Format {
    encoding: Encoding,
    rate: u32,
}

impl Format {
    pub(super) const USUAL: Self = Self {
        encoding: Encoding::Pcm,
        rate: MODEL_RATE,
    };

    pub(super) fn new(name: &str, rate: Option<u64>) -> Result<Self, Flaw> {
        let (encoding, usual_rate) = match name {
            "linear16" | "pcm" | "pcm_s16le" => (Encoding::Pcm, MODEL_RATE),
            "pcm_f32le" => (Encoding::Float, MODEL_RATE),
            "mulaw" | "ulaw" | "pcm_mulaw" => (Encoding::G711(Law::Mu), 8000),
            "alaw" | "pcm_alaw" => (Encoding::G711(Law::A), 8000),
            "wav" => (Encoding::Wav, MODEL_RATE),
            "mp3" => (Encoding::Mp3, MODEL_RATE),
            _ => return Err(Flaw::Unspoken(format!("audio in the format `{name}`"))),
        };
        match rate.map_or(Ok(usual_rate), u32::try_from) {
            Ok(rate @ 8000..=48_000) if encoding != Encoding::Mp3 || MP3_RATES.contains(&rate) => {
                Ok(Self { encoding, rate })
            }
            _ => Err(invalid("The sample rate is not supported.")),
        }
    }

    /// For a recogniser.
    pub(super) fn raw(name: Option<&str>, rate: Option<u64>) -> Result<Self, Flaw> {
        let in_a_container =
            || Flaw::Unspoken("streamed audio in a container, with no raw `encoding`".into());
        let format = Self::new(name.ok_or_else(in_a_container)?, rate)?;
        match format.encoding {
            Encoding::Pcm | Encoding::G711(_) => Ok(format),
            _ => Err(in_a_container()),
        }
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Asked {
        match self.encoding {
            Encoding::G711(law) => Asked::Sound(law.decode(bytes), self.rate),
            _ => Asked::Sound(audio::from_bytes(bytes), self.rate),
        }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self.encoding {
            Encoding::Wav => "audio/wav",
            Encoding::Mp3 => "audio/mpeg",
            Encoding::Pcm | Encoding::Float | Encoding::G711(_) => "audio/pcm",
        }
    }
}

/// The audio of each context of a connection, in the format that was last asked for.
pub(super) struct Speaker {
    pub(super) format: Format,
    contexts: HashMap<Context, Stream>,
}

struct Stream {
    resampler: resample::Stream,
    mp3: Mp3Encoder,
    /// A WAV file goes out whole, since its header has its length.
    kept: Vec<i16>,
}

impl Speaker {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            contexts: HashMap::new(),
        }
    }

    pub(super) fn encode(&mut self, context: &str, samples: Vec<i16>) -> Vec<u8> {
        // One that was cancelled is never finished.
        if self.contexts.len() == MOST_CONTEXTS {
            self.contexts.retain(|own, _| own == context);
        }
        let Format { encoding, rate } = self.format;
        let stream = self
            .contexts
            .entry(context.into())
            .or_insert_with(|| Stream {
                resampler: resample::Stream::to(rate),
                mp3: Mp3Encoder::new(Mp3EncoderConfig::default()),
                kept: Vec::new(),
            });
        let samples = stream.resampler.convert(samples, MODEL_RATE);
        match encoding {
            Encoding::Pcm => audio::to_bytes(&samples),
            Encoding::Float => samples
                .iter()
                .flat_map(|it| (f32::from(*it) / 32_768.0).to_le_bytes())
                .collect(),
            Encoding::G711(law) => law.encode(&samples),
            Encoding::Wav => {
                stream.kept.extend(samples);
                Vec::new()
            }
            Encoding::Mp3 => {
                let _ = stream.mp3.push_pcm_s16(&samples, 1, rate);
                packets(&mut stream.mp3)
            }
        }
    }

    /// What is left of the context's audio.
    pub(super) fn finish(&mut self, context: &str) -> Vec<u8> {
        match (self.contexts.remove(context), self.format.encoding) {
            (Some(stream), Encoding::Wav) => {
                audio::tape::wav(1, self.format.rate, stream.kept.into_iter()).unwrap_or_default()
            }
            (Some(mut stream), Encoding::Mp3) => {
                stream.mp3.finish();
                packets(&mut stream.mp3)
            }
            _ => Vec::new(),
        }
    }
}

fn packets(encoder: &mut Mp3Encoder) -> Vec<u8> {
    std::iter::from_fn(|| encoder.next_packet().ok())
        .flatten()
        .collect()
}
