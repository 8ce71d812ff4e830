//! Sound over a telephone line: what the emulator makes of it, and what a caller is found to have heard.

use std::time::Duration;

use crate::audio::builtin::{PHRASES, Voice};
use crate::audio::g711::{self, Law};
use crate::audio::playback::Control;
use crate::audio::resample::FromMic;
use crate::audio::room::{self, Noise};
use crate::audio::tape::Tape;
use crate::audio::{Clip, MIC_RATE, MODEL_RATE, resample, stand_in};
use crate::chance::{Chance, Stream};
use crate::clock::ms;
use crate::emulator::PhraseBook;
use crate::emulator::{hear, voice::hum};
use crate::scenario::{Scenario, Step};

const FRAME: usize = 160;

/// What the line and the agent do to the sound.
#[derive(Clone, Copy, Debug)]
struct Path {
    /// The agent resamples each frame on its own, and so loses a sample in each.
    is_frame_by_frame: bool,
    gain: f32,
    loses_a_frame: bool,
    noise: &'static str,
}

/// `clip` at 20 dB over noise, as it reaches the model.
fn over_the_phone(clip: &Clip, path: Path, seed: u64) -> Vec<i16> {
    let mut chance = Chance::new(seed, Stream::Noise);
    let lead = 24_000 + chance.below(320);
    let mut samples = vec![0; lead];
    samples.extend(&*clip.0);
    samples.resize(samples.len() + 32_000, 0);
    let noise = room::generated(path.noise).unwrap();
    Noise::new(noise, 20.0, [clip].into_iter(), seed).add_to(&mut samples);

    let line = Law::Mu.encode(&FromMic::to(g711::RATE).convert(&samples));
    let mut frames: Vec<Vec<i16>> = line
        .chunks(FRAME)
        .map(|bytes| Law::Mu.decode(bytes))
        .collect();
    if path.loses_a_frame {
        frames.remove((lead + chance.below(clip.0.len())) / 2 / FRAME);
    }
    let mut resampler = resample::Stream::default();
    let mut heard = Vec::new();
    for frame in frames {
        let upsampled = resampler.convert(frame, g711::RATE);
        heard.extend(&upsampled[usize::from(path.is_frame_by_frame)..]);
    }
    let amplified = heard
        .into_iter()
        .map(|sample: i16| f32::from(sample) * path.gain);
    amplified.map(|sample| sample as i16).collect()
}

/// Every built-in line, and lines with a stand-in sound that differ by as little as a letter.
fn lines() -> Vec<String> {
    let mut lines: Vec<String> = PHRASES.iter().map(|phrase| phrase.text().into()).collect();
    lines.extend((1..=6).map(|hour| format!("Please book slot tomorrow {hour}pm.")));
    lines.extend(
        [
            "No.",
            "Yes.",
            "Uh-huh, okay.",
            "Actually, stop. Don't do that.",
        ]
        .map(String::from),
    );
    lines
}

fn saying_every_line(voice: Voice) -> (Scenario, PhraseBook) {
    let saying = |say| Step {
        say,
        ..Step::default()
    };
    let scenario = Scenario {
        user: lines().into_iter().map(saying).collect(),
        voice,
        ..Scenario::default()
    };
    let mut book = PhraseBook::default();
    book.learn(&scenario);
    (scenario, book)
}

/// Of so many rounds over every line, voice and path: how many were said, known, and mistaken.
fn recognition(rounds: u64) -> (usize, usize, Vec<String>) {
    let (mut said, mut known, mut mistaken) = (0, 0, Vec::new());
    for &voice in Voice::ALL {
        let (scenario, book) = saying_every_line(voice);
        for step in scenario
            .user
            .iter()
            .cycle()
            .take(scenario.user.len() * 4 * rounds as usize)
        {
            let round = said / scenario.user.len();
            let path = Path {
                is_frame_by_frame: round.is_multiple_of(2),
                loses_a_frame: round % 4 < 2,
                gain: [1.0, 0.25, 2.0][(said + round) % 3],
                noise: ["white", "pink"][said / 5 % 2],
            };
            let sound = over_the_phone(&step.clip(voice).unwrap(), path, said as u64);
            said += 1;
            match hear(&book, sound, MIC_RATE).join(" ") {
                text if text == step.say => known += 1,
                text if text.is_empty() => println!("missed: {voice} {path:?} {}", step.say),
                text => mistaken.push(format!("{voice} {path:?}: {} as {text}", step.say)),
            }
        }
    }
    println!("{known} of {said} known");
    (said, known, mistaken)
}

fn assert_recognition(rounds: u64) {
    let (said, known, mistaken) = recognition(rounds);
    assert_eq!(mistaken, [""; 0]);
    assert!(known * 100 >= said * 99, "{known} of {said}");
}

#[test]
fn lines_are_known_over_the_phone_and_none_is_taken_for_another() {
    assert_recognition(1);
}

/// As a jitter buffer plays it after stalls: a fifth of a second may have up to 60 ms of it twice,
/// or lack up to 40 ms.
fn stretched(clip: &Clip, seed: u64) -> Vec<i16> {
    let mut chance = Chance::new(seed, Stream::Noise);
    let mut sound = vec![0; MIC_RATE as usize];
    for part in clip.0.chunks(3200) {
        sound.extend(part);
        if chance.happens(0.7) {
            sound.extend(&part[part.len().saturating_sub(chance.below(960))..]);
        } else {
            sound.truncate(sound.len() - chance.below(640));
        }
    }
    sound.resize(sound.len() + 2 * MIC_RATE as usize, 0);
    sound
}

#[test]
fn lines_that_a_jitter_buffer_has_stretched_are_known_and_those_of_another_call_are_not() {
    let (mut said, mut known) = (0, 0);
    for &voice in Voice::ALL {
        let (scenario, book) = saying_every_line(voice);
        for step in &scenario.user {
            said += 1;
            let heard =
                hear(&book, stretched(&step.clip(voice).unwrap(), said), MIC_RATE).join(" ");
            assert!(
                heard.is_empty() || heard == step.say,
                "{}: {heard}",
                step.say
            );
            known += u64::from(!heard.is_empty());

            let unknown = stand_in::clip(&format!("{} Now.", step.say), voice);
            assert_eq!(
                hear(&book, stretched(&unknown, said), MIC_RATE).concat(),
                ""
            );
        }
    }
    assert!(known * 100 >= said * 99, "{known} of {said}");
}

#[test]
#[ignore = "it takes minutes"]
fn full_sweep_of_the_phone_path() {
    assert_recognition(12);
}

fn hummed(from_s: u64, seconds: u64) -> Vec<i16> {
    let pcm = hum::stretch(Duration::from_secs(from_s), Duration::from_secs(seconds));
    pcm.samples().unwrap()
}

/// As an agent sends it: at 8 kHz, resampled a chunk at a time, and softer.
fn to_the_caller(model: &[i16]) -> Vec<i16> {
    let chunks = model.chunks(7000);
    let resampled = chunks.flat_map(|chunk| chunk.iter().step_by(3).map(|sample| sample / 2));
    Law::Mu.decode(&Law::Mu.encode(&resampled.collect::<Vec<_>>()))
}

/// Each run of the model's audio that was heard: when, from where, and for how long, to 100 ms.
fn runs(tape: &Tape) -> Vec<(u64, Option<u64>, u64)> {
    let mut runs: Vec<(u64, Option<u64>, u64)> = Vec::new();
    for heard in tape.heard() {
        match runs.last_mut() {
            Some((at, _, length)) if heard.at_ms < *at + *length + 100 => {
                *length = heard.at_ms + heard.length_ms - *at;
            }
            _ => runs.push((heard.at_ms, heard.model_ms, heard.length_ms)),
        }
    }
    let round = |time: u64| (time + 50) / 100 * 100;
    let rounded = runs.into_iter();
    rounded
        .map(|(at, from, length)| (round(at), from.map(round), round(length)))
        .collect()
}

#[test]
fn a_reply_that_the_agent_withholds_or_cuts_is_told_from_one_that_it_plays() {
    let mut tape = Tape::default();
    for (at_s, from_s) in [(0, 0), (4, 3), (9, 6)] {
        tape.model_said(ms(at_s * 1000), &hummed(from_s, 3), MODEL_RATE);
    }
    tape.play(ms(5000), to_the_caller(&hummed(3, 3)), g711::RATE);
    tape.control(ms(6500), Control::Drop);
    tape.play(ms(9000), to_the_caller(&hummed(6, 3)), g711::RATE);
    assert_eq!(
        runs(&tape),
        [(5000, Some(3000), 1500), (9000, Some(6000), 3000)]
    );
}

/// As a worker sends it, at libwebrtc's usual bit rate, and as our line decodes it.
fn through_opus(model: &[i16]) -> Vec<i16> {
    use ropus::{Application, Bitrate, Channels, DecodeMode, Decoder, Encoder};
    let encoder = Encoder::builder(MODEL_RATE, Channels::Mono, Application::Voip);
    let mut encoder = encoder.bitrate(Bitrate::Bits(32_000)).build().unwrap();
    let mut decoder = Decoder::new(MIC_RATE, Channels::Mono).unwrap();
    let (mut packet, mut frame, mut sound) = ([0; 1500], [0; 320], Vec::new());
    for part in model.as_chunks::<480>().0 {
        let length = encoder.encode(part, &mut packet).unwrap();
        let decoded = decoder.decode(&packet[..length], &mut frame, DecodeMode::Normal);
        sound.extend(&frame[..decoded.unwrap()]);
    }
    sound
}

#[test]
fn through_opus_each_reply_is_known_and_so_is_the_instant_at_which_it_was_cut() {
    let (mut tape, mut sent, mut expected) = (Tape::default(), Vec::new(), Vec::new());
    for reply in 0..8 {
        tape.model_said(ms(reply * 2000), &hummed(reply * 2, 2), MODEL_RATE);
        // The third is withheld, and each of the others is cut at an instant of its own.
        let plays_ms = [2000, 300, 0, 1700, 900, 1300, 500, 1100][reply as usize];
        sent.extend(&hummed(reply * 2, 2)[..plays_ms * 24]);
        sent.resize((reply as usize + 1) * 3 * MODEL_RATE as usize, 0);
        expected.push((reply * 3000, Some(reply * 2000), plays_ms as u64));
    }
    tape.play(ms(0), through_opus(&sent), MIC_RATE);
    expected.remove(2);
    assert_eq!(runs(&tape), expected);
}

#[test]
fn real_speech_is_followed_through_its_pauses_and_other_sound_is_not_the_models() {
    let [book, bring] = [0, 2].map(|at| PHRASES[at].clip(Voice::Lj));
    let mut tape = Tape::default();
    tape.model_said(ms(0), &book.0, MIC_RATE);
    let line = |clip: &Clip| FromMic::to(g711::RATE).convert(&clip.0);
    tape.play(ms(1000), line(&book), g711::RATE);
    tape.play(ms(8000), line(&bring), g711::RATE);
    let (own, other): (Vec<_>, Vec<_>) = tape
        .heard()
        .into_iter()
        .partition(|heard| heard.at_ms < 8000);
    let placed = own.iter().filter(|heard| heard.model_ms.is_some());
    let placed_ms: u64 = placed.map(|heard| heard.length_ms).sum();
    assert!(ms(placed_ms) > book.length().mul_f32(0.85), "{own:?}");
    assert!(!other.is_empty() && other.iter().all(|heard| heard.model_ms.is_none()));
}

#[test]
fn the_models_voice_in_a_law_is_told_from_any_sound_in_mu_law() {
    let voice: Vec<i16> = hummed(0, 1).into_iter().step_by(3).collect();
    assert!(g711::is_a_law(&Law::A.encode(&voice)));

    let mut sounds = vec![
        voice,
        vec![0; 8000],
        room::generated("white").unwrap().0.to_vec(),
    ];
    for &voice in Voice::ALL {
        let clips = PHRASES.iter().map(|phrase| phrase.clip(voice));
        sounds.extend(clips.map(|clip| FromMic::to(g711::RATE).convert(&clip.0)));
    }
    for sound in sounds {
        for softer in [1, 8, 256] {
            let sound: Vec<i16> = sound.iter().map(|sample| sample / softer).collect();
            assert!(!g711::is_a_law(&Law::Mu.encode(&sound)));
        }
    }
}
