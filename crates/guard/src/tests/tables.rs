//! The two tables, row by row.

use super::*;

impl App {
    /// The user asks, the model calls, and the model says that it is done.
    fn round(&mut self, words: &str, time: &str) -> &mut Self {
        let id = format!("call-{}", self.keys.len());
        self.may_repeat = true;
        self.say(words, 900).call(&id, time).wait(2000);
        self.model_says("Done.")
    }

    pub(super) fn model_says(&mut self, words: &str) -> &mut Self {
        self.wait(600).send(Event::ModelSaid(words.into()));
        self.send(Event::TurnComplete).wait(2000)
    }

    fn runs(&self) -> usize {
        let is_a_commit = |action: &&Action<u64>| matches!(action, Action::Commit(_));
        self.log.iter().filter(is_a_commit).count()
    }

    fn last_response(&self) -> Outcome<u64> {
        self.responses().pop().unwrap().1
    }
}

#[test]
fn a_request_runs_again_once_the_user_has_asked_since_another_write() {
    for (question, words, runs) in [
        ("Done.", "Put it back to how it was.", 3),
        ("Back to 3pm, then?", "Yes.", 3),
        ("Please confirm: 3pm.", "That is right.", 3),
        ("Done.", "Yes, thanks.", 2),
        ("Anything else?", "Uh-huh.", 2),
        ("Done.", "Did you get that? Book 3pm.", 2),
    ] {
        let mut app = App::new();
        app.round("Book 3pm.", "3pm").round("Book 4pm.", "4pm");
        assert_eq!(
            app.model_says(question).round(words, "3pm").runs(),
            runs,
            "{words}"
        );
    }
}

#[test]
fn any_other_repeat_is_told_so_and_runs_if_the_model_insists_and_the_user_has_asked() {
    for (words, runs) in [
        ("Book 3pm.", 2),
        ("Thanks.", 1),
        ("Where is it?", 1),
        ("Also get me a taxi.", 1),
    ] {
        let mut app = App::new();
        app.round("Book 3pm.", "3pm").round(words, "3pm");
        assert_eq!(app.last_response(), Outcome::Repeated(1));
        assert_eq!(
            app.call("insists", "3pm").wait(2000).runs(),
            runs,
            "{words}"
        );
    }
}

#[test]
fn two_repeats_that_come_together_do_not_insist() {
    let mut app = App::new();
    app.round("Book 3pm.", "3pm").say("Book 3pm.", 900);
    assert_eq!(app.call("b", "3pm").call("c", "3pm").wait(5000).runs(), 1);
}

#[test]
fn what_did_not_plainly_succeed_runs_again_only_if_the_user_says_to_try_again() {
    for (ending, question, words, runs) in [
        (Ending::Failed, "Sorry.", "Okay.", 2),
        (Ending::Unclear, "Sorry.", "Please try again.", 2),
        (Ending::Unclear, "Shall I try again?", "Sure.", 2),
        (Ending::Unclear, "Anything else?", "Sure.", 1),
        (Ending::Succeeded, "Done.", "Please try again.", 1),
        (Ending::Unknown, "Sorry.", "Please try again.", 1),
    ] {
        let mut app = App::new();
        app.commits_slowly = true;
        app.call("a", "3pm").wait(2000);
        app.send(Event::Returned(JobId(1), 7, ending));
        assert_eq!(app.last_response(), Outcome::Returned(7, ending));
        let ran = app.model_says(question).round(words, "3pm").runs();
        assert_eq!(ran, runs, "{ending:?}, {words}");
    }
}

#[test]
fn a_note_quotes_a_result_and_adds_no_outcome_of_its_own() {
    let mut app = App::new();
    app.commits_slowly = true;
    app.call("a", "3pm")
        .wait(2000)
        .send(Event::Connected { resumed: false });
    app.send(Event::Receipt(JobId(1), "\"That is taken.\"".into()));
    app.send(Event::Returned(JobId(1), 7, Ending::Unclear));
    let Some(Action::Note(note)) = app.log.last() else {
        panic!("no note")
    };
    let quoted = "(book slot tomorrow 3pm) returned this ({\"result\": \"That is taken.\"}). Tell";
    assert!(note.to_string().contains(quoted), "{note}");
}

#[test]
fn later_words_that_are_neither_a_stop_nor_harmless_hand_the_call_back_and_the_next_goes_on() {
    for words in [
        "I need to talk to my partner first.",
        "I've got the school run at three.",
        "That's fine. My boss just walked in.",
        "Wait.",
        "And get me a taxi.",
        "Sí, vale, gracias.",
        "ちょっと待って。",
    ] {
        let mut app = App::new();
        app.call("a", "3pm").say(words, 900).wait(1500);
        assert_eq!(app.responses(), [("a", Outcome::HandedBack(words.into()))]);
        assert_eq!((app.runs(), app.notes()), (0, vec![Status::HandedBack]));
        assert_eq!(app.call("b", "3pm").commits(), ["3pm"]);
        assert_eq!(app.notes().len(), 1);
    }
}

#[test]
fn a_stop_after_a_hand_back_cancels_the_request() {
    let mut app = App::new();
    app.call("a", "3pm").say("Wait.", 900).say("Stop.", 900);
    assert_eq!(app.call("b", "3pm").commits(), NONE);
    assert_eq!(app.last_response(), Outcome::Cancelled);
}

#[test]
fn words_ahead_of_the_call_stop_it_only_if_they_are_plainly_about_it() {
    let stopped = Outcome::Cancelled;
    let handed_back = |words: &str| Outcome::HandedBack(words.into());
    for (words, outcome) in [
        ("Book 3pm. No, stop.", stopped.clone()),
        ("Don't book it.", stopped),
        (
            "Never mind. Get me the early one.",
            handed_back("Never mind. Get me the early one."),
        ),
        ("Cancel the booking.", handed_back("Cancel the booking.")),
        ("No, make it 3pm.", Outcome::Committed(1)),
        ("No thanks, that's everything.", Outcome::Committed(1)),
        ("Stop calling me.", Outcome::Committed(1)),
        ("I'm not sure. Wait.", Outcome::Committed(1)),
    ] {
        let mut app = App::new();
        app.model_says("How can I help?")
            .say(words, 900)
            .call("a", "3pm");
        assert_eq!(app.wait(3000).last_response(), outcome, "{words}");
    }
}

#[test]
fn words_that_do_not_name_a_cancelled_request_reopen_it_only_once_the_model_has_asked() {
    let mut app = App::new();
    app.call("a", "3pm")
        .say(STOP, 900)
        .model_says("Not booked.");
    assert_eq!(
        app.say("Go on then, my treat.", 900)
            .call("b", "3pm")
            .commits(),
        NONE
    );
    assert_eq!(app.call("c", "3pm").commits(), NONE);
    app.model_says("Do you still want it?").say("Yes.", 500);
    assert_eq!(app.call("d", "3pm").commits(), ["3pm"]);
}

#[test]
fn the_sound_of_a_reply_that_asked_nothing_is_no_question_either() {
    let mut app = App::new();
    app.model_says("One moment.").say("Book 3pm.", 900);
    app.send(Event::ModelSpoke)
        .call("a", "3pm")
        .say("Sure.", 500);
    app.wait(3000).call("b", "3pm").wait(3000).call("c", "3pm");
    assert_eq!(app.commits(), ["3pm"]);
}

#[test]
fn jobs_go_in_the_order_in_which_they_were_ready_and_keep_their_distance() {
    let mut app = App::new();
    app.commits_slowly = true;
    app.call("a", "3pm")
        .wait(400)
        .call("b", "4pm")
        .say("Mm-hmm.", 5000);
    assert_eq!(app.wait(390).runs(), 1);
    assert_eq!(app.wait(10).log.last(), Some(&Action::Commit(JobId(2))));
}

#[test]
fn a_question_between_a_stop_and_the_call_has_the_model_ask() {
    let mut app = App::new();
    app.say(STOP, 900).model_says("Just a moment.");
    app.say("What should I bring?", 900).call("a", "3pm");
    let outcome = app.wait(3000).last_response();
    assert_eq!(outcome, Outcome::Unconfirmed);
}

#[test]
fn a_write_that_failed_as_it_was_stopped_is_not_tried_again() {
    let mut app = App::new();
    app.call("a", "3pm").send(Event::SpeechStarted).wait(500);
    app.send(Event::Failed(JobId(1), "busy".into()));
    app.say(STOP, 500).model_says("It failed.");
    app.say("Thanks.", 900).wait(30_000).call("b", "3pm");
    assert_eq!(app.commits(), NONE);
}

#[test]
fn to_take_back_a_stop_that_came_too_late_asks_for_no_second_write() {
    let mut app = App::new();
    app.call("a", "3pm").wait(2000).say(STOP, 900);
    app.model_says("It was booked already.").call("b", "3pm");
    app.say("Go ahead after all, and book 3pm.", 900);
    assert_eq!(app.call("c", "3pm").commits(), ["3pm"]);
}

#[test]
fn a_request_for_another_time_asks_for_no_repeat_of_this_one() {
    let mut app = App::new();
    app.call("a", "3pm").wait(2000).call("b", "4pm").wait(2000);
    app.say("Book 10am too.", 900).call("c", "3pm");
    assert_eq!(app.commits(), ["3pm", "4pm"]);
}
