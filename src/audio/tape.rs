//! Keeps a session's sound: for the echo, for `--save-audio`, and to measure what a caller heard.
//!
//! The speaker gets the model's audio, or on a call what the agent sends. When each part of that
//! played, if at all, is for the [`Playback`] to say.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::follow::{self, FRAME, Source};
use super::playback::{Control, Playback, Played};
use super::{MIC_RATE, MODEL_RATE, length, resample, samples_in};

/// The ending of the stereo mix: the user on the left, the speaker on the right.
pub(crate) const HEARD: &str = "heard.wav";
/// Past this much, audio is no longer kept, so that an endless reply cannot fill memory.
const LONGEST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Tape {
    playback: Playback,
    resampler: resample::Stream,
    /// The model's audio as it came, at [`MODEL_RATE`].
    model: Vec<i16>,
    chunks: Vec<Chunk>,
    /// What the speaker was given, at the microphone's rate.
    speaker: Vec<i16>,
    /// The microphone, from the session's start.
    user: Vec<i16>,
}

/// A part of the model's audio that came in one piece.
struct Chunk {
    arrived: Duration,
    first_sample: usize,
    samples: usize,
}

/// A stretch of sound that a caller heard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub(crate) at_ms: u64,
    pub(crate) length_ms: u64,
    /// Where it begins among all of the model's audio. With none, it is some other sound.
    pub(crate) model_ms: Option<u64>,
}

impl Heard {
    /// Takes in `next`, if that only carries it on.
    fn extend(&mut self, next: Self) -> bool {
        /// Rounding, and a resampler's drift.
        const SLACK_MS: u64 = 5;
        let follows = |own: u64, next: u64| (own + self.length_ms).abs_diff(next) <= SLACK_MS;
        let is_the_same_sound = match (self.model_ms, next.model_ms) {
            (Some(own), Some(next)) => follows(own, next),
            (own, next) => own == next,
        };
        let carries_on = is_the_same_sound && follows(self.at_ms, next.at_ms);
        if carries_on {
            self.length_ms = next.at_ms + next.length_ms - self.at_ms;
        }
        carries_on
    }
}

impl Tape {
    pub(crate) fn model_said(&mut self, now: Duration, samples: &[i16], rate: u32) {
        if length(self.model.len(), MODEL_RATE) >= LONGEST {
            return;
        }
        let samples = resample::Stream::to(MODEL_RATE).convert(samples.to_vec(), rate);
        self.chunks.push(Chunk {
            arrived: now,
            first_sample: self.model.len(),
            samples: samples.len(),
        });
        self.model.extend(samples);
    }

    pub(crate) fn has_the_models_voice(&self) -> bool {
        !self.model.is_empty()
    }

    /// When the speaker falls silent if nothing more happens.
    pub(crate) fn silent_from(&self) -> Duration {
        self.playback.silent_from()
    }

    pub(crate) fn play(&mut self, now: Duration, samples: Vec<i16>, rate: u32) {
        if self.playback.received() < LONGEST {
            self.playback.push(now, length(samples.len(), rate));
            self.speaker.extend(self.resampler.convert(samples, rate));
        }
    }

    /// All that the speaker played but silence, and which of the model's audio each stretch is.
    pub(crate) fn heard(&self) -> Vec<Heard> {
        let model = resample::Stream::default().convert(self.model.clone(), MODEL_RATE);
        let sources = follow::sources(&self.speaker, &model);
        let in_ms = |samples| length(samples, MIC_RATE).as_millis() as u64;
        let mut all: Vec<Heard> = Vec::new();
        for played in self.playback.schedule(Duration::ZERO) {
            let first = samples_in(played.stretch.from, MIC_RATE);
            let end = samples_in(played.stretch.end(), MIC_RATE);
            let up_to_the_end = sources.iter().enumerate().take(end.div_ceil(FRAME));
            for (frame, source) in up_to_the_end.skip(first / FRAME) {
                let from = first.max(frame * FRAME);
                let to = end.min((frame + 1) * FRAME);
                let model_ms = match *source {
                    Source::Silence => continue,
                    Source::Other => None,
                    Source::Model(place) => Some(in_ms(place + from % FRAME)),
                };
                let next = Heard {
                    at_ms: in_ms(first_sample_in_session(&played) + from - first),
                    length_ms: in_ms(to - from),
                    model_ms,
                };
                if !all.last_mut().is_some_and(|last| last.extend(next)) {
                    all.push(next);
                }
            }
        }
        all
    }

    pub(crate) fn user_said(&mut self, at: Duration, samples: &[i16]) {
        if at >= LONGEST {
            return;
        }
        let start = samples_in(at, MIC_RATE);
        if self.user.len() < start {
            self.user.resize(start, 0);
        }
        self.user.extend(samples);
    }

    pub(crate) fn control(&mut self, now: Duration, control: Control) {
        self.playback.control(now, control);
    }

    /// Fills `out` with what the speaker plays from sample `start` of the session on.
    pub(crate) fn played(&self, start: usize, out: &mut [i16]) {
        for played in self.playback.schedule(length(start, MIC_RATE)) {
            let begins = first_sample_in_session(&played);
            let Some(target) = out.get_mut(begins.saturating_sub(start)..) else {
                return;
            };
            let already_played = start.saturating_sub(begins);
            let from = samples_in(played.stretch.from, MIC_RATE) + already_played;
            let to = samples_in(played.stretch.end(), MIC_RATE).min(self.speaker.len());
            let source = self.speaker.get(from..to).unwrap_or_default();
            let samples = source.len().min(target.len());
            target[..samples].copy_from_slice(&source[..samples]);
        }
    }

    /// The files of `--save-audio`, by the ending of their names.
    pub(crate) fn files(&self) -> hound::Result<[(&'static str, Vec<u8>); 3]> {
        Ok([
            ("model.wav", wav(1, MODEL_RATE, self.model.iter().copied())?),
            ("model.json", self.arrivals().into_bytes()),
            (HEARD, wav(2, MIC_RATE, self.stereo_mix())?),
        ])
    }

    /// When each chunk of the model's audio came, as JSON.
    fn arrivals(&self) -> String {
        let mut chunks = Vec::new();
        for chunk in &self.chunks {
            chunks.push(json!({
                "t_ms": chunk.arrived.as_millis() as u64,
                "first_sample": chunk.first_sample,
                "samples": chunk.samples,
            }));
        }
        json!({"sample_rate": MODEL_RATE, "chunks": chunks}).to_string()
    }

    /// The user and the speaker, sample by sample, until both are done.
    fn stereo_mix(&self) -> impl Iterator<Item = i16> {
        let last = self.playback.schedule(Duration::ZERO).last();
        let speaker_ends = last.map_or(Duration::ZERO, Played::until).min(LONGEST);
        let mut speaker = vec![0; samples_in(speaker_ends, MIC_RATE).max(self.user.len())];
        self.played(0, &mut speaker);
        let user = self.user.iter().copied().chain(std::iter::repeat(0));
        user.zip(speaker).flat_map(|(left, right)| [left, right])
    }
}

/// The sample of the session at which a stretch begins to play. It comes from the offset between
/// the session's clock and the audio's own, so that adjoining stretches join exactly.
fn first_sample_in_session(Played { at, stretch }: &Played) -> usize {
    let in_audio = samples_in(stretch.from, MIC_RATE);
    let offset = samples_in(at.abs_diff(stretch.from), MIC_RATE);
    if *at >= stretch.from {
        in_audio + offset
    } else {
        in_audio.saturating_sub(offset)
    }
}

pub(crate) fn wav(
    channels: u16,
    sample_rate: u32,
    samples: impl Iterator<Item = i16>,
) -> hound::Result<Vec<u8>> {
    let spec = hound::WavSpec {
        channels,
        sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec)?;
    for sample in samples {
        writer.write_sample(sample)?;
    }
    writer.finalize()?;
    Ok(bytes.into_inner())
}
