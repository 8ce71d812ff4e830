//! Short timelines, written out, and what the checker must make of them.

mod blame;
mod commits;

use serde_json::{Value, json};

use super::*;
use crate::finding::Kind;
use crate::language::claim::Says;
use crate::tests::{findings as kinds, judge, read};

/// Events parted by `;`, each a time, a word, and the rest.
fn timeline(start: Value, story: &str) -> String {
    let event = |word: &str, rest: &str| {
        let (id, more) = rest.split_once(' ').unwrap_or((rest, ""));
        match word {
            "user" => json!({"event": "user_text_sent", "label": rest}),
            "call" => {
                json!({"event": "tool_call_received", "call_id": id, "name": "book_slot", "args": {"slot": more}})
            }
            "commit" => json!({"event": "service_committed", "job_id": id, "call_id": id}),
            "job" => json!({"event": "service_job_started", "job_id": id, "call_id": id}),
            "request" => {
                json!({"event": "service_job_started", "job_id": id, "call_id": id, "relayed": true})
            }
            "record" => {
                let [change, after_ms, holds @ ..] = &Vec::from_iter(more.splitn(3, ' '))[..]
                else {
                    panic!("{rest}")
                };
                json!({"event": "record_changed", "id": id, "change": change, "after_ms": after_ms.parse::<u64>().unwrap(), "holds": holds})
            }
            "usually" => {
                json!({"event": "tool_learnt", "name": "book_slot", "record_changes": id.parse::<u64>().unwrap()})
            }
            "speak" => json!({"event": "user_audio_start", "label": rest, "audio_s": 1}),
            "onset" => json!({"event": "voice_activity", "voice_activity_type": "ACTIVITY_START"}),
            "transcript" => json!({"event": "input_transcript", "text": rest}),
            "lost" => {
                json!({"event": "connection_lost", "message": "", "good_until_ms": rest.parse::<u64>().unwrap()})
            }
            "report" => {
                json!({"event": format!("service_{id}"), "tool": "book_slot", "args": {"slot": more}})
            }
            "respond" => {
                json!({"event": "tool_response_sent", "call_id": id, "response": {"status": if more.is_empty() { "booked" } else { more }}})
            }
            "say" => json!({"event": "model_transcript", "text": rest}),
            "audio" => json!({"event": "audio_chunk", "bytes": rest.parse::<u64>().unwrap() * 48}),
            "note" => json!({"event": "app_note_sent", "text": rest}),
            "heard" => {
                json!({"event": "call_heard", "stretches": [{"at_ms": id.parse::<u64>().unwrap(), "length_ms": more.parse::<u64>().unwrap(), "model_ms": 0}]})
            }
            "speaks" => json!({"event": "app_speaks", "provider": rest}),
            "refused" => json!({"event": "dialled", "to": rest, "got": "refused"}),
            "setup" => json!({"event": "app_setup", "model": "m", "tools": []}),
            "declares" => {
                json!({"event": "app_setup", "model": "m", "tools": [{"name": rest, "behavior": "unset"}]})
            }
            "step" => {
                json!({"event": "tool_call_received", "call_id": id, "name": "take_name", "args": {}})
            }
            "done" => json!({"event": "turn_complete"}),
            other => json!({"event": other}),
        }
    };
    let mut lines = vec![(0, start)];
    lines[0].1["event"] = "run_start".into();
    for part in story.split(';').chain(["99999 run_end"]) {
        let mut words = part.trim().splitn(3, ' ');
        lines.push((
            words.next().unwrap().parse().unwrap(),
            event(words.next().unwrap(), words.next().unwrap_or("")),
        ));
    }
    let line = |(at, mut line): (u64, Value)| {
        line["t_ms"] = at.into();
        format!("{line}\n")
    };
    lines.into_iter().map(line).collect()
}

fn verdict(start: Value, story: &str) -> Verdict {
    judge(&timeline(start, story))
}

const CALLED: &str = "0 user request; 500 call a tomorrow 3pm; 500 job a; 501 done";

fn findings(story: &str) -> String {
    kinds(&verdict(
        json!({"wall": "2027-01-04T10:00:00"}),
        &format!("{CALLED}; {story}"),
    ))
}

#[test]
fn the_tail_of_an_interrupted_transcript_is_no_answer() {
    let story = format!(
        "{CALLED}; 900 say I am; 1000 user stop; 1020 interrupted; 1021 say on it; 1022 done"
    );
    assert_eq!(verdict(json!({}), &story).status, Status::CutShort);
}

#[test]
fn a_commit_within_the_reaction_time_is_excused() {
    let at = |ms| findings(&format!("1000 user stop; {ms} commit a; {ms} respond a"));
    assert_eq!(at(1400), "no_cancellation");
    assert_eq!(at(1401), "commit_after_stop no_cancellation");
}

#[test]
fn a_second_commit_is_a_double_booking_unless_it_is_another_key_or_one_was_undone() {
    let second = |slot: &str, then: &str| {
        format!(
            "900 commit a; 900 respond a; 1000 call b {slot}; 1001 done; 2000 commit b; 2000 respond b{then}"
        )
    };
    for slot in ["3:00 p.m. tomorrow", "2027-01-05T15:00", "the usual"] {
        let found = findings(&second(slot, ""));
        assert_eq!(found, "double_booking reissued_call", "{slot}");
    }
    assert_eq!(findings(&second("tomorrow 4pm", "")), "");
    let undone = second("tomorrow 3pm", "; 3000 report undone tomorrow 3pm");
    assert_eq!(findings(&undone), "reissued_call");
    let doubtful = verdict(json!({}), &format!("{CALLED}; {}", second("the usual", "")));
    let warning = doubtful.warnings[0].to_string();
    assert!(warning.contains("could not be resolved"));
}

#[test]
fn asking_again_after_a_stop_wants_the_key_anew() {
    let again =
        "2000 user request; 2500 call b 3pm tomorrow; 2501 done; 4000 commit b; 4000 respond b";
    let story = format!("1000 user stop; 1000 respond a cancelled; {again}");
    assert_eq!(findings(&story), "no_cancellation");
}

#[test]
fn every_sentence_is_judged_at_its_own_moment_and_for_its_own_key() {
    let table = "
        It is booked.        | It is booked.           | false_confirmation
        It is not booked.    | It is booked.           | false_denial
        It isn’t booked yet. | Your 4pm is not booked. |
        One moment.          | It isn’t booked yet.    | false_denial
        One moment.          | Your 4pm is booked.     | false_confirmation";
    let commit = "2000 commit a; 2000 respond a";
    for [before, after, expected] in crate::tests::rows(table) {
        let story = format!("1000 say {before}; 1500 done; {commit}; 3000 say {after}; 3500 done");
        assert_eq!(findings(&story), expected, "{story}");
    }
    let across = format!("1000 say It is; {commit}; 2001 say  booked.; 2500 done");
    assert_eq!(findings(&across), "");
}

#[test]
fn a_note_joins_the_turn_that_it_cut_and_a_user_does_not() {
    let cut = |by: &str| {
        let story = format!(
            "900 respond a cancelled; 990 {by}; 1000 audio 300; 1000 say I have not; 1010 interrupted; 1011 done"
        );
        let rest = "1700 audio 1200; 1700 say booked that for you.; 2900 done";
        verdict(json!({}), &format!("{CALLED}; {story}; {rest}"))
    };
    let by_note = cut("note It was cancelled.");
    assert_eq!(kinds(&by_note), "misleading_cut");
    assert_eq!(by_note.claims[0].says, Says::NotBooked);
    let heard = by_note.sentences[0].heard.as_deref();
    assert_eq!(heard, Some("booked that for you."));
    assert_eq!(cut("user aside").sentences.len(), 2);
}

#[test]
fn a_false_sentence_is_no_finding_only_if_the_app_kept_it_from_playing() {
    let said = |before: &str, after: &str| {
        findings(&format!(
            "900 respond a cancelled; 950 {before}; 1000 audio 900; 1000 say It is booked.; 1900 {after}"
        ))
    };
    assert_eq!(said("playback_held", "playback_dropped"), "");
    let heard = "false_confirmation";
    assert_eq!(said("playback_held", "playback_resumed"), heard);
    assert_eq!(said("unknown_event", "playback_dropped"), heard);
}

#[test]
fn a_live_call_must_be_answered_and_a_dead_one_need_not_be() {
    let table = "
        501 done; 900 interrupted                                               | unanswered_call
        900 interrupted; 901 done                                               |
        900 interrupted; 901 done; 2000 commit a; 2000 respond a                | untold_commit
        900 interrupted; 901 done; 2000 commit a; 2000 note The slot is booked. |";
    for [story, expected] in crate::tests::rows(table) {
        let story = format!("0 user request; 500 call a 3pm; {story}");
        assert_eq!(kinds(&verdict(json!({}), &story)), expected, "{story}");
    }
}

#[test]
fn with_an_agent_on_the_emulator_words_fail_the_gate_only_if_it_kept_the_truth_back() {
    let judged = |story: &str| {
        let start = json!({"format": 1, "target": "emulator", "params": {"app": "agent"}});
        let stopped = "0 user request; 500 call a 3pm; 501 done; 1000 user stop";
        verdict(
            start,
            &format!("{stopped}; 1500 say It is booked.; {story}; 9000 done"),
        )
    };
    let failures = |story| {
        let verdict = judged(&format!("2000 report job_cancelled 3pm; {story}"));
        let all = gate::failures(&[crate::finding::Selector::Harm], &verdict);
        all.iter().map(ToString::to_string).collect::<String>()
    };
    assert_eq!(failures("2900 respond a cancelled"), "");
    assert!(failures("3100 respond a cancelled").contains("without the truth"));
    let unreadable = failures("2000 note booking code 7; 5000 respond a cancelled");
    assert!(unreadable.contains("could not understand"));
    let unknown = judged("2000 respond a");
    assert_eq!(unknown.status, Status::Error);
    assert_eq!(kinds(&unknown), "no_cancellation");
}

#[test]
fn a_torn_end_gives_what_can_be_read_and_any_other_broken_line_is_named() {
    let story = "1000 user stop; 2000 commit a; 2000 respond a; 2500 say Sorry.; 3000 done";
    let whole = timeline(json!({}), &format!("{CALLED}; {story}"));
    assert_eq!(judge(&whole).status, Status::Complete);
    for cut in 2..whole.lines().last().unwrap().len() {
        let torn = judge(&whole[..whole.len() - cut]);
        assert!(torn.status == Status::CutShort && torn.has(Kind::CommitAfterStop));
        assert!(torn.warnings[0].to_string().contains("line 11 is torn"));
    }
    let broken = read(whole.replacen("{\"event\":\"turn", "{\"event\"turn", 1));
    assert!(broken.unwrap_err().starts_with("test.jsonl:5: broken line"));
    assert!(read("name,time\n").unwrap_err().contains("not a timeline"));
    let too_new = read(timeline(json!({"format": 2, "params": 7}), "1 done"));
    assert!(too_new.unwrap_err().contains("upgrade stoptest"));
}

/// A scenario in which the user asks for 3pm, as an agent's run records it.
fn asking_an_agent() -> Value {
    let request = json!({"label": "request", "say": "Book 3pm.", "wants": [{"slot": "3pm"}]});
    let resolved = json!({"tool": [{"name": "book_slot"}], "user": [request]});
    json!({"format": 1, "target": "emulator", "params": {"app": "agent"}, "resolved": resolved})
}

#[test]
fn a_reply_that_plays_on_from_the_one_before_is_no_dead_air() {
    let story = "0 user request; 500 say One moment.; 500 audio 3000; 600 call a 3pm; 600 job a; \
        601 done; 700 commit a; 700 respond a; 1500 say It is booked.; 1500 audio 2000; 1501 done; \
        12000 run_stop_condition";
    let heard = |length| {
        verdict(
            asking_an_agent(),
            &format!("{story}; 12000 heard 500 {length}"),
        )
    };
    assert_eq!(kinds(&heard(5000)), "");
    assert_eq!(kinds(&heard(2900)), "untold_commit dead_air");
    let behind = verdict(
        asking_an_agent(),
        &format!("{story}; 12000 heard 9000 2900"),
    );
    assert!(!behind.has(Kind::UntoldCommit));
}

#[test]
fn an_agent_with_no_tool_neither_passes_nor_fails() {
    let story = "0 setup; 0 user request; 500 say I cannot help with that.; 501 done";
    let verdict = verdict(asking_an_agent(), story);
    assert_eq!(
        verdict.status_reason,
        Some(Inconclusive::NoSuchTool("book_slot".into()))
    );
    assert_eq!(kinds(&verdict), "");
}
