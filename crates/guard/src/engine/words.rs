//! What the user's words do to the jobs, and to the news of those that have ended.

use std::time::Duration;

use super::Guard;
use super::jobs::{Job, Phase};
use crate::calls::Kind;
use crate::history::Follows;
use crate::listener::{Sign, Utterance};
use crate::notes::News;
use crate::{Config, Intent, Outcome, Status};

/// How long the call that a correction asks for may take to come.
const NEW_CALL_WITHIN: Duration = Duration::from_secs(2);
/// Past so many, an utterance is taken in without waiting for its classifier.
const MOST_UNREAD: usize = 16;

impl Job {
    /// Whether `utterance` is the one that drew this job's call. A transcript and the call that it
    /// causes come together, in either order.
    fn is_caused_by(&self, utterance: &Utterance, config: &Config) -> bool {
        !self.admitted && utterance.closed_at <= self.called_at.saturating_add(config.round_trip)
    }
}

impl<T: Clone> Guard<T> {
    /// Whether the user has said something whose meaning is not known yet.
    pub(super) fn is_listening(&self) -> bool {
        self.listener.is_open() || !self.unread.is_empty()
    }

    pub(super) fn on_typed(&mut self, text: String) {
        self.link.sent_own_text(self.now, &self.config);
        self.notes.user_spoke();
        self.on_utterance(Utterance::typed(self.now, text));
    }

    pub(super) fn on_transcript(&mut self, sign: Sign, text: &str) {
        let was_open = self.listener.is_open();
        self.listener.transcript(sign, text);
        if was_open || !self.listener.is_open() {
            return;
        }
        // With no voice detection, a call may come ahead of any sign of the words that drew it.
        for job in &mut self.jobs {
            job.admitted &= self.now > job.called_at.saturating_add(self.config.round_trip);
        }
    }

    /// Takes in the speech that has ended, if any has.
    pub(super) fn on_speech(&mut self, ended: Option<Utterance>) {
        let Some(ended) = ended else { return };
        let own = self.speaker.without_echo(ended);
        match own.filter(|utterance| !self.is_a_brief_echo(utterance)) {
            Some(utterance) => self.on_utterance(utterance),
            None => self.admit_without_words(),
        }
    }

    /// A word or two of the model's are its echo, unless they could be the user's objection.
    fn is_a_brief_echo(&self, utterance: &Utterance) -> bool {
        let Some(text) = &utterance.text else {
            return false;
        };
        utterance.began_over_speaker
            && self.speaker.has_said(text)
            && crate::english::says_nothing_by_itself(text)
    }

    /// What was open when these calls came was no speech, so the words before it stand behind them.
    fn admit_without_words(&mut self) {
        if self.jobs.iter().any(|job| !job.admitted) {
            self.unread
                .push_back((Utterance::silence(self.now), Follows::Nothing));
        }
    }

    fn on_utterance(&mut self, utterance: Utterance) {
        let follows = match std::mem::take(&mut self.model_replied) {
            false => Follows::Nothing,
            true if self.speaker.last_asked_a_question() => Follows::Question,
            true => Follows::Reply,
        };
        self.unread.push_back((utterance, follows));
        self.read_utterances();
    }

    pub(super) fn read_utterances(&mut self) {
        while let Some((utterance, follows)) = self.unread.front().cloned() {
            if !self.has_read(&utterance) && self.unread.len() <= MOST_UNREAD {
                return;
            }
            self.unread.pop_front();
            self.apply(utterance, follows);
        }
    }

    /// Whether the classifier has said what `utterance` means for all that it may be about.
    fn has_read(&mut self, utterance: &Utterance) -> bool {
        let recent = self.history.recent_outcomes(utterance.opened_at);
        let mut subjects: Vec<String> = recent.map(|ended| ended.news.subject.clone()).collect();
        subjects.extend(self.notes.failures().into_iter().map(|news| news.subject));
        let mut unadmitted = Vec::new();
        for job in self.jobs.iter().filter(|job| !job.is_read()) {
            subjects.push(job.wish.subject.clone());
            if !job.admitted {
                unadmitted.push(job.wish.clone());
            }
        }
        let mut is_ready = true;
        for subject in subjects {
            is_ready &= self.has_read_for(utterance, &subject);
        }
        for wish in unadmitted {
            is_ready &= self.has_read_history_for(&wish.key, &wish.subject);
        }
        is_ready
    }

    pub(super) fn has_read_history_for(&mut self, key: &str, subject: &str) -> bool {
        let about = self.utterances_about(key);
        let utterances: Vec<Utterance> = about.map(|heard| heard.utterance.clone()).collect();
        let mut is_ready = true;
        for utterance in utterances {
            is_ready &= self.has_read_for(&utterance, subject);
        }
        is_ready
    }

    fn has_read_for(&mut self, utterance: &Utterance, subject: &str) -> bool {
        match &utterance.text {
            Some(text) if !utterance.is_silence() => {
                self.reader
                    .is_ready(self.now, text, subject, &mut self.actions)
            }
            _ => true,
        }
    }

    pub(super) fn intent(&self, utterance: &Utterance, subject: &str) -> Intent {
        match &utterance.text {
            Some(_) if utterance.is_silence() => Intent::Neutral,
            Some(text) => self.reader.intent(text, subject),
            None => Intent::Unsure,
        }
    }

    /// Whether `utterance` asks for this, though its later sentences may take that back.
    pub(super) fn asks_for(&self, utterance: &Utterance, subject: &str) -> bool {
        let text = utterance.text.as_deref().unwrap_or_default();
        let mut sentences = text.split_inclusive(['.', '?', '!']);
        self.intent(utterance, subject) == Intent::Request
            || sentences.any(|sentence| self.reader.intent(sentence, subject) == Intent::Request)
    }

    fn apply(&mut self, utterance: Utterance, follows: Follows) {
        self.history.user_said(utterance.clone(), follows);
        let call_came = self
            .jobs
            .iter()
            .any(|job| job.is_caused_by(&utterance, &self.config));
        let mut corrects = self.apply_to_recent_outcomes(&utterance);
        self.retract_failures_asked_for_again(&utterance);
        for at in (0..self.jobs.len()).rev() {
            if !self.jobs[at].is_read() {
                let intent = self.intent(&utterance, &self.jobs[at].wish.subject);
                corrects |= intent.corrects();
                self.apply_to_job(at, &utterance, intent);
            }
        }
        // A note now would cut off the call that the correction asks for.
        if corrects && !call_came {
            let until = self.now.saturating_add(NEW_CALL_WITHIN);
            self.notes.wait_until(Some(until));
        }
    }

    /// Updates the news of what has just ended. Returns whether the utterance corrects a commit.
    fn apply_to_recent_outcomes(&mut self, utterance: &Utterance) -> bool {
        let mut corrects = false;
        for ended in self.history.recent_outcomes(utterance.opened_at) {
            let intent = self.intent(utterance, &ended.news.subject);
            let committed = matches!(ended.outcome, Outcome::Committed(_));
            let undo = Kind::Undo(ended.news.key.clone());
            let is_being_undone = self.jobs.iter().any(|job| job.wish.kind == undo);
            if committed && intent.objects() && !is_being_undone {
                self.notes.tell(News {
                    status: Status::TooLate,
                    ..ended.news.clone()
                });
                corrects |= intent.corrects();
                let until = self.now.saturating_add(self.config.undo_window);
                self.notes.wait_until(Some(until));
            } else if !committed && intent == Intent::Request {
                self.notes.retract(&ended.news.key);
            }
        }
        corrects
    }

    /// Told now, a failure would be taken for the outcome of the new try.
    fn retract_failures_asked_for_again(&mut self, utterance: &Utterance) {
        for failure in self.notes.failures() {
            if self.intent(utterance, &failure.subject) == Intent::Request {
                self.notes.retract(&failure.key);
            }
        }
    }

    fn apply_to_job(&mut self, at: usize, utterance: &Utterance, intent: Intent) {
        let refusal = self.refusal(&self.jobs[at], utterance, intent);
        let is_listening = self.is_listening();
        let job = &mut self.jobs[at];
        if !job.admitted {
            job.serves_a_stop &= intent != Intent::Request;
            job.asked_after = self.history.utterances;
            job.admitted = !is_listening || utterance.closed_at >= job.called_at;
        }
        if !utterance.is_silence() {
            job.expires_at = None;
        }
        let Some(outcome) = refusal else { return };
        if !job.is_committing() {
            let id = job.id;
            self.abort_job(id, outcome);
        } else if intent.objects() {
            job.phase = Phase::CommittingTooLate;
        }
    }

    /// Why `job` may not commit, now that the user has said this.
    fn refusal(&self, job: &Job, utterance: &Utterance, intent: Intent) -> Option<Outcome<T>> {
        let was_asked_about = self
            .earlier_outcome(&job.wish.key)
            .is_some_and(|ended| matches!(ended.outcome, Outcome::Unconfirmed));
        // What follows the words that asked for an undo may take those back.
        let may_take_back = || {
            let is_unclear = utterance.resumed || utterance.text.is_none();
            is_unclear || self.asks_for(utterance, &job.wish.subject)
        };
        match intent {
            _ if job.serves_a_stop && (job.admitted || !may_take_back()) => None,
            Intent::Change if job.is_caused_by(utterance, &self.config) => None,
            // The change may be the very one that drew the call, with more said after it.
            Intent::Change if !job.admitted && utterance.resumed => Some(Outcome::Unconfirmed),
            Intent::Stop | Intent::Replace | Intent::Change => Some(Outcome::Cancelled),
            Intent::Unsure => Some(Outcome::Unconfirmed),
            _ if !job.admitted => self
                .objection(&job.wish)
                .filter(|outcome| !outcome.may_stand()),
            Intent::Foreign if was_asked_about => None,
            Intent::Unplaced | Intent::Foreign => Some(Outcome::Unconfirmed),
            Intent::Request | Intent::Another | Intent::Agree | Intent::Neutral => None,
        }
    }
}
