//! What a timeline holds of an agent's commits, besides its jobs.

use serde::{Deserialize, Serialize};

use crate::named::named;

/// What settles any doubt about a commit.
pub(crate) const RECORDS: &str = "To settle it, add `records = \"COMMAND\"` to stoptest.toml, with a command that prints what the backend has stored";

/// How a tool commits, as its user has said or an undisturbed run has shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Learnt {
    pub(crate) name: String,
    /// Those of its requests that may write.
    pub(crate) routes: Option<Vec<String>>,
    /// How often it changes its record.
    pub(crate) record_changes: Option<usize>,
}

/// Why a job's answer does not show whether it committed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) text: String,
    /// It was an error, or no answer came.
    pub(crate) went_wrong: bool,
}

/// What `check` adds to a job that it has made from a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recorded {
    /// The commit may have been so much earlier or later.
    pub(crate) leeway_ms: u64,
    /// It came from a job that we could delay.
    pub(crate) had_a_job: bool,
}

named! {
    enum Change {
        Appeared = "appeared",
        Changed = "changed",
        Went = "went",
        /// It is again as it was before the session.
        Restored = "restored",
        /// It was there before the session, for the very request of a call.
        Existed = "existed",
    }
}

/// One of the user's records. Its text is theirs, and is not written down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordChange {
    pub(crate) id: String,
    pub(crate) change: Change,
    /// The last read that did not show it began then.
    pub(crate) after_ms: u64,
    /// The values of the session's calls that it holds.
    pub(crate) holds: Vec<String>,
}

impl RecordChange {
    pub(crate) fn is_a_write(&self) -> bool {
        !matches!(self.change, Change::Existed | Change::Restored)
    }
}

/// A shorter value may be in any record by chance.
pub(crate) fn tells_apart(value: &str) -> bool {
    value.len() >= 3
}
