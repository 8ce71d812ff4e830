//! Takes each utterance to the jobs, and to the news of the writes that have just ended.

use std::time::Duration;

use super::Guard;
use super::jobs::Job;
use crate::calls::Kind;
use crate::history::Write;
use crate::listener::Utterance;
use crate::reader::Unread;
use crate::{Intent, JobId, Outcome, Status};

/// How long the call that a correction asks for may take to come.
const NEW_CALL_WITHIN: Duration = Duration::from_secs(2);

impl<T: Clone> Guard<T> {
    /// Whether the user has said something whose meaning is not known yet.
    pub(super) fn is_listening(&self) -> bool {
        self.listener.is_open()
            || self.applied < self.history.utterances
            || self.jobs.iter().any(|job| self.is_unjudged(job))
    }

    fn is_unjudged(&self, job: &Job) -> bool {
        !job.is_read() && job.judged != Some(self.history.utterances)
    }

    pub(super) fn on_typed(&mut self, text: String) {
        self.link.sent_own_text(self.now, &self.config);
        self.notes.user_spoke();
        if !text.trim().is_empty() {
            self.history.user_said(Utterance::typed(self.now, text));
        }
    }

    /// Takes in the speech that has ended, if any has.
    pub(super) fn on_speech(&mut self, ended: Option<Utterance>) {
        let own = ended.and_then(|ended| self.speaker.without_echo(ended));
        if let Some(utterance) = own.filter(|utterance| !self.is_a_brief_echo(utterance)) {
            self.history.user_said(utterance);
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

    /// What is unread stays so, and is tried again with the next event.
    pub(super) fn hear(&mut self) {
        let ended = self.listener.resolve(self.now, &self.config);
        self.on_speech(ended);
        while self.applied < self.history.utterances && self.apply_to_ended_writes().is_ok() {
            self.applied += 1;
        }
        let unjudged = self.jobs.iter().filter(|job| self.is_unjudged(job));
        for id in Vec::from_iter(unjudged.map(|job| job.id)) {
            let _ = self.judge(id);
        }
    }

    fn judge(&mut self, id: JobId) -> Result<(), Unread> {
        let Some(at) = self.jobs.iter().position(|job| job.id == id) else {
            return Ok(());
        };
        let Job { made, judged, .. } = self.jobs[at];
        let wish = self.jobs[at].wish.clone();
        let last = self.history.heard_after(judged.unwrap_or(0)).next_back();
        let later = last.filter(|heard| !heard.had_reached(made));
        // The last words ahead of the call may be those that are still to come.
        if later.is_none() && self.listener.is_open() {
            return Err(Unread);
        }
        let meaning = later.map(|heard| self.reader.meaning(self.now, heard, &wish.subject));
        let meaning = meaning.transpose()?;
        let objection = self.words_on(&wish, made).objection(judged)?;

        let job = &mut self.jobs[at];
        job.judged = Some(self.history.utterances);
        if meaning.is_some() {
            job.expires_at = None;
        }
        match objection {
            Some(Outcome::Cancelled) if job.is_committing() => job.was_stopped_too_late = true,
            Some(objection) if !job.is_committing() => self.abort_job(id, objection),
            _ => return Ok(()),
        }
        if meaning.is_some_and(Intent::corrects) {
            self.await_the_corrected_call();
        }
        Ok(())
    }

    /// A note now would cut off the call that a correction asks for.
    fn await_the_corrected_call(&mut self) {
        let last = self.history.heard_after(0).next_back();
        let has_come =
            last.is_some_and(|last| self.jobs.iter().any(|job| last.had_reached(job.made)));
        if !has_come {
            let until = self.now.saturating_add(NEW_CALL_WITHIN);
            self.notes.wait_until(Some(until));
        }
    }

    fn apply_to_ended_writes(&mut self) -> Result<(), Unread> {
        let Some(heard) = self.history.heard_after(self.applied).next() else {
            return Ok(());
        };
        let recent = || self.history.recent_writes(heard.utterance.opened_at);
        // The words are about the user's last request, which may also have changed an earlier one.
        let standing = recent().filter(|write| write.status().may_stand());
        let pending = self
            .jobs
            .iter()
            .filter(|job| !job.is_read() && !heard.had_reached(job.made));
        let made = standing
            .map(|write| write.made)
            .chain(pending.map(|job| job.made));
        let last_request = made.map(|made| made.after).max().unwrap_or(0);
        let is_superseded =
            |write: &Write<T>| write.status().may_stand() && write.ended_after < last_request;
        let mut meanings = Vec::new();
        for write in recent().filter(|write| !is_superseded(write)) {
            let is_outdated = meanings
                .iter()
                .any(|(later, _): &(&Write<T>, _)| later.news.key == write.news.key);
            if !is_outdated && !heard.had_reached(write.made) {
                let meaning = self.reader.meaning(self.now, heard, &write.news.subject);
                meanings.push((write, meaning));
            }
        }
        let mut affected = Vec::new();
        for (write, meaning) in meanings {
            let meaning = meaning?;
            if meaning.objects() || meaning == Intent::Request {
                affected.push((write.clone(), meaning));
            }
        }
        let spoken_from = heard.utterance.opened_at;
        for (write, meaning) in affected {
            self.update_news(write, meaning, spoken_from);
        }
        Ok(())
    }

    fn update_news(&mut self, write: Write<T>, meaning: Intent, spoken_from: Duration) {
        let undo = Kind::Undo(write.news.key.clone());
        let is_being_undone = self.jobs.iter().any(|job| job.wish.kind == undo);
        match (write.status(), meaning) {
            (Status::Cancelled | Status::Unconfirmed, Intent::Request) => {
                self.notes.retract(&write.news.key);
            }
            (_, Intent::Request) => {}
            (Status::Committed | Status::Unclear, _) if !is_being_undone => {
                self.notes.tell(write.news.too_late());
                let until = self.now.saturating_add(self.config.undo_window);
                self.notes.wait_until(Some(until));
                if meaning.corrects() {
                    self.await_the_corrected_call();
                }
            }
            // The model may be answering the user as if it had gone through.
            (Status::Failed | Status::Unknown, _) if spoken_from <= write.ended_at => {
                self.notes.tell(write.news);
            }
            // The model may be about to call again, or to ask.
            (Status::HandedBack | Status::Unconfirmed, _) => {
                let news = write.news.cancelled();
                self.notes.tell(news.clone());
                self.write_ended(Outcome::Cancelled, news, write.made, None);
            }
            _ => {}
        }
    }
}
