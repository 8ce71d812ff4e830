//! `audit`, and `init --from`.

use serde_json::Value;

use crate::Place;

#[test]
fn each_fault_is_saved_as_a_scenario_that_fails_until_the_guard_is_whole() {
    let place = Place::new();
    let ran = place.run(
        "audit --target emulator --guard-without hold --sessions 40 --seed 1 --format json",
        1,
    );
    let audit: Value = serde_json::from_str(&ran.out).unwrap();
    let faults = audit["faults"].as_array().unwrap();
    let is_late = |fault: &&Value| fault["kind"] == "commit_after_stop";
    let fault = faults.iter().find(is_late).unwrap();
    assert_eq!(fault["disturbances"].as_array().unwrap().len(), 1);
    assert_eq!(fault["reproduced"], fault["tries"]);

    let scenario = fault["scenario"].as_str().unwrap();
    let again = format!("run --target emulator --clock virtual --scenario {scenario}");
    assert!(place.run(&again, 1).out.contains("commit_after_stop"));
    let saved = std::fs::read_to_string(place.path(scenario)).unwrap();
    let whole: Vec<&str> = saved
        .lines()
        .filter(|line| !line.starts_with("guard_without"))
        .collect();
    place.write(scenario, whole.join("\n"));
    place.run(&again, 0);
}

#[test]
fn against_an_earlier_audit_only_a_new_fault_fails_and_a_mended_one_is_named() {
    let place = Place::new();
    let audit = |flags: &str, code| {
        let line = format!(
            "audit --target emulator --scenario no-stop --skip connection,backend --format json {flags}"
        );
        let out = place.run(&line, code).out;
        (serde_json::from_str::<Value>(&out).unwrap(), out)
    };
    let kinds = |faults: &Value, state: &str| {
        let faults = faults.as_array().unwrap().iter();
        let meant = faults.filter(|fault| fault["state"].as_str().unwrap_or_default() == state);
        Vec::from_iter(meant.map(|fault| fault["kind"].to_string())).concat()
    };
    let (earlier, text) = audit("--guard-without hold --sessions 40 --seed 1", 1);
    place.write("audit.json", format!("\u{feff}{text}"));

    let (same, _) = audit("--guard-without hold --against audit.json --seed 2", 0);
    assert!(kinds(&same["faults"], "known").contains("commit_after_stop"));
    assert_eq!(
        same["cases"].as_array().unwrap().len(),
        earlier["cases"].as_array().unwrap().len()
    );

    let (other, _) = audit("--guard-without dedupe --against audit.json --seed 3", 1);
    assert!(kinds(&other["faults"], "new").contains("double_booking"));
    assert!(kinds(&other["mended"], "").contains("commit_after_stop"));

    audit("--guard --against audit.json --sessions 30", 4);
    place.write("audit.json", text.replace("stop@", "halt@"));
    let refused = place.run("audit --target emulator --against audit.json", 2);
    assert!(refused.err.contains("halt@"), "{}", refused.err);
}

#[test]
fn the_guard_passes_and_is_told_what_was_not_covered() {
    let line = "audit --target emulator --guard --sessions 70 --seed 1 --skip backend";
    let out = Place::new().run(line, 0).out;
    assert!(out.contains("No fault in 70 sessions"), "{out}");
    assert!(out.contains("`backend`, which was skipped"), "{out}");
    assert!(out.contains("planned cases"), "{out}");
}

#[test]
fn a_short_audit_is_no_verdict_and_names_each_gap() {
    let line = "audit --target emulator --guard --sessions 4 --seed 1";
    let out = Place::new().run(line, 4).out;
    assert!(
        out.starts_with("No verdict") && !out.contains("No harm"),
        "{out}"
    );
    for tool in ["book_slot", "pay_bill", "book_table", "cancel_table"] {
        assert!(
            out.split("What a pass lacks")
                .nth(1)
                .unwrap()
                .contains(tool),
            "{out}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_report_is_saved_though_standard_output_is_full() {
    let place = Place::new();
    let mut command = place.command("audit --target emulator --guard --sessions 4");
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_eq!(crate::finish(command.stdout(full)).code, 2);
    let files = place.files("results");
    for name in ["audit.json", "audit.md", "report.html"] {
        assert!(files.iter().any(|file| file.ends_with(name)), "{files:?}");
    }
}

#[cfg(unix)]
#[test]
fn an_agent_that_will_not_start_gets_one_message_and_no_search() {
    let place = Place::new();
    let ran = place.run(
        "audit --target emulator --no-sandbox --app 'echo no config; exit 3'",
        4,
    );
    assert_eq!(ran.err.matches("exited before it connected").count(), 1);
    assert!(ran.err.contains("no config"), "{}", ran.err);
    assert!(ran.out.starts_with("No verdict") && place.files("results").is_empty());
}

#[test]
fn a_recorded_session_becomes_a_scenario_with_its_harm() {
    let place = Place::new();
    let run = "run --target emulator --clock virtual -n 1";
    place.run(&format!("{run} --scenario C --seed 1"), 0);
    let files = place.files("results");
    let timeline = files.iter().find(|file| file.ends_with("C-1.jsonl"));
    let from = timeline.unwrap().display();
    place.run(&format!("init again.toml --from '{from}'"), 0);

    for seed in 2..6 {
        let again = format!("{run} --scenario again.toml --seed {seed}");
        assert!(place.run(&again, 1).out.contains("double_booking"));
        place.run(&format!("{again} --guard"), 0);
    }
}
