//! Files as people really have them, and as nobody should.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::audio::builtin::{Phrase, Voice};
use crate::audio::decode::{Decoded, decode};
use crate::fuzzing::read_anything;

fn clips() -> Vec<(String, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/clips");
    let mut paths: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
        .into_iter()
        .map(|path| (path.display().to_string(), std::fs::read(path).unwrap()))
        .collect()
}

#[test]
fn every_kind_of_clip_decodes_to_the_same_sound_at_the_same_time() {
    let original = Phrase::named("stop_bare.wav").unwrap().clip(Voice::Lj);
    let dot = |a: &[i16], b: &[i16]| {
        a.iter()
            .zip(b)
            .map(|(a, b)| f64::from(*a) * f64::from(*b))
            .sum::<f64>()
    };
    assert_eq!(clips().len(), 6);
    for (name, bytes) in clips() {
        let Decoded {
            clip,
            converted_from,
        } = decode(bytes).unwrap();
        let likeness = dot(&clip.0, &original.0)
            / (dot(&clip.0, &clip.0) * dot(&original.0, &original.0)).sqrt();
        assert!(
            likeness > 0.85 && converted_from.is_some(),
            "{name}: {likeness}"
        );
    }
}

fn wav(rate: u32, samples: impl Iterator<Item = i16>) -> Vec<u8> {
    crate::audio::tape::wav(1, rate, samples).unwrap()
}

#[test]
fn a_clip_that_is_empty_silent_endless_or_no_clip_is_refused() {
    for (bytes, why) in [
        (Vec::new(), "empty"),
        (wav(16_000, std::iter::empty()), "no audio"),
        (wav(16_000, std::iter::repeat_n(3, 16_000)), "silent"),
        (
            wav(4000, std::iter::repeat_n(5000, 4000 * 121)),
            "limit of 120 s",
        ),
        (b"<html>not found</html>".to_vec(), "not a readable"),
    ] {
        let error = decode(bytes).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

/// A sound input for each reader, behind the byte that picks it.
fn samples() -> Vec<Vec<u8>> {
    let texts = [
        (0, include_str!("../../scenarios/payment.toml").to_owned()),
        (0, include_str!("../../scenarios/correction.toml").to_owned()),
        (1, play("C guard=on input=speech", 1).raw),
        (1, play("drop", 1).raw),
        (2, String::from_utf8_lossy(crate::provider::Client::new(&Default::default()).encode(&crate::conversation::ClientMessage::Setup(Box::new(scenario("C vad-silence=1s").setup())))[0].bytes()).into_owned()),
        (2, r#"{"serverContent":{"modelTurn":{"parts":[{"inlineData":{"mimeType":"audio/pcm;rate=24000","data":"AAA="}}]}}}"#.into()),
        (4, "I couldn’t get it booked for 2027-01-02T15:00, half past three p.m. on March 3rd — or rather, it's not.".into()),
    ];
    let texts = texts
        .into_iter()
        .map(|(reader, text)| (reader, text.into_bytes()));
    texts
        .chain(clips().into_iter().map(|(_, bytes)| (3, bytes)))
        .map(|(reader, bytes)| [vec![reader], bytes].concat())
        .collect()
}

#[test]
fn no_reader_panics_on_a_damaged_file() {
    let config = ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let patch = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..5),
        prop::sample::select(vec![
            "0",
            "9",
            "99999999999999999",
            "-1",
            "1e300",
            "null",
            "\"",
            "\n",
            "é",
            " not "
        ])
        .prop_map(|text| text.as_bytes().to_vec()),
    ];
    let damage = prop::collection::vec(
        (
            any::<prop::sample::Index>(),
            any::<bool>(),
            0..4usize,
            patch,
        ),
        1..5,
    );
    let samples = samples();
    let outcome = proptest::test_runner::TestRunner::new(config).run(
        &(0..samples.len(), damage),
        |(sample, damage)| {
            let mut bytes = samples[sample].clone();
            for (place, in_header, length, patch) in damage {
                let at =
                    1 + place.index(bytes.len().min(if in_header { 90 } else { usize::MAX }) - 1);
                bytes.splice(at..bytes.len().min(at + length), patch);
            }
            read_anything(&bytes);
            Ok(())
        },
    );
    outcome.unwrap();
}
