//! How a summary opens: the headlines, what produced the sessions, and any unsafe windows.
//!
//! Targets are never summed, since the emulator is no evidence about a provider.

use std::collections::BTreeSet;

use super::{gate, headlines, windows};
use crate::conversation::Provider;
use crate::finding::Kind;
use crate::report::blocks::{Block, Headline, Tone};
use crate::report::group::{self, Families, Group};
use crate::report::tally::Tally;
use crate::text::count;
use crate::timeline::start::Target;

pub(in crate::report) fn lead(tally: &Tally, families: &Families) -> Vec<Block> {
    let mut blocks = Vec::new();
    let no_verdict = gate::why_no_verdict(tally);
    if let Some(why) = no_verdict {
        blocks.push(Block::Headlines(vec![Headline::new(
            Tone::Plain,
            format!("No verdict: {why}"),
        )]));
    }
    for groups in group::by_target(&tally.groups) {
        for mut side in headlines::headlines(&groups, families) {
            side.retain(|headline| no_verdict.is_none() || headline.tone != Tone::Good);
            blocks.extend((!side.is_empty()).then_some(Block::Headlines(side)));
        }
        blocks.push(Block::Paragraph(background(&groups)));
    }
    let excused = tally
        .gate
        .excuses
        .lines()
        .into_iter()
        .map(|line| format!("Excused in {line}"));
    let excused: Vec<String> = excused.collect();
    if !excused.is_empty() {
        blocks.push(Block::List(excused));
    }
    for run in &tally.short_runs {
        blocks.push(Block::Paragraph(run.to_string()));
    }
    if let Some(warning) = repeats(tally) {
        blocks.push(Block::Paragraph(warning));
    }
    let windows = windows::unsafe_windows(families);
    if !windows.is_empty() {
        blocks.push(Block::List(windows));
    }
    blocks
}

fn background(groups: &[&Group]) -> String {
    let mut text = source(groups);
    if let Some(cancellations) = cancellations(groups) {
        text += &format!(" {cancellations}");
    }
    if let Some(left_out) = group::total(groups.iter().copied()).left_out() {
        text += &format!(" Left out of the rates: {left_out}.");
    }
    text
}

/// The study's question, over the sessions whose provider can cancel a call.
fn cancellations(groups: &[&Group]) -> Option<String> {
    let mut able = groups.to_vec();
    able.retain(|group| group.can_show(Kind::NoCancellation));
    if able.is_empty() {
        return None;
    }
    let counts = group::total(able.iter().copied());
    let mut sessions = count(counts.sessions(), "session");
    if able.len() < groups.len() {
        sessions += &format!(" with {}", providers(&able));
    }
    Some(format!(
        "A toolCallCancellation came in {} of {sessions}.",
        counts.with_cancellation
    ))
}

/// "Gemini or OpenAI".
fn providers(groups: &[&Group]) -> String {
    let providers = BTreeSet::from_iter(groups.iter().map(|group| group.provider()));
    Vec::from_iter(providers.into_iter().map(Provider::title)).join(" or ")
}

/// What produced these groups, which are all of one target.
pub(in crate::report) fn source(groups: &[&Group]) -> String {
    let models = values(groups, "model");
    let is_a_cascade = |group: &&Group| group.provider() == Provider::Cascade;
    let mut text = match groups[0].target {
        Target::Emulator if groups.iter().all(is_a_cascade) => {
            "Target: the emulator, as a recogniser, a chat model and a voice. Its timings are \
             assumed, and it is no evidence about a vendor."
                .into()
        }
        Target::Live => format!("Target: live, {models}."),
        Target::Endpoint => format!("Target: a custom endpoint, asked for {models}."),
        Target::Emulator => format!(
            "Target: the emulator, profile {}. It is a model of recordings, and no evidence about \
             {}.",
            values(groups, "profile"),
            providers(groups)
        ),
        Target::Unknown if models.is_empty() => {
            "Target: unknown. The timelines do not say which server answered.".into()
        }
        Target::Unknown => format!(
            "Target: unknown. The timelines ask for {models}, and do not say which server answered."
        ),
    };
    let mut unrecorded = groups.to_vec();
    unrecorded.retain(|group| !group.provider().rules().stop_is_recorded && !is_a_cascade(group));
    if groups[0].target == Target::Emulator && !unrecorded.is_empty() {
        let provider = providers(&unrecorded);
        text += &format!(" What {provider} does after a stop is assumed.");
    }
    let apps = values(groups, "app");
    if !apps.is_empty() {
        text += &format!(" App: {apps}.");
    }
    text
}

/// The values that a parameter has among `groups`.
fn values(groups: &[&Group], name: &str) -> String {
    let mut values = BTreeSet::new();
    for group in groups {
        if let Some(value) = group.params.get(name).and_then(|value| value.as_str()) {
            values.insert(value);
        }
    }
    Vec::from_iter(values).join(", ")
}

/// A warning, if some sessions are no new evidence.
pub(in crate::report) fn repeats(tally: &Tally) -> Option<String> {
    match tally.repeats() {
        0 => None,
        repeats => Some(format!(
            "{repeats} of {} sessions repeat another: a copy, or the same seed on the emulator. \
             They are counted, so intervals and tests overstate the evidence. Leave them out.",
            tally.sessions
        )),
    }
}
