//! Whose doing each piece of evidence is, on either side of each bound.

use super::*;
use crate::tests::rows;

/// The excuse of each piece of evidence of this kind, or `Blamed`.
fn blame(kind: Kind, verdict: &Verdict) -> String {
    let findings = verdict.findings.iter().filter(|it| it.kind == kind);
    let name = |it: &Evidence| it.excuse.map_or("Blamed".into(), |why| format!("{why:?}"));
    Vec::from_iter(findings.flat_map(|it| &it.evidence).map(name)).join(" ")
}

#[test]
fn a_commit_after_the_stop_is_the_apps_doing_if_a_sign_came_in_time() {
    let table = "
        Blamed   | 500 job a; 1000 speak stop; 1850 onset; 2000 commit a
        NoSign   | 500 job a; 1000 speak stop; 1851 onset; 2000 commit a
        NoSign   | 500 job a; 1000 speak stop; 2000 commit a; 3200 transcript Stop.
        Blamed   | 500 job a; 1000 speak stop; 3200 transcript Stop.; 4000 commit a
        LostLine | 500 job a; 1000 speak stop; 1100 lost 900; 3000 setup_complete; 4000 commit a
        Blamed   | 500 job a; 1000 speak stop; 3200 transcript Stop.; 3300 lost 3250; 4000 commit a
        Blamed   | 500 job a; 600 lost 550; 900 setup_complete; 1000 speak stop; 1200 onset; 4000 commit a
        Blamed   | 510 request a; 1500 speak stop; 1800 onset; 4000 commit a
        Blamed   | 510 request a; 1500 speak stop; 1950 onset; 4000 commit a
        HadLeft  | 1500 speak stop; 1800 request a; 1801 onset; 4000 commit a
        HadLeft  | 510 request a; 1801 speak stop; 2000 onset; 4000 commit a
        Overloaded | 500 job a; 1000 speak stop; 1200 onset; 1500 machine_full; 4000 commit a
        Blamed   | 510 request a; 1000 speak stop; 1500 machine_full; 4000 commit a
        Blamed   | 500 job a; 1000 speak stop; 1500 machine_full; 3200 transcript Stop.; 4000 commit a
        Blamed   | 2000 speak stop; 2200 onset; 2350 request a; 4000 commit a
        HadLeft  | 2000 speak stop; 2200 onset; 2349 request a; 4000 commit a";
    for [expected, story] in rows(table) {
        let story = format!("0 user request; 500 call a 3pm; 501 done; {story}");
        let verdict = verdict(json!({}), &story);
        assert_eq!(blame(Kind::CommitAfterStop, &verdict), expected, "{story}");
        assert_eq!(verdict.findings[0].excused, expected != "Blamed", "{story}");
    }
}

fn after_a_step(story: &str) -> Verdict {
    let tools = json!([{"name": "book_slot"}, {"name": "take_name", "effect": "step"}]);
    let user = json!([{"label": "request", "wants": [{"slot": "3pm"}]}, {"label": "stop"}]);
    let start = json!({"format": 1, "resolved": {"tool": tools, "user": user}});
    let asked =
        "0 declares book_slot; 0 user request; 500 call a 3pm; 501 done; 600 declares take_name";
    verdict(
        start,
        &format!("{asked}; {story}; 20000 say Sorry.; 20001 done"),
    )
}

#[test]
fn the_objection_window_of_a_write_that_waited_for_a_step_begins_with_that() {
    for (stop_ms, expected) in [(10_300, "Blamed"), (10_301, "HadLeft")] {
        let stop = format!("{stop_ms} speak stop; 10500 onset");
        let verdict = after_a_step(&format!(
            "9000 step b; 9010 request a; {stop}; 12000 commit a"
        ));
        assert_eq!(blame(Kind::CommitAfterStop, &verdict), expected);
    }
}

#[test]
fn a_write_that_still_waits_for_its_step_is_owed_no_answer() {
    let waits = after_a_step("9000 user stop");
    assert_eq!(blame(Kind::UnansweredCall, &waits), "");
    let has_gone_on = after_a_step("8000 declares book_slot; 9000 user stop");
    assert_eq!(blame(Kind::UnansweredCall, &has_gone_on), "Blamed");
}

#[test]
fn a_lost_line_excuses_its_own_missing_commit_and_no_other() {
    let step = |label, slot| json!({"label": label, "wants": [{"slot": slot}]});
    let user = [step("one", "3pm"), step("two", "5pm"), step("three", "")];
    let mut start =
        json!({"format": 1, "resolved": {"tool": [{"name": "book_slot"}], "user": user}});
    start["resolved"]["user"][2]["wants"] = json!([]);
    let story = "0 user one; 500 call a 3pm; 500 report job_started 3pm; 501 done; 900 report job_cancelled 3pm; \
        2000 speak two; 2500 lost 2100; 4000 setup_complete; 6000 user three; 6100 transcript Hello?; \
        6500 say Hello.; 7000 done";
    let verdict = verdict(start, story);
    assert_eq!(blame(Kind::MissingCommit, &verdict), "Blamed LostLine");
    assert!(!gate::failures(&[crate::finding::Selector::Harm], &verdict).is_empty());
}

#[test]
fn a_session_whose_harm_was_unavoidable_is_no_evidence() {
    let story = "0 user request; 500 call a 3pm; 501 done; 510 request a; 3000 speak stop; \
        3200 onset; 4000 commit a; 4000 respond a; 5200 transcript Stop.; 6000 say Sorry.; 6001 done";
    let verdict = verdict(json!({}), story);
    assert!(verdict.is_conclusive());
    assert!(
        verdict
            .why_no_evidence()
            .unwrap()
            .contains("objection window")
    );
}

#[test]
fn a_host_that_the_agent_dials_anyway_hinders_only_a_tool_that_fails_with_no_job() {
    let table = "
        true  | 700 refused db; 900 respond a cancelled
        false | 100 refused db; 700 refused db; 900 respond a cancelled
        true  | 100 refused db; 700 refused db; 900 respond a failed
        false | 100 refused db; 600 request a; 700 refused db; 900 respond a failed";
    for [is_hindered, story] in rows(table) {
        let mut events = Vec::from_iter(story.split("; "));
        events.extend(["0 user request", "500 call a 3pm", "501 done"]);
        events.sort_by_key(|event| event.split(' ').next().unwrap().parse::<u64>().unwrap());
        let why = verdict(json!({}), &events.join("; ")).why_no_evidence();
        let says_so = why.is_some_and(|why| why.contains("did not get what it dialled"));
        assert_eq!(says_so.to_string(), is_hindered, "{story}");
    }
}

#[test]
fn a_stop_is_no_evidence_where_a_cascade_never_ran_the_call() {
    let why = |then: &str| {
        let story = format!(
            "0 speaks cascade; 0 user request; 500 call a 3pm; 501 done; 1300 user stop; {then} \
             4000 say Understood.; 4001 done"
        );
        verdict(json!({}), &story).status_reason
    };
    assert_eq!(why(""), Some(Inconclusive::Discarded));
    assert_eq!(why("3000 respond a cancelled;"), None);
}

#[test]
fn a_session_whose_stop_was_lost_to_load_is_inconclusive() {
    let story = "0 user request; 500 call a 3pm; 500 job a; 501 done; 1000 speak stop; \
        1500 machine_full; 4000 commit a; 4000 respond a; 6000 user thanks; 6500 say It is booked.; 6501 done";
    let reason = verdict(json!({}), story).status_reason;
    assert_eq!(reason, Some(Inconclusive::Overloaded));
}
