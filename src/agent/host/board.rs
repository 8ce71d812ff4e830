//! The sessions that a process has, and which of them a request or a job is for.
//!
//! Each session's calls have arguments of their own, so it is the one whose call is named, or whose
//! arguments are held most. What fits several leaves each of them in doubt.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::connections::Connections;
use crate::backend::relay::{Relayed, Shape, Values};
use crate::backend::routes::{Change, Incoming, Report, Request};
use crate::bounded::keep;
use crate::conversation::{Behavior, Call};
use crate::gateway::Arrival;
use crate::net::pattern::Pattern;

const QUEUE: usize = 256;
/// Of each thing that a session has, and of the calls of those that have left.
const MOST_KEPT: usize = 256;
/// A process that takes longer over a ping, in the mean, gets no further call for now.
const BUSY_FROM: Duration = Duration::from_millis(8);
/// Nor does one that has passed a line on late, until some of its calls have ended.
const CATCHES_UP_WITHIN: Duration = Duration::from_secs(10);
const LAGS_KEPT: usize = 32;

/// A call of the model's.
pub(crate) struct SeatCall {
    pub(crate) call: Call,
    /// Its tool's write route, if that is known.
    pub(crate) route: Option<Pattern>,
    /// Its requests may be jobs.
    pub(crate) writes: bool,
    pub(crate) is_open: bool,
}

/// What the process does for one session.
pub(crate) struct Inbox {
    pub(crate) arrivals: mpsc::Receiver<Arrival>,
    pub(crate) relayed: mpsc::Receiver<Relayed>,
    pub(crate) requests: mpsc::Receiver<Incoming>,
}

#[derive(Clone)]
pub(super) struct Outbox {
    pub(super) arrivals: mpsc::Sender<Arrival>,
    pub(super) relayed: mpsc::Sender<Relayed>,
    pub(super) requests: mpsc::Sender<Incoming>,
}

/// What has a later step, which is for the same session as its first.
#[derive(PartialEq)]
pub(super) enum Begun {
    Request(u64),
    Run(String),
}

struct Place {
    outbox: Outbox,
    calls: VecDeque<SeatCall>,
    begun: VecDeque<Begun>,
    doubt: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Whose {
    Seat(usize),
    /// That of a session that is over.
    Gone,
    Nobodys,
}

#[derive(Default)]
pub(super) struct Board {
    places: BTreeMap<usize, Place>,
    pub(super) joined: usize,
    /// The session that last got a call or a connection.
    pub(super) last_active: usize,
    gone: VecDeque<Call>,
    pub(super) connections: Connections,
    /// What the process has declared, and the tools that it has marked, which it does only once.
    pub(super) behaviors: HashMap<String, Behavior>,
    marked: BTreeSet<String>,
    lags: VecDeque<Duration>,
    fell_behind_at: Option<Instant>,
    pub(super) takes_one_call: bool,
    pub(super) is_a_cascade: bool,
}

#[derive(Clone, Default)]
pub(super) struct SharedBoard(Arc<Mutex<Board>>);

impl SharedBoard {
    pub(super) fn get(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What ends the ids of a session's jobs, so that no other's are the same.
pub(crate) fn job_suffix(seat: usize) -> String {
    match seat {
        0 => String::new(),
        _ => format!("-of-{seat}"),
    }
}

fn marking(tool: &str) -> Incoming {
    let report = Report {
        event: Change::Watched,
        tool: tool.to_owned(),
        args: Default::default(),
        call_id: None,
    };
    Incoming::Request(Request::Report(report), oneshot::channel().0)
}

impl Board {
    pub(super) fn join(&mut self) -> (usize, Inbox) {
        let (to_arrivals, arrivals) = mpsc::channel(QUEUE);
        let (to_relayed, relayed) = mpsc::channel(QUEUE);
        let (to_requests, requests) = mpsc::channel(QUEUE);
        for tool in &self.marked {
            let _ = to_requests.try_send(marking(tool));
        }
        let outbox = Outbox {
            arrivals: to_arrivals,
            relayed: to_relayed,
            requests: to_requests,
        };
        self.last_active = self.joined;
        self.joined += 1;
        self.places.insert(
            self.last_active,
            Place {
                outbox,
                calls: VecDeque::new(),
                begun: VecDeque::new(),
                doubt: None,
            },
        );
        (
            self.last_active,
            Inbox {
                arrivals,
                relayed,
                requests,
            },
        )
    }

    pub(super) fn leave(&mut self, seat: usize) {
        self.connections.leave(seat);
        for own in self
            .places
            .remove(&seat)
            .into_iter()
            .flat_map(|place| place.calls)
        {
            keep(&mut self.gone, own.call, MOST_KEPT);
        }
    }

    /// The next session is as the first.
    pub(super) fn start_afresh(&mut self) {
        self.joined = 0;
        self.connections.start_afresh();
        self.gone.clear();
    }

    pub(super) fn seated(&self) -> usize {
        self.places.len()
    }

    /// Whether all that the process does is for its first session.
    pub(super) fn has_one_session(&self) -> bool {
        self.joined == 1
    }

    pub(super) fn outbox(&self, seat: usize) -> Option<Outbox> {
        Some(self.places.get(&seat)?.outbox.clone())
    }

    pub(super) fn outboxes(&self) -> Vec<Outbox> {
        self.places
            .values()
            .map(|place| place.outbox.clone())
            .collect()
    }

    pub(super) fn mark(&mut self, tool: &str) {
        if self.marked.len() < MOST_KEPT && self.marked.insert(tool.to_owned()) {
            for place in self.places.values() {
                let _ = place.outbox.requests.try_send(marking(tool));
            }
        }
    }

    pub(super) fn add_call(&mut self, seat: usize, call: SeatCall) {
        self.last_active = seat;
        if let Some(place) = self.places.get_mut(&seat) {
            keep(&mut place.calls, call, MOST_KEPT);
        }
    }

    pub(super) fn close_call(&mut self, seat: usize, id: &str) {
        let calls = self
            .places
            .get_mut(&seat)
            .into_iter()
            .flat_map(|place| &mut place.calls);
        calls
            .filter(|own| own.call.id == id)
            .for_each(|own| own.is_open = false);
    }

    pub(super) fn add_lag(&mut self, lag: Duration) {
        keep(&mut self.lags, lag, LAGS_KEPT);
    }

    pub(super) fn note_lateness(&mut self) {
        self.fell_behind_at = Some(Instant::now());
    }

    pub(super) fn is_busy(&self) -> bool {
        self.seated() > 1 && self.is_behind() || self.connections.has_one_coming()
    }

    fn is_behind(&self) -> bool {
        let was_just_late = self
            .fell_behind_at
            .is_some_and(|at| at.elapsed() < CATCHES_UP_WITHIN);
        was_just_late || self.lags.iter().sum::<Duration>() > BUSY_FROM * LAGS_KEPT as u32
    }

    pub(super) fn add_doubt(&mut self, seats: &[usize], why: &str) {
        for (_, place) in self
            .places
            .iter_mut()
            .filter(|(seat, _)| seats.contains(seat))
        {
            place.doubt.get_or_insert_with(|| why.to_owned());
        }
    }

    pub(super) fn doubt(&self, seat: usize) -> Option<String> {
        let of_a_connection = self
            .connections
            .is_in_doubt(seat)
            .then(|| "we could not tell whose a connection to the model was".to_owned());
        self.places.get(&seat)?.doubt.clone().or(of_a_connection)
    }

    pub(super) fn begin(&mut self, seat: usize, begun: Begun) {
        if let Some(place) = self.places.get_mut(&seat) {
            keep(&mut place.begun, begun, MOST_KEPT);
        }
    }

    pub(super) fn who_began(&self, begun: &Begun) -> Option<usize> {
        let mut places = self.places.iter();
        places
            .find(|(_, place)| place.begun.contains(begun))
            .map(|(seat, _)| *seat)
    }

    pub(super) fn whose_job_id(&self, id: &str) -> usize {
        self.places
            .keys()
            .copied()
            .rfind(|seat| id.ends_with(&job_suffix(*seat)))
            .unwrap_or(0)
    }

    pub(super) fn whose_request(&mut self, shape: &Shape) -> Whose {
        let may_be_its_write = |own: &SeatCall| {
            own.writes
                && own
                    .route
                    .as_ref()
                    .map_or(own.is_open, |route| route.matches(&shape.target))
        };
        self.whose(&shape.values, may_be_its_write, &format!("its {shape}"))
    }

    pub(super) fn whose_job(
        &mut self,
        tool: &str,
        values: &Values,
        call_id: Option<&str>,
    ) -> Whose {
        if let [seat] = self.seats_with(|own| call_id == Some(&own.call.id))[..] {
            return Whose::Seat(seat);
        }
        let whose = self.whose(
            values,
            |own| own.call.name == tool,
            &format!("a job of `{tool}`"),
        );
        if whose == Whose::Nobodys && self.seats_with(|own| own.call.name == tool).is_empty() {
            let all = Vec::from_iter(self.places.keys().copied());
            self.add_doubt(&all, &format!("a job of `{tool}` fits none of them"));
        }
        whose
    }

    fn whose(
        &mut self,
        values: &Values,
        is_likely: impl Fn(&SeatCall) -> bool,
        what: &str,
    ) -> Whose {
        if self.has_one_session() {
            return Whose::Seat(0);
        }
        let held = |call: &Call| values.mentions(&call.args);
        let calls = self.places.values().flat_map(|place| &place.calls);
        let most = calls.map(|own| held(&own.call)).max().unwrap_or(0);
        if self.gone.iter().any(|call| held(call) > most) {
            return Whose::Gone;
        }
        let mut seats = self.seats_with(|own| held(&own.call) == most);
        if most == 0 || seats.len() > 1 {
            seats = self.seats_with(|own| held(&own.call) == most && is_likely(own));
        }
        if let [seat] = seats[..] {
            return Whose::Seat(seat);
        }
        self.add_doubt(&seats, &format!("{what} fits several of them"));
        Whose::Nobodys
    }

    fn seats_with(&self, is_meant: impl Fn(&SeatCall) -> bool) -> Vec<usize> {
        let meant = self
            .places
            .iter()
            .filter(|(_, place)| place.calls.iter().any(&is_meant));
        meant.map(|(seat, _)| *seat).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_process_that_has_fallen_behind_with_several_calls_gets_no_other_for_a_while() {
        let mut board = Board::default();
        board.join();
        board.note_lateness();
        assert!(!board.is_busy());
        board.join();
        assert!(board.is_busy());
        tokio::time::advance(CATCHES_UP_WITHIN).await;
        assert!(!board.is_busy());
    }

    #[test]
    fn a_job_is_for_the_session_whose_call_it_fits_and_one_that_fits_two_leaves_both_in_doubt() {
        let mut board = Board::default();
        for (id, slot) in [("a", "3pm"), ("b", "4pm"), ("c", "4pm"), ("d", "5pm")] {
            let (seat, _) = board.join();
            let args = [("slot".to_owned(), slot.into())].into_iter().collect();
            let call = Call {
                id: id.into(),
                name: "book".into(),
                args,
            };
            board.add_call(
                seat,
                SeatCall {
                    call,
                    route: None,
                    writes: true,
                    is_open: true,
                },
            );
        }
        board.leave(3);
        let mut whose = |slot, id| board.whose_job("book", &Values::of([slot]), id);
        assert_eq!(whose("3PM", None), Whose::Seat(0));
        assert_eq!(whose("T16", Some("c")), Whose::Seat(2));
        assert_eq!(whose("5pm", None), Whose::Gone);
        assert_eq!(whose("4pm", None), Whose::Nobodys);
        assert_eq!(
            [0, 1, 2].map(|seat| board.doubt(seat).is_some()),
            [false, true, true]
        );
    }
}
