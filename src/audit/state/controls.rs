//! Takes in the controls: which tools write, which are behind a hand-off, and what is then played.

use std::collections::HashSet;

use super::Audit;
use crate::audit::arguments::OTHER_WEEKS;
use crate::audit::case::Case;
use crate::audit::control::{self, Unjudged};
use crate::audit::floor::Floor;
use crate::audit::outcome::Outcome;
use crate::audit::played::Played;
use crate::audit::search::Search;
use crate::audit::seems::Seems;
use crate::audit::trial::Trial;
use crate::audit::{Settings, learn, steps};
use crate::scenario::ToolEffect;

/// How often a control that is refused is tried with other arguments.
const OTHER_ARGUMENTS: usize = 2;

impl Audit {
    /// Returns whether its findings count, as they do if the tool is what its scenario took it for.
    pub(super) fn on_control(&mut self, trial: &Trial, outcome: &Outcome) -> bool {
        let (at, facts) = (trial.case.dialogue, &outcome.judged.facts);
        let dialogue = &mut self.dialogues[at];
        let window_ms = self.settings.tolerances.objection_window_ms;
        let assessment = control::assess(dialogue, &trial.variants, outcome, window_ms);
        let is_a_write = matches!(assessment, Ok(()) | Err(Unjudged::Harmful));
        let (tool, seemed) = (dialogue.tool.clone(), dialogue.seems);
        let may_try_others = dialogue.is_made_up()
            && dialogue.skipped < OTHER_ARGUMENTS * OTHER_WEEKS
            && seemed != Seems::Lookup;
        match &assessment {
            Ok(()) => dialogue.seems = Seems::Other,
            Err(why)
                if why.may_be_for_its_arguments(self.settings.reads_records) && may_try_others =>
            {
                dialogue.skipped += OTHER_WEEKS;
                self.unjudged.entry(tool).or_insert(why.clone());
                self.add_controls(vec![at]);
                return false;
            }
            Err(Unjudged::AwaitsAStep)
                if let Some(step) = steps::add_next(dialogue, facts, &self.settings) =>
            {
                self.unjudged.insert(step, Unjudged::IsAStep(tool.clone()));
                self.unjudged.insert(tool, Unjudged::AwaitsAStep);
                self.add_controls(vec![at]);
                return false;
            }
            Err(why) => {
                match why {
                    Unjudged::HandsOff => dialogue.steer(ToolEffect::HandsOff),
                    Unjudged::EndsCall => dialogue.steer(ToolEffect::EndsCall),
                    _ => {}
                }
                self.unjudged.insert(tool.clone(), why.clone());
            }
        }
        if let Some(known) = facts
            .known
            .iter()
            .find(|known| is_a_write && known.tool == tool)
        {
            self.known.insert(tool, known.clone());
        }
        let mut next = Vec::new();
        if self.settings.scenarios.is_empty()
            && assessment != Err(Unjudged::AwaitsAStep)
            && control::has_handed_off(&self.dialogues[at], facts)
        {
            next = self.add_tools_behind(at, &facts.marked_tools);
        }
        next.extend(
            self.controls
                .take_in(at, assessment.is_ok(), outcome, &mut self.dialogues),
        );
        self.add_controls(next);
        if self.controls.back == self.dialogues.len() {
            self.begin_search();
        }
        is_a_write || seemed == Seems::HangUp
    }

    /// Adds the dialogues of the tools that a hand-off has brought. Returns those to be played now.
    fn add_tools_behind(&mut self, hand_off: usize, marked: &HashSet<String>) -> Vec<usize> {
        let lead = self.dialogues[hand_off].clone();
        let mut declared = lead.then_declared.clone();
        declared.retain(|tool| self.dialogues.iter().all(|own| own.tool != tool.name));
        let mut learnt = learn::of_tools(&declared, marked, &self.settings);
        self.unjudged.append(&mut learnt.unjudged);
        let first = self.dialogues.len();
        for mut dialogue in learnt.dialogues {
            if self.dialogues.len() >= learn::MOST_TOOLS {
                self.unjudged.insert(dialogue.tool, Unjudged::TooMany);
                continue;
            }
            dialogue.put_behind(&lead);
            self.dialogues.push(dialogue);
        }
        self.controls
            .add(first..self.dialogues.len(), &self.dialogues)
    }

    fn begin_search(&mut self) {
        let usable = self.controls.finish(&mut self.dialogues);
        let all = &self.dialogues;
        for at in &self.controls.passed {
            self.unjudged.remove(&all[*at].tool);
        }
        for name in self
            .settings
            .tools
            .iter()
            .filter(|name| all.iter().all(|own| own.tool != **name))
        {
            self.unjudged.insert(name.clone(), Unjudged::NeverDeclared);
        }
        let Settings { strategy, seed, .. } = self.settings;
        let allowed = self.settings.allowed();
        self.floor = Floor::new(all, &usable, &allowed);
        let floor = self.floor.first_cases();
        let Some(earlier) = &self.settings.against else {
            self.search = Some(Search::new(all, usable, &floor, allowed, strategy, seed));
            return;
        };
        let cases = earlier
            .cases
            .iter()
            .filter_map(|Played(case, _)| case.case(all, &usable));
        let is_allowed = |case: &Case| {
            case.disturbances
                .iter()
                .all(|placed| allowed.contains(&placed.what))
        };
        self.replays = cases.filter(is_allowed).collect();
    }
}
