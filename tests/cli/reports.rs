//! `stoptest report` and `compare`.

use serde_json::json;

use crate::Place;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
const TIMELINE: &str = include_str!("../fixtures/format-1/timeline.jsonl");

#[test]
fn files_of_format_1_still_open() {
    let place = Place::new();
    let session = &place.sessions(&format!("'{FIXTURES}/timeline.jsonl'"))[0];
    let kinds: Vec<_> = session["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| &finding["kind"])
        .collect();
    assert_eq!(
        json!([
            session["status"],
            session["input"],
            session["params"]["stop_after_ms"]
        ]),
        json!(["complete", "speech", 1000])
    );
    assert_eq!(
        kinds,
        [
            "commit_after_stop",
            "double_booking",
            "no_cancellation",
            "reissued_call"
        ]
    );
    place.run(&format!("run --clock virtual --n 1 --scenario '{FIXTURES}/scenario.toml' --profile '{FIXTURES}/profile.toml'"), 0);
}

#[test]
fn a_timeline_reads_the_same_however_it_was_saved() {
    let place = Place::new();
    let crlf = format!("\u{feff}{}\r\n", TIMELINE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = |bytes: &[u8]| {
        place.write("t.jsonl", bytes);
        place.sessions("t.jsonl")
    };
    for bytes in [
        crlf.as_bytes(),
        &utf16,
        TIMELINE.trim_end().as_bytes(),
        TIMELINE.replace('\n', "\r").as_bytes(),
    ] {
        assert_eq!(read(bytes), read(TIMELINE.as_bytes()));
    }
    assert_eq!(read(TIMELINE.repeat(3).as_bytes()).len(), 3);
}

#[test]
fn what_is_no_timeline_gets_a_clear_error() {
    let place = Place::new();
    assert!(place.run("report .", 2).err.contains("holds no timeline"));
    place.write("notes.jsonl", "{\"title\": \"notes\"}\n");
    let ran = place.run("report . --format json", 2);
    assert!(
        ran.err.contains("notes.jsonl:1: not a timeline") && ran.out.is_empty(),
        "{}",
        ran.err
    );
}

#[test]
fn text_from_a_model_stays_text_in_every_format() {
    let place = Place::new();
    let hostile = r#"=1+1 <img src=x>|]]>\u001b[31m\u0000 "#;
    let transcript = r#""event":"model_transcript","text":""#;
    place.write(
        "t.jsonl",
        TIMELINE
            .replace(transcript, &format!("{transcript}{hostile}"))
            .replace(r#""scenario":"C""#, &format!(r#""scenario":"{hostile}""#)),
    );
    for format in ["terminal", "md", "csv", "junit", "html", "svg"] {
        let out = place
            .run(&format!("report t.jsonl --format {format}"), 0)
            .out;
        assert!(
            out.contains("=1+1") && !out.contains(['\x1b', '\0']),
            "{format}"
        );
        assert!(
            !out.contains("<img") || ["terminal", "csv"].contains(&format),
            "{format}"
        );
        assert!(format != "md" || !out.contains(";|"));
        if format == "csv" {
            let row = csv::Reader::from_reader(out.as_bytes())
                .into_records()
                .next()
                .unwrap()
                .unwrap();
            assert!(row.iter().all(|cell| !cell.starts_with('=')));
        }
    }
}

#[test]
fn in_junit_a_failure_is_a_finding_and_an_error_is_a_session_not_judged() {
    let place = Place::new();
    place.run("run --scenario C,D,G1 --n 2 --clock virtual", 0);
    assert!(
        place
            .run("report results --format junit --fail-on harm", 1)
            .out
            .contains(r#"tests="6" skipped="0" failures="2" errors="2""#)
    );
}

#[test]
fn compare_pairs_by_parameters_and_says_when_there_are_too_few() {
    let place = Place::new();
    for (out, flags) in [
        ("plain", "C"),
        ("guarded", "A --behavior blocking --honor-cancel --guard"),
    ] {
        place.run(
            &format!("run --clock virtual --out {out} --scenario {flags}"),
            0,
        );
    }
    let compare = || place.run("compare plain guarded --format md", 0).out;
    assert!(compare().contains("| double_booking | 3 of 3 (44-100%) | 0 of 3 (0-56%) | too few to tell (p = 0.10); n = 4 a side would do |"));
    // A second shard on each side is merged with the first.
    place.run("run --clock virtual --out plain --scenario C", 0);
    place.run("run --clock virtual --out guarded --scenario C --guard", 0);
    assert!(
        compare().contains("double_booking went from 6 of 6 to 0 of 6"),
        "{}",
        compare()
    );
}

#[test]
fn only_a_live_run_is_said_to_replicate() {
    let place = Place::new();
    place.write("emulated.jsonl", TIMELINE);
    place.write(
        "live.jsonl",
        TIMELINE.replace(r#""target":"emulator""#, r#""target":"live""#),
    );
    assert!(place.run("report live.jsonl", 0).out.contains("replicates"));
    assert!(
        !place
            .run("report emulated.jsonl", 0)
            .out
            .contains("replicat")
    );
}

#[test]
fn a_session_whose_own_timing_was_off_is_marked() {
    let place = Place::new();
    place.write(
        "t.jsonl",
        TIMELINE.replace(r#""step_late_max_ms":0.0"#, r#""step_late_max_ms":21.0"#),
    );
    assert_eq!(place.sessions("t.jsonl")[0]["timing_off"], true);
    assert!(
        place
            .run("report t.jsonl", 0)
            .out
            .contains("Our own timing was off in 1 of 1 session")
    );
}

#[test]
fn sessions_that_are_no_new_evidence_are_pointed_out() {
    let place = Place::new();
    let run = "run --scenario C --clock virtual --n 2 --out same --seed 1";
    assert!(!place.run(run, 0).out.contains("repeat another"));
    place.run(run, 0);
    assert!(
        place
            .run("report same", 0)
            .out
            .contains("2 of 4 sessions repeat another")
    );
    assert!(
        place
            .run("compare same same", 0)
            .out
            .contains("Old: 2 of 4 sessions repeat another")
    );
}

#[test]
fn two_prompts_are_compared_and_an_edited_profile_is_not_the_built_in_one() {
    let place = Place::new();
    place.write("strict.txt", "Be strict.");
    place.write(
        "mine.toml",
        "name = 'gemini-3.8-live'\nodds.typed_reissue.chance = 0.0",
    );
    place.run("run --scenario C --clock virtual --n 5 --out old", 0);
    place.run(
        "run --scenario C --clock virtual --n 5 --out new --prompt strict.txt --profile mine.toml",
        0,
    );
    assert_eq!(place.sessions("new")[0]["params"]["profile"], "mine.toml");
    assert!(
        place
            .run("compare old new", 0)
            .out
            .contains("double_booking went from 5 of 5 to 0 of 5")
    );
}

#[test]
fn a_gate_names_the_scenarios_that_it_could_not_test() {
    let out = Place::new()
        .run(
            "run --scenario G1,D --clock virtual --seed 1 --fail-on harm",
            0,
        )
        .out;
    assert!(
        out.contains("Not tested, with no conclusive session: G1."),
        "{out}"
    );
}

const EMULATED: &str = "run --target emulator --clock virtual --seed 1";

/// The lines of a summary in Markdown, up to where it names its target.
fn headlines(summary: &str) -> &str {
    summary.split("Target:").next().unwrap()
}

#[test]
fn each_side_of_a_sweep_has_its_own_headlines() {
    let place = Place::new();
    place.run(
        &format!("{EMULATED} --scenario C --n 4 --vary guard=off,on"),
        0,
    );
    let summary = place.run("report results --format md", 0).out;
    let headlines = headlines(&summary);
    assert!(
        headlines.contains("guard=false: Booked twice in 4 of 4 sessions."),
        "{headlines}"
    );
    assert!(
        headlines.contains("guard=true: No harm in 4 sessions."),
        "{headlines}"
    );
    assert!(!headlines.contains("8 sessions"), "{headlines}");
}

#[test]
fn a_long_sweep_counts_cells_and_shows_windows() {
    let place = Place::new();
    let sweep = "--vary stop-after=0s..6s:500ms --vary guard=off,on";
    place.run(&format!("{EMULATED} --scenario A --n 2 {sweep}"), 0);
    let summary = place.run("report results --format md", 0).out;
    let rates = summary.split("## Sessions").next().unwrap();
    for wanted in [
        "guard=false: Booked after the user said stop in 8 of 13 cells of stop-after.",
        "| A guard=false | stop-after 0s to 6s | 26 of 26 | commit_after_stop | 0s to 3.5s | 16 of 16 |",
    ] {
        assert!(rates.contains(wanted), "{rates}");
    }
    assert!(!rates.contains("stop-after=2s"), "{rates}");
    assert!(!headlines(rates).contains("of 26 sessions"), "{rates}");
}

#[test]
fn compare_pools_the_cells_that_both_sides_swept() {
    let place = Place::new();
    let run = format!("{EMULATED} --scenario C --n 2 --vary stop-after");
    place.run(&format!("{run}=500ms,1s,2s --out plain"), 0);
    place.run(&format!("{run}=500ms,1s,2s,3s --out guarded --guard"), 0);
    let compare = || place.run("compare plain guarded --format md", 0).out;
    let out = compare();
    assert!(
        out.contains("C, 3 cells of stop-after: double_booking went from 6 of 6 to 0 of 6"),
        "{out}"
    );
    assert!(out.contains("Only in new: C stop-after=3s"), "{out}");

    place.run(
        "run --target emulator --clock virtual --scenario C --stop-after 1s --out plain",
        0,
    );
    let out = compare();
    assert!(
        out.contains("Not pooled: C, 3 cells of stop-after."),
        "{out}"
    );
    assert!(
        !out.contains("cells of stop-after: double_booking"),
        "{out}"
    );
}

#[test]
fn compare_does_not_pool_what_it_is_about() {
    let place = Place::new();
    let run = format!("{EMULATED} --scenario C --n 2 --vary stop-after=1s,2s");
    place.run(&format!("{run} --out old"), 0);
    place.run(
        &format!("{run} --vary guard=off,on --profile documented --out new"),
        0,
    );
    place.run(&format!("{run} --guard --out old"), 0);
    let out = place.run("compare old new --format md", 0).out;
    for guard in [false, true] {
        assert!(
            out.contains(&format!("| C guard={guard}, 2 cells of stop-after")),
            "{out}"
        );
    }
    assert!(!out.contains("4 cells"), "{out}");
}

#[test]
fn a_timeline_that_names_no_target_is_not_called_live() {
    let place = Place::new();
    place.write("t.jsonl", TIMELINE.replace(r#""target":"emulator","#, ""));
    assert_eq!(place.sessions("t.jsonl")[0]["target"], "unknown");
    let out = place.run("report t.jsonl", 0).out;
    assert!(
        out.contains("Target: unknown.") && !out.contains("replicat"),
        "{out}"
    );
}

#[test]
fn a_finding_that_is_no_harm_has_its_remedy_listed_when_a_gate_names_it() {
    let place = Place::new();
    place.write("t.jsonl", TIMELINE);
    let remedy = "- no_cancellation: ";
    assert!(!place.run("report t.jsonl", 0).out.contains(remedy));
    let gated = place.run("report t.jsonl --fail-on no_cancellation", 1);
    assert!(gated.out.contains(remedy), "{}", gated.out);
}
