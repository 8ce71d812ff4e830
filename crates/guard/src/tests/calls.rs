//! Holding, deduplicating and answering calls.

use super::*;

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
        (" Oh|,| what| should I| bring|?", vec!["3pm"]),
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
            .say("Make it the later one instead.", 3000)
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
        .call("late", "3pm")
        .wait(100);
    let expected = [
        ("again", Outcome::Committed(1)),
        ("late", Outcome::Repeated(1)),
    ];
    assert_eq!(app.responses(), expected);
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
            vec![Status::Failed],
        ),
    ] {
        let mut app = App {
            commits_slowly: true,
            ..App::new()
        };
        app.call("a", "3pm").wait(2000).say(STOP, 900).wait(5000);
        assert!(app.log.contains(&Action::Commit(job)) && !app.log.contains(&Action::Abort(job)));
        assert!(app.held);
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

#[test]
fn a_failure_that_the_model_never_got_answers_its_next_call_and_the_one_after_runs() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::SpeechStarted);
    app.send(Event::Cancelled("a".into()));
    let job = *app.jobs.keys().next().unwrap();
    app.send(Event::Failed(job, "down".into()));
    app.say("Please book tomorrow 3pm.", 1000).call("b", "3pm");
    assert_eq!(app.responses(), [("b", Outcome::Failed("down".into()))]);
    assert_eq!(app.wait(900).call("c", "3pm").commits(), ["3pm"]);
}

#[test]
fn news_is_told_again_if_its_reply_was_dropped_before_it_played() {
    let mut app = App::new();
    app.commits_slowly = true;
    app.blocking("a", "3pm").wait(2000).send(Event::Interrupted);
    app.send(Event::Transcript("Thanks.".into())).wait(500);
    app.call("b", "11am").say("Wait.", 500).wait(1000);
    app.send(Event::ModelSpoke).send(Event::GenerationComplete);
    assert_eq!(app.notes(), [Status::HandedBack]);
    app.send(Event::Committed(JobId(1), 1));
    assert_eq!(app.notes()[1..], [Status::HandedBack, Status::Committed]);
}

#[test]
fn a_failure_while_the_user_speaks_keeps_the_speaker_held_for_a_note() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::SpeechStarted).wait(500);
    app.send(Event::Failed(JobId(1), "busy".into()));
    assert!(app.held);
    app.say(STOP, 500).wait(300);
    assert_eq!(app.notes(), [Status::Failed]);
}

#[test]
fn a_stray_turn_with_no_words_is_not_the_rest_of_a_reply_that_was_cut() {
    let mut app = App::new();
    app.call("a", "3pm").say(STOP, 3500).wait(10);
    app.send(Event::ModelSaid("Your booking".into()));
    app.send(Event::Interrupted).send(Event::TurnComplete);
    app.wait(300).send(Event::ModelSpoke);
    app.wait(300).send(Event::TurnComplete);
    assert_eq!(app.notes(), [Status::Cancelled]);
    app.model_says("went through.");
    assert_eq!(app.notes(), [Status::Cancelled; 2]);
}

#[test]
fn newer_news_waits_out_a_reply_that_crossed_the_note_before() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::SpeechStarted).wait(500);
    app.send(Event::Failed(JobId(1), "busy".into()));
    app.say(STOP, 500).wait(30).send(Event::ModelSpoke);
    app.send(Event::Interrupted).wait(300).call("b", "3pm");
    app.wait(800).send(Event::ModelSpoke);
    assert!(app.held);
    app.send(Event::GenerationComplete);
    assert_eq!(app.notes(), [Status::Failed, Status::Cancelled]);
}
