//! What a new call gets: a job of its own, a share in a running one, or an answer at once.

use super::Guard;
use crate::calls::{Answer, Kind, Owed, Wish};
use crate::history::{Ended, Follows, Heard};
use crate::notes::News;
use crate::{Action, Intent, JobId, Outcome, Request, Status};

const MOST_JOBS: usize = 64;
/// Past so many, no call waits for the user's words.
const MOST_CALLS: usize = 256;

impl<T: Clone> Guard<T> {
    pub(super) fn on_request(&mut self, id: String, request: &Request) {
        let history = &self.history;
        let may_stand = |key: &str| {
            history
                .outcome_of(key)
                .is_some_and(|ended| ended.outcome.may_stand())
        };
        let wish = self.keys.wish_of(request, may_stand);
        self.on_call(id, wish);
    }

    pub(super) fn on_call(&mut self, id: String, wish: Wish) {
        if self.calls.has_seen(&id) {
            return;
        }
        self.listener.model_went_on(self.now);
        self.notes.wait_until(None);
        if self.listener.has_only_transcripts() && !self.is_listening() {
            self.words_due_until = Some(self.now.saturating_add(self.config.round_trip));
        }
        self.calls.add(id, wish);
        self.decide_calls();
    }

    pub(super) fn decide_calls(&mut self) {
        for at in 0..self.calls.open.len() {
            let call = &self.calls.open[at];
            let Owed::Undecided(wish) = &call.owed else {
                continue;
            };
            let (id, wish) = (call.id.clone(), wish.clone());
            if !self.must_wait(&wish) || self.calls.open.len() > MOST_CALLS {
                self.calls.open[at].owed = self.decide(&id, wish);
            }
        }
    }

    /// Whether what the call gets depends on words that have not been read.
    fn must_wait(&mut self, wish: &Wish) -> bool {
        if wish.kind == Kind::Read {
            return false;
        }
        let asked_after = self.last_asked_after(&wish.key);
        if self.is_listening() {
            // A new job is held until the words come. A repeat may turn out to ask for another.
            return asked_after.is_some();
        }
        if !self.has_read_history_for(&wish.key, &wish.subject) {
            return true;
        }
        let words_are_due = self.words_due_until.is_some_and(|until| self.now < until);
        words_are_due && asked_after.is_none() && self.objection(wish).is_some()
    }

    fn decide(&mut self, call: &str, mut wish: Wish) -> Owed<T> {
        if self.jobs.len() >= MOST_JOBS && self.running_job(&wish.key).is_none() {
            let busy = Outcome::Failed("too many requests at once".into());
            return self.answer_at_once(wish, busy);
        }
        match &wish.kind {
            Kind::Read => return self.start_job(call, wish),
            Kind::Undo(undone) if self.may_undo(&wish, undone) => {
                // The model is doing what the note would have it offer.
                self.notes.retract(undone);
                return self.start_job(call, wish);
            }
            Kind::Undo(_) | Kind::Write => wish.kind = Kind::Write,
        }
        if self.asks_for_another(&wish) && self.jobs.len() < MOST_JOBS {
            return self.start_job(call, wish);
        }
        if let Some(job) = self.running_job(&wish.key) {
            return self.join(job);
        }
        match self.outcome_without_a_job(&wish) {
            Some(outcome) => self.answer_at_once(wish, outcome),
            None => self.start_job(call, wish),
        }
    }

    fn may_undo(&self, wish: &Wish, undone: &str) -> bool {
        let key = wish.key.as_str();
        let may_stand = self
            .history
            .outcome_of(undone)
            .is_some_and(|ended| ended.outcome.may_stand());
        let is_underway = self.jobs.iter().any(|job| job.wish.key == key);
        let may_have_run = self
            .earlier_outcome(key)
            .is_some_and(|ended| matches!(ended.outcome, Outcome::Unknown));
        let is_withdrawn =
            self.was_asked_for(wish) && !self.is_listening() && self.objection(wish).is_some();
        may_stand && !is_underway && !may_have_run && !is_withdrawn
    }

    /// Whether an undo has been asked for in so many words. A stop then withdraws it, where
    /// otherwise the stop is what asks for it.
    pub(super) fn was_asked_for(&self, wish: &Wish) -> bool {
        let Kind::Undo(undone) = &wish.kind else {
            return false;
        };
        let was_refused = self
            .earlier_outcome(&wish.key)
            .is_some_and(|ended| !ended.outcome.may_stand());
        let done_after = self.history.outcome_of(undone).map(|done| done.ended_after);
        let is_since = |heard: &&Heard| done_after.is_none_or(|count| heard.number > count);
        let asks = |heard: &Heard| self.asks_for(&heard.utterance, &wish.subject);
        was_refused
            || self
                .utterances_about(&wish.key)
                .take_while(is_since)
                .any(asks)
    }

    /// The latest job for `key`, which a repeated call shares.
    fn running_job(&self, key: &str) -> Option<JobId> {
        let job = self.jobs.iter().rfind(|job| job.wish.key == key)?;
        self.config.dedupe.then_some(job.id)
    }

    fn join(&mut self, id: JobId) -> Owed<T> {
        for job in self.jobs.iter_mut().filter(|job| job.id == id) {
            job.expires_at = None;
        }
        // What the model said while it thought the job lost is not fit to play.
        if self.config.playback && !self.calls.await_job(id) {
            self.actions.push(Action::DropPlayback);
        }
        Owed::OutcomeOf(id)
    }

    /// For a key that has committed, or whose job the model is waiting for: how many utterances
    /// there had been when it was asked for. A call for a job that the model lost is that job's.
    fn last_asked_after(&self, key: &str) -> Option<u64> {
        if let Some(id) = self.running_job(key) {
            let job = self.jobs.iter().find(|job| job.id == id)?;
            return self.calls.await_job(id).then_some(job.asked_after);
        }
        let ended = self.earlier_outcome(key)?;
        matches!(ended.outcome, Outcome::Committed(_)).then_some(ended.asked_after)
    }

    /// Whether the last thing that the user said of a repeated request is that they want one more.
    fn asks_for_another(&self, wish: &Wish) -> bool {
        let Some(count) = self.last_asked_after(&wish.key) else {
            return false;
        };
        let since = self.history.utterances_after(Some(count), self.now);
        let mut intents = since.map(|heard| self.intent(&heard.utterance, &wish.subject));
        let decisive = |intent: &Intent| {
            matches!(intent, Intent::Another | Intent::Unsure) || intent.objects()
        };
        intents.find(decisive) == Some(Intent::Another)
    }

    fn outcome_without_a_job(&self, wish: &Wish) -> Option<Outcome<T>> {
        if let Some(ended) = self.earlier_outcome(&wish.key)
            && ended.outcome.may_stand()
        {
            return Some(ended.outcome.clone());
        }
        if self.is_listening() {
            // The words behind the call are still to come, and are read when they do.
            return None;
        }
        self.objection(wish)
    }

    fn answer_at_once(&mut self, wish: Wish, outcome: Outcome<T>) -> Owed<T> {
        let earlier = self.earlier_outcome(&wish.key);
        let is_news = earlier.is_none_or(|ended| ended.outcome.status() != outcome.status());
        let news = wish.news(outcome.status());
        if is_news && let Some(news) = &news {
            self.notes.tell(news.clone());
            self.key_ended(outcome.clone(), news.clone(), self.history.utterances);
        }
        Owed::Answer(Answer { outcome, news })
    }

    pub(super) fn key_ended(&mut self, outcome: Outcome<T>, news: News, asked_after: u64) {
        self.history.key_ended(Ended {
            outcome,
            news,
            asked_after,
            ended_after: self.history.utterances,
            at: self.now,
        });
    }

    pub(super) fn earlier_outcome(&self, key: &str) -> Option<&Ended<T>> {
        if self.config.dedupe {
            self.history.outcome_of(key)
        } else {
            None
        }
    }

    /// The utterances that bear on a new call for `key`, the latest first.
    pub(super) fn utterances_about(&self, key: &str) -> impl Iterator<Item = &Heard> {
        let ended_after = self.earlier_outcome(key).map(|ended| ended.ended_after);
        let count = self.last_asked_after(key).or(ended_after);
        self.history.utterances_after(count, self.now)
    }

    /// Why a new job may not commit, going by the last thing that the user said about it.
    pub(super) fn objection(&self, wish: &Wish) -> Option<Outcome<T>> {
        let ended = self.earlier_outcome(&wish.key);
        let was_withdrawn = ended.is_some_and(|ended| ended.news.status == Status::Cancelled);
        // A withdrawn request comes back only in so many words. Short of those, the model is to ask.
        let if_answered = was_withdrawn.then_some(Outcome::Unconfirmed);
        let mut has_trailing_doubt = false;
        let count = ended.map(|ended| ended.ended_after);
        let latest_first = self.history.utterances_after(count, self.now);
        let mut said =
            latest_first.map(|heard| (self.intent(&heard.utterance, &wish.subject), heard.follows));
        while let Some(words) = said.next() {
            match words {
                (Intent::Request | Intent::Change | Intent::Another, _) => {
                    return has_trailing_doubt.then_some(Outcome::Unconfirmed);
                }
                (Intent::Stop | Intent::Replace, _) => return Some(Outcome::Cancelled),
                (Intent::Unsure, _) => return Some(Outcome::Unconfirmed),
                (Intent::Unplaced | Intent::Foreign, Follows::Nothing) => has_trailing_doubt = true,
                // The model took these words for a request, and knows the language.
                (Intent::Unplaced | Intent::Foreign, _) => return if_answered,
                (Intent::Agree, Follows::Question) => return if_answered,
                // "Uh-huh" does not take back the stop before it.
                (Intent::Agree, Follows::Reply) if !was_withdrawn => {
                    let (before, _) = said.find(|(intent, _)| *intent != Intent::Agree)?;
                    return (before == Intent::Stop).then_some(Outcome::Unconfirmed);
                }
                (Intent::Agree | Intent::Neutral, _) => {}
            }
        }
        Some(ended?.outcome.clone())
    }
}

impl Wish {
    pub(super) fn news(&self, status: Status) -> Option<News> {
        (self.kind != Kind::Read).then(|| News {
            key: self.key.clone(),
            subject: self.subject.clone(),
            status,
        })
    }
}
