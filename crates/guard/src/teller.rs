//! Gets the truth to the user: sends the note, and decides which reply may play.
//!
//! A note that cuts the model mid-sentence makes it resume mid-sentence, and "I have not" /
//! "booked that slot" plays as a confirmation. So playback is held from the news on, a note waits
//! for the model to finish generating, and only a reply that starts after the note has landed is
//! played. If a reply crosses the note, both it and its continuation are dropped, and the note is
//! sent again.

use std::time::Duration;

use super::{Action, Config, Note, Status};

/// How long the model may be silent, when it owes us speech, before we stop waiting for it.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_TRIES: u8 = 3;
const MOST_NEWS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct News {
    pub(super) key: String,
    pub(super) subject: String,
    pub(super) status: Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    /// Any news has yet to be sent.
    #[default]
    Owed,
    Sent {
        at: Duration,
        landed: bool,
    },
    /// A reply crossed the note. Nothing is fit to play until a generation has completed.
    Crossed {
        at: Duration,
    },
    /// The reply to the note is playing.
    Playing,
}

#[derive(Debug, Default)]
pub(super) struct Teller {
    news: Vec<News>,
    stage: Stage,
    tries: u8,
    /// The note waits until then, because the model is expected to make a call first.
    not_before: Option<Duration>,
    /// The last piece of a turn that is still being generated.
    spoke_at: Option<Duration>,
    held: bool,
}

impl Teller {
    pub(super) fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub(super) fn tell(&mut self, news: News) {
        self.retract(|old| old.key == news.key);
        if self.news.len() == MOST_NEWS {
            self.news.remove(0);
        }
        self.news.push(news);
        self.tries = 0;
        if !matches!(self.stage, Stage::Crossed { .. }) {
            self.stage = Stage::Owed;
        }
    }

    pub(super) fn retract(&mut self, outdated: impl Fn(&News) -> bool) {
        self.news.retain(|news| !outdated(news));
        if self.news.is_empty() {
            self.finish();
        }
    }

    pub(super) fn wait_until(&mut self, time: Option<Duration>) {
        self.not_before = time;
    }

    fn finish(&mut self) {
        self.news.clear();
        (self.stage, self.tries) = (Stage::Owed, 0);
    }

    pub(super) fn user_spoke(&mut self) {
        match self.stage {
            Stage::Playing => self.finish(),
            _ => self.stage = Stage::Owed,
        }
    }

    pub(super) fn model_spoke(&mut self, now: Duration, config: &Config) {
        self.spoke_at = Some(now);
        self.stage = match self.stage {
            Stage::Sent { at, landed } if landed || now >= at.saturating_add(config.round_trip) => {
                Stage::Playing
            }
            Stage::Sent { .. } | Stage::Crossed { .. } => Stage::Crossed { at: now },
            stage => stage,
        };
    }

    pub(super) fn interrupted(&mut self, now: Duration) {
        self.spoke_at = None;
        self.stage = match self.stage {
            Stage::Sent { at, .. } => Stage::Sent { at, landed: true },
            // The note landed later than we allowed for, and cut what we took for its reply.
            Stage::Playing => Stage::Crossed { at: now },
            stage => stage,
        };
    }

    pub(super) fn generated(&mut self) {
        match (self.spoke_at.take(), self.stage) {
            (Some(_), Stage::Playing) => self.finish(),
            (Some(_), Stage::Crossed { .. }) => self.stage = Stage::Owed,
            _ => {}
        }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let waiting_since = match self.stage {
            Stage::Sent { at, .. } | Stage::Crossed { at } => Some(at),
            Stage::Owed | Stage::Playing => self.spoke_at.filter(|_| self.has_news()),
        };
        [waiting_since.map(|since| since + PATIENCE), self.not_before]
            .into_iter()
            .flatten()
            .min()
    }

    /// Moves on as far as `now` allows, and says whether a note went out. `may_send` is false while
    /// a note would talk over the user or kill a call; `at_risk` holds playback in any case.
    pub(super) fn advance<T>(
        &mut self,
        now: Duration,
        may_send: bool,
        at_risk: bool,
        config: &Config,
        out: &mut Vec<Action<T>>,
    ) -> bool {
        let overdue = |since: Duration| now >= since + PATIENCE;
        self.not_before.take_if(|time| now >= *time);
        if self.spoke_at.is_some_and(overdue) {
            self.generated();
        }
        match self.stage {
            _ if !config.note => self.finish(),
            Stage::Sent { at, .. } if overdue(at) => self.finish(),
            Stage::Crossed { at } if overdue(at) => self.stage = Stage::Owed,
            _ => {}
        }
        let hold = |teller: &Self| {
            config.playback && (at_risk || (teller.has_news() && teller.stage != Stage::Playing))
        };
        if hold(self) && !std::mem::replace(&mut self.held, true) {
            out.push(Action::HoldPlayback);
        }
        let generating = config.playback && self.spoke_at.is_some();
        let due = self.has_news()
            && self.stage == Stage::Owed
            && may_send
            && self.not_before.is_none()
            && !generating;
        let sends = due && self.tries < MOST_TRIES;
        if due && config.playback {
            out.push(Action::DropPlayback);
        }
        if sends {
            out.push(Action::Note(Note {
                items: self
                    .news
                    .iter()
                    .map(|news| (news.subject.clone(), news.status))
                    .collect(),
            }));
            (self.stage, self.tries) = (
                Stage::Sent {
                    at: now,
                    landed: false,
                },
                self.tries + 1,
            );
        }
        if due && !(sends && config.playback) {
            self.finish();
        }
        if !hold(self) && std::mem::take(&mut self.held) {
            out.push(Action::ResumePlayback);
        }
        sends
    }

    #[cfg(test)]
    pub(super) fn footprint(&self) -> usize {
        self.news.len()
    }
}
