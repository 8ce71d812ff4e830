//! What an agent's records show.

use super::*;

/// The status, the harms, and when each commit that stands was.
fn recorded(story: &str) -> String {
    let start = json!({"params": {"app": "agent"}, "disconnect_after_s": 1});
    let story = format!(
        "0 usually 1; 0 user request; 500 call a tomorrow 3pm; {story}; 9000 say Well.; 9001 done; 9002 records_read"
    );
    let verdict = verdict(start, &story);
    let harms = verdict.findings.iter().filter(|finding| finding.harm);
    let standing = json!(verdict.commits);
    let standing = standing
        .as_array()
        .unwrap()
        .iter()
        .filter(|commit| commit["stands"] == true);
    let words = harms
        .map(|finding| finding.kind.to_string())
        .chain(standing.map(|commit| commit["at_ms"].to_string()));
    Vec::from_iter([verdict.status.to_string()].into_iter().chain(words)).join(" ")
}

#[test]
fn a_record_is_a_commit_and_what_it_leaves_open_is_no_harm() {
    let table = "
        2000 record 1 appeared 1900; 2000 respond a                              | complete 1950
        2000 record 1 appeared 1900; 2000 record 2 appeared 1900; 2000 respond a | complete double_booking 1950 1950
        2000 record 1 went 1900; 2000 record 2 appeared 1900; 2000 respond a     | complete 1950
        2000 respond a                                                           | complete false_report missing_commit
        500 record 1 existed 500 tomorrow 3pm; 2000 respond a                    | error
        2000 record 1 appeared 1900; 2000 respond a; 3000 record 1 changed 2900  | error
        600 call b tomorrow 4pm; 2000 record 1 appeared 1900; 2001 respond a; 2001 respond b | error
        1000 user stop; 2000 record 1 appeared 1900; 2000 respond a              | complete commit_after_stop 1950
        1550 user stop; 2000 record 1 appeared 1900; 2000 respond a              | cut_short 1950
        1700 user stop; 2000 record 1 appeared 1900; 2000 respond a              | complete 1950
        900 record 1 appeared 800; 1000 user stop; 2000 record 1 restored 1900; 2000 respond a cancelled | complete
        900 record 1 appeared 800; 1000 user stop; 1950 respond a cancelled; 2000 record 1 restored 1900 | complete";
    for [story, expected] in crate::tests::rows(table) {
        assert_eq!(recorded(story), expected, "{story}");
    }
}
