//! A scripted line's moves: what is said and called next, with values from earlier results.

use serde_json::Value;

use super::{Line, Mind};
use crate::conversation::Declaration;
use crate::emulator::mind::meaning::Request;
use crate::language::claim;
use crate::scenario::moves::{self, DeadEnd, Move, Reference};

/// Why a script cannot go on. Each reads on from "the emulator".
#[derive(Debug, thiserror::Error)]
pub(in crate::emulator) enum Stuck {
    #[error("cannot call `{0}`, which the app does not declare")]
    Undeclared(String),
    #[error("cannot fill in `{0}`: it has had no result from that tool")]
    NoResult(Reference),
    #[error("cannot fill in `{0}` from the app's response: {1}")]
    NoValue(Reference, DeadEnd),
}

/// Each script's moves up to and including its first call, which make one turn.
#[derive(Default)]
pub(super) struct Round {
    pub(super) lines: Vec<Line>,
    pub(super) requests: Vec<Request>,
}

impl Mind {
    pub(super) fn next_round(
        &self,
        scripts: &[Vec<Move>],
        tools: &[Declaration],
        calls_at_once: bool,
    ) -> Result<Round, Stuck> {
        let mut round = Round::default();
        for moves in scripts {
            self.add_to_round(&mut round, moves, tools, calls_at_once)?;
        }
        Ok(round)
    }

    /// With `calls_at_once`, calls that follow one another are all made in this round.
    fn add_to_round(
        &self,
        round: &mut Round,
        moves: &[Move],
        tools: &[Declaration],
        calls_at_once: bool,
    ) -> Result<(), Stuck> {
        for (at, each) in moves.iter().enumerate() {
            match each.filled(&mut |reference| self.value_of(reference))? {
                Move::Say(text) => round.lines.push(Line::Scripted(text)),
                Move::Call(call) if tools.iter().any(|tool| tool.name == call.name) => {
                    let rest = &moves[at + 1..];
                    let has_another = calls_at_once && rest.first().is_some_and(is_a_plain_call);
                    round.requests.push(Request {
                        tool: call.name,
                        args: call.args,
                        then: if has_another {
                            Vec::new()
                        } else {
                            rest.to_vec()
                        },
                    });
                    if !has_another {
                        break;
                    }
                }
                Move::Call(call) => return Err(Stuck::Undeclared(call.name)),
            }
        }
        Ok(())
    }

    fn value_of(&self, reference: &Reference) -> Result<Value, Stuck> {
        for (tool, result) in &self.results {
            if let Some(path) = reference.path_in(tool) {
                return look_up(result, path)
                    .map_err(|dead_end| Stuck::NoValue(reference.clone(), dead_end));
            }
        }
        Err(Stuck::NoResult(reference.clone()))
    }
}

/// A call that needs no value from an earlier one.
fn is_a_plain_call(each: &Move) -> bool {
    matches!(each, Move::Call(_)) && each.filled(&mut |_| Err(())).is_ok()
}

/// A model sees through the wrapper that a framework puts around a result.
fn look_up(result: &Value, path: &str) -> Result<Value, DeadEnd> {
    match (moves::follow(result, path), claim::unwrapped(result)) {
        (Ok(value), _) => Ok(value.clone()),
        (Err(_), Some(inner)) => look_up(&inner, path),
        (Err(dead_end), None) => Err(dead_end),
    }
}
