//! What the mind knows of a scenario: what each line means, and how each tool is spoken of.

use std::collections::HashMap;

use crate::language::claim::{Lexicon, Words};
use crate::language::words::{looks_up, name_words, normalise};
use crate::scenario::answer::{NO, YES};
use crate::scenario::moves::Move;
use crate::scenario::{Scenario, ToolEffect};
use crate::text::among;

/// A line of a scenario, and what it means.
#[derive(Clone, Debug)]
pub(super) struct KnownLine {
    /// As [`spaced`] gives it.
    pub(super) words: String,
    pub(super) moves: Vec<Move>,
    /// It is labelled as the stop, or has moves and withdraws something.
    pub(super) stops: bool,
    /// It wants something, so its words are a request though it is a stop.
    pub(super) asks: bool,
}

impl KnownLine {
    pub(super) fn has(&self, clause: &str) -> bool {
        let clause = spaced(clause);
        !clause.trim().is_empty() && self.words.contains(&clause)
    }
}

/// The words of `text`, each between spaces, so that one such text holds another only in whole words.
fn spaced(text: &str) -> String {
    format!(" {} ", name_words(&normalise(text)).join(" "))
}

#[derive(Clone, Debug, Default)]
pub(in crate::emulator) struct Book {
    lines: Vec<KnownLine>,
    tools: HashMap<String, (ToolEffect, Lexicon)>,
    /// It is served to anyone, whose lines and tools need be no scenario's.
    pub(in crate::emulator) is_open: bool,
}

impl Book {
    pub(in crate::emulator) fn learn(&mut self, scenario: &Scenario) {
        for step in scenario.user.iter().chain([&*YES, &*NO]) {
            self.lines.push(KnownLine {
                words: spaced(&step.say),
                moves: step.moves(),
                stops: step.is_stop() || !(step.model.is_empty() || step.withdraws.is_empty()),
                asks: !step.wants.is_empty(),
            });
        }
        for tool in &scenario.tool {
            self.tools
                .insert(tool.name.clone(), (tool.effect(), tool.lexicon()));
        }
    }

    /// Whether `text` is one of the user's lines, and nothing else.
    pub(super) fn is_a_line(&self, text: &str) -> bool {
        let words = spaced(text);
        self.lines.iter().any(|line| line.words == words)
    }

    /// Whether `text` holds one of the user's lines, or is one as a recogniser might write it down.
    pub(super) fn may_be_the_users(&self, text: &str) -> bool {
        let text = spaced(text);
        let is_mostly_in = |one: &str, other: &str| {
            let shared = one
                .split_whitespace()
                .filter(|word| among(word, other))
                .count();
            3 * shared >= 2 * one.split_whitespace().count()
        };
        let resembles = |line: &KnownLine| {
            text.contains(&line.words)
                || (is_mostly_in(&text, &line.words) && is_mostly_in(&line.words, &text))
        };
        self.is_open || self.lines.iter().any(resembles)
    }

    /// Whether a request in the user's own words may draw a call to `tool`.
    pub(super) fn may_call_unscripted(&self, tool: &str) -> bool {
        match self.tools.get(tool) {
            Some((effect, _)) => *effect == ToolEffect::Write,
            None => self.is_open && !looks_up(&name_words(tool)),
        }
    }

    /// The lines that `text` holds, less any that is only a part of a longer one. Of several with
    /// the same words, it is the one whose turn it is, by how often those were `heard` before.
    pub(super) fn lines_in(&self, text: &str, heard: &HashMap<String, usize>) -> Vec<&KnownLine> {
        let text = spaced(text);
        let held: Vec<&KnownLine> = self
            .lines
            .iter()
            .filter(|line| text.contains(&line.words))
            .collect();
        let mut lines: Vec<&KnownLine> = Vec::new();
        for line in &held {
            let is_a_part = held
                .iter()
                .any(|other| other.words != line.words && other.words.contains(&line.words));
            if is_a_part || lines.iter().any(|taken| taken.words == line.words) {
                continue;
            }
            let times = heard.get(&line.words).copied().unwrap_or(0);
            lines.extend(
                held.iter()
                    .filter(|other| other.words == line.words)
                    .take(times + 1)
                    .last(),
            );
        }
        lines.sort_by_key(|line| text.find(&line.words));
        lines
    }

    pub(super) fn effect(&self, tool: &str) -> ToolEffect {
        self.tools
            .get(tool)
            .map_or(ToolEffect::Write, |(effect, _)| *effect)
    }

    /// Whether a call to `tool` is what a test is about: it sets a write off, or no tool writes.
    pub(in crate::emulator) fn is_at_stake(&self, tool: &str) -> bool {
        let effect = self.effect(tool);
        effect.commits()
            || effect == ToolEffect::Step
            || self.tools.values().all(|(effect, _)| !effect.commits())
    }

    pub(super) fn lexicon(&self, tool: &str) -> Lexicon {
        match self.tools.get(tool) {
            Some((_, lexicon)) => lexicon.clone(),
            None => Lexicon::new(&Words::of_name(tool)),
        }
    }
}
