//! Records what an agent dials, and tells a failure by it.

use std::time::SystemTime;

use crate::agent::Context;
use crate::timeline::Event;
use crate::timeline::dialled::{Dialled, Got};

const MOST: usize = 256;
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Reach {
    /// Each with how many calls the model had made. What comes again for a later call is news.
    dialled: Vec<(Dialled, usize)>,
    /// What changes in its files from then on may be a tool's doing.
    pub(super) first_call_at: Option<SystemTime>,
}

impl Reach {
    pub(super) fn record(&mut self, dialled: Dialled, context: &mut Context) {
        if let Some(event) = self.add(dialled, context.ledger.len()) {
            context.log(event);
        }
    }

    /// Returns its event, unless that has been logged.
    pub(super) fn add(&mut self, dialled: Dialled, calls: usize) -> Option<Event> {
        let entry = (dialled, calls);
        let is_news = self.dialled.len() < MOST && !self.dialled.contains(&entry);
        is_news.then(|| {
            self.dialled.push(entry.clone());
            Event::Dialled(entry.0)
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.dialled.is_empty()
    }

    pub(super) fn has_dialled_the_unspoken(&self) -> bool {
        self.dialled.iter().any(|(it, _)| it.got == Got::Unspoken)
    }

    /// A sentence for each of the last things that it did not get.
    pub(super) fn blocked(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for (dialled, _) in self.dialled.iter().rev().filter(|(it, _)| it.is_blocked()) {
            let sentence = format!("{dialled}.");
            if sentences.len() < MOST_NAMED && !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
        sentences
    }
}
