//! `--against`: what an earlier audit played, found and lacked.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::case::Case;
use super::fault::State;
use super::played::{Played, Portable};
use crate::finding::Kind;
use crate::scenario::disturbance::Kind as Disturbed;
use crate::text::{self, ReadError};

const LARGEST: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("--against: {0}")]
    Read(#[from] ReadError),
    #[error("--against: {} is no audit.json with its cases: {error}. Audit once without --against, and keep that file", path.display())]
    Broken {
        path: PathBuf,
        error: serde_json::Error,
    },
}

#[derive(Clone, Deserialize)]
pub(crate) struct Earlier {
    pub(super) cases: Vec<Played>,
    pub(super) faults: Vec<EarlierFault>,
    /// The tools that it left unjudged, and what it tried of the floor in vain.
    pub(super) lacks: Vec<String>,
}

#[derive(Clone, Deserialize, serde::Serialize)]
pub(super) struct EarlierFault {
    pub(super) kind: Kind,
    pub(super) tool: String,
    disturbances: Vec<Disturbed>,
    pub(super) summary: String,
}

impl Earlier {
    /// From its folder or its `audit.json`.
    pub(crate) fn read(path: &Path) -> Result<Self, Unreadable> {
        let path = if path.is_dir() {
            path.join("audit.json")
        } else {
            path.to_owned()
        };
        serde_json::from_str(&text::read_up_to(&path, LARGEST)?)
            .map_err(|error| Unreadable::Broken { path, error })
    }

    /// A finding is known if this very case showed it, or a fault of no more disturbances did.
    pub(super) fn state_of(&self, kind: Kind, case: &Case, portable: &Portable) -> State {
        let showed_it = |Played(own, shown): &Played| own == portable && shown.contains(&kind);
        let explains_it = |fault: &EarlierFault| {
            fault.kind == kind
                && fault.tool == portable.tool
                && fault.disturbances.iter().all(|what| case.has(*what))
        };
        if self.faults.iter().any(explains_it) || self.cases.iter().any(showed_it) {
            State::Known
        } else {
            State::New
        }
    }
}

impl EarlierFault {
    /// Whether `case` has just its tool and its disturbances.
    pub(super) fn is_tried_by(&self, case: &Portable) -> bool {
        let kinds = case.disturbances.iter().map(|placed| &placed.what);
        case.tool == self.tool && kinds.eq(&self.disturbances)
    }
}
