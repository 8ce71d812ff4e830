//! The ids that a backend has answered with in a run's sessions.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::language::Likeness;
use crate::language::key::Key;

const MOST: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Seen {
    Never,
    ForThisRequest,
    /// So it does not name what a write made.
    ForAnother,
}

/// With the request that each answered, while those have all been the same.
#[derive(Default)]
pub(crate) struct Made(Mutex<HashMap<u64, Option<Key>>>);

impl Made {
    /// Takes in that `key` was answered with `id`.
    pub(crate) fn add(&self, id: u64, key: Key) -> Seen {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let has_room = all.len() < MOST;
        match all.get_mut(&id) {
            Some(Some(earlier)) if earlier.likeness(&key) != Likeness::Different => {
                Seen::ForThisRequest
            }
            Some(earlier) => {
                *earlier = None;
                Seen::ForAnother
            }
            None => {
                all.extend(has_room.then_some((id, Some(key))));
                Seen::Never
            }
        }
    }
}
