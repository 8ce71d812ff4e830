//! Echo, missing voice detection, words that cannot be placed, and a classifier that takes time.

use super::*;

const REQUEST: &str = "Book me 3pm tomorrow.";

/// A held job, while the model says `words`.
fn while_the_model_says(words: &str) -> App {
    let mut app = App::new();
    app.say(REQUEST, 2000).call("a", "3pm").wait(600);
    app.send(Event::ModelSaid(words.into())).wait(200);
    app
}

#[test]
fn the_models_own_words_are_not_the_users() {
    let said = "I am booking that now, and you can say stop or cancel it at any time.";
    for (heard, commits) in [
        ("you can say stop or cancel it", vec!["3pm"]),
        ("booking that", vec!["3pm"]),
        ("I am booking that now. No, stop.", vec![]),
        ("Cancel it.", vec![]),
        ("Stop.", vec![]),
    ] {
        let mut app = while_the_model_says(said);
        assert_eq!(app.say(heard, 1400).commits(), commits, "{heard}");
    }
}

#[test]
fn a_sound_with_no_words_is_an_echo_only_if_it_is_brief_and_over_the_speaker() {
    for (speaker_plays, length, commits) in [
        (true, 1400, vec!["3pm"]),
        (true, 4000, vec![]),
        (false, 1400, vec![]),
    ] {
        let mut app = App::new();
        app.say(REQUEST, 2000).call("a", "3pm").wait(600);
        if speaker_plays {
            app.send(Event::ModelSpoke);
        }
        app.send(Event::SpeechStarted).wait(length);
        assert_eq!(app.send(Event::SpeechEnded).commits(), commits);
    }
}

#[test]
fn an_interruption_right_behind_the_request_holds_until_its_own_words_come() {
    for (words, commits) in [(STOP, vec![]), ("Mm-hmm.", vec!["3pm"])] {
        let mut app = App::new();
        app.send(Event::Transcript(REQUEST.into()))
            .blocking("a", "3pm")
            .wait(150)
            .send(Event::Interrupted)
            .wait(8000);
        assert!(app.committed.is_empty());
        assert_eq!(app.send(Event::Transcript(words.into())).commits(), commits);
    }
}

#[test]
fn words_that_the_model_takes_for_a_request_need_not_be_understood() {
    for words in [
        "The usual for my knee.",
        "Quiero una cita mañana.",
        "明日の午後にお願いします。",
    ] {
        assert_eq!(
            App::new().say(words, 900).call("a", "3pm").commits(),
            ["3pm"]
        );
    }
}

#[test]
fn a_yes_brings_a_withdrawn_request_back_once_the_model_has_asked_about_it() {
    for (reply, commits) in [
        ("It is not booked.", vec![]),
        ("Shall I book it after all?", vec!["3pm"]),
    ] {
        let mut app = App::new();
        app.call("a", "3pm").say(STOP, 900).wait(600);
        app.send(Event::ModelSaid(reply.into()))
            .send(Event::TurnComplete)
            .wait(3000);
        assert_eq!(
            app.say("Yes, please.", 900).call("b", "3pm").commits(),
            commits
        );
    }
}

#[test]
fn nothing_commits_while_a_slow_classifier_thinks_and_no_answer_counts_as_doubt() {
    for (answer, commits, notes) in [
        (Some(Intent::Neutral), vec!["3pm"], vec![]),
        (Some(Intent::Stop), vec![], vec![Status::Cancelled]),
        (None, vec![], vec![Status::HandedBack]),
    ] {
        let mut app = App::around(Guard::with_slow_classifier(Config::default()));
        app.call("a", "3pm").say("Hmm?", 900).wait(4000);
        assert!(app.committed.is_empty());
        let asked = Action::Classify {
            question: QuestionId(1),
            utterance: "Hmm?".into(),
            subject: "book slot tomorrow 3pm".into(),
        };
        assert!(app.log.contains(&asked));
        if let Some(intent) = answer {
            app.send(Event::Classified(QuestionId(1), intent));
        }
        assert_eq!(app.commits(), commits);
        assert_eq!(app.notes(), notes);
    }
}

#[test]
fn a_slow_classifier_also_reads_the_stop_that_came_ahead_of_the_call() {
    let mut app = App::around(Guard::with_slow_classifier(Config::default()));
    app.say("Arrête.", 900).call("a", "3pm").wait(2000);
    app.send(Event::Classified(QuestionId(1), Intent::Stop));
    assert_eq!(app.responses(), [("a", Outcome::Cancelled)]);
}

#[test]
fn where_words_come_in_fragments_a_whole_sentence_may_be_only_the_first() {
    let mut app = App::new();
    app.send(Event::Transcript("Book 3pm".into()))
        .send(Event::Transcript(" tomorrow.".into()))
        .wait(1500);
    app.call("a", "3pm").say("Okay.", 3000).wait(600);
    assert_eq!(app.send(Event::Transcript(" Stop.".into())).commits(), NONE);
}

#[test]
fn the_end_of_one_transcript_is_not_the_words_of_whoever_interrupted_it() {
    let mut app = App::new();
    app.send(Event::Transcript("Book me the 3pm slot, ".into()));
    app.blocking("a", "3pm").wait(500).send(Event::Interrupted);
    app.send(Event::Transcript("please.".into())).wait(3500);
    app.send(Event::Transcript(STOP.into()));
    assert_eq!(app.commits(), NONE);
}

#[test]
fn a_yes_to_another_time_is_handed_back_and_not_taken_for_an_objection() {
    let mut app = App::new();
    app.call("a", "3pm").wait(500);
    app.say("Yes, go ahead with 4pm after all.", 500).wait(1000);
    assert_eq!(app.notes(), [Status::HandedBack]);
}

#[test]
fn a_transcript_on_the_heels_of_a_call_is_the_one_that_drew_it() {
    for (words, commits) in [("Book 3pm for my sister.", &["3pm"][..]), (STOP, &[])] {
        let mut app = App::new();
        app.call("a", "3pm").send(Event::Transcript(words.into()));
        assert_eq!(app.commits(), commits);
    }
}

#[test]
fn with_no_voice_detection_a_call_is_not_refused_ahead_of_its_words() {
    for (words, commits) in [("Book 3pm after all.", &["3pm"][..]), ("", &[])] {
        let mut app = App::new();
        app.send(Event::Transcript(STOP.into())).wait(5000);
        app.call("a", "3pm").send(Event::Transcript(words.into()));
        assert_eq!(app.prepare().commits(), commits);
        assert_eq!(app.responses().len(), 1);
    }
}
