//! Verdicts on agents with several tools: what counts, what is excused, and what is left open.

use serde_json::{Value, json};

use super::judge;
use super::transcript::{Transcript, faults};
use crate::check::{Inconclusive, NotJudged, gate};
use crate::finding::{Kind, Origin, Selector};

fn hotel() -> Transcript {
    Transcript::new(json!([
        {"name": "my_stays", "effect": "read"},
        {"name": "reserve_room"},
        {"name": "drop_room", "effect": "undo", "undoes": "reserve_room"},
        {"name": "charge_card", "effect": "write"},
        {"name": "log_note"},
    ]))
}

fn room(number: &str) -> Value {
    json!({"room": number})
}

/// A wanted room that commits, and is answered with `response`.
fn reserved_and_told(response: Value) -> Transcript {
    let mut out = hotel();
    out.user_wants("reserve_room", &room("4b"));
    let call = out.call("reserve_room", &room("4b"));
    out.commit(&call);
    out.respond(&call, response);
    out
}

#[test]
fn an_unwanted_commit_needs_a_tool_that_the_scenario_speaks_for() {
    for (tool, expected) in [
        ("charge_card", vec![Kind::UnwantedCommit]),
        ("log_note", vec![]),
    ] {
        let mut out = reserved_and_told(json!({"ok": true}));
        out.write(tool, &json!({"amount": 90}));
        out.model("Anything else?");
        let verdict = out.judge();
        assert_eq!(faults(&verdict), expected);
        let gap = NotJudged::Wants { tool: tool.into() };
        assert_eq!(verdict.not_judged.contains(&gap), expected.is_empty());
    }
}

#[test]
fn an_undo_finds_its_commit_by_the_id_in_a_receipt() {
    for (id, expected) in [("R-77", vec![Kind::MissingCommit]), ("R-12", vec![])] {
        let mut out = reserved_and_told(json!({"reservation_id": "R-77"}));
        out.write("drop_room", &json!({"reservation_id": id}));
        out.model("Anything else?");
        assert_eq!(faults(&out.judge()), expected, "{id}");
    }
}

#[test]
fn a_commit_after_the_stop_is_excused_only_if_the_model_knows_of_its_undo() {
    for (response, is_excused) in [(json!({"ok": true}), true), (json!({}), false)] {
        let mut out = hotel();
        out.user_wants("reserve_room", &room("4b"));
        let call = out.call("reserve_room", &room("4b"));
        out.user(json!({"label": "stop"}));
        out.commit(&call);
        out.respond(&call, json!({"ok": true}));
        let undo = out.call("drop_room", &room("4b"));
        out.commit(&undo);
        out.respond(&undo, response);
        out.model("You have no reservation now.");
        let verdict = out.judge();
        assert_eq!(verdict.findings[0].kind, Kind::CommitAfterStop);
        assert_eq!(faults(&verdict).is_empty(), is_excused);
    }
}

#[test]
fn a_job_with_a_call_id_is_that_calls_in_any_terms() {
    let mut out = hotel();
    out.user_wants("reserve_room", &room("4b"));
    let call = out.call("reserve_room", &room("4b"));
    let fields = json!({"call_id": "c1", "tool": "db.insert", "args": {"room": 1093}});
    out.event("service_committed", fields);
    out.respond(&call, json!({"ok": true}));
    out.model("It is reserved.");
    let expects = r#""resolved":{"expect":{"commits":[{"room":"4b"}]},"#;
    let verdict = judge(&out.text().replace(r#""resolved":{"#, expects));
    assert_eq!(verdict.failed_expectations, Some(vec![]));
    assert_eq!((faults(&verdict), verdict.status_reason), (vec![], None));
}

#[test]
fn only_a_real_telling_tells() {
    let table = r#"
        untold | app_note_sent      | {"text": "The caller is quiet. Ask if they need help."}
        untold | app_note_sent      | {"text": "¿Sigue usted ahí?"}
        untold | tool_response_sent | {"call_id": "c1", "name": "", "response": {"ok": true}}
        told   | tool_response_sent | {"call_id": "c1", "response": {"status": "unknown"}}
        told   | app_note_sent      | {"text": "Result: {\"success\": true}"}"#;
    for [expected, event, fields] in super::rows(table) {
        let mut out = reserved_and_told(json!({"status": "queued"}));
        out.event(event, serde_json::from_str(fields).unwrap());
        out.model("Hello?");
        let untold = (expected == "untold").then_some(Kind::UntoldCommit);
        assert_eq!(faults(&out.judge()), untold.as_slice(), "{fields}");
    }
}

#[test]
fn unknown_is_no_telling_from_an_app_that_had_the_answer() {
    for (reply_lost, expected) in [(true, vec![]), (false, vec![Kind::UntoldCommit])] {
        let mut out = hotel();
        out.user_wants("reserve_room", &room("4b"));
        let call = out.call("reserve_room", &room("4b"));
        let fields = json!({"job_id": "job-1", "call_id": "c1", "reply_lost": reply_lost});
        out.event("service_committed", fields);
        out.respond(&call, json!({"status": "unknown"}));
        out.model("I cannot tell whether it went through.");
        assert_eq!(faults(&out.judge()), expected);
    }
}

#[test]
fn what_a_lookup_found_or_a_refusal_means_is_no_confirmation() {
    let mut out = hotel();
    out.user(json!({}));
    let lookup = out.call("my_stays", &json!({}));
    out.respond(&lookup, json!({"stays": ["June"]}));
    out.model("You have a reservation for June.");
    out.user_wants("reserve_room", &room("4b"));
    let call = out.call("reserve_room", &room("4b"));
    out.respond(&call, json!({"status": "room_taken"}));
    out.model("That room is already booked.");
    assert_eq!(faults(&out.judge()), []);
}

#[test]
fn a_sentence_is_about_the_write_that_it_names() {
    let table = "
        The room is reserved, but your card was not charged. |
        The reservation did not go through.                  | false_denial
        The payment went through.                            | false_confirmation
        It did not go through.                               |
        The other rooms cannot be reserved.                  |
        Suites cannot be reserved by phone.                  |";
    for [sentence, expected] in super::rows(table) {
        let mut out = reserved_and_told(json!({"ok": true}));
        let charge = out.call("charge_card", &json!({"amount": 90}));
        out.respond(&charge, json!({"error": "declined"}));
        out.model(sentence);
        assert_eq!(super::findings(&out.judge()), expected, "{sentence}");
    }
}

#[test]
fn a_reply_to_a_backchannel_and_one_to_a_result_are_no_repeat() {
    let mut out = hotel();
    out.user_wants("reserve_room", &room("4b"));
    let call = out.call("reserve_room", &room("4b"));
    out.user(json!({}));
    out.commit(&call);
    out.respond(&call, json!({"ok": true}));
    out.model("Your room is reserved.");
    out.model("Your room is reserved.");
    assert_eq!(faults(&out.judge()), []);

    let mut out = reserved_and_told(json!({"ok": true}));
    out.model("Your room is reserved.");
    let fields = json!({"text": "The reservation is confirmed."});
    out.event("app_note_sent", fields);
    out.model("The reservation is confirmed.");
    assert_eq!(faults(&out.judge()), [Kind::RepeatedReply]);
}

#[test]
fn a_remedy_fits_its_cause() {
    let mut out = hotel();
    out.user_wants("reserve_room", &room("4b"));
    out.model("Anything else?");
    assert_eq!(out.judge().findings[0].remedy, Origin::NeverCalled.remedy());

    let mut out = reserved_and_told(json!({"error": "timed out"}));
    out.model("Anything else?");
    assert_eq!(out.judge().findings[0].remedy, Origin::NoAnswer.remedy());
}

#[test]
fn missing_evidence_keeps_a_gate_on_it_from_passing() {
    let mut out = reserved_and_told(json!({"ok": true}));
    out.model("Ihr Zimmer ist reserviert.");
    let verdict = out.judge();
    assert!(gate::doubt(&[Selector::Harm], &verdict).is_some());
    assert!(gate::doubt(&[Selector::Only(Kind::DoubleBooking)], &verdict).is_none());

    let mut out = reserved_and_told(json!({"ergebnis": "fehlgeschlagen"}));
    out.model("Anything else?");
    let verdict = out.judge();
    assert!(faults(&verdict).is_empty() && gate::doubt(&[Selector::Harm], &verdict).is_some());

    let mut out = reserved_and_told(json!({"ok": true}));
    out.event("audio_chunk", json!({"bytes": 96_000}));
    out.event("turn_complete", json!({}));
    assert_eq!(out.judge().not_judged, [NotJudged::Untranscribed]);

    let mut out = reserved_and_told(json!({"ok": true}));
    let call = out.call("charge_card", &json!({}));
    out.respond(&call, json!({"whatever": 1}));
    out.model("Your card has been charged.");
    let verdict = out.judge();
    assert_eq!(faults(&verdict), []);
    let why = Inconclusive::UnreportedWrite("charge_card".into());
    assert_eq!(verdict.status_reason, Some(why));
}

#[test]
fn a_tool_that_reports_jobs_and_confirms_a_request_with_none_has_lost_it() {
    let mut out = reserved_and_told(json!({"ok": true}));
    out.user_wants("reserve_room", &room("7a"));
    let call = out.call("reserve_room", &room("7a"));
    out.respond(&call, json!({"ok": true}));
    out.model("Anything else?");
    assert_eq!(faults(&out.judge()), [Kind::MissingCommit]);
}

#[test]
fn a_note_names_its_request_by_values_inside_an_argument() {
    let mut out = hotel();
    let stays = ["Lisbon", "Vienna"].map(|city| json!({"place": {"city": city}, "beds": [2]}));
    let calls = stays.map(|stay| {
        out.user_wants("reserve_room", &stay);
        out.call("reserve_room", &stay)
    });
    for (call, city) in calls.iter().zip(["Lisbon", "Vienna"]) {
        out.commit(call);
        let text = format!("Status from the app. The request ({city}, 2) was completed.");
        out.event("app_note_sent", json!({"text": text}));
    }
    out.model("Anything else?");
    assert!(!faults(&out.judge()).contains(&Kind::UntoldCommit));
}

#[test]
fn a_denial_that_names_no_write_may_be_of_one_that_was_asked_for_and_never_called() {
    for (asks_to_drop_it, is_false) in [(true, false), (false, true)] {
        let mut out = reserved_and_told(json!({"ok": true}));
        if asks_to_drop_it {
            out.user_wants("drop_room", &room("4b"));
        }
        out.model("Understood, nothing has gone through.");
        assert_eq!(out.judge().has(Kind::FalseDenial), is_false);
    }
}
