//! The microphone, measured from the bytes that a server receives.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::{PROFILES, play, play_on, scenario, with};
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::audio::{Clip, MODEL_RATE, rms};
use crate::chance::{Chance, Stream};
use crate::check::Status;
use crate::clock::ms;
use crate::conversation::ClientMessage;
use crate::conversation::Pcm;
use crate::conversation::{Call, ServerMessage};
use crate::net::link;
use crate::provider::connect::Dialer;
use crate::provider::{Reader, Server, Wire};
use crate::scenario::Scenario;
use crate::timeline::Event;

/// Samples a millisecond.
const MS: usize = 16;
const CALL_AT: u64 = 4037;

/// What a scripted server received: each chunk's arrival and samples. It sends `extra` at 8 s.
fn listen(
    scenario: &Scenario,
    seed: u64,
    extra: Option<ServerMessage>,
) -> Vec<(Duration, Vec<i16>)> {
    let chunks = Arc::new(Mutex::new(Vec::new()));
    let kept = chunks.clone();
    let dialer = Dialer::new(move |_| {
        let call = ServerMessage::Call(Call {
            id: "1".into(),
            name: "book_slot".into(),
            args: Default::default(),
        });
        let script = [
            (0, Some(ServerMessage::SetupComplete)),
            (CALL_AT, Some(call)),
            (8000, extra.clone()),
        ];
        let chunks = kept.clone();
        Box::pin(async move {
            let (ours, theirs) = link::pipe().await;
            let ((mut out, mut frames), start) = (theirs.split(), tokio::time::Instant::now());
            tokio::spawn(async move {
                for (at, message) in script {
                    tokio::time::sleep_until(start + ms(at)).await;
                    let mut server = Server::new(&Wire::default());
                    server.encode(message.as_slice());
                    out.send(Message::binary(server.take_frames()[0].bytes().to_vec()))
                        .await
                        .unwrap();
                }
            });
            tokio::spawn(async move {
                while let Some(Ok(frame)) = frames.next().await {
                    if let [ClientMessage::Audio(pcm)] =
                        &Reader::new(&Wire::default()).decode(&frame.into_data())[..]
                    {
                        chunks
                            .lock()
                            .unwrap()
                            .push((start.elapsed(), pcm.samples().unwrap()));
                    }
                }
            });
            Ok(ours)
        })
    });
    play_on(scenario, dialer, seed, usize::MAX);
    std::mem::take(&mut chunks.lock().unwrap())
}

fn stream(words: &str, seed: u64, extra: Option<ServerMessage>) -> Vec<f32> {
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
        for (at, samples) in listen(
            &scenario(&format!(
                "C input=speech chunk={chunk}ms stop-after={delay}ms"
            )),
            1,
            None,
        ) {
            if samples.len() == chunk * MS && stop.0.starts_with(&samples) {
                stop_at = Some((at, covered));
            }
            covered += samples.len();
            let lead = (covered / MS) as i64 - at.as_millis() as i64;
            assert!(
                samples.len() <= chunk * MS && (0..=chunk as i64).contains(&lead),
                "{lead} ms ahead at {at:?}"
            );
        }
        assert_eq!(
            stop_at,
            Some((ms(CALL_AT + delay), (CALL_AT + delay) as usize * MS)),
            "chunk {chunk}, delay {delay}"
        );
    }
}

#[test]
fn the_noise_is_as_far_under_the_speech_as_was_asked_and_goes_on_through_the_silence() {
    let clean = stream("C input=speech", 1, None);
    for (noise, snr) in [
        ("white", 15.0),
        ("pink", 15.0),
        ("pink", 0.0),
        ("white", 30.0),
    ] {
        let words = format!("C input=speech noise={noise} snr={snr}");
        let noisy = stream(&words, 1, None);
        let added: Vec<f32> = noisy
            .iter()
            .zip(&clean)
            .map(|(noisy, clean)| noisy - clean)
            .collect();
        for during in [&added[..2686 * MS], &added[8000 * MS..]] {
            let measured = decibels(&clean[..2686 * MS], during);
            assert!((measured - snr).abs() < 0.4, "{words}: {measured}");
        }
        assert!(noisy == stream(&words, 1, None) && noisy != stream(&words, 2, None));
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
    let reply = ServerMessage::Audio(Pcm::new(&at_rate(24).collect::<Vec<_>>(), MODEL_RATE));
    for (delay, gain) in [(120, -20.0), (250, -6.0), (35, -12.0)] {
        let heard = stream(
            &format!("C input=speech echo={delay}ms:{gain}dB"),
            1,
            Some(reply.clone()),
        );
        let (window, part) = (
            |lag: usize| &heard[8500 * MS + lag..][..500 * MS],
            &played[500 * MS..1000 * MS],
        );
        let fit = |lag: &usize| {
            window(*lag)
                .iter()
                .zip(part)
                .map(|(a, b)| a * b)
                .sum::<f32>() as i64
        };
        let lag = (0..300 * MS).max_by_key(fit).unwrap();
        assert!(
            lag.abs_diff(delay * MS) <= 1,
            "{lag} samples for {delay} ms"
        );
        assert!((decibels(window(lag), part) - gain).abs() < 0.3);
    }
}

fn transcripts(scenario: &Scenario, seed: u64) -> Vec<String> {
    let text = |event| {
        if let Event::InputTranscript { text } = event {
            Some(text)
        } else {
            None
        }
    };
    play(scenario, PROFILES[0], seed)
        .entries
        .into_iter()
        .filter_map(|entry| text(entry.event))
        .collect()
}

#[test]
fn the_emulator_recognises_every_clip_at_15_db() {
    let mut base = scenario("no-stop input=speech");
    for phrase in &PHRASES {
        (base.user[0].say, base.user[0].audio) = (phrase.text().into(), None);
        for voice in Voice::ALL {
            for (seed, room) in [
                "noise=none",
                "noise=white snr=15",
                "noise=pink snr=15 chunk=20ms",
            ]
            .iter()
            .enumerate()
            {
                assert_eq!(
                    transcripts(&with(&base, &format!("voice={voice} {room}")), seed as u64),
                    [phrase.text()],
                    "{voice} {room}"
                );
            }
        }
    }
    for seed in 0..20 {
        let played = play(
            &scenario("G2 noise=pink snr=15 guard=on"),
            PROFILES[0],
            seed,
        );
        assert_eq!(
            (played.judged.verdict.status, played.findings().as_str()),
            (Status::Complete, "no_cancellation")
        );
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
            let emulator = super::emulator(&known, PROFILES[0], seed);
            let mut heard = Vec::new();
            for entry in play_on(&one, emulator, seed, usize::MAX).entries {
                if let Event::InputTranscript { text, .. } = entry.event {
                    heard.push(text);
                }
            }
            assert_eq!(heard, [line.as_str()], "{voice} {room}");
        }
    }
}

#[test]
fn a_scenarios_own_recording_is_learnt_and_unknown_speech_gets_a_request_to_repeat() {
    let backwards = Clip(
        Phrase::named("book.wav")
            .unwrap()
            .clip(Voice::John)
            .0
            .iter()
            .rev()
            .copied()
            .collect(),
    );
    let (known, mut own) = (
        scenario("no-stop input=speech"),
        scenario("no-stop input=speech"),
    );
    (own.user[0].say, own.user[0].recording) = ("Book Friday at 9am.".into(), Some(backwards));
    assert_eq!(transcripts(&own, 1), ["Book Friday at 9am."]);
    let verdict = play_on(&own, super::emulator(&known, PROFILES[0], 1), 1, usize::MAX)
        .judged
        .verdict;
    assert!(verdict.calls_ms.is_empty() && verdict.sentences[0].text.contains("repeat"));
}
