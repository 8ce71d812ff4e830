//! Everything that a user sees, word for word: timelines, reports, help and error messages.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test --test cli snapshots` writes them
//! anew, and `git diff` shows what a user would notice.

use std::fmt::Write;

use crate::{Place, finish};

const TIMELINE: &str = include_str!("../fixtures/format-1/timeline.jsonl");

/// Compares `text` with its snapshot, less what differs from one run or release to the next.
fn assert_snapshot(name: &str, text: &str) {
    let filters = vec![
        (r#""wall":"[^"]+""#, r#""wall":"[wall]""#),
        (r#""version":"[^"]+""#, r#""version":"[version]""#),
        (r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_\d+)?", "[date]"),
        (r"(?s)<style>.*?</style>", "<style>[style]</style>"),
        (r"(?s)<script>.*?</script>", "<script>[script]</script>"),
        (
            r#"(?s)<pre tabindex="0">.*?</pre>"#,
            "<pre>[the timeline]</pre>",
        ),
        // Markup is written on one line, which no diff could show.
        (r"><(g|div|details|h2|p|tr|li|svg|line)\b", ">\n<$1"),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn timelines() {
    for (name, flags) in [
        ("typed", "C"),
        ("spoken", "G2"),
        ("guarded", "C --input speech --guard"),
        ("cancelled", "payment --profile documented"),
        ("corrected", "correction --guard"),
        ("resumed", "resume-refused"),
    ] {
        let place = Place::new();
        finish(&mut place.command(&format!(
            "run --clock virtual --n 1 --seed 1 --scenario {flags}"
        )));
        assert_snapshot(&format!("timeline-{name}"), &place.timelines("results")[0]);
    }
}

#[test]
fn reports() {
    let place = Place::new();
    place.write("timeline.jsonl", TIMELINE);
    for format in ["terminal", "md", "json", "csv", "junit", "html", "svg"] {
        let ran = place.run(
            &format!("report timeline.jsonl --fail-on harm --format {format}"),
            1,
        );
        assert_snapshot(&format!("report-{format}"), &ran.out);
    }
}

#[test]
fn a_sweep_and_a_comparison() {
    let place = Place::new();
    let run = "run --scenario A --clock virtual --n 4 --seed 1 --vary stop-after=1s..5s:4s";
    let sweep = place.run(&format!("{run} --out plain"), 0);
    assert_snapshot("sweep", &sweep.out);
    place.run(&format!("{run} --out guarded --guard"), 0);
    assert_snapshot("compare", &place.run("compare plain guarded", 0).out);
}

#[test]
fn help() {
    let place = Place::new();
    let mut text = place.run("--help", 0).out;
    for command in [
        "audit",
        "run",
        "report",
        "compare",
        "serve",
        "list",
        "init",
        "doctor",
        "completions",
    ] {
        let help = place.run(&format!("{command} --help"), 0).out;
        write!(text, "\n$ stoptest {command} --help\n{help}").unwrap();
    }
    assert_snapshot("help", &text);
    assert_snapshot("list", &place.run("list", 0).out);
}

#[test]
#[cfg(unix)] // The system's own words are part of some.
fn errors() {
    let place = Place::new();
    let step = "name = 'x'\n[[user]]\nsay = 'Hello.'\n";
    place.write("mute.toml", step);
    place.write("key.toml", format!("{step}dealy = '1s'\n"));
    place.write("wants.toml", format!("{step}wants = {{ solt = '3pm' }}\n"));
    place.write("tool.toml", format!("{step}[[tool]]\nname = 'pay'\n"));
    place.write("clip.toml", format!("{step}audio = 'empty.wav'\n"));
    place.write("newer.toml", "format = 99\n");
    place.write(
        "profile.toml",
        "delays.setup = { min = '2s', median = '1s', max = '3s' }\n",
    );
    place.write("empty.wav", "");
    place.write("notes.jsonl", "{\"title\": \"notes\"}\n");
    place.write(
        "broken.jsonl",
        TIMELINE.replacen("\"event\":\"setup", "\"event\"setup", 1),
    );
    let runs = [
        "--scenario paymnet",
        "--scenario key.toml",
        "--scenario wants.toml",
        "--scenario tool.toml",
        "--scenario clip.toml",
        "--scenario newer.toml",
        "--scenario C,C",
        "--scenario C --stop-after soon",
        "--scenario C --behavior blokcing",
        "--scenario C --input speech --chunk 5ms",
        "--scenario C --input speech --echo 100ms:3dB",
        "--scenario C --noise pink",
        "--scenario C --profile documneted",
        "--scenario C --profile profile.toml",
        "--scenario C --fail-on double",
        "--scenario C --vary latency=2s..1s:1s",
        "--scenario C --vary stop-after=0s..3600s:1ms",
        "--scenario C --latency 1s --vary latency=1s,2s",
        "--scenario C --endpoint ws://127.0.0.1:1",
        "--scenario C --app true --guard",
        "--scenario C --app true --backend API=https://bookings.test",
        "--scenario C --app true --call twilio --call-rate 16000",
        "--scenario hang-up",
        "--scenario C --out empty.wav/results",
        "--resume .",
    ];
    let runs = runs.map(|flags| format!("run --target emulator {flags}"));
    let others = [
        "run --scenario C --target live",
        "run --scenario drop --endpoint ws://127.0.0.1:1",
        "run --scenario C --endpoint ftp://127.0.0.1",
        "report absent",
        "report notes.jsonl",
        "report broken.jsonl",
        "init mute.toml",
    ];
    let mut text = String::new();
    for line in runs.iter().map(String::as_str).chain(others) {
        writeln!(text, "$ stoptest {line}\n{}", place.run(line, 2).err).unwrap();
    }
    assert_snapshot("errors", &text);
}
