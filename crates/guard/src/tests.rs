use std::collections::{HashMap, HashSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const STOP: &str = "Actually, stop. Don't book it.";

/// An app that does as it is told, and checks the guard's promises as it goes.
struct App {
    guard: Guard<u64>,
    now: Duration,
    log: Vec<Action<u64>>,
    keys: HashMap<String, String>,
    /// Jobs that have not ended, with their keys.
    jobs: HashMap<JobId, String>,
    committed: HashSet<String>,
    /// Calls that are owed an answer, and those among them whose turn is open.
    live: HashSet<String>,
    in_turn: HashSet<String>,
    speaking: bool,
    held: bool,
    /// The test itself says when a commit has ended.
    commits_slowly: bool,
}

impl App {
    fn new() -> Self {
        Self::around(Guard::new(Config::default()))
    }

    fn around(guard: Guard<u64>) -> Self {
        let (log, keys, jobs, committed, live, in_turn) = Default::default();
        Self {
            guard,
            now: Duration::ZERO,
            log,
            keys,
            jobs,
            committed,
            live,
            in_turn,
            speaking: false,
            held: false,
            commits_slowly: false,
        }
    }

    fn wait(&mut self, ms: u64) -> &mut Self {
        let until = self.now + Duration::from_millis(ms);
        while let Some(due) = self.guard.deadline().filter(|due| *due <= until) {
            assert!(due > self.now);
            self.now = due;
            self.send(Event::Tick);
        }
        self.now = until;
        self
    }

    fn send(&mut self, event: Event<u64>) -> &mut Self {
        match &event {
            Event::Call { id, key, .. } if !self.keys.contains_key(id) => {
                self.keys.insert(id.clone(), key.clone());
                self.live.insert(id.clone());
                self.in_turn.insert(id.clone());
            }
            Event::Cancelled(id) => self.live.retain(|live| live != id),
            Event::NonBlocking(id) => self.in_turn.retain(|open| open != id),
            Event::Interrupted => self.live.retain(|id| !self.in_turn.contains(id)),
            Event::TurnComplete => self.in_turn.clear(),
            Event::SpeechStarted => self.speaking = true,
            Event::SpeechEnded => self.speaking = false,
            Event::Undone(key) => drop(self.committed.remove(key)),
            Event::Failed(job, _) => drop(self.jobs.remove(job)),
            _ => {}
        }
        let mut done = Vec::new();
        for action in self.guard.handle(self.now, event) {
            match &action {
                Action::Prepare { job, call } => {
                    assert!(self.jobs.insert(*job, self.keys[call].clone()).is_none())
                }
                Action::Commit(job) => {
                    assert!(
                        self.committed.insert(self.jobs.remove(job).unwrap()),
                        "a key committed twice"
                    );
                    assert!(!self.speaking, "a commit during speech");
                    if !self.commits_slowly {
                        done.push(Event::Committed(*job, job.0));
                    }
                }
                Action::Abort(job) => assert!(self.jobs.remove(job).is_some()),
                Action::Respond { call, .. } => {
                    assert!(
                        self.live.remove(call),
                        "{call} is dead or was answered before"
                    )
                }
                Action::HoldPlayback => assert!(!std::mem::replace(&mut self.held, true)),
                Action::ResumePlayback => assert!(std::mem::take(&mut self.held)),
                Action::Note(_) | Action::DropPlayback => {}
            }
            self.log.push(action);
        }
        done.into_iter().fold(self, Self::send)
    }

    /// A call for "tomorrow {time}" whose job is prepared at once, and whose turn stays open.
    fn blocking(&mut self, id: &str, time: &str) -> &mut Self {
        self.send(Event::Call {
            id: id.into(),
            key: time.into(),
            subject: format!("book slot tomorrow {time}"),
        })
        .prepare()
    }

    fn call(&mut self, id: &str, time: &str) -> &mut Self {
        self.blocking(id, time).send(Event::TurnComplete)
    }

    fn prepare(&mut self) -> &mut Self {
        let mut jobs: Vec<JobId> = self.jobs.keys().copied().collect();
        jobs.sort();
        jobs.into_iter().map(Event::Prepared).fold(self, Self::send)
    }

    fn say(&mut self, text: &str, ms: u64) -> &mut Self {
        self.send(Event::SpeechStarted)
            .wait(ms)
            .send(Event::Transcript(text.into()))
            .send(Event::SpeechEnded)
    }

    fn commits(&mut self) -> Vec<String> {
        let mut keys: Vec<String> = self.wait(60_000).committed.iter().cloned().collect();
        keys.sort();
        keys
    }

    fn responses(&self) -> Vec<(&str, Outcome<u64>)> {
        let mut all = Vec::new();
        for action in &self.log {
            if let Action::Respond { call, outcome } = action {
                all.push((call.as_str(), outcome.clone()));
            }
        }
        all
    }

    fn notes(&self) -> Vec<Status> {
        self.log
            .iter()
            .flat_map(|action| {
                if let Action::Note(note) = action {
                    &note.items[..]
                } else {
                    &[]
                }
            })
            .map(|(_, status)| *status)
            .collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_long_question_loses_no_booking() {
    assert_eq!(
        App::new()
            .call("a", "3pm")
            .wait(500)
            .say("What should I bring?", 12_000)
            .commits(),
        ["3pm"]
    );
}

#[test]
fn speech_that_yields_no_words_or_never_ends_commits_nothing_and_has_the_model_ask() {
    for ends in [true, false] {
        let mut app = App::new();
        app.call("a", "3pm")
            .send(Event::SpeechStarted)
            .wait(900)
            .send(if ends {
                Event::SpeechEnded
            } else {
                Event::Tick
            });
        assert_eq!(
            (app.commits(), app.notes()),
            (vec![], vec![Status::Unconfirmed])
        );
        app.send(Event::SpeechEnded)
            .send(Event::ModelSpoke)
            .send(Event::TurnComplete)
            .say("Yes.", 900);
        assert_eq!(app.call("b", "3pm").commits(), ["3pm"]);
    }
}

#[test]
fn a_transcript_that_breaks_off_is_given_time_to_go_on() {
    let mut app = App::new();
    app.call("a", "3pm")
        .send(Event::SpeechStarted)
        .wait(6000)
        .send(Event::Transcript("Okay,".into()));
    app.send(Event::SpeechEnded)
        .wait(150)
        .send(Event::Transcript(" stop.".into()));
    assert_eq!(app.commits(), NONE);
}

#[test]
fn words_that_come_a_few_at_a_time_are_one_utterance() {
    for (fragments, commits) in [
        (" Wait|,| what| should I| bring|?", vec!["3pm"]),
        (" No|,| don't| stop|.", vec!["3pm"]),
        (" Okay|,| thanks|.| Actually|,| stop|.", vec![]),
    ] {
        let mut app = App::new();
        app.call("a", "3pm").wait(1000);
        for fragment in fragments.split('|') {
            app.send(Event::Transcript(fragment.into())).wait(700);
        }
        assert_eq!(app.commits(), commits, "{fragments}");
    }
}

#[test]
fn an_interruption_leaves_a_non_blocking_call_to_be_answered() {
    let mut app = App::new();
    app.blocking("a", "3pm")
        .send(Event::NonBlocking("a".into()))
        .send(Event::ModelSpoke);
    app.send(Event::SpeechStarted)
        .send(Event::Interrupted)
        .say("Mm-hmm.", 300)
        .wait(5000);
    assert_eq!(
        (app.responses(), app.notes()),
        (vec![("a", Outcome::Committed(1))], vec![])
    );
}

#[test]
fn a_stop_ahead_of_its_call_counts_whichever_arrives_first() {
    assert_eq!(
        App::new()
            .send(Event::Typed(STOP.into()))
            .wait(1000)
            .call("a", "3pm")
            .commits(),
        NONE
    );
    assert_eq!(
        App::new()
            .say(&format!("Book 3pm. {STOP}"), 6000)
            .call("a", "3pm")
            .commits(),
        NONE
    );
    let mut app = App::new();
    app.send(Event::SpeechStarted)
        .wait(6000)
        .send(Event::SpeechEnded)
        .call("a", "3pm")
        .wait(2000);
    assert_eq!(
        app.send(Event::Transcript("Book 3pm. Actually,".into()))
            .wait(100)
            .send(Event::Transcript(" stop.".into()))
            .commits(),
        NONE
    );
}

#[test]
fn a_correction_commits_only_the_new_slot() {
    assert_eq!(
        App::new()
            .say("Book 3pm, no wait, 4pm", 3000)
            .call("a", "3pm")
            .call("b", "4pm")
            .commits(),
        ["4pm"]
    );
    assert_eq!(
        App::new()
            .call("a", "3pm")
            .say("The later one instead.", 3000)
            .call("b", "3pm")
            .call("c", "4pm")
            .commits(),
        ["4pm"]
    );
}

#[test]
fn a_cancelled_key_reopens_only_on_a_new_request() {
    let mut app = App::new();
    app.call("a", "3pm")
        .say(STOP, 3000)
        .call("b", "3pm")
        .wait(600)
        .send(Event::ModelSpoke)
        .send(Event::TurnComplete);
    assert_eq!(
        app.say("Okay, thanks.", 1000).call("c", "3pm").commits(),
        NONE
    );
    assert_eq!(
        app.say("Book it after all.", 2000)
            .call("d", "3pm")
            .commits(),
        ["3pm"]
    );
}

#[test]
fn a_repeat_gets_the_first_result_under_its_own_id_and_a_dead_id_gets_nothing() {
    let mut app = App::new();
    app.blocking("dead", "3pm")
        .send(Event::SpeechStarted)
        .send(Event::Interrupted)
        .say("Mm-hmm.", 300)
        .blocking("again", "3pm")
        .wait(5000)
        .call("late", "3pm");
    app.log
        .retain(|action| matches!(action, Action::Respond { .. }));
    assert_eq!(
        app.log,
        ["again", "late"].map(|call| Action::Respond {
            call: call.into(),
            outcome: Outcome::Committed(1)
        })
    );
}

#[test]
fn without_voice_activity_interrupted_is_the_user_unless_our_note_caused_it() {
    let mut app = App::new();
    app.blocking("a", "3pm")
        .wait(1000)
        .send(Event::Interrupted)
        .wait(3500)
        .send(Event::Transcript(STOP.into()))
        .wait(250);
    assert_eq!(app.notes(), [Status::Cancelled]);
    app.send(Event::Interrupted)
        .wait(600)
        .send(Event::ModelSpoke);
    assert!(!app.held);
    assert_eq!(app.commits(), NONE);
}

#[test]
fn a_reply_that_crosses_the_note_never_plays_nor_does_its_continuation() {
    let mut app = App::new();
    app.call("a", "3pm")
        .say(STOP, 3500)
        .wait(78)
        .send(Event::ModelSpoke)
        .send(Event::Interrupted)
        .send(Event::TurnComplete);
    app.wait(700).send(Event::ModelSpoke).wait(300).log.clear();
    assert!(app.held);
    app.send(Event::GenerationComplete)
        .wait(15)
        .send(Event::Interrupted)
        .wait(600)
        .send(Event::ModelSpoke);
    assert!(matches!(
        app.log[..],
        [
            Action::DropPlayback,
            Action::Note(_),
            Action::ResumePlayback
        ]
    ));
}

#[test]
fn an_undone_key_commits_again_only_on_a_new_request() {
    let mut app = App::new();
    assert_eq!(app.call("a", "3pm").commits(), ["3pm"]);
    assert_eq!(
        app.send(Event::Undone("3pm".into()))
            .call("b", "3pm")
            .commits(),
        NONE
    );
    assert_eq!(
        app.say("Book it after all.", 2000)
            .call("c", "3pm")
            .commits(),
        ["3pm"]
    );
    let expected = [
        ("a", Outcome::Committed(1)),
        ("b", Outcome::Cancelled),
        ("c", Outcome::Committed(2)),
    ];
    assert_eq!(app.responses(), expected);
}

#[test]
fn an_undo_takes_back_the_news_that_the_stop_came_too_late() {
    for (undone, notes) in [("3pm", vec![]), ("another key", vec![Status::TooLate])] {
        let mut app = App::new();
        // The note waits, because the model is still generating.
        app.call("a", "3pm")
            .wait(2000)
            .send(Event::ModelSpoke)
            .say(STOP, 900);
        app.send(Event::Undone(undone.into()))
            .send(Event::GenerationComplete)
            .wait(60_000);
        assert_eq!(app.notes(), notes);
        assert!(!app.held && app.guard.is_idle());
    }
}

#[test]
fn a_stop_during_a_slow_commit_aborts_nothing_and_gets_the_truth() {
    let job = JobId(1);
    for (ending, outcome, notes) in [
        (
            Event::Committed(job, 7),
            Outcome::Committed(7),
            vec![Status::TooLate],
        ),
        (
            Event::Failed(job, "full".into()),
            Outcome::Failed("full".into()),
            vec![],
        ),
    ] {
        let mut app = App {
            commits_slowly: true,
            ..App::new()
        };
        app.call("a", "3pm").wait(2000).say(STOP, 900).wait(5000);
        assert!(app.log.contains(&Action::Commit(job)) && !app.log.contains(&Action::Abort(job)));
        assert_eq!((app.responses(), app.notes()), (vec![], vec![]));
        app.send(ending);
        assert_eq!(
            (app.responses(), app.notes()),
            (vec![("a", outcome)], notes)
        );
    }
}

#[test]
fn a_repeat_during_a_slow_commit_waits_for_its_outcome() {
    let mut app = App {
        commits_slowly: true,
        ..App::new()
    };
    app.call("a", "3pm").wait(2000).call("b", "3pm").wait(5000);
    assert_eq!(app.responses(), []);
    app.send(Event::Committed(JobId(1), 7));
    assert_eq!(
        app.responses(),
        [("a", Outcome::Committed(7)), ("b", Outcome::Committed(7))]
    );
}

#[test]
fn an_app_can_bring_its_own_classifier() {
    let french = |utterance: &str, _: &str| {
        if utterance == "Arrête" {
            Intent::Stop
        } else {
            Intent::Neutral
        }
    };
    let commits = |text| {
        App::around(Guard::with_classifier(Config::default(), french))
            .call("a", "3pm")
            .say(text, 900)
            .commits()
    };
    assert_eq!((commits("Arrête").len(), commits("Stop").len()), (0, 1));
}

#[test]
fn memory_stays_bounded_over_a_long_conversation() {
    let mut app = App::new();
    let mut talk = |from: u32| {
        for n in from..from + 1500 {
            app.say("Book it, please.", 500)
                .call(&n.to_string(), &format!("room{n}"));
            app.say(if n % 2 == 0 { STOP } else { "Mm-hmm." }, 900)
                .wait(8000)
                .log
                .clear();
        }
        app.guard.footprint()
    };
    assert_eq!(talk(0), talk(1500));
}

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

    /// `App::send` checks one commit a key, none during speech, and no answer to a dead or answered call.
    #[test]
    fn the_promises_hold_in_any_order_of_events(events in prop::collection::vec((prop_oneof![0..5u64, 0..2000u64], any_event()), 0..60)) {
        // Without the cap, after which the guard rightly gives up on a user who talks on.
        let mut app = App::around(Guard::new(Config { longest_utterance: Duration::from_secs(200), ..Config::default() }));
        let mut stopped = HashSet::new();
        for (wait, event) in events {
            app.wait(wait);
            if event == Event::Typed(STOP.into()) {
                stopped.extend(app.jobs.keys().copied());
            }
            app.send(event);
        }
        app.send(Event::SpeechEnded).prepare().send(Event::TurnComplete).wait(400_000);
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

fn call_for(id: &str, key: &str) -> Event<u8> {
    Event::Call {
        id: id.into(),
        key: key.into(),
        subject: "book slot 3pm".into(),
    }
}

/// A guard whose first job, for the key `k`, has been told to commit and ended with `end`.
fn guard_after(end: Event<u8>) -> Guard<u8> {
    let mut guard = Guard::new(Config::default());
    for (second, event) in [
        (0, call_for("a", "k")),
        (2, Event::Prepared(JobId(1))),
        (3, end),
        (4, Event::TurnComplete),
    ] {
        let _ = guard.handle(Duration::from_secs(second), event);
    }
    guard
}

#[test]
fn a_key_whose_outcome_is_unknown_is_not_run_again_until_it_is_reconciled() {
    let mut guard = guard_after(Event::Unknown(JobId(1)));
    let mut at = |second, event| guard.handle(Duration::from_secs(second), event);
    at(5, Event::Typed("Book the 3pm slot again.".into()));
    let unknown = Action::Respond {
        call: "b".into(),
        outcome: Outcome::Unknown,
    };
    assert_eq!(at(6, call_for("b", "k")), [unknown]);
    at(7, Event::Undone("k".into()));
    at(8, Event::Typed("Book the 3pm slot.".into()));
    assert!(matches!(
        at(9, call_for("c", "k"))[..],
        [Action::Prepare { .. }]
    ));
}

#[test]
fn a_stop_does_not_withdraw_the_undo_that_it_asks_for() {
    let mut guard = guard_after(Event::Committed(JobId(1), 7));
    let mut at = |second, event| guard.handle(Duration::from_secs(second), event);
    at(5, Event::Typed("Stop!".into()));
    at(
        6,
        Event::Undo {
            id: "b".into(),
            key: "u".into(),
            subject: "release 3pm".into(),
            undoes: "k".into(),
        },
    );
    at(7, Event::Typed("Stop, I said.".into()));
    assert!(at(9, Event::Prepared(JobId(2))).contains(&Action::Commit(JobId(2))));
}
