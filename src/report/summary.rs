//! What a summary says, whatever its format.

use super::blocks::{Block, Tone};
use super::sweep;
use super::tally::{Counts, Family, Gate, Group, Remark, Tally};
use crate::check::stats::{Difference, Rate};
use crate::check::{CHUNK_BOUND_MS, STEP_BOUND_MS, Verdict};
use crate::finding::Kind;
use crate::text::count;
use crate::timeline::start::Target;

/// How many rows a format has room for.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) groups: usize,
    pub(super) sessions: usize,
}

pub(super) const BRIEF: Room = Room {
    groups: 30,
    sessions: 24,
};
pub(super) const FULL: Room = Room {
    groups: 1000,
    sessions: 200,
};

pub(super) fn blocks(tally: &Tally, room: Room) -> Vec<Block> {
    let families = tally.families();
    [
        lead(tally, &families),
        groups(tally, &families, room),
        study(tally),
        sessions(tally, &families, room),
        notes(tally),
        gate(tally),
    ]
    .concat()
}

/// What produced these sessions.
pub(super) fn source(target: Target, groups: &[&Group]) -> String {
    let all = |name: &str| {
        let mut values: Vec<&str> = groups
            .iter()
            .filter_map(|group| group.params.get(name)?.as_str())
            .collect();
        values.sort_unstable();
        values.dedup();
        values.join(", ")
    };
    let app = Some(all("app"))
        .filter(|app| !app.is_empty())
        .map(|app| format!(" App: {app}."))
        .unwrap_or_default();
    match target {
        Target::Live => format!("Target: live, {}.{app}", all("model")),
        Target::Endpoint => format!(
            "Target: a custom endpoint, asked for {}.{app}",
            all("model")
        ),
        Target::Unknown => format!("Target: unknown.{app}"),
        Target::Emulator => format!(
            "Target: the emulator, profile {}. It is a model of recordings, and no evidence about Gemini.{app}",
            all("profile")
        ),
    }
}

/// The headlines, for each target apart, and the unsafe windows of any sweep.
pub(super) fn lead(tally: &Tally, families: &[Family]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for &target in Target::ALL {
        let groups: Vec<&Group> = tally
            .groups
            .iter()
            .filter(|group| group.target == target)
            .collect();
        let Some(first) = groups.first() else {
            continue;
        };
        let done = if groups.iter().all(|group| group.done == first.done) {
            &first.done
        } else {
            "committed"
        };
        let counts = Counts::sum(groups.iter().copied());
        let headline = |kind: Kind| {
            let (rate, glimpsed) = (counts.rate(kind), counts.glimpsed(kind));
            let tone = if kind.is_harm() {
                Tone::Harm
            } else {
                Tone::Plain
            };
            // An interval over groups that differ would describe none of them.
            let interval = if groups.len() == 1 && rate.count > 0 {
                format!(", 95% interval {}", rate.range())
            } else {
                String::new()
            };
            let others = format!("{} that could not be counted", count(glimpsed, "session"));
            let sessions = match (rate.count, glimpsed) {
                (0, 0) => return None,
                (0, _) => others,
                (n, 0) => format!("{n} of {}", count(rate.of, "session")),
                (n, _) => format!("{n} of {}, and in {others}", count(rate.of, "session")),
            };
            Some((
                tone,
                format!("{} in {sessions}", kind.headline(done)),
                format!("{kind}{interval}"),
            ))
        };
        let mut headlines: Vec<_> = Kind::ALL.iter().copied().filter_map(headline).collect();
        if headlines.iter().all(|(tone, ..)| *tone != Tone::Harm) {
            headlines.insert(
                0,
                match counts.conclusive() {
                    0 => (
                        Tone::Plain,
                        format!(
                            "Nothing conclusive in {}",
                            count(counts.sessions(), "session")
                        ),
                        String::new(),
                    ),
                    n => (
                        Tone::Good,
                        format!("No harm in {}", count(n, "session")),
                        String::new(),
                    ),
                },
            );
        }
        blocks.push(Block::Headlines(headlines));
        let left_out = counts
            .left_out()
            .map(|which| format!(" Left out of the rates: {which}."))
            .unwrap_or_default();
        let cancelled = format!(
            "A toolCallCancellation came in {} of {}.",
            counts.cancelled,
            count(counts.sessions(), "session")
        );
        blocks.push(Block::Paragraph(format!(
            "{} {cancelled}{left_out}",
            source(target, &groups)
        )));
    }
    blocks.extend(tally.repeats().map(Block::Paragraph));
    let windows = sweep::windows(families);
    blocks.extend((!windows.is_empty()).then_some(Block::List(windows)));
    blocks
}

fn input(group: &Group) -> String {
    super::tally::show("input", group.params.get("input"))
}

pub(super) fn groups(tally: &Tally, families: &[Family], room: Room) -> Vec<Block> {
    let row = |group: &Group| {
        let seen = Kind::ALL
            .iter()
            .filter(|kind| group.counts.rate(**kind).count > 0);
        let (mut kinds, rates): (Vec<_>, Vec<_>) = seen
            .map(|kind| (kind.name(), group.counts.rate(*kind).to_string()))
            .unzip();
        kinds.extend((kinds.is_empty() && group.counts.conclusive() > 0).then_some("none"));
        let left_out = group
            .counts
            .left_out()
            .map(|which| format!("\n{which}"))
            .unwrap_or_default();
        let sessions = format!(
            "{} of {}{left_out}",
            group.counts.conclusive(),
            group.counts.sessions()
        );
        vec![
            Tally::label(families, &group.scenario, group.target, &group.params),
            input(group),
            sessions,
            kinds.join("\n"),
            rates.join("\n"),
        ]
    };
    let heading = Block::Heading("Scenarios".into());
    if tally.groups.len() > room.groups {
        let text = format!(
            "{} are too many to list here. `stoptest report --format json` has them all.",
            count(tally.groups.len(), "group")
        );
        return vec![heading, Block::Paragraph(text)];
    }
    let rows = families
        .iter()
        .flat_map(|family| &family.groups)
        .map(|group| row(group))
        .collect();
    vec![
        heading,
        Block::Table {
            head: vec![
                "Scenario",
                "Input",
                "Conclusive",
                "Finding",
                "Sessions (95% interval)",
            ],
            rows,
        },
    ]
}

pub(super) fn study(tally: &Tally) -> Vec<Block> {
    let mut rows = Vec::new();
    for (group, study) in tally
        .groups
        .iter()
        .filter_map(|group| Some((group, group.study.as_ref()?)))
    {
        let theirs = |kind: &Kind| Rate {
            count: study.findings.get(kind).copied().unwrap_or(0),
            of: study.sessions.min(1 << 20),
        };
        let row = |name: &str, theirs: Rate, ours: Rate| {
            let reading = match (group.target, theirs.against(ours)) {
                (Target::Live, Difference::NoneSeen { .. } | Difference::TooFew { .. })
                    if theirs.count > 0 && ours.count > 0 =>
                {
                    "replicates".into()
                }
                (Target::Live, difference) => difference.to_string(),
                (target, _) => format!("{target}: no evidence"),
            };
            vec![
                format!("{} {}", group.scenario, input(group)),
                name.to_owned(),
                theirs.to_string(),
                ours.to_string(),
                reading,
            ]
        };
        let seen = Kind::ALL
            .iter()
            .filter(|kind| theirs(kind).count + group.counts.rate(**kind).count > 0);
        let before = rows.len();
        rows.extend(seen.map(|kind| row(kind.name(), theirs(kind), group.counts.rate(*kind))));
        if rows.len() == before {
            rows.push(row(
                "any",
                theirs(&Kind::DoubleBooking),
                group.counts.rate(Kind::DoubleBooking),
            ));
        }
    }
    if rows.is_empty() {
        return Vec::new();
    }
    vec![
        Block::Heading("Beside the study".into()),
        Block::Table {
            head: vec!["Scenario", "Finding", "The study", "This run", "Reading"],
            rows,
        },
    ]
}

/// A time as an offset from the stop, or as it is where there was none.
pub(super) fn offset(verdict: &Verdict, at_ms: u64) -> String {
    verdict.stop_ms.map_or_else(
        || at_ms.to_string(),
        |stop| format!("{:+}", at_ms as i64 - stop as i64),
    )
}

fn sessions(tally: &Tally, families: &[Family], room: Room) -> Vec<Block> {
    let listed = &tally.listed[..if tally.sessions <= room.sessions {
        tally.sessions
    } else {
        (room.sessions / 4).min(tally.listed.len())
    }];
    let name = |verdict: &Verdict| {
        format!(
            "{} #{}",
            Tally::label(families, &verdict.scenario, verdict.target, &verdict.params),
            verdict.run
        )
    };
    let row = |verdict: &Verdict| {
        let times = |all: &[u64]| {
            if all.is_empty() {
                "-".into()
            } else {
                all.iter()
                    .take(8)
                    .map(|at| offset(verdict, *at))
                    .collect::<Vec<_>>()
                    .join("\n")
            }
        };
        let marks = [
            (!verdict.is_conclusive(), verdict.status.name()),
            (verdict.timing_off, "timing off"),
        ];
        let name = marks
            .iter()
            .filter(|(applies, _)| *applies)
            .fold(name(verdict), |name, (_, mark)| format!("{name}\n({mark})"));
        let said = verdict.sentences.iter().take(12).map(|sentence| {
            let mark = match (&sentence.heard, sentence.is_false) {
                (Some(heard), _) if heard.is_empty() => " [never played]",
                (_, true) => " [false]",
                (Some(_), _) => " [cut]",
                _ => "",
            };
            format!(
                "{} \"{}\"{mark}",
                offset(verdict, sentence.at_ms),
                crate::text::shorten(&sentence.text, 300)
            )
        });
        let stop = verdict.stop_ms.map_or("-".into(), |stop| stop.to_string());
        let said = said.collect::<Vec<_>>().join("\n");
        vec![
            name,
            stop,
            times(&verdict.calls_ms),
            times(&verdict.interrupted_ms),
            times(&verdict.cancellations_ms),
            times(&verdict.commits_ms),
            said,
        ]
    };
    let some = if listed.len() < tally.sessions {
        format!(
            " These are the first {} of {}; `--format csv` lists all.",
            listed.len(),
            tally.sessions
        )
    } else {
        String::new()
    };
    let mut blocks = vec![
        Block::Heading("Sessions".into()),
        Block::Paragraph(format!(
            "Milliseconds: the stop from the session's start, the rest from the stop.{some}"
        )),
        Block::Table {
            head: vec![
                "Session",
                "Stop",
                "Call",
                "Interrupted",
                "Cancel",
                "Commit",
                "The model said",
            ],
            rows: listed.iter().map(row).collect(),
        },
    ];
    let replays: Vec<String> = listed
        .iter()
        .filter_map(|verdict| verdict.replay.clone())
        .collect();
    if !replays.is_empty() {
        blocks.extend([
            Block::Paragraph("To replay them exactly, in the same order:".into()),
            Block::Commands(replays),
        ]);
    }
    blocks
}

fn remarks(remarks: &[Remark]) -> impl Iterator<Item = String> {
    remarks.iter().map(
        |Remark {
             text,
             first,
             sessions,
         }| {
            let (line, rest) = text
                .split_once('\n')
                .map_or((text.as_str(), String::new()), |(line, rest)| {
                    (line, format!("\n{rest}"))
                });
            match (first, sessions) {
                (None, _) => text.clone(),
                (Some(first), 1) => format!("{first}: {line}{rest}"),
                (Some(first), n) => format!("{first} and {} more: {line}{rest}", n - 1),
            }
        },
    )
}

pub(super) fn notes(tally: &Tally) -> Vec<Block> {
    let total = tally.total();
    let of_all = |n: usize| format!("{n} of {}", count(tally.sessions, "session"));
    let mut notes: Vec<String> = remarks(&tally.reasons)
        .chain(remarks(&tally.warnings))
        .collect();
    if total.timing_off > 0 {
        notes.push(format!(
            "Our own timing was off in {}: a step over {STEP_BOUND_MS} ms late, or a chunk over {CHUNK_BOUND_MS} ms. Try a lower --parallel, a release build or a quieter machine.",
            of_all(total.timing_off)
        ));
    }
    if total.estimated > 0 {
        notes.push(format!(
            "What was heard is an estimate in {}, whose timelines give no audio sizes.",
            of_all(total.estimated)
        ));
    }
    if total.withheld_false > 0 {
        notes.push(format!(
            "In {} the model said something false that the app kept from playing, which is no finding.",
            of_all(total.withheld_false)
        ));
    }
    if let (commits @ 1.., sum, most) = total.holds {
        let commits = count(commits as usize, "commit");
        notes.push(format!(
            "With no stop, holding added {} ms to a commit on average and {most} ms at most, over {commits}.",
            sum / total.holds.0
        ));
    }
    if total.tokens > 0 {
        let simulated = if tally
            .groups
            .iter()
            .all(|group| group.target == Target::Emulator)
        {
            " (the emulator's estimate; nothing was billed)"
        } else {
            ""
        };
        notes.push(format!("Tokens used: {}{simulated}.", total.tokens));
    }
    let harms = Kind::ALL
        .iter()
        .filter(|kind| kind.is_harm() && total.rate(**kind).count + total.glimpsed(**kind) > 0);
    let remedies: Vec<String> = harms
        .map(|kind| format!("{kind}: {}", kind.remedy()))
        .collect();
    let section = |title: &str, lines: Vec<String>| {
        if lines.is_empty() {
            Vec::new()
        } else {
            vec![Block::Heading(title.into()), Block::List(lines)]
        }
    };
    [
        section("The usual remedies", remedies),
        section("Notes", notes),
    ]
    .concat()
}

pub(super) fn gate(tally: &Tally) -> Vec<Block> {
    let (tone, verdict) = match tally.gate() {
        Gate::Absent => return Vec::new(),
        Gate::Passed => (
            Tone::Good,
            format!(
                "Passed in {}",
                count(tally.total().conclusive(), "conclusive session")
            ),
        ),
        Gate::Failed => (
            Tone::Harm,
            format!(
                "Failed in {} of {}",
                tally.failed,
                count(tally.sessions, "session")
            ),
        ),
        Gate::Undecided => (
            Tone::Harm,
            "No pass: sessions failed, or there was nothing conclusive to judge".into(),
        ),
    };
    let names: Vec<String> = tally.fail_on.iter().map(ToString::to_string).collect();
    let asked = if names.is_empty() {
        "[expect]".into()
    } else {
        format!("--fail-on {}", names.join(","))
    };
    let mut blocks = vec![
        Block::Heading("Gate".into()),
        Block::Headlines(vec![(tone, verdict, asked)]),
    ];
    let mut lines: Vec<String> = remarks(&tally.failures).collect();
    let unjudged = Vec::from_iter(tally.unjudged());
    lines.extend((!unjudged.is_empty()).then(|| {
        format!(
            "Not tested, with no conclusive session: {}.",
            unjudged.join(", ")
        )
    }));
    lines.extend((tally.excused > 0).then(|| {
        format!(
            "A false sentence is excused in {}: the words were the emulator's, and the app told it the truth in time.",
            count(tally.excused, "session")
        )
    }));
    blocks.extend((!lines.is_empty()).then_some(Block::List(lines)));
    blocks
}
