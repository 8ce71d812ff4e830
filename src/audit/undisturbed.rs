//! For `run`: where a session's commits hang on how a tool goes when nothing disturbs it, plays that
//! once, and adds what it shows to the session's timeline.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::json;

use super::dialogue::Dialogue;
use super::drive::{self, Batch};
use crate::check::facts::Facts;
use crate::check::{self, Inconclusive, Judged, KnownBy, Tolerances};
use crate::language::claim::Outcome;
use crate::runner::pool::Pool;
use crate::scenario::Scenario;
use crate::timeline::Event;
use crate::timeline::commits::Learnt;
use crate::timeline::reader::{self, Reader};
use crate::timeline::start::Walls;

/// What a run's timelines lack, and what they can teach each other.
#[derive(Default)]
pub(crate) struct Survey {
    /// Each with its tool.
    lacking: Vec<(PathBuf, String)>,
    learnt: HashMap<String, Option<Learnt>>,
}

impl Survey {
    pub(crate) fn of(folder: &Path) -> Self {
        let mut survey = Self::default();
        for file in reader::find(&[folder.to_owned()]).unwrap_or_default() {
            if let Some(Ok(timeline)) = Reader::open(&file).ok().and_then(|mut all| all.next()) {
                let sees_requests = timeline.start.sandbox != Some(Walls::None);
                survey.add(
                    &file,
                    check::judge(timeline, Tolerances::default()),
                    sees_requests,
                );
            }
        }
        survey
    }

    fn add(&mut self, file: &Path, Judged { verdict, facts, .. }: Judged, sees_requests: bool) {
        let has_no_job = match verdict.status_reason {
            Some(Inconclusive::NoEnd | Inconclusive::Interrupted | Inconclusive::Failed(_)) => {
                return;
            }
            reason => reason == Some(Inconclusive::NoJobReported),
        };
        for known in &facts.known {
            let may_have_held_back = sees_requests && has_no_job && !says_done(&known.tool, &facts);
            let teaches = match known.known_by {
                Some(KnownBy::Records) => known.learnt.record_changes == Some(1),
                by => by.is_some() && known.learnt.routes.is_some(),
            };
            if known.needs_learning || may_have_held_back {
                self.lacking.push((file.to_owned(), known.tool.clone()));
            } else if teaches {
                self.learnt
                    .insert(known.tool.clone(), Some(known.learnt.clone()));
            }
        }
    }

    /// `announce` is given each tool before it is played.
    pub(crate) fn complete(
        mut self,
        scenarios: &[Scenario],
        pool: &Arc<Pool>,
        announce: impl Fn(&str),
    ) -> io::Result<()> {
        for (file, tool) in &self.lacking {
            let mut dialogues = scenarios.iter().flat_map(Dialogue::all_in);
            if !self.learnt.contains_key(tool)
                && let Some(dialogue) = dialogues.find(|dialogue| dialogue.tool == *tool)
            {
                announce(tool);
                let learnt = play(&dialogue, self.learnt.len(), pool)?;
                self.learnt.insert(tool.clone(), learnt);
            }
            if let Some(Some(learnt)) = self.learnt.get(tool) {
                add_to(file, learnt)?;
            }
        }
        Ok(())
    }
}

fn says_done(tool: &str, facts: &Facts) -> bool {
    let mut calls = facts
        .calls
        .ids()
        .filter(|call| facts.calls[*call].tool == tool);
    calls.any(|call| facts.calls.answer(call) == Some(Outcome::Done))
}

fn play(dialogue: &Dialogue, number: usize, pool: &Arc<Pool>) -> io::Result<Option<Learnt>> {
    let order = drive::order(dialogue.scenario.clone(), number, 0);
    let mut batch = Batch {
        orders: std::iter::once(order),
        outcomes: Vec::new(),
    };
    pool.play(&mut batch)?;
    let Some(Ok(control)) = batch.outcomes.pop() else {
        return Ok(None);
    };
    let mut known = control.judged.facts.known.into_iter();
    Ok(known
        .find(|known| known.tool == dialogue.tool)
        .map(|known| known.learnt))
}

/// Ahead of its last line, and at that line's time.
fn add_to(file: &Path, learnt: &Learnt) -> io::Result<()> {
    let whole = fs::read_to_string(file)?;
    let (rest, last) = whole.trim_end().rsplit_once('\n').unwrap_or_default();
    let (head, _) = last.split_once(",\"event\":").unwrap_or_default();
    let event = json!(Event::ToolLearnt(learnt.clone())).to_string();
    let anew = file.with_extension("part");
    fs::write(&anew, format!("{rest}\n{head},{}\n{last}\n", &event[1..]))?;
    fs::rename(anew, file)
}
