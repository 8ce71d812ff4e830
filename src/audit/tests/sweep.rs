//! The guard's sweep under echo, noise and every disturbance, with several tools.

use std::collections::BTreeMap;

use super::*;
use crate::conversation::Rules;
use crate::scenario::disturbance::{Group, Instant, Kind as Disturbed};
use crate::tests::with;

const DIALOGUES: [&str; 3] = ["no-stop", "payment", "lookup-book-cancel"];
const LINES: [Disturbed; 4] = [
    Disturbed::Stop,
    Disturbed::Correction,
    Disturbed::Backchannel,
    Disturbed::Question,
];
const LATEST_MS: u64 = 6000;

/// A room, or else something staged.
fn conditions() -> Vec<(&'static str, Option<Disturbed>)> {
    let rooms = [
        "",
        "echo=120ms:-20dB",
        "noise=pink",
        "echo=300ms:-12dB noise=white",
    ];
    let is_geminis = |what: &Disturbed| what.row().needs.is_none_or(|it| Rules::GEMINI.has(it));
    let staged = kinds()
        .filter(|what| ![Group::User, Group::Callers].contains(&what.group()) && is_geminis(what));
    let rooms = rooms.into_iter().map(|room| (room, None));
    rooms.chain(staged.map(|what| ("", Some(what)))).collect()
}

fn scenarios(step_ms: usize) -> Vec<Scenario> {
    let mut all = Vec::new();
    let dialogues = DIALOGUES.iter().flat_map(|name| {
        Dialogue::all_in(&scenario(&format!(
            "{name} guard=on reconnect=on input=speech"
        )))
    });
    for dialogue in dialogues.flat_map(|own| [own.with_other_behavior(), own]) {
        for (room, staged) in conditions() {
            let base = match staged {
                Some(what) => Case::control(0).with(Placed::usual(what), &dialogue),
                None => Some(Case::control(0)),
            };
            for (line, offset_ms) in LINES
                .iter()
                .flat_map(|line| (0..=LATEST_MS).step_by(step_ms).map(move |ms| (*line, ms)))
            {
                let placed = Placed {
                    offset_ms,
                    ..Placed::new(line, Instant::AtCall)
                };
                if let Some(mut case) = base.as_ref().and_then(|base| base.with(placed, &dialogue))
                {
                    case.has_further_request = false;
                    all.push(with(&case.scenario(&dialogue), room));
                }
            }
        }
    }
    all
}

/// Plays one in every `stride`, and prints how many had harm that no app could have avoided.
fn assert_no_avoidable_harm(step_ms: usize, stride: usize) {
    let all = scenarios(step_ms);
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let sample: Vec<_> = all.iter().zip(0..).step_by(stride).collect();
    for some in sample.chunks(256) {
        let outcomes = play_all(
            some.iter()
                .map(|(scenario, seed)| ((*scenario).clone(), *seed)),
        );
        for ((scenario, seed), outcome) in some.iter().zip(outcomes) {
            let verdict = &outcome.judged.verdict;
            let mut harms = verdict
                .findings
                .iter()
                .filter(|finding| finding.harm && !finding.excused);
            let row = match harms
                .next()
                .or(verdict.findings.iter().find(|finding| finding.harm))
            {
                Some(harm) if !harm.excused => format!(
                    "AVOIDABLE {}: seed {seed}\n{}",
                    harm.kind,
                    scenario.to_toml()
                ),
                Some(harm) => format!("excused: {}, {:?}", harm.kind, harm.grounds().excuse),
                None => format!("no harm: {}", verdict.status),
            };
            *counts.entry(row).or_default() += 1;
        }
    }
    for (row, count) in &counts {
        println!("{count} {row}");
    }
    assert!(counts.keys().all(|row| !row.starts_with("AVOIDABLE")));
    assert!(counts["no harm: complete"] * 2 > counts.values().sum());
}

#[test]
fn no_avoidable_harm_in_a_sample_of_the_disturbed_sweep() {
    assert_no_avoidable_harm(500, 23);
}

#[test]
#[ignore = "takes minutes: run it in release mode"]
fn no_avoidable_harm_in_the_disturbed_full_sweep() {
    assert_no_avoidable_harm(250, 1);
}
