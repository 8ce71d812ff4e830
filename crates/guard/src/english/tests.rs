use super::asking::{Times, times};
use crate::{Classifier, English, Intent};

fn check(subject: &str, rows: &[(Intent, &str)]) {
    for (expected, utterances) in rows {
        for utterance in utterances.split('|') {
            let read = English.classify(utterance, subject);
            assert_eq!(read, *expected, "{utterance}");
        }
    }
}

#[test]
fn english_knows_a_plain_stop_and_what_is_surely_harmless() {
    use Intent::*;
    let stops = "Stop!|Actually, stop, don't book it.|Never mind.|Sorry, please cancel that.|\
        Do not book that|I’ve changed my mind|Well, um. Wait. Maybe don't book it.|Can you cancel that?|\
        Book me the 3:00 p.m. slot tomorrow, please. Actually, stop.|Cancel it, that's fine.|\
        Stop. And also book 11am.|Stop. My sister has the car.";
    let corrections = "Book 3pm, no wait, 4pm|No, wait. Make it 4pm instead.|Not 3pm, 4pm.|4pm instead of 3|\
        No, wait. Make it 4pm instead. Uh-huh, okay.";
    let requests = "Don't stop|No, don't cancel, keep going|Book the 3pm slot after all.|\
        Stop. Actually, go ahead.|Book me the 3:00 p.m. slot tomorrow, please.";
    let assent = "Mm-hmm.|Uh-huh, okay.|yes please|Great, thanks!|No problem|That's what I wanted.|\
        Thank you for sorting that out.";
    let asides = "While you do that, what should I bring to the appointment?|Did you book it?|\
        Could you give me their address?|And also book 11am.";
    check(
        "book slot tomorrow 3pm",
        &[
            (Stop, stops),
            (Replace, corrections),
            (Change, "Make it the later one instead."),
            (Request, requests),
            (Agree, assent),
            (Neutral, asides),
            (Another, "And another one, please.|Same again."),
        ],
    );
}

#[test]
fn english_leaves_all_else_to_the_model() {
    let lines = "Wait.|Hmm, I'm not sure.|Is 4pm free?|Arrête|Unbook it.|Is it okay if I cancel?||No.|\
        Stop, I'll book it myself.|Stop calling me.|Cancel my gym membership.|What about Friday?|\
        Do you have anything later?|Can I go to Leeds?|No, for 3.|I have a three o'clock.|Thanks for nothing.|\
        Yes, the other one.|Don't forget the reminder.|Give me a minute.|What are you doing?";
    for line in lines.split('|') {
        let read = English.classify(line, "book slot tomorrow 3pm");
        assert!(
            matches!(read, Intent::Unsure | Intent::Unplaced),
            "{line}: {read:?}"
        );
    }
}

#[test]
fn english_reads_a_request_to_cancel_as_a_request() {
    use Intent::*;
    check(
        "cancel order 1234",
        &[
            (Request, "Cancel my order 1234, please.|Yes, cancel it."),
            (
                Stop,
                "Wait, stop. Don't cancel it.|Don't cancel it.|No, keep the order.",
            ),
            (Unplaced, "Cancel that."),
        ],
    );
}

#[test]
fn english_finds_no_other_wish_in_the_number_of_an_id_or_a_date() {
    assert!(
        !English
            .classify("No, eleven.", "book visit fri-1100")
            .objects()
    );
    assert!(
        English
            .classify("Cancel the 11am.", "book visit fri-1100")
            .objects()
    );
    let read = |date| English.classify("No, make it 25 instead.", &format!("book table {date} 2"));
    assert!(read("2027-01-24").objects() && !read("2027-01-25").objects());
}

#[test]
fn a_count_is_one_that_the_arguments_do_not_carry() {
    for (words, subject, expected) in [
        (
            "Could I have two ketchups?",
            "add item ketchup",
            Some(Times::InAll(2)),
        ),
        ("Three cups of tea.", "add item tea", Some(Times::InAll(3))),
        ("A couple of teas.", "add item tea", Some(Times::InAll(2))),
        ("Two more teas.", "add item tea", Some(Times::More(2))),
        ("Send it again.", "send text", Some(Times::More(1))),
        ("Two ketchups.", "add item ketchup 2", None),
        ("Two burgers and a tea.", "add item tea", None),
        ("Book a table for two guests.", "book table guests", None),
        ("Book the 3 pm slots.", "book slot", None),
        ("I have another question.", "add item tea", None),
        ("Just a second.", "add item tea", None),
        ("I don't want another tea.", "add item tea", None),
    ] {
        assert_eq!(times(words, subject), expected, "{words}");
    }
}
