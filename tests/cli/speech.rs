//! Which scenarios a run selects, and how lines with no clip are spoken.

use crate::{Place, finish};

const RUN: &str = "run --clock virtual --seed 1 --n 1";

fn write_scenario(place: &Place, file: &str, name: &str, line: &str) {
    std::fs::create_dir_all(place.path(file).parent().unwrap()).unwrap();
    place.write(
        file,
        format!("name = '{name}'\n[[user]]\nsay = '''{line}'''\n"),
    );
}

fn selected(place: &Place, scenarios: &str) -> Vec<String> {
    let _ = std::fs::remove_dir_all(place.path("results"));
    let ran = finish(&mut place.command(&format!("{RUN} --scenario '{scenarios}'")));
    assert_ne!(ran.code, 2, "{}", ran.err);
    let sessions = place.sessions("results");
    Vec::from_iter(
        sessions
            .iter()
            .map(|session| session["scenario"].as_str().unwrap().to_owned()),
    )
}

#[test]
fn a_folder_a_pattern_and_all_select_each_scenario_once() {
    let place = Place::new();
    write_scenario(&place, "my [set]/b.toml", "two", "Hello.");
    write_scenario(&place, "my [set]/a.toml", "one", "Hello.");
    place.write("my [set]/._a.toml", "no scenario");
    write_scenario(&place, "scenarios/own.toml", "own", "Hello.");
    write_scenario(&place, "C/other.toml", "other", "Hello.");

    assert_eq!(selected(&place, "C"), ["C"]);
    assert_eq!(selected(&place, "g?,G1"), ["G1", "G2"]);
    assert_eq!(selected(&place, "own,scenarios"), ["own"]);
    assert_eq!(selected(&place, "my*/b.*"), ["two"]);
    let all = selected(&place, "all,C");
    assert!(all.len() > 29 && all.contains(&"own".to_owned()), "{all:?}");
    assert_eq!(selected(&place, "my [set]"), ["one", "two"]);

    let folder = place.files("results")[0].parent().unwrap().to_owned();
    place.run(&format!("run --resume '{}'", folder.display()), 0);
    let session = &place.sessions("results")[0];
    place.run(&session["replay"].as_str().unwrap()["stoptest ".len()..], 0);

    for (given, message) in [
        ("z*", "no scenario or .toml file matches `z*`"),
        ("results", "holds no .toml file"),
        ("a[", "is not a pattern"),
    ] {
        for command in [RUN, "serve"] {
            let error = place.run(&format!("{command} --scenario '{given}'"), 2).err;
            assert!(error.contains(message), "{error}");
        }
    }
}

#[test]
fn a_stand_in_is_for_an_emulator_only() {
    let place = Place::new();
    write_scenario(&place, "mute.toml", "mute", "Book Friday at 9am.");
    let ran = place.run(&format!("{RUN} --scenario mute.toml,C --input speech"), 0);
    assert!(ran.err.contains("stand-in sound"), "{}", ran.err);
    let timelines = place.timelines("results");
    assert!(timelines[0].contains("\"sound\":\"built-in\""));
    assert!(timelines[1].contains("\"sound\":\"stand-in\""));

    let (_server, lines) = place.serve("--scenario mute.toml", 1);
    let run = format!(
        "run --scenario mute.toml --input speech --n 1 --endpoint {}",
        lines[0]
    );
    let ran = finish(
        place
            .command(&format!("{run} --target live"))
            .env("GEMINI_API_KEY", "dummy-key"),
    );
    assert_eq!(ran.code, 2);
    for part in ["mute.toml:3: no clip says", "--tts", "`audio`"] {
        assert!(ran.err.contains(part), "{}", ran.err);
    }
    let ran = place.run(&format!("{run} --latency 0s --out served"), 0);
    assert!(ran.err.contains("calls book_slot"), "{}", ran.err);
}

#[test]
#[cfg(unix)]
fn tts_gets_the_text_whole_and_runs_once_for_each_line() {
    const CLIP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/audio/john/bring.wav");
    const LINE: &str = "Book \"it\"; $(touch x) {out} at 9am.";
    let place = Place::new();
    write_scenario(&place, "mute.toml", "mute", LINE);
    let script =
        format!("if [ $# = 2 ]; then echo \"$2\"; else cat; fi >> said; cp '{CLIP}' \"$1\"");
    place.write("say.sh", script);
    for command in [
        "sh say.sh {out} {text}",
        "sh say.sh {out} {text}",
        "sh say.sh {out}",
    ] {
        let line = format!("{RUN} --scenario mute.toml --input speech --tts '{command}'");
        let ran = finish(
            place
                .command(&line)
                .env("XDG_CACHE_HOME", place.path("cache")),
        );
        assert_eq!(ran.code, 0, "{}", ran.err);
    }
    let said = std::fs::read_to_string(place.path("said")).unwrap();
    assert_eq!(said, format!("{LINE}\n{LINE}\n"));
    assert_eq!(place.files("cache").len(), 2);
    for timeline in place.timelines("results") {
        assert!(timeline.contains("\"sound\":\"tts\"") && timeline.contains("--tts"));
    }

    place.write(
        "sly.toml",
        "name = 'sly'\ntts = 'true'\n[[user]]\nsay = 'Hi.'",
    );
    let error = place.run(&format!("{RUN} --scenario sly.toml"), 2).err;
    assert!(error.contains("sly.toml:2"), "{error}");
}
