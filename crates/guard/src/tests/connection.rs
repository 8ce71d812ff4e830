//! A lost connection, and the way back.

use super::*;

#[test]
fn an_outcome_waits_for_the_connection_and_goes_by_id_only_to_the_same_session() {
    for (resumed, responses, notes) in [
        (true, vec![("a", Outcome::Committed(1))], vec![]),
        (false, vec![], vec![Status::Committed]),
    ] {
        let mut app = App::new();
        assert_eq!(
            app.call("a", "3pm").send(Event::Disconnected).commits(),
            ["3pm"]
        );
        assert_eq!((app.responses(), app.notes()), (vec![], vec![]));
        app.send(Event::Connected { resumed }).wait(60_000);
        assert_eq!((app.responses(), app.notes()), (responses, notes));
    }
}

#[test]
fn a_response_goes_out_again_unless_the_server_has_spoken_since() {
    for (server_spoke, responses) in [(true, 1), (false, 2)] {
        let mut app = App::new();
        app.call("a", "3pm").wait(2500);
        if server_spoke {
            app.send(Event::ModelSpoke);
        }
        app.live.insert("a".into());
        app.send(Event::Disconnected)
            .send(Event::Connected { resumed: true });
        assert_eq!(app.responses().len(), responses);
    }
}

#[test]
fn a_note_into_a_dead_link_goes_out_again_however_late_that_is_found() {
    let mut app = App::new();
    app.blocking("a", "3pm")
        .send(Event::Interrupted)
        .say("Mm-hmm.", 300)
        .wait(40_000)
        .send(Event::Connected { resumed: true });
    assert_eq!(app.notes(), [Status::Committed; 2]);
}

#[test]
fn a_response_on_which_the_server_keeps_closing_becomes_a_note() {
    let mut app = App::new();
    app.call("a", "3pm").wait(1500);
    for _ in 0..3 {
        app.live.insert("a".into());
        app.send(Event::Connected { resumed: true });
    }
    assert_eq!(app.responses().len(), 2);
    assert_eq!(app.notes().first(), Some(&Status::Committed));
}

#[test]
fn a_response_that_crossed_its_cancellation_is_followed_by_a_note() {
    let mut app = App::new();
    app.call("a", "3pm")
        .wait(1500)
        .send(Event::Cancelled("a".into()));
    assert_eq!(app.notes(), [Status::Committed]);
}

#[test]
fn harmless_words_do_not_stand_in_for_those_that_a_drop_took() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::SpeechStarted).wait(1000);
    app.send(Event::Disconnected).wait(500);
    app.send(Event::Connected { resumed: true });
    app.say("What should I bring?", 1000);
    assert_eq!(app.commits(), NONE);
}

#[test]
fn the_start_of_a_transcript_does_not_stand_for_the_rest_that_a_drop_took() {
    let mut app = App::new();
    app.say("Book me ", 4000).call("a", "3pm").wait(100);
    app.send(Event::Disconnected).wait(500);
    app.send(Event::Connected { resumed: true });
    assert_eq!(app.commits(), NONE);
    assert_eq!(app.responses(), [("a", Outcome::Unconfirmed)]);
}

#[test]
fn the_reply_to_a_note_that_a_fresh_call_crossed_never_plays() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::Cancelled("a".into()));
    app.wait(3000);
    assert_eq!(app.notes(), [Status::Unconfirmed]);
    app.call("b", "3pm").wait(800).send(Event::ModelSpoke);
    app.send(Event::GenerationComplete);
    assert!(app.held);
    assert_eq!(app.commits(), ["3pm"]);
    assert_eq!(app.notes(), [Status::Unconfirmed, Status::Committed]);
}

#[test]
fn earlier_words_do_not_stand_in_for_those_that_a_drop_took() {
    let mut app = App::new();
    app.say("Book me ", 2000).call("a", "3pm");
    app.send(Event::Transcript("3pm.".into())).wait(500);
    app.send(Event::SpeechStarted).wait(2000);
    app.send(Event::SpeechEnded).send(Event::Disconnected);
    assert_eq!(app.commits(), NONE);
}

#[test]
fn speech_over_the_speaker_whose_words_a_drop_took_is_no_echo() {
    let mut app = App::new();
    app.say("Book me 3pm.", 2000).call("a", "3pm");
    app.send(Event::ModelSpoke).send(Event::SpeechStarted);
    app.wait(2000).send(Event::SpeechEnded);
    app.send(Event::Disconnected);
    assert_eq!(app.commits(), NONE);
}

#[test]
fn a_failure_that_goes_again_does_not_follow_the_success_of_the_next_try() {
    let mut app = App::new();
    app.call("a", "3pm");
    app.send(Event::Failed(JobId(1), "busy".into()));
    app.say("Book 3pm.", 100).call("b", "3pm");
    app.send(Event::Disconnected).wait(3000);
    app.live.insert("a".into());
    app.send(Event::Connected { resumed: true });
    let order: Vec<&str> = app.responses().iter().map(|(id, _)| *id).collect();
    assert_eq!(order, ["a", "a", "b"]);
}

#[test]
fn a_resumed_model_that_the_user_speaks_to_is_not_heard_until_its_job_has_ended() {
    let mut app = App::new();
    app.commits_slowly = true;
    app.call("a", "3pm").wait(2000);
    app.send(Event::Connected { resumed: true })
        .say("Uh-huh.", 900);
    assert!(app.wait(900).held);
    app.send(Event::Committed(JobId(1), 1));
    assert_eq!(app.notes(), [Status::Committed]);
}

#[test]
fn a_new_session_hears_of_the_question_that_the_old_one_left_open() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::Cancelled("a".into()));
    app.wait(4000).model_says("Do you still want it?");
    app.send(Event::Disconnected);
    app.send(Event::Connected { resumed: false });
    assert_eq!(app.notes(), [Status::Unconfirmed; 2]);
}
