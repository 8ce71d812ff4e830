//! The microphone, measured from the bytes that a server receives.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;

use super::*;
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::audio::{Clip, MODEL_RATE, rms};
use crate::chance::{Chance, Stream};
use crate::clock::ms;
use crate::conversation::ClientMessage;
use crate::conversation::Pcm;
use crate::provider::Reader;
use crate::scenario::Scenario;
use serde_json::{Value, json};

/// Samples a millisecond.
const MS: usize = 16;
const CALL_AT: u64 = 4037;

/// What a scripted server received: each chunk's arrival and samples. It sends `extra` at 8 s.
fn listen(scenario: &Scenario, seed: u64, extra: Value) -> Vec<(Duration, Vec<i16>)> {
    let chunks = Arc::new(Mutex::new(Vec::new()));
    let kept = chunks.clone();
    let dialer = server(move |client| {
        let call = json!({"toolCall": {"functionCalls": [{"id": "1", "name": "book_slot"}]}});
        let script = [
            (0, json!({"setupComplete": {}})),
            (CALL_AT, call),
            (8000, extra.clone()),
        ];
        let ((mut out, mut frames), start) = (client.split(), tokio::time::Instant::now());
        tokio::spawn(async move {
            for (at, frame) in script {
                tokio::time::sleep_until(start + ms(at)).await;
                send(&mut out, frame).await;
            }
        });
        let chunks = kept.clone();
        async move {
            loop {
                let frame = frames.next().await?.ok()?.into_data();
                if let [ClientMessage::Audio(pcm)] = &Reader::Gemini.decode(&frame)[..] {
                    let chunk = (start.elapsed(), pcm.samples()?);
                    chunks.lock().unwrap().push(chunk);
                }
            }
        }
    });
    play_with(scenario, dialer, seed, usize::MAX);
    std::mem::take(&mut chunks.lock().unwrap())
}

fn stream(words: &str, seed: u64, extra: Value) -> Vec<f32> {
    listen(&scenario(words), seed, extra)
        .into_iter()
        .flat_map(|(_, samples)| samples)
        .map(f32::from)
        .collect()
}

fn decibels(a: &[f32], b: &[f32]) -> f32 {
    20.0 * (rms(a.iter().copied()) / rms(b.iter().copied())).log10()
}

#[test]
fn an_utterance_starts_when_due_and_the_stream_never_leads_by_more_than_a_chunk() {
    let stop = Phrase::named("stop.wav").unwrap().clip(Voice::Lj);
    for (chunk, delay) in [(100, 1000), (100, 0), (100, 30), (20, 1000), (20, 5)] {
        let (mut covered, mut stop_at) = (0, None);
        let words = format!("C input=speech chunk={chunk}ms stop-after={delay}ms");
        for (at, samples) in listen(&scenario(&words), 1, json!({})) {
            if samples.len() == chunk * MS && stop.0.starts_with(&samples) {
                stop_at = Some((at, covered));
            }
            covered += samples.len();
            let lead = (covered / MS) as i64 - at.as_millis() as i64;
            assert!(samples.len() <= chunk * MS);
            assert!((0..=chunk as i64).contains(&lead), "{lead} ms at {at:?}");
        }
        let due = CALL_AT + delay;
        assert_eq!(stop_at, Some((ms(due), due as usize * MS)), "{words}");
    }
}

#[test]
fn the_noise_is_as_far_under_the_speech_as_was_asked_and_goes_on_through_the_silence() {
    let clean = stream("C input=speech", 1, json!({}));
    for (noise, snr) in [
        ("white", 15.0),
        ("pink", 15.0),
        ("pink", 0.0),
        ("white", 30.0),
    ] {
        let words = format!("C input=speech noise={noise} snr={snr}");
        let noisy = stream(&words, 1, json!({}));
        let added: Vec<f32> = noisy
            .iter()
            .zip(&clean)
            .map(|(noisy, clean)| noisy - clean)
            .collect();
        for during in [&added[..2686 * MS], &added[8000 * MS..]] {
            let measured = decibels(&clean[..2686 * MS], during);
            assert!((measured - snr).abs() < 0.4, "{words}: {measured}");
        }
        assert!(noisy == stream(&words, 1, json!({})) && noisy != stream(&words, 2, json!({})));
    }
}

#[test]
fn the_echo_has_the_delay_and_gain_that_were_asked() {
    // A sound that holds each value for 2 ms survives the change of rate, and matches only itself.
    let mut chance = Chance::new(1, Stream::Noise);
    let levels: Vec<i16> = (0..1000)
        .map(|_| chance.below(16_000) as i16 - 8000)
        .collect();
    let at_rate = |per_ms: usize| {
        levels
            .iter()
            .flat_map(move |level| std::iter::repeat_n(*level, 2 * per_ms))
    };
    let played: Vec<f32> = at_rate(MS).map(f32::from).collect();
    let data = Pcm::new(&at_rate(24).collect::<Vec<_>>(), MODEL_RATE).base64;
    let reply =
        json!({"serverContent": {"modelTurn": {"parts": [{"inlineData": {"data": data}}]}}});
    for (delay, gain) in [(120, -20.0), (250, -6.0), (35, -12.0)] {
        let words = format!("C input=speech echo={delay}ms:{gain}dB");
        let heard = stream(&words, 1, reply.clone());
        let window = |lag: usize| &heard[8500 * MS + lag..][..500 * MS];
        let part = &played[500 * MS..1000 * MS];
        let fit = |lag: &usize| crate::audio::likeness::dot(window(*lag), part) as i64;
        let lag = (0..300 * MS).max_by_key(fit).unwrap();
        assert!(lag.abs_diff(delay * MS) <= 1, "{lag} samples for {delay}");
        assert!((decibels(window(lag), part) - gain).abs() < 0.3);
    }
}

fn transcripts(played: Played) -> Vec<Value> {
    let lines = played.events("input_transcript").into_iter();
    lines.map(|mut line| line["text"].take()).collect()
}

#[test]
fn the_emulator_recognises_every_clip_at_15_db() {
    let mut base = scenario("no-stop input=speech");
    let rooms = ["noise=none", "noise=white", "noise=pink chunk=20ms"];
    for phrase in &PHRASES {
        (base.user[0].say, base.user[0].audio) = (phrase.text().into(), None);
        for voice in Voice::ALL {
            for (seed, room) in (0..).zip(rooms) {
                let words = format!("voice={voice} snr=15 {room}");
                let heard = transcripts(play_own(&with(&base, &words), seed));
                assert_eq!(heard, [phrase.text()], "{words}");
            }
        }
    }
    for seed in 0..20 {
        let played = play("G2 noise=pink snr=15 guard=on", seed);
        assert_eq!(played.outcome(), "complete no_cancellation");
    }
}

/// One word, long, in other scripts, nearly alike, and nearly a built-in clip's words.
fn lines_with_no_clip() -> Vec<String> {
    let lines = "Yes|Yes.|yes.|No|No.|A|?|Hm|OK|Stop|Stop.|Wait|Tuesday|はい|いいえ|予約を止めてください|\
        请帮我预订明天下午三点|Нет, подождите.|توقف من فضلك|रुकिए|👍|Did you book it|\
        Actually, stop. Don't book it!|Book me the 4pm slot tomorrow, please.|Uh-huh, okay";
    let mut lines: Vec<String> = lines.split('|').map(String::from).collect();
    for number in 0..7 {
        lines.push(number.to_string());
        lines.push(format!("My number is 0012{number}."));
    }
    lines
        .push("And then there is one more thing that I wanted to say. ".repeat(6) + "That is all.");
    lines
}

#[test]
fn every_stand_in_is_recognised_and_taken_for_no_other_line() {
    let mut base = scenario("no-stop input=speech");
    base.user.clear();
    for say in lines_with_no_clip() {
        base.user.push(crate::scenario::Step {
            say,
            ..Default::default()
        });
    }
    // The built-in lines must not be taken for stand-ins either.
    let built_in = PHRASES.iter().map(|phrase| phrase.text().to_owned());
    let lines: Vec<String> = lines_with_no_clip().into_iter().chain(built_in).collect();
    let rooms = ["noise=none", "noise=white snr=20", "noise=pink snr=20"];
    for (voice, room) in Voice::ALL.iter().zip(rooms) {
        let known = with(&base, &format!("voice={voice} {room}"));
        for (seed, line) in (0..).zip(&lines) {
            let mut one = known.clone();
            one.user.truncate(1);
            one.user[0].say.clone_from(line);
            let emulator = emulator_as(PROFILES[0], &known, seed);
            let heard = transcripts(play_with(&one, emulator, seed, usize::MAX));
            assert_eq!(heard, [line.as_str()], "{voice} {room}");
        }
    }
}

#[test]
fn a_scenarios_own_recording_is_learnt_and_unknown_speech_gets_a_request_to_repeat() {
    let Clip(samples) = Phrase::named("book.wav").unwrap().clip(Voice::John);
    let backwards = Clip(samples.iter().rev().copied().collect());
    let known = scenario("no-stop input=speech");
    let mut own = known.clone();
    (own.user[0].say, own.user[0].recording) = ("Book Friday at 9am.".into(), Some(backwards));
    assert_eq!(transcripts(play_own(&own, 1)), ["Book Friday at 9am."]);
    let verdict = play_on(&own, emulator(&known)).verdict;
    assert!(verdict.calls_ms.is_empty() && verdict.sentences[0].text.contains("repeat"));
}
