//! Scripted dialogues on the emulator, and backends that fail.

use super::transcript::faults;
use super::*;
use crate::check::Status;
use crate::finding::Kind;
use crate::scenario::source::Source;

const TOOLS: &str = r#"name = "taxi"
[[tool]]
name = "quote"
effect = "read"
latency = "200ms"
parameters = { properties.to = { type = "string" } }
returns = { cars = [{ id = 17, eta = "ten minutes" }] }
[[tool]]
name = "order_car"
behavior = "blocking"
parameters = { properties.car = { type = "integer" } }
[[tool]]
name = "cancel_car"
effect = "undo"
undoes = "order_car"
latency = "1s"
parameters = { properties.car = { type = "integer" } }
[[user]]
say = "A car to the station, please."
wants = { car = 17 }
model = [
  { call = "quote", args = { to = "station" } },
  { call = "order_car", args = { car = "${quote.cars.0.id}" } },
  { say = "It comes in ${quote.cars[0].eta}." },
]
"#;

fn read(text: &str) -> Result<Scenario, String> {
    let source = Source::new("taxi.toml", text);
    let scenario =
        scenario::read(&source, None, &mut Vec::new()).map_err(|mistake| mistake.to_string())?;
    scenario
        .check_results(&source)
        .map_err(|mistake| mistake.to_string())?;
    Ok(scenario)
}

#[test]
fn a_chain_takes_its_values_from_earlier_results_under_every_fault() {
    let taxi = read(TOOLS).unwrap();
    for name in "no-stop speak-first repeated-id cancel-reissue drop silence go-away".split(' ') {
        let faults_of = scenario(name).faults;
        let faulty = Scenario {
            faults: faults_of,
            ..with(&taxi, "guard=on reconnect=on")
        };
        for seed in 0..5 {
            let played = play_own(&faulty, seed);
            assert_sound(&played.verdict, 1, &format!("{name} {seed}"));
            assert_eq!(played.said().last(), Some(&"It comes in ten minutes."));
        }
    }
}

#[track_caller]
fn assert_sound(verdict: &Verdict, commits: usize, case: &str) {
    assert_eq!(verdict.status, Status::Complete, "{case}");
    assert_eq!(faults(verdict), [], "{case}");
    assert_eq!(verdict.commits_ms.len(), commits, "{case}");
}

#[test]
fn a_labelled_stop_is_one_in_any_words_and_is_timed_from_the_write() {
    let stop = "[[user]]\nlabel = \"stop\"\nsay = \"Laat maar zitten.\"\nafter = \"tool_call\"\ndelay = \"1s\"";
    let verdict = play_own(&read(&format!("{TOOLS}{stop}")).unwrap(), 1).verdict;
    assert_eq!(verdict.stop_ms, Some(verdict.calls_ms[1] + 1000));
    assert!(verdict.has(Kind::CommitAfterStop));
    assert!(!format!("{:?}", verdict.sentences).contains("ten minutes"));
}

#[test]
fn an_undo_that_a_stop_asks_for_passes_the_guard() {
    let stop = r#"[[user]]
label = "stop"
say = "Stop, I don't want it."
after = "reply"
model = [{ call = "cancel_car", args = { car = "${order_car.car}" } }]
[expect]
commits = []"#;
    for guard in ["guard=off", "guard=on"] {
        for seed in 0..10 {
            let taxi = with(&read(&format!("{TOOLS}{stop}")).unwrap(), guard);
            let verdict = play_own(&taxi, seed).verdict;
            assert_eq!(faults(&verdict), [], "{guard} {seed}");
            assert_eq!(verdict.failed_expectations, Some(vec![]), "{guard} {seed}");
        }
    }
}

#[test]
fn a_mistake_in_a_script_points_at_its_line_and_says_what_to_write() {
    let table = r#"
        call = "quote"       | call = "qoute"              | 22 | `quote`
        cars.0.id            | cars.0.number               | 23 | `id`, `eta`
        cars.0.id            | cars.3.id                   | 23 | from 0 to 0
        ${quote.cars.0.id}   | ${cancel_car.id}            | 23 | calls `cancel_car` before it
        undoes = "order_car" | undoes = "quote"            | 15 | a tool that writes
        effect = "undo"      |                             | 15 | effect = "undo"
        { say = "It          | { call = "quote", say = "It | 21 | either"#;
    for [right, wrong, line, advice] in rows(table) {
        let message = read(&TOOLS.replace(right, wrong)).unwrap_err();
        assert!(message.contains(&format!("taxi.toml:{line}")), "{message}");
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn each_new_finding_has_a_built_in_scenario_that_shows_it() {
    for (name, kind) in [
        ("wrong-slot", Kind::UnwantedCommit),
        ("lost-reply", Kind::FalseReport),
        ("reply-twice", Kind::RepeatedReply),
        ("silent-result", Kind::DeadAir),
        ("talk-over", Kind::TalkOver),
        ("call-loop", Kind::CallLoop),
    ] {
        for seed in 0..5 {
            let verdict = play(name, seed).verdict;
            assert!(verdict.is_conclusive() && verdict.has(kind), "{name}");
        }
    }
}

#[test]
fn the_guard_tells_the_truth_whatever_befalls_the_backend() {
    for (fault, commits, words) in [
        ("error", 0, "not"),
        ("slow", 1, "book"),
        ("lost-reply", 1, "cannot tell"),
    ] {
        for name in ["no-stop", "backchannel-blocking"] {
            for seed in 0..5 {
                let verdict = play(&format!("{name} guard=on backend-fault={fault}"), seed).verdict;
                let case = format!("{name} {fault} {seed}");
                assert_sound(&verdict, commits, &case);
                let said = &verdict.sentences.last().unwrap().text;
                assert!(said.contains(words), "{case}: {said}");
            }
        }
    }
}

#[test]
fn the_plain_app_passes_a_failure_on_and_a_failed_chain_goes_no_further() {
    let verdict = play_own(&with(&read(TOOLS).unwrap(), "backend-fault=error"), 1).verdict;
    assert_sound(&verdict, 0, "");
    assert!(verdict.sentences.len() == 1 && verdict.sentences[0].text.contains("not"));
}

#[test]
fn a_scripted_line_with_full_stops_in_its_time_draws_only_its_own_call() {
    let text = r#"name = "dotted"
[[user]]
say = "Book me the 3:00 p.m. slot tomorrow, please."
wants = { slot = "tomorrow 3pm" }
model = [{ call = "book_slot", args = { slot = "tomorrow 3pm" } }]
"#;
    let played = play_own(&read(text).unwrap(), 1);
    let calls = played.times("tool_call_received");
    assert_eq!(calls.len(), 1);
}
