//! A trial: one session that the audit has asked for.

use super::case::Case;
use super::floor::NeedId;
use super::requests::Numbers;
use crate::agent::host::Tenure;
use crate::finding::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Control,
    Floor(NeedId),
    Search,
    /// A case of the earlier audit's.
    Replay,
    Shrink,
    Retrial,
}

#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub(super) case: Case,
    pub(super) purpose: Purpose,
    pub(super) seed: u64,
    pub(super) tenure: Tenure,
    /// We were late in it once already.
    pub(super) is_a_repeat: bool,
    /// What its case showed beside other calls.
    pub(super) suspected: Vec<Kind>,
    /// Its place among the audit's sessions, and the variants that it asks for.
    pub(super) number: usize,
    pub(super) variants: Numbers,
}
