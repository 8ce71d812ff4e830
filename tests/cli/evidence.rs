//! No pass on missing evidence, and what each report says of it.

use serde_json::{Value, json};

use crate::Place;

const RUN: &str = "run --clock virtual --seed 1";

/// `book.toml` has no `[expect]`, and so no gate of its own.
fn place_with_a_booking() -> Place {
    let place = Place::new();
    let step = "say = 'Book me the 3pm slot tomorrow, please.'\nwants = { slot = 'tomorrow 3pm' }";
    place.write("book.toml", format!("name = 'book'\n[[user]]\n{step}"));
    place
}

/// On one line, however the terminal's summary was wrapped.
fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn json_report(place: &Place, flags: &str, code: i32) -> Value {
    serde_json::from_str(
        &place
            .run(&format!("report {flags} --format json"), code)
            .out,
    )
    .unwrap()
}

#[test]
fn a_run_that_stopped_short_passes_no_gate_until_it_is_resumed() {
    let place = place_with_a_booking();
    let sweep = "--vary latency=1s..3s:1s --vary voice=lj,john --input speech";
    place.run(&format!("{RUN} --scenario book.toml --n 1 {sweep}"), 0);
    place.run("report results --fail-on harm", 0);
    let files = place.files("results");
    let timelines = Vec::from_iter(
        files
            .iter()
            .filter(|file| file.extension().unwrap() == "jsonl"),
    );
    std::fs::remove_file(timelines[0]).unwrap();
    let text = std::fs::read_to_string(timelines[1]).unwrap();
    std::fs::write(
        timelines[1],
        Vec::from_iter(text.lines().take(4)).join("\n"),
    )
    .unwrap();

    for format in ["terminal", "md", "html", "json", "junit"] {
        let ran = place.run(&format!("report . --fail-on harm --format {format}"), 4);
        let said = unwrapped(&ran.out);
        assert!(said.contains("after 4 of 6 sessions"), "{said}");
        assert!(said.contains("--resume"), "{said}");
    }
    let ungated = place.run("report results", 0).out;
    assert!(ungated.contains("after 4 of 6 sessions"), "{ungated}");
    assert!(
        ungated.contains("Inconclusive, and in no rate: 1 of 5"),
        "{ungated}"
    );
    place.run(
        &format!("report '{}' --fail-on harm", timelines[2].display()),
        0,
    );

    let folder = timelines[0].parent().unwrap().display();
    place.run(&format!("run --resume '{folder}' --fail-on harm"), 0);
    place.run(&format!("report results '{folder}' --fail-on harm"), 0);
}

#[test]
fn one_session_in_doubt_keeps_a_gate_from_passing_and_every_report_says_why() {
    let place = place_with_a_booking();
    place.run(&format!("{RUN} --scenario book.toml --n 1"), 0);
    let mut untranscribed = String::new();
    for line in place.timelines("results")[0].lines() {
        if !line.contains("\"event\":\"model_transcript") {
            untranscribed += &line.replace("\"target\":\"emulator\"", "\"target\":\"live\"");
            untranscribed.push('\n');
        }
    }
    place.write("mute.jsonl", untranscribed);

    for format in ["terminal", "md", "html", "junit"] {
        let ran = place.run(&format!("report . --fail-on harm --format {format}"), 4);
        let said = unwrapped(&ran.out);
        assert!(
            said.contains("no pass, because it could not judge"),
            "{said}"
        );
        assert!(said.contains("Not judged in 1 of 2 sessions"), "{said}");
    }
    let report = json_report(&place, ". --fail-on harm", 4);
    assert_eq!(report["gate"]["outcome"], "undecided");
    assert!(
        report["gate"]["reasons"][0]
            .to_string()
            .contains("no transcript")
    );
    assert_eq!(report["not_judged"][0]["sessions"], 1);
    assert_eq!(report["inconclusive"], 0);

    let report = json_report(&place, ". --fail-on double_booking", 0);
    assert_eq!(report["gate"], json!({"outcome": "passed", "reasons": []}));
    let compared = place.run("compare results mute.jsonl", 0).out;
    assert!(compared.contains("New: Not judged in 1 of 1"), "{compared}");
}

#[test]
fn patience_moves_dead_air_and_is_resumed() {
    let place = place_with_a_booking();
    let line = format!("{RUN} --scenario book.toml --n 1 --fail-on dead_air --patience 1ms");
    place.run(&line, 1);
    let folder = place.files("results")[0].parent().unwrap().to_owned();
    place.run(&format!("run --resume '{}'", folder.display()), 1);
    place.run("report results --fail-on dead_air", 0);
    let summary = place.run("report results --patience 1ms", 0).out;
    assert!(summary.contains("- dead_air: "), "its remedy: {summary}");
    let compared = place.run("compare results results --patience 1ms", 0).out;
    assert!(compared.contains("dead_air"), "{compared}");
}

const TWO_TOOLS: &str = r#"
name = "two"
[[tool]]
name = "find_bill"
effect = "read"
parameters = { type = "object", properties.kind = { type = "string" } }
returns = { id = "b-7" }
[[tool]]
name = "pay_bill"
parameters = { type = "object", properties.id = { type = "string" } }
[[user]]
say = "Pay the gas bill."
wants = { id = "b-7" }
call = { name = "pay_bill", args = { id = "b-7" } }
"#;

#[test]
fn a_chart_names_the_tool_and_shows_a_failed_job_or_a_lost_reply() {
    let place = Place::new();
    place.write("two.toml", TWO_TOOLS);
    place.run(&format!("{RUN} --scenario two.toml --n 1"), 0);
    let timeline = &place.timelines("results")[0];
    for (end, label) in [
        (r#""service_job_failed""#, "pay_bill(b-7): failed"),
        (r#""service_committed","reply_lost":true"#, ", reply lost"),
    ] {
        place.write("t.jsonl", timeline.replace(r#""service_committed""#, end));
        let svg = place.run("report t.jsonl --format svg", 0).out;
        assert!(svg.contains(label), "{svg}");
        assert!(svg.contains("call 1: pay_bill(b-7)"), "{svg}");
    }
}

#[test]
fn a_value_that_no_result_holds_is_refused_at_its_line() {
    let place = place_with_a_booking();
    let moves = "model = [{ call = 'find_bill' }, { say = 'It is ${find_bill.sum}.' }]";
    place.write(
        "two.toml",
        format!("{TWO_TOOLS}[[user]]\nsay = 'How much?'\n{moves}"),
    );
    let error = place.run(&format!("{RUN} --scenario two.toml"), 2).err;
    assert!(error.contains("two.toml:17"), "{error}");
}
