//! What a run knows of the user's agent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::agent::sandbox::Sandbox;
use crate::backend::relay::{Pattern, Watched};
use crate::clock::Span;
use crate::gateway::Policy;

pub(crate) struct Agent {
    pub(crate) command: String,
    /// It reads the user's voice from `$STOPTEST_URL/mic` and forwards it itself.
    pub(crate) own_mic: bool,
    pub(crate) backends: Vec<Watched>,
    /// The request by which a tool commits, where the user has said.
    pub(crate) commits: HashMap<String, Pattern>,
    /// How long it may take to connect.
    pub(crate) timeout: Span,
    /// What it may really reach, as the user would name it.
    pub(crate) allowed: Vec<String>,
    /// It goes ahead of `policy`, whose folder it uses.
    pub(crate) sandbox: Sandbox,
    pub(crate) policy: Arc<Policy>,
    pub(crate) sources: Sources,
}

/// What a tool's jobs are known by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// `watch`, which says less than a request does, and so gives way to one.
    Watch,
    Requests,
    /// `/jobs` or `/events`.
    Reports,
}

/// As the run's sessions have shown so far. Two sources would count each commit twice.
#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<String, Source>>);

impl Sources {
    const MOST: usize = 1024;

    pub(super) fn of(&self, tool: &str) -> Option<Source> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.get(tool).copied()
    }

    /// Takes in that `tool` has used `source`, and returns the one that counts.
    pub(super) fn saw(&self, tool: &str, source: Source) -> Source {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() == Self::MOST {
            return all.get(tool).copied().unwrap_or(source);
        }
        let known = all.entry(tool.to_owned()).or_insert(source);
        if (*known, source) == (Source::Watch, Source::Requests) {
            *known = source;
        }
        *known
    }
}
