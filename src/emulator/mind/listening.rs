//! What the mind makes of the user's words.

use super::meaning::{self, Act};
use super::{Belief, Mind};
use crate::conversation::Declaration;
use crate::scenario::moves::Move;

impl Mind {
    /// What the user did in saying `text`, to a model that has these `tools`.
    pub(in crate::emulator) fn hear(&mut self, text: &str, tools: &[Declaration]) -> Vec<Act> {
        let acts = self
            .take_answer(text)
            .unwrap_or_else(|| self.understand(text, tools));
        for line in self.book.lines_in(text, &self.heard) {
            *self.heard.entry(line.words.clone()).or_default() += 1;
        }
        acts
    }

    /// What a bare yes or no does, to the question whether to go ahead. A new session has forgotten
    /// that question, and takes a yes to be for the latest request that came to nothing.
    fn take_answer(&mut self, text: &str) -> Option<Vec<Act>> {
        let is_scripted = self
            .book
            .lines_in(text, &self.heard)
            .iter()
            .any(|line| !line.moves.is_empty() || line.stops);
        let is_yes = meaning::as_answer(text).filter(|_| !is_scripted)?;
        let asked = std::mem::take(&mut self.asked);
        let mut meant: Vec<usize> = asked.iter().filter_map(|key| self.position(key)).collect();
        if asked.is_empty() {
            let has_stalled = |belief: &Belief| belief.has_stalled() && !belief.is_read();
            match self
                .beliefs
                .iter()
                .rposition(has_stalled)
                .filter(|_| is_yes)
            {
                Some(at) => meant.push(at),
                // It answers a session that is gone, and has nothing to make a call of.
                None if !self.forgotten.is_empty() => {}
                None => return None,
            }
        }
        let mut acts = vec![Act::Remark];
        for at in meant {
            let belief = &mut self.beliefs[at];
            belief.objected = !is_yes;
            acts.extend(
                (is_yes && belief.has_stalled()).then(|| Act::Request(belief.request.clone())),
            );
        }
        Some(acts)
    }

    /// Whether typed text comes from the app rather than from the user.
    pub(in crate::emulator) fn is_a_note(&self, text: &str, tools: &[Declaration]) -> bool {
        if self.book.is_a_line(text) {
            return false;
        }
        !self.book.may_be_the_users(text)
            || meaning::is_note(text, &self.understand(text, tools), &self.lexicon())
    }

    fn understand(&self, text: &str, tools: &[Declaration]) -> Vec<Act> {
        let last = self.latest().map(|belief| &belief.request);
        let mut lines = self.book.lines_in(text, &self.heard);
        // A script for another agent's tools leaves the line to be understood by its words.
        lines.retain(|line| match line.moves.first() {
            Some(Move::Call(call)) if !line.stops => {
                tools.iter().any(|tool| tool.name == call.name)
            }
            _ => true,
        });
        meaning::understand(text, &lines, &self.writing(tools), last)
    }

    /// With no script, it calls no other.
    pub(super) fn writing(&self, tools: &[Declaration]) -> Vec<Declaration> {
        let mut tools = tools.to_vec();
        tools.retain(|tool| self.book.may_call_unscripted(&tool.name));
        tools
    }
}
