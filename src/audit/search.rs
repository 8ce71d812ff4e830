//! Which case comes after the floor: each disturbance alone, then the likeliest pairs, and among those ever
//! more variations of the cases that gave a new order of events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};

use super::case::{Case, MOST_DISTURBANCES, Placed};
use super::dialogue::Dialogue;
use super::floor::ON_EVERY_WRITE;
use crate::bounded::keep;
use crate::chance::{Chance, Stream};
use crate::named::named;
use crate::scenario::disturbance::{Effect, Group, Instant, Kind};

/// After the single disturbances, one case in so many is a variation.
const VARY_EVERY: usize = 4;
const MOST_PARENTS: usize = 4096;
/// So many draws in a row that give nothing new mean that the cases are used up.
const MOST_DRAWS: usize = 2000;

named! {
    #[derive(Default)]
    enum Strategy {
        #[default]
        Guided = "guided",
        // What the benchmark compares it with.
        Random = "random",
    }
}

pub(super) struct Search {
    strategy: Strategy,
    chance: Chance,
    allowed: Vec<Kind>,
    dialogues: Vec<usize>,
    singles: VecDeque<Case>,
    /// With the single disturbances at their other instants among them.
    pairs: VecDeque<Case>,
    /// Cases that did no harm and gave a new order of events, the latest last.
    parents: VecDeque<Case>,
    orders: HashSet<u64>,
    drawn: usize,
}

impl Search {
    /// `usable` are the places in `all` of the dialogues whose control passed.
    pub(super) fn new(
        all: &[Dialogue],
        usable: Vec<usize>,
        floor: &[Case],
        allowed: Vec<Kind>,
        strategy: Strategy,
        seed: u64,
    ) -> Self {
        let mut search = Self {
            strategy,
            chance: Chance::new(seed, Stream::Audit),
            allowed,
            dialogues: usable,
            singles: VecDeque::new(),
            pairs: VecDeque::new(),
            parents: VecDeque::new(),
            orders: HashSet::new(),
            drawn: 0,
        };
        if strategy == Strategy::Guided {
            search.plan(all, floor);
        }
        search
    }

    fn plan(&mut self, all: &[Dialogue], floor: &[Case]) {
        let singles = singles(&self.allowed);
        for &at in &self.dialogues {
            let first = singles[..self.allowed.len()]
                .iter()
                .filter(|placed| ON_EVERY_WRITE.contains(&placed[0].what));
            self.singles
                .extend(first.filter_map(|placed| case_of(placed, at, all)));
        }
        // A fault may hang on whether the tool blocks, and on how the user talks. Among dialogues
        // that are alike in those, the tools take turns.
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        let manner = |at: usize| (all[at].scenario.input, all[at].behavior());
        for &at in &self.dialogues {
            alike.entry(Reverse(manner(at))).or_default().push(at);
        }
        let in_turn = |lists: &[Vec<Placed>], round: usize| {
            let mut cases = Vec::new();
            for (number, placed) in lists.iter().enumerate() {
                for dialogues in alike.values().filter(|dialogues| round < dialogues.len()) {
                    let order = dialogues
                        .iter()
                        .cycle()
                        .skip((number + round) % dialogues.len());
                    cases.extend(
                        order
                            .take(dialogues.len())
                            .find_map(|at| case_of(placed, *at, all)),
                    );
                }
            }
            cases
        };
        // A likely pair comes ahead of a single disturbance at an unlikely instant.
        let (likeliest, others) = singles.split_at(self.allowed.len());
        let is_in_the_floor = |case: &Case| {
            floor.iter().any(|own| {
                own.disturbances == case.disturbances
                    && manner(own.dialogue) == manner(case.dialogue)
            })
        };
        self.singles.extend(in_turn(likeliest, 0));
        self.singles.retain(|case| {
            !floor.contains(case)
                && (ON_EVERY_WRITE.contains(&case.disturbances[0].what) || !is_in_the_floor(case))
        });
        let mut others = in_turn(others, 0).into_iter();
        for two in in_turn(&pairs(&self.allowed), 0).chunks(2) {
            self.pairs.extend(two.iter().cloned().chain(others.next()));
        }
        self.pairs.extend(others);
        for round in 1..self.dialogues.len() {
            self.pairs.extend(in_turn(&singles, round));
        }
    }

    /// How many of the cases that it set out to try are still to come.
    pub(super) fn left_of_plan(&self) -> usize {
        self.singles.len() + self.pairs.len()
    }

    /// A case that is not among those `tried`, unless there are no more.
    pub(super) fn next(&mut self, all: &[Dialogue], tried: &HashSet<Case>) -> Option<Case> {
        if self.dialogues.is_empty() || self.allowed.is_empty() {
            return None;
        }
        (0..MOST_DRAWS).find_map(|_| self.draw(all).filter(|case| !tried.contains(case)))
    }

    fn draw(&mut self, all: &[Dialogue]) -> Option<Case> {
        self.drawn += 1;
        if self.strategy == Strategy::Random {
            return self.at_random(all);
        }
        if let Some(single) = self.singles.pop_front() {
            return Some(single);
        }
        if !self.drawn.is_multiple_of(VARY_EVERY)
            && let Some(pair) = self.pairs.pop_front()
        {
            return Some(pair);
        }
        self.variation(all)
    }

    /// Takes note of a case that did no harm, and of the order of its events.
    pub(super) fn learn(&mut self, case: &Case, order: u64) {
        if self.orders.insert(order) && case.disturbances.len() < MOST_DISTURBANCES {
            keep(&mut self.parents, case.clone(), MOST_PARENTS);
        }
    }

    fn variation(&mut self, all: &[Dialogue]) -> Option<Case> {
        // Of two parents drawn, the one whose disturbances are the likelier.
        let parents = [
            self.chance.below(self.parents.len()),
            self.chance.below(self.parents.len()),
        ];
        let weight = |case: &&Case| {
            case.disturbances
                .iter()
                .map(|placed| placed.what.row().weight)
                .min()
        };
        let drawn = parents.into_iter().filter_map(|at| self.parents.get(at));
        let parent = drawn.max_by_key(weight)?.clone();
        let candidates = [self.any_of_allowed(), self.any_of_allowed()];
        let what = candidates
            .into_iter()
            .max_by_key(|what| what.row().weight)?;
        let placed = self.place(what);
        parent.with(placed, &all[parent.dialogue])
    }

    fn at_random(&mut self, all: &[Dialogue]) -> Option<Case> {
        let dialogue = self.dialogues[self.chance.below(self.dialogues.len())];
        let mut case = Case::control(dialogue);
        for _ in 0..=self.chance.below(MOST_DISTURBANCES) {
            let what = self.any_of_allowed();
            case = case.with(self.place(what), &all[dialogue])?;
        }
        Some(case)
    }

    fn any_of_allowed(&mut self) -> Kind {
        self.allowed[self.chance.below(self.allowed.len())]
    }

    /// At any of its instants, or next, and half of the time somewhat later.
    fn place(&mut self, what: Kind) -> Placed {
        let instants = what.row().instants;
        if instants == [Instant::Start] {
            return Placed::usual(what);
        }
        let at = instants.get(self.chance.below(instants.len() + 1));
        let is_offset = self.chance.happens(0.5);
        Placed {
            at: at.copied().unwrap_or(Instant::Next),
            what,
            offset_ms: if is_offset {
                50 * self.chance.below(20) as u64
            } else {
                0
            },
        }
    }
}

/// Those that an audit tries, the likeliest to show a fault first.
pub(super) fn kinds() -> impl Iterator<Item = Kind> {
    let mut all = Kind::ALL.to_vec();
    all.retain(|kind| kind.row().weight > 0);
    all.sort_by_key(|kind| Reverse(kind.row().weight));
    all.into_iter()
}

fn case_of(placed: &[Placed], dialogue: usize, all: &[Dialogue]) -> Option<Case> {
    let add = |case: Case, placed: &Placed| case.with(*placed, &all[dialogue]);
    placed.iter().try_fold(Case::control(dialogue), add)
}

/// Each at its likeliest instant, then each at its next likeliest.
fn singles(allowed: &[Kind]) -> Vec<Vec<Placed>> {
    let mut ranked = Vec::new();
    for &what in allowed {
        for (rank, at) in what.row().instants.iter().enumerate() {
            ranked.push((rank, vec![Placed::new(what, *at)]));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, placed)| placed).collect()
}

/// The likeliest first. The second of a pair strikes as soon as the first has shown, or else at its
/// own usual instant.
fn pairs(allowed: &[Kind]) -> Vec<Vec<Placed>> {
    let mut ranked = Vec::new();
    for &first in allowed {
        for &second in allowed
            .iter()
            .filter(|second| second.row().instants != [Instant::Start])
        {
            let weight = first.row().weight * second.row().weight;
            let pair = |at| vec![Placed::usual(first), Placed::new(second, at)];
            let usual = second.row().instants[0];
            match first.group() {
                // A switch is about how the user's speech is taken.
                _ if first.row().effect == Effect::Holds && second.group() == Group::User => {
                    ranked.push((weight * 2, pair(usual)));
                }
                _ if first.row().effect == Effect::Holds => {}
                Group::Backend => {
                    ranked.extend([(weight, pair(Instant::Next)), (weight * 2 / 3, pair(usual))])
                }
                _ => ranked.push((weight, pair(Instant::Next))),
            }
        }
    }
    ranked.sort_by_key(|(weight, _)| Reverse(*weight));
    ranked.into_iter().map(|(_, pair)| pair).collect()
}
