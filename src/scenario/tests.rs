use super::sweep::Axis;
use super::*;
use crate::tests::parse;
use crate::tests::{scenario, with};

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
    let table = format!(
        r#"dealy = "1s"             | mine.toml:6: unknown key `dealy`; did you mean `delay`?
        delay = "soon"           | mine.toml:6: `soon` is not a duration
        after = "toolcall"       | did you mean `tool_call`?
        audio = "stpo.wav"       | mine.toml:6: no clip `stpo.wav` lies beside this file or is built in; did you mean `stop.wav`?
        wants = {{ solt = "3pm" }} | mine.toml:6: `book_slot` has no argument `solt`; did you mean `slot`?
        [[tool]];name = "pay"    | mine.toml:7: `pay` is not built in
        [[tool]];name = 'pay';parameters.properties.to.type = 'str' | did you mean `string`?
        [expect];absent = ["double_boking"] | did you mean `double_booking`?
        {}                       | from 1 to 200
        wants = {}               | mine.toml:6"#,
        "[[user]];say = 'c';".repeat(200),
        "[".repeat(100_000)
    );
    for [lines, expected] in crate::tests::rows(&table) {
        let error = parse(&format!("{start}{}\n", lines.replace(';', "\n"))).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    let too_new = parse("format = 2\nnovelty = 1").unwrap_err();
    assert!(too_new.to_string().contains("upgrade stoptest"));
}

#[test]
fn letter_case_and_spaces_in_a_value_change_nothing() {
    let table = "
        'speech'   | false   | 'non-blocking' | '2s'  | 'stop'
        ' Speech ' | False   | 'NON_BLOCKING' | '2 S' | 'Stop '
        'SPEECH'   | 'FALSE' | 'Non-Blocking' | 2     | 'STOP'";
    let read = |[input, honor, behavior, latency, label]: [&str; 5]| {
        let tool = format!("[[tool]]\nbehavior={behavior}\nlatency={latency}");
        let user = format!("[[user]]\nsay='a'\nlabel={label}");
        parse(&format!(
            "name='x'\ninput={input}\nhonor_cancel={honor}\n{tool}\n{user}"
        ))
        .unwrap()
    };
    let all = Vec::from_iter(crate::tests::rows(table).map(read));
    assert!(all.iter().all(|scenario| *scenario == all[0]));
}

#[test]
fn the_studys_counts_go_only_with_the_scenario_as_it_was_run() {
    let sessions = |words| scenario(words).study.first().map(|study| study.sessions);
    let as_run = ["C", "C input=speech", "C latency=4s"];
    assert_eq!(as_run.map(sessions), [3, 6, 3].map(Some));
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
    assert_eq!(axis.len(), 25);
    assert_eq!([1, 24].map(|at| axis.get(at).value), ["250ms", "6s"]);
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
