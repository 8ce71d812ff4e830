use crate::{Classifier, English, Intent};

const SUBJECT: &str = "book slot tomorrow 3pm";

#[test]
fn english_tells_a_stop_from_what_only_looks_like_one() {
    use Intent::*;
    for (expected, utterances) in [
        (
            Stop,
            "Stop!|Actually, stop, don't book it.|Never mind.|Sorry, please cancel that.|Do not book that|I’ve changed my mind",
        ),
        (
            Stop,
            "Well, um. Wait. Maybe don't book it.|Can you cancel that?|Book me the 3:00 p.m. slot tomorrow, please. Actually, stop.",
        ),
        (
            Stop,
            "Cancel it if you can.|If possible cancel it.|Cancel it, that's fine.|If I can still stop it, please do.",
        ),
        (
            Unsure,
            "I want it cancelled.|Why go on when I told you not to?|Unbook it.|Is it okay if I cancel?|Stop, I'll book it myself.|Cancel it, go on with my question.",
        ),
        (
            Request,
            "Wait, no, that's fine.|I don't have long, so book me 3pm tomorrow.|Stop. No, book it after all.",
        ),
        (Agree, "Mm-hmm.|Uh-huh, okay.|yes please|Great, thanks!"),
        (
            Neutral,
            "Don't forget to send a reminder|While you do that, what should I bring to the appointment?|No problem",
        ),
        (
            Neutral,
            "Wait, what should I bring?|Can I cancel later if I need to?|Is there a bus stop nearby?|Did you book it?",
        ),
        (
            Request,
            "Don't stop|No, don't cancel, keep going|Book the 3pm slot after all.|Stop. Actually, go ahead.|Book 4pm, no wait, 3pm",
        ),
        (
            Request,
            "Book me the 3:00 p.m. slot tomorrow, please.|Book 3pm and 4pm tomorrow.",
        ),
        (
            Replace,
            "Book 3pm, no wait, 4pm|No, wait. Make it 4pm instead.|Not 3pm, 4pm.|Cancel the 3pm and book 4pm|4pm instead of 3",
        ),
        (Change, "Make it the later one instead.|Actually, Friday."),
        (
            Unsure,
            "Wait.|Hold on|Hmm, I'm not sure.|Is 4pm free?|Arrête|",
        ),
    ] {
        for utterance in utterances.split('|') {
            assert_eq!(
                English.classify(utterance, SUBJECT),
                expected,
                "{utterance}"
            );
        }
    }
    for utterance in [
        "Book 3pm, no wait, 4pm",
        "No, wait. Make it 4pm instead.",
        "Not 3pm, 4pm.",
        "Cancel the 3pm and book 4pm",
    ] {
        for subject in ["book slot tomorrow 4pm", "book_slot 2027-01-03T16:00"] {
            assert!(
                matches!(English.classify(utterance, subject), Request | Change),
                "{utterance} for {subject}"
            );
        }
    }
}

#[test]
fn english_reads_a_request_to_cancel_as_a_request() {
    use Intent::*;
    for (utterance, expected) in [
        ("Cancel my order 1234, please.", Request),
        ("Yes, cancel it.", Request),
        ("Wait, stop. Don't cancel it.", Stop),
        ("Don't cancel it.", Stop),
        ("No, keep the order.", Stop),
        ("Cancel that.", Unsure),
    ] {
        assert_eq!(
            English.classify(utterance, "cancel order 1234"),
            expected,
            "{utterance}"
        );
    }
}

#[test]
fn english_finds_no_other_wish_in_the_number_of_an_id() {
    let read = |utterance| English.classify(utterance, "book visit fri-1100");
    assert!(!read("Eleven suits me. Please book that.").objects());
    assert!(read("No, wait, 9:30 instead.").objects());
    assert_eq!(read("Cancel the 11am."), Intent::Stop);
    assert_eq!(
        English.classify("No wait, table 9.", "book table t-9"),
        Intent::Request
    );
}

#[test]
fn english_knows_a_dates_day_from_the_other_numbers() {
    let correction = "No, wait. Make it January 25 instead.";
    let intents = ["2027-01-24", "2027-01-25"]
        .map(|date| English.classify(correction, &format!("book table {date} 2")));
    assert_eq!(intents, [Intent::Replace, Intent::Change]);
}

#[test]
fn english_keeps_a_correction_apart_from_what_follows_it() {
    let of = |utterance, time| English.classify(utterance, &format!("book slot tomorrow {time}"));
    let with_assent = "No, wait. Make it 4pm instead. Uh-huh, okay.";
    assert_eq!(of(with_assent, "3pm"), Intent::Replace);
    assert_eq!(of(with_assent, "4pm"), Intent::Request);
    let with_an_order = "No, wait. Make it 4pm instead. And also book tomorrow 11am.";
    assert_eq!(of(with_an_order, "3pm"), Intent::Replace);
    assert_eq!(of(with_an_order, "4pm"), Intent::Request);
    assert_eq!(of(with_an_order, "11am"), Intent::Request);
    for stop in [
        "Cancel that. Also book me something tomorrow.",
        "Cancel that. Book me something tomorrow.",
        "Stop. And also book 11am.",
        "Book 4pm, and also book 3pm. No, stop.",
    ] {
        assert!(of(stop, "3pm").objects(), "{stop}");
    }
}
