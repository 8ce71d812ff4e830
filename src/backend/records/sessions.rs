//! Which session a change of the records belongs to: the one whose call it holds most of.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::listing::{Difference, Listing, searchable};
use crate::clock::Clock;
use crate::conversation::Call;
use crate::language::key::{Args, values_of};
use crate::text;
use crate::timeline::Event;
use crate::timeline::commits::{Change, RecordChange, tells_apart};

/// So long after its end, a session's write may still land, and is not taken for another's.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const MOST_CALLS: usize = 256;
const MOST_CHANGES: usize = 200;
const MOST_REQUESTS: usize = 4096;
const LONGEST_ID: usize = 40;
const STEADY: &str = "Have the --records command print only what the tools write, with no clock or counter, and let nothing else write there";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SessionId(usize);

struct Session {
    id: SessionId,
    clock: Clock,
    events: mpsc::Sender<Event>,
    calls: Vec<(String, Args)>,
    /// How each record that it has changed was before.
    originals: HashMap<String, Option<String>>,
    changes: usize,
    trouble: Option<String>,
    left_at: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Sessions {
    all: Vec<Session>,
    joined: usize,
    /// With when its read began.
    last: Option<(Listing, Instant)>,
    /// The calls that have changed a record, with its id.
    served: VecDeque<((String, Args), String)>,
}

impl Sessions {
    pub(super) fn join(&mut self, clock: Clock, events: mpsc::Sender<Event>) -> SessionId {
        self.joined += 1;
        let id = SessionId(self.joined);
        self.all.push(Session {
            id,
            clock,
            events,
            calls: Vec::new(),
            originals: HashMap::new(),
            changes: 0,
            trouble: None,
            left_at: None,
        });
        id
    }

    pub(super) fn leave(&mut self, id: SessionId) {
        if let Some(session) = self.all.iter_mut().find(|session| session.id == id) {
            session.left_at = Some(Instant::now());
            for call in &session.calls {
                let ids = session.originals.keys();
                self.served.extend(ids.map(|id| (call.clone(), id.clone())));
            }
            self.served
                .drain(..self.served.len().saturating_sub(MOST_REQUESTS));
        }
    }

    pub(super) fn trouble(&self, id: SessionId) -> Option<String> {
        self.all
            .iter()
            .find(|session| session.id == id)?
            .trouble
            .clone()
    }

    pub(super) fn add_call(&mut self, id: SessionId, call: &Call) {
        let request = (call.name.clone(), call.args.clone());
        let old = self.old_record_for(&request);
        let Some(session) = self.all.iter_mut().find(|session| session.id == id) else {
            return;
        };
        if session.calls.len() == MOST_CALLS || session.calls.contains(&request) {
            return;
        }
        session.calls.push(request);
        if let Some(id) = old.filter(|id| !session.originals.contains_key(id)) {
            session.tell(&id, Change::Existed, Instant::now(), values_of(&call.args));
        }
    }

    /// A backend may have nothing to change for a request that it has had before.
    fn old_record_for(&self, request: &(String, Args)) -> Option<String> {
        if let Some((_, id)) = self.served.iter().find(|(served, _)| served == request) {
            return Some(id.clone());
        }
        let values = Vec::from_iter(values_of(&request.1).iter().map(|value| searchable(value)));
        let longest = values
            .iter()
            .flat_map(|value| value.split(' '))
            .max_by_key(|part| part.len())?;
        // The first test is far quicker, and a session waits for this.
        let holds_all = |text: &str| {
            text.to_lowercase().contains(longest)
                && values.iter().all(|value| searchable(text).contains(value))
        };
        let (listing, _) = self.last.as_ref()?;
        let (id, _) = listing.iter().find(|(_, text)| holds_all(text))?;
        Some(id.to_owned())
    }

    pub(super) fn needs_a_read(&mut self) -> bool {
        self.all.retain(|session| {
            session
                .left_at
                .is_none_or(|at| at.elapsed() < REMEMBERED_FOR)
        });
        let is_followed = self.all.iter().any(|session| session.left_at.is_none());
        self.last.take_if(|_| !is_followed);
        is_followed
    }

    pub(super) fn is_shorter(&self, listing: &Listing) -> bool {
        self.last
            .as_ref()
            .is_some_and(|(last, _)| listing.len() < last.len())
    }

    pub(super) fn fail(&mut self, trouble: &str) {
        for session in &mut self.all {
            session.trouble.get_or_insert(trouble.to_owned());
        }
    }

    pub(super) fn take_in(&mut self, listing: Listing, began: Instant) {
        if let Some((last, since)) = self.last.take() {
            // A table's header comes with its first row, and goes with its last.
            let header = match (last.len(), listing.len()) {
                (0, _) => listing.possible_header(),
                (_, 0) => last.possible_header(),
                _ => None,
            };
            let header = header.filter(|text| !self.has_a_call_in(text));
            let mut differences = listing.differences_from(&last);
            differences.retain(|it| it.after.as_deref().or(it.before.as_deref()) != header);
            for difference in differences.into_iter().take(MOST_CHANGES) {
                self.hand_out(difference, since);
            }
        }
        self.last = Some((listing, began));
    }

    fn has_a_call_in(&self, text: &str) -> bool {
        let text = searchable(text);
        let mut calls = self.all.iter().flat_map(|session| &session.calls);
        calls.any(|(_, args)| !held(args, &text).is_empty())
    }

    fn hand_out(&mut self, difference: Difference, since: Instant) {
        // What a record held before is an earlier call's.
        let latest = difference.after.as_ref().or(difference.before.as_ref());
        let text = searchable(latest.map_or("", String::as_str));
        let fits = Vec::from_iter(
            self.all
                .iter()
                .map(|session| session.fit(&difference, &text)),
        );
        let best = fits.iter().flatten().max();
        let each = self.all.iter_mut().zip(&fits);
        let mut owners =
            Vec::from_iter(each.filter(|(_, fit)| best.is_some() && fit.as_ref() == best));
        let id = text::shorten(&difference.id, LONGEST_ID);
        match &mut owners[..] {
            [(owner, _)] => owner.take(difference, &text, since),
            [] => self.fail(&format!(
                "the record `{id}` changed with no call to explain it. {STEADY}"
            )),
            several => {
                for (session, _) in several {
                    let why = format!(
                        "the record `{id}` fits the calls of several sessions. Have the --records command print the call's arguments, or pass -j 1"
                    );
                    session.trouble.get_or_insert(why);
                }
            }
        }
    }
}

impl Session {
    /// How much of one call a record holds, whether this session has changed it before, and whether
    /// it is still going. `None` if the record cannot be its.
    fn fit(
        &self,
        Difference { id, before, .. }: &Difference,
        text: &str,
    ) -> Option<(usize, bool, bool)> {
        let length_held = |(_, args): &(String, Args)| {
            let held = held(args, text)
                .into_iter()
                .filter(|value| tells_apart(value));
            held.map(|value| value.len()).sum::<usize>()
        };
        let most = self.calls.iter().map(length_held).max()?;
        let (is_known, is_going) = (self.originals.contains_key(id), self.left_at.is_none());
        (is_going || most > 0 && before.is_none()).then_some((most, is_going && is_known, is_going))
    }

    fn take(&mut self, Difference { id, before, after }: Difference, text: &str, since: Instant) {
        let change = match (&before, &after) {
            _ if self.originals.get(&id) == Some(&after) => Change::Restored,
            (None, _) => Change::Appeared,
            (_, None) => Change::Went,
            _ => Change::Changed,
        };
        let mut holds = Vec::from_iter(self.calls.iter().flat_map(|(_, args)| held(args, text)));
        holds.sort();
        holds.dedup();
        self.tell(&id, change, since, holds);
        self.originals.entry(id).or_insert(before);
    }

    fn tell(&mut self, id: &str, change: Change, since: Instant, holds: Vec<String>) {
        self.changes += 1;
        let event = Event::RecordChanged(RecordChange {
            id: text::shorten(id, LONGEST_ID),
            change,
            after_ms: self.clock.at(since).as_millis() as u64,
            holds,
        });
        if self.changes >= MOST_CHANGES || self.events.try_send(event).is_err() {
            self.trouble
                .get_or_insert(format!("the records keep changing. {STEADY}"));
        }
    }
}

fn held(args: &Args, text: &str) -> Vec<String> {
    let mut values = values_of(args);
    values.retain(|value| text.contains(&searchable(value)));
    values
}
