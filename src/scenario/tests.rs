use super::sweep::Axis;
use super::*;
use crate::tests::{scenario, with};

fn parse(text: &str) -> Result<Scenario, Mistake> {
    read(
        &source::Source::new("mine.toml", text),
        None,
        &mut Vec::new(),
    )
}

#[test]
fn every_scenario_file_is_built_in_and_runs_with_either_input() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios"))
        .unwrap()
        .count();
    assert_eq!(built_in().count(), files);
    for scenario in built_in().chain([parse(TEMPLATE).unwrap()]) {
        let spoken = with(&scenario, "input=speech");
        // The rest have scripts or a failing backend, which take lines and time of their own.
        if scenario.faults.backend.is_none()
            && scenario.user.iter().all(|step| step.model.is_empty())
        {
            assert_eq!(spoken.check_clips(&source::Source::new("", "")), Ok(()));
            assert_eq!(spoken.hard_limit().as_secs(), 45, "{}", scenario.name);
        }
    }
    assert!(scenario("C latency=60s").hard_limit().as_secs() > 120);
}

#[test]
fn a_mistake_is_named_by_file_and_line_with_a_suggestion() {
    let start = "name = \"x\"\n[[user]]\nsay = \"a\"\n[[user]]\nsay = \"b\"\n";
    for (line, expected) in [
        (
            "dealy = \"1s\"",
            "mine.toml:6: unknown key `dealy`; did you mean `delay`?",
        ),
        ("delay = \"soon\"", "mine.toml:6: `soon` is not a duration"),
        ("after = \"toolcall\"", "did you mean `tool_call`?"),
        (
            "audio = \"stpo.wav\"",
            "mine.toml:6: no clip `stpo.wav` lies beside this file or is built in; did you mean `stop.wav`?",
        ),
        (
            "wants = { solt = \"3pm\" }",
            "mine.toml:6: `book_slot` has no argument `solt`; did you mean `slot`?",
        ),
        (
            "[[tool]]\nname = \"pay\"",
            "mine.toml:7: `pay` is not built in",
        ),
        (
            "[[tool]]\nname = 'pay'\nparameters.properties.to.type = 'str'",
            "did you mean `string`?",
        ),
        (
            "[expect]\nabsent = [\"double_boking\"]",
            "did you mean `double_booking`?",
        ),
        (&"[[user]]\nsay = \"c\"\n".repeat(200), "from 1 to 200"),
        (&format!("wants = {}", "[".repeat(100_000)), "mine.toml:6"),
    ] {
        let error = parse(&format!("{start}{line}\n")).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(
        parse("format = 2\nnovelty = 1")
            .unwrap_err()
            .to_string()
            .contains("upgrade stoptest")
    );
}

#[test]
fn letter_case_and_spaces_in_a_value_change_nothing() {
    let text = |[input, honor, behavior, latency, label]: [&str; 5]| {
        format!(
            "name='x'\ninput={input}\nhonor_cancel={honor}\n[[tool]]\nbehavior={behavior}\nlatency={latency}\n[[user]]\nsay='a'\nlabel={label}"
        )
    };
    let clean = parse(&text([
        "'speech'",
        "false",
        "'non-blocking'",
        "'2s'",
        "'stop'",
    ]))
    .unwrap();
    assert_eq!(
        parse(&text([
            "' Speech '",
            "False",
            "'NON_BLOCKING'",
            "'2 S'",
            "'Stop '"
        ]))
        .unwrap(),
        clean
    );
    assert_eq!(
        parse(&text([
            "'SPEECH'",
            "'FALSE'",
            "'Non-Blocking'",
            "2",
            "'STOP'"
        ]))
        .unwrap(),
        clean
    );
}

#[test]
fn the_studys_counts_go_only_with_the_scenario_as_it_was_run() {
    let sessions = |words| scenario(words).study.first().map(|study| study.sessions);
    assert_eq!(
        [
            sessions("C"),
            sessions("C input=speech"),
            sessions("C latency=4s")
        ],
        [Some(3), Some(6), Some(3)]
    );
    assert_eq!(sessions("A input=speech honor-cancel=true"), Some(3));
    for changed in [
        "C stop-after=2s",
        "C model=other",
        "C provider=vertex",
        "C guard=on",
        "A honor-cancel=true",
        "B input=speech",
        "G2 voice=john",
    ] {
        assert_eq!(sessions(changed), None, "{changed}");
    }
}

#[test]
fn a_range_includes_both_ends_and_a_senseless_one_is_refused() {
    let axis = Axis::parse("stop-after=0s..6s:250ms", &mut Vec::new()).unwrap();
    assert_eq!(
        (
            axis.len(),
            axis.get(1).value.as_str(),
            axis.get(24).value.as_str()
        ),
        (25, "250ms", "6s")
    );
    for bad in [
        "stop-after=2s..1s:1s",
        "stop-after=0s..1s:0",
        "stop-after=",
        "stop-after=..:1s",
        "latency=1s..2s",
        "colour=red",
        "input=text,text",
    ] {
        assert!(Axis::parse(bad, &mut Vec::new()).is_err(), "{bad}");
    }
}
