//! The promises, under any order of events.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn any_event() -> impl Strategy<Value = Event<u64>> {
    let text = prop::sample::select(vec![
        STOP,
        "Mm-hmm.",
        "Book 3pm after all.",
        "No, 4pm instead.",
        "Wait.",
        "What should I bring?",
        "",
    ]);
    let plain = [
        Event::SpeechStarted,
        Event::SpeechEnded,
        Event::Interrupted,
        Event::ModelSpoke,
        Event::GenerationComplete,
        Event::TurnComplete,
        Event::ModelSaid("Shall I stop?".into()),
    ];
    prop_oneof![
        3 => (0..30u8, 3..6u8).prop_map(|(id, hour)| Event::Call { id: id.to_string(), key: hour.to_string(), subject: format!("book {hour}pm") }),
        1 => (0..30u8).prop_map(|id| Event::Cancelled(id.to_string())),
        1 => (0..30u8).prop_map(|id| Event::NonBlocking(id.to_string())),
        2 => text.clone().prop_map(|text| Event::Transcript(text.into())),
        1 => text.prop_map(|text| Event::Typed(text.into())),
        4 => (1..8u64).prop_map(|job| Event::Prepared(JobId(job))),
        1 => (1..8u64).prop_map(|job| Event::Failed(JobId(job), "full".into())),
        8 => prop::sample::select(plain.to_vec()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// `App::send` checks for no commit during speech, and no answer to a dead or answered call.
    #[test]
    fn the_promises_hold_in_any_order_of_events(events in prop::collection::vec((prop_oneof![0..5u64, 0..2000u64], any_event()), 0..60)) {
        // Without the cap, after which the guard rightly gives up on a user who talks on.
        let mut app = App::around(Guard::new(Config { longest_utterance: Duration::from_secs(200), ..Config::default() }));
        app.may_repeat = true;
        let mut stopped = HashSet::new();
        for (wait, event) in events {
            app.wait(wait);
            if event == Event::Typed(STOP.into()) {
                stopped.extend(app.jobs.keys().copied());
            }
            app.send(event);
        }
        app.send(Event::SpeechEnded).send(Event::TurnComplete);
        // A call that waits for words gets its job later.
        for _ in 0..2 {
            app.wait(400_000).prepare().wait(400_000);
        }
        prop_assert!(!app.log.iter().any(|action| matches!(action, Action::Commit(job) if stopped.contains(job))));
        prop_assert!(app.jobs.is_empty() && app.live.is_empty() && !app.held && app.guard.is_idle() && app.guard.deadline().is_none());
    }

    #[test]
    fn nothing_commits_from_the_start_of_a_spoken_stop_on(noise in prop::collection::vec((0..400u64, any_event()), 0..40), end_first: bool) {
        let mut app = App::new();
        app.call("first", "3pm").wait(1000).send(Event::SpeechStarted);
        for (wait, event) in noise.into_iter().filter(|(_, event)| !matches!(event, Event::SpeechEnded | Event::Transcript(_) | Event::Typed(_))) {
            app.wait(wait).send(event);
        }
        let mut ending = [Event::Transcript(STOP.into()), Event::SpeechEnded];
        ending.rotate_left(usize::from(end_first));
        for event in ending {
            app.wait(2500).send(event);
        }
        prop_assert_eq!(app.prepare().commits(), NONE);
    }
}
