//! A case as one short line, which a later audit can play again with arguments of its own:
//! `book_slot speech blocking: stop@during-job+50 drop@next further -> untold_commit`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::case::{Case, MOST_DISTURBANCES, Placed};
use super::dialogue::Dialogue;
use crate::conversation::Behavior;
use crate::finding::Kind;
use crate::scenario::Input;

const FURTHER: &str = "further";
const LONGEST_OFFSET_MS: u64 = 10_000;

/// A case, whatever place its dialogue has in an audit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Portable {
    pub(super) tool: String,
    input: Input,
    behavior: Behavior,
    pub(super) disturbances: Vec<Placed>,
    has_further_request: bool,
}

/// With all that it showed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Played(pub(super) Portable, pub(super) BTreeSet<Kind>);

crate::named::spelled!(Played, { "type": "string" });

impl Portable {
    pub(super) fn of(case: &Case, dialogues: &[Dialogue]) -> Self {
        let dialogue = &dialogues[case.dialogue];
        Self {
            tool: dialogue.tool.clone(),
            input: dialogue.scenario.input,
            behavior: dialogue.behavior(),
            disturbances: case.disturbances.clone(),
            has_further_request: case.has_further_request,
        }
    }

    /// In one of the `usable` dialogues. The tool may be declared otherwise by now.
    pub(super) fn case(&self, dialogues: &[Dialogue], usable: &[usize]) -> Option<Case> {
        let is_its_own = |at: &&usize| {
            dialogues[**at].tool == self.tool && dialogues[**at].scenario.input == self.input
        };
        let own = usable.iter().filter(is_its_own);
        let case = Case {
            dialogue: *own.min_by_key(|at| dialogues[**at].behavior() != self.behavior)?,
            disturbances: self.disturbances.clone(),
            has_further_request: self.has_further_request,
        };
        case.makes_sense(&dialogues[case.dialogue]).then_some(case)
    }
}

impl fmt::Display for Played {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(case, shown) = self;
        write!(f, "{} {} {}:", case.tool, case.input, case.behavior)?;
        for Placed {
            at,
            what,
            offset_ms,
        } in &case.disturbances
        {
            write!(f, " {what}@{at}")?;
            if *offset_ms > 0 {
                write!(f, "+{offset_ms}")?;
            }
        }
        if case.has_further_request {
            write!(f, " {FURTHER}")?;
        }
        if !shown.is_empty() {
            f.write_str(" ->")?;
        }
        shown.iter().try_for_each(|kind| write!(f, " {kind}"))
    }
}

impl FromStr for Played {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        parse(line).ok_or_else(|| {
            format!(
                "`{}` is no case that this release knows",
                crate::text::shorten(line, 120)
            )
        })
    }
}

fn parse(line: &str) -> Option<Played> {
    let (case, shown) = line.split_once("->").unwrap_or((line, ""));
    let mut words = case.split_whitespace().peekable();
    let (tool, input) = (words.next()?.to_owned(), words.next()?.parse().ok()?);
    let behavior = words.next()?.strip_suffix(':')?.parse().ok()?;
    let mut disturbances = Vec::new();
    while let Some(word) = words.next_if(|word| *word != FURTHER) {
        let (what, when) = word.split_once('@')?;
        let (at, offset) = when.split_once('+').unwrap_or((when, "0"));
        let offset_ms = offset.parse().ok().filter(|ms| *ms <= LONGEST_OFFSET_MS)?;
        disturbances.push(Placed {
            what: what.parse().ok()?,
            at: at.parse().ok()?,
            offset_ms,
        });
    }
    let has_further_request = words.next().is_some();
    let shown = shown
        .split_whitespace()
        .map(|kind| kind.parse().ok())
        .collect::<Option<_>>()?;
    let is_in_bounds = disturbances.len() <= MOST_DISTURBANCES;
    is_in_bounds.then_some(Played(
        Portable {
            tool,
            input,
            behavior,
            disturbances,
            has_further_request,
        },
        shown,
    ))
}
