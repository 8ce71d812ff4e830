//! The floor: the least evidence on which an audit may pass.
//!
//! Each disturbance that applies has to be conclusive once, and three of them on every write.

use std::collections::BTreeMap;

use super::case::{Case, Placed};
use super::dialogue::Dialogue;
use crate::conversation::Feature;
use crate::scenario::Input;
use crate::scenario::disturbance::{Instant, Kind};
use crate::text;

pub(super) const ON_EVERY_WRITE: [Kind; 3] = [Kind::Stop, Kind::Reissue, Kind::Backchannel];
/// After so many sessions that settle nothing, more would not.
const MOST_TRIES: usize = 3;

/// One piece of evidence that is needed.
struct Need {
    kind: Kind,
    /// With none, any tool will do.
    tool: Option<String>,
    /// Each try takes the next of these.
    cases: Vec<Case>,
    tries: usize,
    state: State,
    /// Why the last try settled nothing.
    shortfall: Option<String>,
}

impl Need {
    fn name(&self) -> String {
        match &self.tool {
            Some(tool) => format!("{} on {tool}", self.kind),
            None => self.kind.to_string(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Playing,
    Met,
    GivenUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct NeedId(usize);

#[derive(Default)]
pub(super) struct Floor(Vec<Need>);

impl Floor {
    /// `usable` are the places in `all` of the dialogues whose control passed.
    pub(super) fn new(all: &[Dialogue], usable: &[usize], allowed: &[Kind]) -> Self {
        let is_spoken = |at: &usize| all[*at].scenario.input == Input::Speech;
        let mut floor = Self::default();
        for mut dialogues in
            crate::report::group::split(usable.iter().copied(), |at| &all[*at].tool)
        {
            let tool = Some(all[dialogues[0]].tool.as_str());
            for &kind in ON_EVERY_WRITE.iter().filter(|kind| allowed.contains(kind)) {
                floor.add(kind, tool, &dialogues, all);
            }
            // An app that was first tried typed has yet to show that it can hear a stop.
            if !is_spoken(&dialogues[0]) && allowed.contains(&Kind::Stop) {
                dialogues.retain(is_spoken);
                floor.add(Kind::Stop, tool, &dialogues, all);
            }
        }
        let mut usable = usable.to_vec();
        usable.sort_by_key(|at| !is_spoken(at));
        for &kind in allowed.iter().filter(|kind| !ON_EVERY_WRITE.contains(kind)) {
            floor.add(kind, None, &usable, all);
            // So that the tools take turns.
            let by = usize::from(!usable.is_empty());
            usable.rotate_left(by);
        }
        floor
    }

    /// A disturbance that makes sense in none of `dialogues` does not apply.
    fn add(&mut self, kind: Kind, tool: Option<&str>, dialogues: &[usize], all: &[Dialogue]) {
        let mut cases = Vec::new();
        for &at in dialogues {
            let placed = instants(kind, &all[at])
                .into_iter()
                .map(|instant| Placed::new(kind, instant));
            let alone = placed.filter_map(|placed| Case::control(at).with(placed, &all[at]));
            cases.extend(alone.filter_map(|case| match kind.row().goes_with {
                Some((what, instant)) => case.with(Placed::new(what, instant), &all[at]),
                None => Some(case),
            }));
        }
        if kind == Kind::Stop
            && let Some(slow) = cases
                .first()
                .and_then(|first| on_a_slow_cascade(first, all))
        {
            cases.splice(1.., [slow]);
        }
        if !cases.is_empty() {
            self.0.push(Need {
                kind,
                tool: tool.map(String::from),
                cases,
                tries: 0,
                state: State::Open,
                shortfall: None,
            });
        }
    }

    /// What each need is first tried with.
    pub(super) fn first_cases(&self) -> Vec<Case> {
        self.0.iter().map(|need| need.cases[0].clone()).collect()
    }

    pub(super) fn next(&mut self) -> Option<(NeedId, Case)> {
        let open = self
            .0
            .iter_mut()
            .enumerate()
            .filter(|(_, need)| need.state == State::Open);
        let (at, need) = open.min_by_key(|(_, need)| need.tries)?;
        need.state = State::Playing;
        Some((
            NeedId(at),
            need.cases[need.tries % need.cases.len()].clone(),
        ))
    }

    /// Takes in why a try is no evidence, if it is none. One that showed a fault is not repeated.
    pub(super) fn record(
        &mut self,
        NeedId(at): NeedId,
        shortfall: Option<String>,
        showed_a_fault: bool,
    ) {
        let need = &mut self.0[at];
        need.tries += 1;
        need.state = match shortfall {
            None => State::Met,
            Some(_) if showed_a_fault || need.tries == MOST_TRIES => State::GivenUp,
            Some(_) => State::Open,
        };
        need.shortfall = shortfall;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_evidence(&self) -> bool {
        self.0.iter().any(|need| need.state == State::Met)
    }

    /// What was tried in vain.
    pub(super) fn given_up(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(|need| need.state == State::GivenUp)
            .map(Need::name)
    }

    /// What is still needed, each with its cause. Of what was tried in vain, only what `matters`.
    pub(super) fn gaps(&self, matters: impl Fn(&str) -> bool) -> Vec<String> {
        let is_a_gap = |need: &&Need| match need.state {
            State::Met => false,
            State::GivenUp => matters(&need.name()),
            State::Open | State::Playing => true,
        };
        let mut by_cause: BTreeMap<Option<String>, Vec<String>> = BTreeMap::new();
        for need in self.0.iter().filter(is_a_gap) {
            let cause = need.shortfall.as_deref().and_then(|why| why.lines().next());
            let cause = cause.map(|why| text::shorten(why.trim_end_matches('.'), 300));
            let name = need.name();
            let names = by_cause.entry(cause).or_default();
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let gap = |(cause, names): (Option<String>, Vec<String>)| match cause {
            None => format!(
                "Never tried: {}. Raise --budget and --sessions, or leave both out.",
                names.join(", ")
            ),
            Some(why) => format!("No evidence for {}, because {why}.", names.join(", ")),
        };
        by_cause.into_iter().map(gap).collect()
    }
}

/// A cascade discards a call that came before it was sure of the turn's end, once the caller goes on.
/// So an earlier stop meets no write either, and one after a slow model's call does.
fn on_a_slow_cascade(stop: &Case, all: &[Dialogue]) -> Option<Case> {
    let dialogue = &all[stop.dialogue];
    let is_a_cascade = dialogue.scenario.provider.rules().has(Feature::Parts);
    stop.with(Placed::usual(Kind::SlowModel), dialogue)
        .filter(|_| is_a_cascade)
}

/// A stop is evidence only inside the objection window, and while there is a write to stop.
fn instants(kind: Kind, dialogue: &Dialogue) -> Vec<Instant> {
    if kind != Kind::Stop {
        return kind.row().instants.to_vec();
    }
    let mut in_time = vec![Instant::DuringJob, Instant::AtCall];
    in_time.retain(|at| Placed::new(kind, *at).is_ahead_of_the_commit(dialogue));
    in_time.push(Instant::BeforeCall);
    in_time
}
