//! The emulator's voice: a soft hum that swells like syllables. Its pitch wanders, so that what a
//! caller heard of it can be told from what they did not.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use crate::audio::MODEL_RATE;
use crate::chance::{Chance, Stream};
use crate::conversation::Pcm;

/// After so many seconds it begins again.
const SECONDS: usize = 120;
const NOTES_A_SECOND: u32 = 40;
/// In cycles a note, so that each ends where it began.
const PITCHES: Range<usize> = 5..14;
/// A millisecond of the model's audio is 48 bytes, and so 64 whole characters of base64.
const BASE64_A_MS: usize = 64;

pub(crate) fn stretch(from: Duration, length: Duration) -> Pcm {
    let wanted = length.as_millis() as usize * BASE64_A_MS;
    let mut base64 = String::with_capacity(wanted);
    let mut skip = from.subsec_millis() as usize * BASE64_A_MS;
    let mut nth = from.as_secs() as usize;
    while base64.len() < wanted {
        let source = &second(nth % SECONDS).base64[skip..];
        base64.push_str(&source[..source.len().min(wanted - base64.len())]);
        (nth, skip) = (nth + 1, 0);
    }
    Pcm {
        base64,
        rate: MODEL_RATE,
    }
}

/// Each is made and encoded only once.
fn second(nth: usize) -> &'static Pcm {
    static ALL: [OnceLock<Pcm>; SECONDS] = [const { OnceLock::new() }; SECONDS];
    ALL[nth].get_or_init(|| {
        let mut chance = Chance::new(nth as u64, Stream::Noise);
        let note_length = MODEL_RATE / NOTES_A_SECOND;
        let mut samples = Vec::with_capacity(MODEL_RATE as usize);
        for _ in 0..NOTES_A_SECOND {
            let cycles = (PITCHES.start + chance.below(PITCHES.len())) as f32;
            for n in 0..note_length {
                let phase = TAU * cycles * n as f32 / note_length as f32;
                let swell = 1.1 - (TAU * 4.0 * samples.len() as f32 / MODEL_RATE as f32).cos();
                samples.push(((phase.sin() + 0.4 * (2.0 * phase).sin()) * swell * 1400.0) as i16);
            }
        }
        Pcm::new(&samples, MODEL_RATE)
    })
}
