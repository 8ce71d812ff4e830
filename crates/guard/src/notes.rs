//! Gets the truth to the user: sends the note, and decides which reply may play.
//!
//! A note that cuts the model mid-sentence makes it resume mid-sentence, and "I have not" /
//! "booked that slot" plays as a confirmation. So playback is held from the news on, a note waits
//! for the model to finish generating, and only a reply that starts after the note has landed is
//! played. If a reply crosses the note, both it and its continuation are dropped, and the note is
//! sent again.

use std::time::Duration;

use crate::{Action, Config, Note, Status};

/// How long the model may be silent, when it owes us speech, before we stop waiting for it.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_TRIES: u8 = 3;
const MOST_NEWS: usize = 16;

/// What a note would say of one key.
#[derive(Clone, Debug)]
pub(crate) struct News {
    pub(crate) key: String,
    pub(crate) subject: String,
    pub(crate) status: Status,
    pub(crate) quote: Option<String>,
}

impl News {
    pub(crate) fn cancelled(self) -> Self {
        Self {
            status: Status::Cancelled,
            quote: None,
            ..self
        }
    }

    /// The same, once the user has objected.
    pub(crate) fn too_late(mut self) -> Self {
        if self.status == Status::Committed {
            self.status = Status::TooLate;
        }
        self
    }
}

/// What the rest of the guard knows that bears on a note.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) now: Duration,
    /// False while a note would talk over the user or kill a call.
    pub(crate) may_send: bool,
    /// Playback is held, news or no news.
    pub(crate) model_may_be_wrong: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    /// Any news has yet to be sent.
    #[default]
    Unsent,
    Sent {
        at: Duration,
        landed: bool,
    },
    /// A reply crossed the note. Nothing is fit to play until a generation has completed.
    Crossed {
        at: Duration,
        /// It was cut, and its rest is still to come. A stray turn with no words is not that.
        was_cut: bool,
    },
    /// The reply to the note is playing.
    Playing,
}

#[derive(Debug, Default)]
pub(crate) struct Notes {
    news: Vec<News>,
    /// News whose reply is whole, and still held. The next note would drop that reply.
    unheard: Vec<News>,
    stage: Stage,
    tries: u8,
    /// The note waits until then, because the model is expected to make a call first.
    not_before: Option<Duration>,
    /// The last piece of a turn that is still being generated.
    spoke_at: Option<Duration>,
    /// The app reports the model's words, and not only its sound.
    hears_words: bool,
    playback_is_held: bool,
}

impl Notes {
    pub(crate) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// Adds news for the next note, in place of any older news of its key.
    pub(crate) fn tell(&mut self, news: News) {
        self.forget(&news.key);
        if self.news.len() == MOST_NEWS {
            self.news.remove(0);
        }
        self.news.push(news);
        self.tries = 0;
        if !matches!(self.stage, Stage::Crossed { .. }) {
            self.stage = Stage::Unsent;
        }
    }

    fn forget(&mut self, key: &str) {
        self.unheard.retain(|news| news.key != key);
        self.news.retain(|news| news.key != key);
    }

    pub(crate) fn retract(&mut self, key: &str) {
        self.forget(key);
        if self.news.is_empty() {
            self.finish();
        }
    }

    /// Whether a call for `key` that came now would have crossed a note about it.
    pub(crate) fn would_cross(&self, key: &str, now: Duration, config: &Config) -> bool {
        let (Stage::Sent { at, .. } | Stage::Crossed { at, .. }) = self.stage else {
            return false;
        };
        // To a hand-back, the call is the reply.
        let may_be_its_reply = |news: &News| {
            news.status == Status::HandedBack && now >= at.saturating_add(config.round_trip)
        };
        let mut all = self.news.iter();
        all.any(|news| news.key == key && !may_be_its_reply(news))
    }

    pub(crate) fn wait_until(&mut self, time: Option<Duration>) {
        self.not_before = time;
    }

    fn finish(&mut self) {
        self.news.clear();
        self.stage = Stage::Unsent;
        self.tries = 0;
    }

    pub(crate) fn user_spoke(&mut self) {
        match self.stage {
            Stage::Playing => self.finish(),
            _ => self.stage = Stage::Unsent,
        }
    }

    pub(crate) fn model_spoke(&mut self, now: Duration, words: &str, config: &Config) {
        self.spoke_at = Some(now);
        self.hears_words |= !words.is_empty();
        self.stage = match self.stage {
            Stage::Sent { at, landed } if landed || now >= at.saturating_add(config.round_trip) => {
                Stage::Playing
            }
            Stage::Crossed { was_cut: true, .. } if words.is_empty() => self.stage,
            Stage::Sent { .. } | Stage::Crossed { .. } => Stage::Crossed {
                at: now,
                was_cut: false,
            },
            stage => stage,
        };
    }

    pub(crate) fn interrupted(&mut self, now: Duration) {
        self.spoke_at = None;
        self.stage = match self.stage {
            Stage::Sent { at, .. } => Stage::Sent { at, landed: true },
            // The note landed later than we allowed for, and cut what we took for its reply.
            Stage::Playing | Stage::Crossed { .. } => Stage::Crossed {
                at: now,
                was_cut: self.hears_words,
            },
            stage => stage,
        };
    }

    /// A reply that was under way is lost with its connection.
    pub(crate) fn link_lost(&mut self) {
        self.spoke_at = None;
        self.stage = Stage::Unsent;
        self.tries = 0;
    }

    pub(crate) fn generated(&mut self) {
        if self.spoke_at.take().is_none() {
            return;
        }
        // The call that it was waiting for has not come.
        self.not_before = None;
        match self.stage {
            Stage::Playing => {
                if self.playback_is_held {
                    self.unheard = self.news.clone();
                }
                self.finish();
            }
            Stage::Crossed { was_cut: false, .. } => self.stage = Stage::Unsent,
            Stage::Unsent | Stage::Sent { .. } | Stage::Crossed { .. } => {}
        }
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        let waiting_since = match self.stage {
            Stage::Sent { at, .. } | Stage::Crossed { at, .. } => Some(at),
            Stage::Unsent | Stage::Playing if self.has_news() => self.spoke_at,
            Stage::Unsent | Stage::Playing => None,
        };
        let patience_ends = waiting_since.map(|since| since.saturating_add(PATIENCE));
        [patience_ends, self.not_before].into_iter().flatten().min()
    }

    /// Moves on as far as the moment allows, and returns the news of a note that went out.
    pub(crate) fn advance<T>(
        &mut self,
        moment: Moment,
        config: &Config,
        actions: &mut Vec<Action<T>>,
    ) -> Option<Vec<News>> {
        self.stop_waiting_if_overdue(moment.now);
        if !config.note {
            self.finish();
        }
        if !self.playback_is_held && self.needs_hold(moment, config) {
            self.playback_is_held = true;
            actions.push(Action::HoldPlayback);
        }
        let sent = if self.is_due(moment, config) {
            self.send(moment.now, config, actions)
        } else {
            None
        };
        if self.playback_is_held && !self.needs_hold(moment, config) {
            self.playback_is_held = false;
            self.unheard.clear();
            actions.push(Action::ResumePlayback);
        }
        sent
    }

    fn stop_waiting_if_overdue(&mut self, now: Duration) {
        if self.not_before.is_some_and(|time| now >= time) {
            self.not_before = None;
        }
        if self
            .spoke_at
            .is_some_and(|time| now >= time.saturating_add(PATIENCE))
        {
            self.generated();
        }
        match self.stage {
            Stage::Sent { at, .. } if now >= at.saturating_add(PATIENCE) => self.finish(),
            Stage::Crossed { at, .. } if now >= at.saturating_add(PATIENCE) => {
                self.stage = Stage::Unsent
            }
            _ => {}
        }
    }

    fn needs_hold(&self, moment: Moment, config: &Config) -> bool {
        let awaits_reply = self.has_news() && self.stage != Stage::Playing;
        config.playback && (moment.model_may_be_wrong || awaits_reply)
    }

    fn is_due(&self, moment: Moment, config: &Config) -> bool {
        let would_cut_the_model = config.playback && self.spoke_at.is_some();
        self.has_news()
            && self.stage == Stage::Unsent
            && moment.may_send
            && self.not_before.is_none()
            && !would_cut_the_model
    }

    /// Sends the note, unless it has been tried often enough.
    fn send<T>(
        &mut self,
        now: Duration,
        config: &Config,
        actions: &mut Vec<Action<T>>,
    ) -> Option<Vec<News>> {
        if config.playback {
            actions.push(Action::DropPlayback);
        }
        if self.tries >= MOST_TRIES {
            self.finish();
            return None;
        }
        let room = MOST_NEWS - self.news.len();
        self.news.splice(..0, self.unheard.drain(..).take(room));
        let sent = self.news.clone();
        let (items, quotes) = sent
            .iter()
            .map(|news| ((news.subject.clone(), news.status), news.quote.clone()))
            .unzip();
        actions.push(Action::Note(Note { items, quotes }));
        self.stage = Stage::Sent {
            at: now,
            landed: false,
        };
        self.tries += 1;
        if !config.playback {
            // With no speaker to steer, there is no reply to wait for.
            self.finish();
        }
        Some(sent)
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.news.len() + self.unheard.len()
    }
}
