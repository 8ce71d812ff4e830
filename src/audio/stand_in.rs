//! A sound for a line that has no clip: voiced snippets of the built-in clips, in an order that the
//! line's text picks.
//!
//! It means nothing to a real model. It is speech to a voice detector, starts at once, never pauses
//! for long, and lasts about as long as the line would. One text and voice always give one sound.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::builtin::{PHRASES, Voice};
use super::{Clip, MIC_RATE, decode, fingerprint, rms, samples_in};
use crate::chance::{Chance, Stream};

/// Samples in a millisecond.
const MS: usize = MIC_RATE as usize / 1000;
const FRAME: usize = 20 * MS;
/// A vowel crosses zero less often than this in a frame, and a hiss more often.
const MOST_CROSSINGS: usize = FRAME / 5;
/// The length of a stretch of speech that snippets are cut from.
const STRETCH: usize = 200 * MS;

const SYLLABLE: Range<usize> = 100 * MS..160 * MS;
const GAP: Range<usize> = 0..40 * MS;
const FADE: usize = 10 * MS;
/// How much faster or slower than its source a snippet plays. Never the same, so that its waveform
/// is not that of a built-in clip, nor of another line that drew the same stretch.
const DETUNE: Range<f32> = 0.05..0.2;
/// A snippet's level, against the voice's usual one.
const STRESS: Range<f32> = 0.6..1.3;

/// An audit says new lines for as long as it runs.
const MOST_KEPT: usize = 256;

/// The sound of `text`, which is kept for a while.
pub(crate) fn clip(text: &str, voice: Voice) -> Clip {
    static MADE: LazyLock<Mutex<HashMap<(String, Voice), Clip>>> = LazyLock::new(Mutex::default);
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if made.len() == MOST_KEPT {
        made.clear();
    }
    made.entry((text.to_owned(), voice))
        .or_insert_with(|| make(text, voice))
        .clone()
}

fn make(text: &str, voice: Voice) -> Clip {
    let material = Material::of(voice);
    let mut chance = Chance::new(fingerprint(text.as_bytes()) as u64, Stream::StandIn);
    let length = samples_in(time_to_say(text), MIC_RATE);
    let mut samples = material.syllable(&mut chance);
    while samples.len() < length {
        samples.resize(samples.len() + chance.below(GAP.end), 0);
        samples.extend(material.syllable(&mut chance));
    }
    Clip(samples.into())
}

/// At the pace of the built-in clips.
fn time_to_say(text: &str) -> Duration {
    // From here on in Unicode, a character is mostly a syllable or a word.
    const IDEOGRAPHS: char = '\u{2e80}';
    // Less than four syllables are too few to tell lines apart.
    const SHORTEST: Duration = Duration::from_millis(550);
    let mut ms = 200;
    for character in text.chars() {
        let is_a_syllable = character.is_numeric() || character >= IDEOGRAPHS;
        ms += if is_a_syllable { 180 } else { 55 };
    }
    Duration::from_millis(ms).clamp(SHORTEST, decode::LONGEST)
}

/// The voiced stretches of one voice's clips.
struct Material {
    stretches: Vec<Vec<i16>>,
    /// Their mean level.
    level: f32,
}

impl Material {
    fn of(voice: Voice) -> &'static Self {
        static BY_VOICE: [OnceLock<Material>; Voice::ALL.len()] =
            [const { OnceLock::new() }; Voice::ALL.len()];
        BY_VOICE[voice as usize].get_or_init(|| Self::gather(voice))
    }

    fn gather(voice: Voice) -> Self {
        let mut stretches = Vec::new();
        for phrase in &PHRASES {
            let Clip(samples) = phrase.clip(voice);
            let quietest = level(&samples) / 2.0;
            for stretch in samples.windows(STRETCH).step_by(2 * FRAME) {
                if stretch
                    .chunks(FRAME)
                    .all(|frame| is_voiced(frame, quietest))
                {
                    stretches.push(stretch.to_vec());
                }
            }
        }
        let sum: f32 = stretches.iter().map(|stretch| level(stretch)).sum();
        Self {
            level: sum / stretches.len() as f32,
            stretches,
        }
    }

    fn syllable(&self, chance: &mut Chance) -> Vec<i16> {
        let stretch = &self.stretches[chance.below(self.stretches.len())];
        let length = SYLLABLE.start + chance.below(SYLLABLE.len());
        let detune = draw(DETUNE, chance);
        let speed = if chance.happens(0.5) {
            1.0 + detune
        } else {
            1.0 - detune
        };
        let gain = draw(STRESS, chance) * self.level / level(stretch);
        let mut samples = Vec::with_capacity(length);
        for at in 0..length {
            let fade = at.min(length - 1 - at).min(FADE) as f32 / FADE as f32;
            samples.push((sample_at(stretch, at as f32 * speed) * gain * fade) as i16);
        }
        samples
    }
}

fn level(samples: &[i16]) -> f32 {
    rms(samples.iter().copied().map(f32::from))
}

fn is_voiced(frame: &[i16], quietest: f32) -> bool {
    let crossings = frame
        .windows(2)
        .filter(|pair| (pair[0] < 0) != (pair[1] < 0));
    level(frame) > quietest && crossings.count() < MOST_CROSSINGS
}

fn draw(range: Range<f32>, chance: &mut Chance) -> f32 {
    range.start + (range.end - range.start) * chance.unit() as f32
}

/// The waveform between two samples.
fn sample_at(samples: &[i16], place: f32) -> f32 {
    let before = f32::from(samples[place as usize]);
    let after = f32::from(samples[place as usize + 1]);
    before + (after - before) * place.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_starts_at_once_never_pauses_and_is_as_long_as_speech() {
        for &voice in Voice::ALL {
            assert!(Material::of(voice).stretches.len() > 30, "{voice}");
            for phrase in &PHRASES {
                let sound = clip(phrase.text(), voice);
                assert_eq!(sound, make(phrase.text(), voice));
                assert!(decode::leading_silence(&sound).as_millis() < 20);
                let quiet = Material::of(voice).level / 10.0;
                let mut parts = sound.0.chunks_exact(80 * MS);
                assert!(parts.all(|part| level(part) > quiet));
                let ratio = sound.length().div_duration_f64(phrase.clip(voice).length());
                assert!((0.5..2.0).contains(&ratio), "{voice} {}", phrase.file);
            }
        }
    }
}
