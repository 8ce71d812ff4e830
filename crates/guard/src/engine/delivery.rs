//! Gets each outcome to the model: under its call's id while that lives, and otherwise in a note.

use std::collections::VecDeque;
use std::time::Duration;

use super::Guard;
use crate::calls::{Call, Life, Owed};
use crate::history::{Made, Write};
use crate::listener::Sign;
use crate::notes::{Moment, News};
use crate::{Action, Config, Outcome, Status, remember};

const MOST_UNCONFIRMED: usize = 64;
const MOST_CLOSES: u8 = 2;

/// What the guard must allow for of the calls that are in an app's own hands.
#[derive(Clone, Copy, Default)]
pub(crate) struct AppsCalls {
    /// The first that is on its way to a marked tool.
    pub(crate) expected: Option<Made>,
    /// One holds its turn open, and a note would kill it.
    pub(crate) block_the_turn: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    Down,
    /// Its session will not come back, so no call waits for that.
    GivenUp,
}

/// The connection to the model, and what is on its way there.
pub(super) struct Link<T> {
    state: State,
    /// Until then, an `interrupted` is the effect of text that we sent.
    pub(super) own_text_until: Option<Duration>,
    /// What the server has shown no sign of having received, and when it was sent.
    unconfirmed: VecDeque<(Duration, Sent<T>)>,
    /// A response that went out while its call's turn was open. It may have crossed an `interrupted`.
    risky: Option<Risky>,
}

enum Sent<T> {
    Response(Call<T>),
    Note(Vec<News>),
}

impl<T> Sent<T> {
    fn news(&self) -> &[News] {
        match self {
            Self::Response(call) => call.news().map(std::slice::from_ref).unwrap_or_default(),
            Self::Note(all) => all,
        }
    }
}

struct Risky {
    call: String,
    sent_at: Duration,
    news: News,
}

impl<T> Link<T> {
    pub(super) fn new() -> Self {
        Self {
            state: State::Up,
            own_text_until: None,
            unconfirmed: VecDeque::new(),
            risky: None,
        }
    }

    /// What the server says within a round trip of our sending may have been on its way before.
    pub(super) fn server_spoke(&mut self, now: Duration, config: &Config) {
        self.unconfirmed
            .retain(|(sent_at, _)| now < sent_at.saturating_add(config.round_trip));
    }

    pub(super) fn sent_own_text(&mut self, now: Duration, config: &Config) {
        self.own_text_until = Some(now.saturating_add(config.round_trip));
    }

    pub(super) fn is_given_up(&self) -> bool {
        self.state == State::GivenUp
    }

    fn own_text_is_landing(&self, now: Duration) -> bool {
        self.own_text_until.is_some_and(|until| now < until)
    }
}

impl<T: Clone> Guard<T> {
    pub(super) fn on_non_blocking(&mut self, id: &str) {
        self.calls.does_not_block(id);
        self.link.risky.take_if(|response| response.call == id);
    }

    pub(super) fn on_turn_complete(&mut self) {
        self.notes.generated();
        self.calls.turn_completed();
        self.speaker.turn_completed(self.now);
        self.link.risky = None;
    }

    pub(super) fn on_cancelled(&mut self, id: &str) {
        let user_caused_it = self.is_listening() || self.link.own_text_is_landing(self.now);
        let abandoned = self.calls.job_awaited_only_by(id);
        self.drop_calls(|call| call.id == id);
        // Its response may have been on its way.
        for (_, sent) in &self.link.unconfirmed {
            if let Sent::Response(call) = sent
                && let (true, Some(news)) = (call.id == id, call.news())
                && self.config.dropped_calls
            {
                self.history.told(news, None);
                self.notes.tell(news.clone());
            }
        }
        let is_for_it = |sent: &Sent<T>| matches!(sent, Sent::Response(call) if call.id == id);
        self.link.unconfirmed.retain(|(_, sent)| !is_for_it(sent));
        if !user_caused_it
            && let Some(job) = self.jobs.iter_mut().find(|job| Some(job.id) == abandoned)
        {
            job.expires_at = Some(self.now.saturating_add(self.config.transcript_timeout));
        }
    }

    pub(super) fn on_interrupted(&mut self, sign: Sign) {
        self.notes.interrupted(self.now);
        self.drop_calls(|call| call.life == Life::InOpenTurn);
        if !self.link.own_text_is_landing(self.now) {
            let before = self.listener.interrupted(sign);
            self.on_speech(before);
        }
        self.speaker.cut(self.now);
        if let Some(response) = self.link.risky.take()
            && self.now < response.sent_at.saturating_add(self.config.round_trip)
            && self.config.dropped_calls
            && !self.notes.has_news()
        {
            self.history.told(&response.news, None);
            self.notes.tell(response.news);
        }
    }

    fn drop_calls(&mut self, is_dead: impl Fn(&Call<T>) -> bool) {
        if self.config.dropped_calls {
            self.calls.drop_those(is_dead);
        }
    }

    pub(super) fn on_disconnected(&mut self) {
        if self.link.state != State::Up {
            return;
        }
        self.link.state = State::Down;
        self.listener.link_lost(self.now);
        self.notes.link_lost();
        self.on_turn_complete();
        // Responses go again ahead of any newer ones, which may be for another try at their key.
        let mut newer = std::mem::take(&mut self.calls.open);
        let mut is_the_first = true;
        for (sent_at, sent) in std::mem::take(&mut self.link.unconfirmed) {
            for news in sent.news() {
                self.history.told(news, None);
            }
            match sent {
                Sent::Response(call) => {
                    let was_just_sent = self.now < sent_at.saturating_add(self.config.round_trip);
                    let is_suspect = was_just_sent && std::mem::take(&mut is_the_first);
                    self.owe_again(call, is_suspect);
                }
                Sent::Note(all) => all.into_iter().for_each(|news| self.tell_again(news)),
            }
        }
        if is_the_first {
            // It failed with no help from a response, and so may those before it have.
            newer.iter_mut().for_each(|call| call.closes = 0);
        }
        self.calls.open.extend(newer);
    }

    /// A server that no longer knows an id may close on its response, and would again and again.
    /// The responses behind that one are not to blame.
    fn owe_again(&mut self, mut call: Call<T>, is_suspect: bool) {
        call.closes += u8::from(is_suspect);
        call.life = if call.closes < MOST_CLOSES {
            Life::Live
        } else {
            Life::Dropped
        };
        self.calls.open.push(call);
    }

    /// Tells news that may have been lost, unless something has happened to its key since.
    fn tell_again(&mut self, news: News) {
        let is_running = self.jobs.iter().any(|job| job.wish.key == news.key);
        let latest = self.history.latest(&news.key);
        let is_outdated = latest.is_some_and(|write| write.status() != news.status)
            && news.status != Status::TooLate;
        if !is_running && !is_outdated {
            self.notes.tell(news);
        }
    }

    pub(super) fn on_connected(&mut self, resumed: bool) {
        self.on_disconnected();
        self.link.state = State::Up;
        if !resumed {
            self.drop_calls(|_| true);
            self.calls.forget_ids();
            self.put_an_open_question_again();
        }
        for job in &mut self.jobs {
            job.was_resumed = resumed;
        }
    }

    /// A new session would not know what the user's yes or no is about.
    fn put_an_open_question_again(&mut self) {
        let is_open = |it: &&Write<T>| {
            it.status() == Status::Unconfirmed && it.ended_after == self.history.utterances
        };
        if let Some(write) = self.history.writes().next().filter(is_open) {
            self.notes.tell(write.news.clone());
        }
    }

    /// The connection is lost, and its session with it. Jobs go on.
    #[cfg(feature = "json")]
    pub(crate) fn give_up(&mut self, now: Duration) -> Vec<Action<T>> {
        self.step(now, |guard| {
            guard.on_disconnected();
            guard.link.state = State::GivenUp;
            guard.drop_calls_if_given_up();
        })
    }

    #[cfg(feature = "json")]
    pub(super) fn drop_calls_if_given_up(&mut self) {
        let is_given_up = self.link.is_given_up();
        self.calls.drop_those(|_| is_given_up);
    }

    /// In a cascade the app brings each result to the model, which is shown what is pending.
    #[cfg(feature = "json")]
    pub(crate) fn leave_telling_to_the_app(&mut self) {
        (self.config.note, self.config.playback) = (false, false);
    }

    /// The next speech is the reply to the note, however soon it comes.
    #[cfg(feature = "json")]
    pub(crate) fn note_landed(&mut self) {
        self.notes.interrupted(self.now);
    }

    pub(super) fn send_responses(&mut self) {
        // Text that we have just sent is about to kill the calls of the open turn.
        let turn_is_doomed = self.config.dropped_calls && self.link.own_text_is_landing(self.now);
        let is_up = self.link.state == State::Up;
        let is_due = |call: &mut Call<T>| match (&call.owed, call.life) {
            (Owed::Undecided(..) | Owed::OutcomeOf(_), _) => false,
            (Owed::Answer(_), Life::Live) => is_up,
            (Owed::Answer(_), Life::InOpenTurn) => is_up && !turn_is_doomed,
            (Owed::Answer(_), _) => true,
        };
        let due: Vec<Call<T>> = self.calls.open.extract_if(.., is_due).collect();
        for call in due {
            let Owed::Answer(answer) = &call.owed else {
                continue;
            };
            let outcome = answer.outcome.clone();
            if call.life == Life::Dropped {
                self.withhold(call, outcome);
            } else {
                self.respond(call, outcome);
            }
        }
    }

    fn withhold(&mut self, call: Call<T>, outcome: Outcome<T>) {
        if let Some(news) = call.news() {
            self.tell_again(news.clone());
        }
        if self.config.withhold {
            let call = call.id;
            self.actions.push(Action::Withhold { call, outcome });
        }
    }

    fn respond(&mut self, call: Call<T>, outcome: Outcome<T>) {
        let news = call.news().filter(|_| call.life == Life::InOpenTurn);
        self.link.risky = news.map(|news| Risky {
            call: call.id.clone(),
            sent_at: self.now,
            news: news.clone(),
        });
        self.actions.push(Action::Respond {
            call: call.id.clone(),
            outcome,
        });
        self.sent(Sent::Response(call), self.now);
    }

    fn sent(&mut self, sent: Sent<T>, known_from: Duration) {
        for news in sent.news() {
            self.history.told(news, Some(known_from));
        }
        remember(
            &mut self.link.unconfirmed,
            (self.now, sent),
            MOST_UNCONFIRMED,
        );
    }

    pub(super) fn send_note(&mut self) {
        let listening = self.is_listening();
        let mut writes = self.jobs.iter().filter(|job| !job.is_read());
        let is_at_stake = writes.clone().next().is_some()
            || self.history.recent_writes(self.now).next().is_some();
        let has_lost_job = writes.any(|job| self.is_lost_to_the_model(job));
        let expected_was_spoken_over = self
            .apps_calls
            .expected
            .is_some_and(|made| listening || self.history.heard_after(made.after).next().is_some());
        // A call that is on its way may change the news.
        let a_call_is_in_the_way = self.calls.any_in_open_turn()
            || self.apps_calls.block_the_turn
            || self.apps_calls.expected.is_some();
        let moment = Moment {
            now: self.now,
            may_send: self.link.state == State::Up && !listening && !a_call_is_in_the_way,
            model_may_be_wrong: (listening && is_at_stake)
                || has_lost_job
                || expected_was_spoken_over,
        };
        if let Some(news) = self.notes.advance(moment, &self.config, &mut self.actions) {
            self.link.sent_own_text(self.now, &self.config);
            self.link.risky = None;
            // A call that comes sooner has crossed it.
            let landed_at = self.now.saturating_add(self.config.round_trip);
            self.sent(Sent::Note(news), landed_at);
        }
    }
}
