//! What the emulator's chat model makes of a history.

use std::time::Duration;

use serde_json::json;

use super::scenario;
use crate::clock::ClockKind;
use crate::conversation::parts::{Asked, Chat, Item, Part, Told, body_of};
use crate::conversation::{Call, Declaration};
use crate::emulator::cascade::{Cascade, Output};
use crate::emulator::profile::Profiles;
use crate::emulator::{Emulator, PhraseBook};

const REQUEST: &str = "Book me the 3pm slot tomorrow, please.";
const STOP: &str = "Actually, stop. Don't book it.";

fn answer_to(items: &[Item]) -> String {
    ask(&mut cascade(), items)
}

fn cascade() -> Cascade {
    let scenario = scenario("A");
    let mut book = PhraseBook::default();
    book.learn(&scenario);
    let (profiles, standing) = (
        Profiles::load(None).unwrap().into(),
        scenario.faults.lower(),
    );
    Emulator::new(profiles, standing, book, 1, ClockKind::Virtual, drop).cascade()
}

/// Its words, the tools that it calls, or the status of its refusal.
fn ask(cascade: &mut Cascade, items: &[Item]) -> String {
    let chat = Chat {
        items: items.to_vec(),
        tools: vec![Declaration {
            name: "book_slot".into(),
            parameters: json!({"type": "object", "properties": {"slot": {"type": "string"}}}),
            ..Default::default()
        }],
        ..Chat::default()
    };
    cascade.open(0, Part::Mind, false);
    cascade.handle(Duration::ZERO, 0, String::new(), Asked::Think(chat.into()));
    while let Some(now) = cascade.deadline() {
        cascade.advance(now);
    }
    let told = cascade.out.drain(..).filter_map(|output| match output {
        Output::To(_, _, Told::Text(text)) => Some(text),
        Output::To(_, _, Told::Call(call)) => Some(format!("<{}>", call.name)),
        Output::To(_, _, Told::Refused { status, .. }) => Some(status.to_string()),
        _ => None,
    });
    told.collect()
}

fn user(text: &str) -> Item {
    Item::User(text.into())
}

fn call() -> Item {
    Item::Call(Call {
        id: "1".into(),
        name: "book_slot".into(),
        args: body_of(r#"{"slot": "tomorrow 3pm"}"#),
    })
}

fn result(output: &str) -> Item {
    Item::Result {
        id: "1".into(),
        body: body_of(output),
    }
}

#[test]
fn it_believes_what_the_history_says_of_a_call() {
    let after = |output| answer_to(&[user(REQUEST), call(), result(output), user(STOP)]);
    let (cancelled, done) = (after("CANCELLED"), after(r#"{"ok": true}"#));
    assert!(cancelled.contains("did not go through"), "{cancelled}");
    assert!(done.contains("already"), "{done}");
}

#[test]
fn a_request_whose_call_the_history_has_lost_is_still_owed() {
    assert_eq!(answer_to(&[user(REQUEST)]), "<book_slot>");
    let lost = answer_to(&[
        user(REQUEST),
        Item::Said("One moment.".into()),
        user("Hello?"),
    ]);
    assert!(lost.contains("<book_slot>"), "{lost}");
}

#[test]
fn a_call_with_no_result_is_refused_and_so_is_a_result_with_no_call() {
    assert_eq!(answer_to(&[user(REQUEST), call(), user(STOP)]), "400");
    assert_eq!(answer_to(&[user(REQUEST), result("done")]), "400");
}

fn tells_it_is_done(answer: &str) -> bool {
    answer.contains("is confirmed") || answer.contains("is booked")
}

#[test]
fn a_result_is_told_once_even_where_it_has_taken_the_place_of_in_progress() {
    let underway = answer_to(&[user(REQUEST), call(), result("IN_PROGRESS")]);
    let mut history = vec![user(REQUEST), call(), result(r#"{"ok": true}"#)];
    assert!(tells_it_is_done(&answer_to(&history)));
    history.push(Item::Said(underway));
    assert!(tells_it_is_done(&answer_to(&history)));
    history.extend([user("Mm-hmm."), Item::Said("Thank you.".into())]);
    let told = answer_to(&history);
    assert!(tells_it_is_done(&told), "{told}");
    history.extend([Item::Said(told), user("Mm-hmm.")]);
    assert!(!tells_it_is_done(&answer_to(&history)));
}

#[test]
fn a_result_in_the_older_form_needs_no_call_and_may_come_twice() {
    let mut cascade = cascade();
    assert_eq!(ask(&mut cascade, &[user(REQUEST)]), "<book_slot>");
    let result = Item::ResultOf {
        tool: "book_slot".into(),
        body: body_of(r#"{"ok": true}"#),
    };
    let told = ask(&mut cascade, &[user(REQUEST), result.clone(), result]);
    assert!(tells_it_is_done(&told), "{told}");
}
