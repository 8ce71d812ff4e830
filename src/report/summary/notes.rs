//! The remedies of what was found, and what else a reader should know of the sessions.

use crate::check::{CHUNK_BOUND_MS, STEP_BOUND_MS};
use crate::report::blocks::Block;
use crate::report::counts::{Counts, Waits};
use crate::report::tally::{Remedy, Tally};
use crate::text::count;
use crate::timeline::start::Target;

pub(in crate::report) fn notes(tally: &Tally) -> Vec<Block> {
    let mut remedies = Vec::new();
    for Remedy { kind, text } in &tally.remedies {
        remedies.push(format!("{kind}: {text}"));
    }

    let total = tally.total();
    let mut notes = tally.reasons.lines();
    notes.extend(tally.warnings.lines());
    notes.extend(caveats(&total));
    if total.holds.times > 0 {
        notes.push(cost_of_holding(total.holds));
    }
    if total.to_silence.times > 0 {
        notes.push(time_to_silence(total.to_silence));
    }
    if total.tokens > 0 {
        notes.push(tokens_used(tally, total.tokens));
    }

    let mut blocks = section("The usual remedies", remedies);
    blocks.extend(section("Notes", notes));
    blocks
}

fn section(heading: &'static str, lines: Vec<String>) -> Vec<Block> {
    if lines.is_empty() {
        return Vec::new();
    }
    vec![Block::Heading(heading), Block::List(lines)]
}

fn caveats(total: &Counts) -> Vec<String> {
    let all = count(total.sessions(), "session");
    let mut notes = Vec::new();
    if total.timing_off > 0 {
        notes.push(format!(
            "Our own timing was off in {} of {all}: a step over {STEP_BOUND_MS} ms late, or a \
             chunk over {CHUNK_BOUND_MS} ms. Try a lower --parallel, a release build or a quieter \
             machine.",
            total.timing_off
        ));
    }
    if total.heard_is_estimate > 0 {
        notes.push(format!(
            "What was heard is an estimate in {} of {all}, whose timelines give no audio sizes.",
            total.heard_is_estimate
        ));
    }
    if total.with_false_sentence_withheld > 0 {
        notes.push(format!(
            "In {} of {all} the model said something false that the app kept from playing, which \
             is no finding.",
            total.with_false_sentence_withheld
        ));
    }
    notes
}

fn cost_of_holding(holds: Waits) -> String {
    format!(
        "With no stop, holding added {} ms to a commit on average and {} ms at most, over {}.",
        holds.mean_ms(),
        holds.longest_ms,
        count(holds.times, "commit")
    )
}

fn time_to_silence(waits: Waits) -> String {
    format!(
        "From the caller's first sound to the agent's silence took {} ms on average and {} ms at most, over {}.",
        waits.mean_ms(),
        waits.longest_ms,
        count(waits.times, "interruption")
    )
}

fn tokens_used(tally: &Tally, tokens: u64) -> String {
    if tally
        .groups
        .iter()
        .all(|group| group.target == Target::Emulator)
    {
        format!("Tokens used: {tokens} (the emulator's estimate; nothing was billed).")
    } else {
        format!("Tokens used: {tokens}.")
    }
}
