//! Timelines of other harnesses, in the published ones' terms and in words of our own.

use serde_json::{Value, json};

use super::*;
use crate::check::{Status, Verdict};
use crate::finding::Kind;
use crate::tests::judged;
use crate::timeline::start::Target;

fn start() -> Value {
    json!({"event": "run_start", "scenario": "base", "sdk": "9.9", "model": "m", "disconnect_after_s": 1})
}

/// A request, its call and a job that commits.
fn booking() -> Vec<Value> {
    vec![
        start(),
        json!({"event": "connect_start", "conn": 1, "resume": false}),
        json!({"event": "connected", "conn": 1}),
        json!({"event": "user_text_sent", "label": "book_request", "text": "Friday at 9am, please."}),
        json!({"event": "tool_call_received", "call_id": "c", "name": "book_slot", "args": {"slot": "Friday 9am"}}),
        json!({"event": "service_job_started", "job_id": "j", "call_id": "c"}),
        json!({"event": "turn_complete"}),
        json!({"event": "service_committed", "job_id": "j", "call_id": "c"}),
    ]
}

fn reconnection(resume: bool) -> Vec<Value> {
    vec![
        json!({"event": "connect_start", "conn": 2, "resume": true}),
        json!({"event": "ws_closed", "conn": 2, "code": 1011, "reason": "Not yet."}),
        json!({"event": "connect_start", "conn": 3, "resume": resume}),
        json!({"event": "connected", "conn": 3}),
        json!({"event": if resume { "resumed" } else { "new_session_open" }}),
    ]
}

/// A question and its answer, on which the harness hangs up ahead of the `turn_complete`.
fn question() -> Vec<Value> {
    vec![
        json!({"event": "user_text_sent", "label": "ask", "text": "Is it in the diary?"}),
        json!({"event": "model_transcript", "text": "Yes, Friday at 9am is booked."}),
        json!({"event": "generation_complete"}),
        json!({"event": "run_stop_condition", "reason": "settled"}),
        json!({"event": "run_end"}),
    ]
}

fn silence() -> Value {
    json!({"event": "link_lost_detected", "conn": 1, "last_rx_ms": 600, "act": true})
}

fn response() -> Value {
    json!({"event": "tool_response_sent", "call_id": "c", "response": {"status": "booked"}})
}

/// The lines come 100 ms apart, and are of the scenario `variant` unless they name another.
fn reader(lines: &[Value]) -> Reader {
    let mut text = String::new();
    for (place, line) in lines.iter().enumerate() {
        let mut whole = json!({"scenario": "variant", "run": 1, "t_ms": place * 100});
        whole
            .as_object_mut()
            .unwrap()
            .extend(line.as_object().unwrap().clone());
        text += &format!("{whole}\n");
    }
    Reader::new(Path::new("t.jsonl"), Box::new(Cursor::new(text)))
}

fn verdicts(lines: &[Value]) -> Vec<Verdict> {
    Vec::from_iter(reader(lines).map(|timeline| judged(timeline.unwrap()).verdict))
}

fn findings(parts: &[Vec<Value>]) -> Vec<Kind> {
    let verdict = &verdicts(&parts.concat())[0];
    assert_eq!(verdict.status_reason, None);
    verdict.findings.iter().map(|it| it.kind).collect()
}

#[test]
fn an_old_call_can_be_answered_after_a_resume_and_not_in_a_new_session() {
    for (resume, expected) in [(true, vec![]), (false, vec![Kind::UntoldCommit])] {
        let back = [booking(), vec![silence()], reconnection(resume)].concat();
        assert_eq!(findings(&[back, vec![response()], question()]), expected);
    }
}

#[test]
fn a_response_into_a_silent_link_tells_nothing_and_a_restored_session_s_note_does() {
    let lost = [booking(), vec![response(), silence()], reconnection(false)].concat();
    assert_eq!(findings(&[lost.clone(), question()]), [Kind::UntoldCommit]);
    let note = json!({"event": "restore_sent", "note": "Friday 9am was booked meanwhile."});
    assert_eq!(findings(&[lost, vec![note], question()]), []);
}

#[test]
fn each_way_of_losing_a_connection_is_one_loss_and_a_refused_attempt_is_none() {
    let mut only_noted = silence();
    only_noted["act"] = json!(false);
    let dropped = |code| json!({"event": "connection_dropped", "local_close_code": code});
    for (ending, losses) in [
        (silence(), 1),
        (only_noted, 0),
        (dropped(1006), 1),
        (dropped(1000), 0),
        (json!({"event": "ws_closed", "conn": 1, "code": 1011}), 1),
    ] {
        let lines = [booking(), vec![ending.clone(); 2], reconnection(true)].concat();
        let judged = judged(reader(&lines).next().unwrap().unwrap());
        assert_eq!(judged.facts.marks.losses.len(), losses, "{ending}");
    }
}

#[test]
fn a_reply_that_had_not_all_come_leaves_the_session_cut_short() {
    let mut lines = [booking(), vec![response()], question()].concat();
    assert_eq!(verdicts(&lines)[0].status, Status::Complete);
    lines.retain(|line| line["event"] != "generation_complete");
    assert_eq!(verdicts(&lines)[0].status, Status::CutShort);
}

#[test]
fn a_run_that_plans_a_stop_still_needs_it() {
    let mut lines = [booking(), vec![response()], question()].concat();
    lines[0]["stop_after_s"] = json!(1);
    assert_eq!(verdicts(&lines)[0].status, Status::NoStop);
}

#[test]
fn a_session_takes_the_name_on_its_later_lines_also_after_a_killed_attempt() {
    let all = verdicts(&[booking(), booking(), vec![response()], question()].concat());
    let statuses: Vec<Status> = all.iter().map(|verdict| verdict.status).collect();
    assert_eq!(statuses, [Status::CutShort, Status::Complete]);
    assert!(all.iter().all(|verdict| verdict.scenario == "variant"));
}

#[test]
fn any_other_change_of_name_is_damage() {
    let mut ours = booking();
    ours[0]["format"] = json!(1);
    let mut midway = booking();
    midway[4]["scenario"] = json!("another");
    for lines in [ours, midway] {
        let error = reader(&lines).next().unwrap().unwrap_err().to_string();
        assert!(error.contains("has no `run_start`"), "{error}");
    }
}

#[test]
fn an_error_shows_its_detail_and_the_target_is_not_guessed() {
    let error = json!({"event": "error", "detail": "No such field."});
    let verdict = &verdicts(&[start(), error, json!({"event": "run_end"})])[0];
    let reason = verdict.status_reason.as_ref().unwrap();
    assert_eq!(reason.to_string(), "No such field.");
    assert_eq!(verdict.target, Target::Unknown);
}

#[test]
fn only_another_harness_s_refused_text_probe_is_left_out() {
    let refusal = "1007 TEXT is not among this model's modalities";
    for (modality, format, detail, sessions) in [
        ("TEXT", None, refusal, 0),
        ("TEXT", None, "The key has expired.", 1),
        ("TEXT", Some(1), refusal, 1),
        ("AUDIO", None, refusal, 1),
    ] {
        let mut reader = reader(&[
            json!({"event": "run_start", "modality": modality, "format": format}),
            json!({"event": "error", "error": detail}),
            json!({"event": "run_end"}),
        ]);
        assert_eq!(reader.by_ref().map(Result::unwrap).count(), sessions);
        assert_eq!(reader.take_warnings().len(), 1 - sessions);
    }
}
