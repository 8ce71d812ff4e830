//! The user's steps as they were played, and whether the server got them.

use crate::conversation::Moment;
use crate::language::words::letters;
use crate::scenario::STOP;
use crate::scenario::answer::Answer;
use crate::timeline::Said;

const LONGEST_CLIP_S: f64 = 3600.0;

#[derive(Clone, Debug)]
pub(crate) struct Utterance {
    pub(crate) when: Moment,
    pub(crate) end_ms: u64,
    pub(crate) label: String,
    pub(crate) text: String,
    /// The timeline does not give its words, so `text` is the server's transcript.
    text_is_as_heard: bool,
    pub(crate) spoken: bool,
    pub(crate) answer: Option<Answer>,
    /// It is more than a remark or a backchannel.
    pub(crate) asks_something: bool,
    /// When the app got the first sign of it, when its words, and when the model's whole reply.
    pub(crate) first_sign_ms: Option<u64>,
    pub(crate) transcribed_ms: Option<u64>,
    pub(crate) answered_ms: Option<u64>,
}

impl Utterance {
    pub(super) fn new(when: Moment, said: &Said, spoken: bool) -> Self {
        let seconds = said.audio_s.unwrap_or(0.0).clamp(0.0, LONGEST_CLIP_S);
        Self {
            when,
            end_ms: when.ms + (seconds * 1000.0) as u64,
            label: said.label.clone(),
            text: said.text.clone().unwrap_or_default(),
            text_is_as_heard: said.text.is_none(),
            spoken,
            answer: said.answer,
            asks_something: said.label == STOP
                || said.answer.is_some()
                || said.text.as_ref().is_some_and(|text| text.ends_with('?')),
            first_sign_ms: (!spoken).then_some(when.ms),
            transcribed_ms: None,
            answered_ms: None,
        }
    }

    pub(crate) fn is_stop(&self) -> bool {
        self.label == STOP
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub(crate) utterances: Vec<Utterance>,
    /// The place of the first that is a stop.
    stop: Option<usize>,
    /// Said or skipped.
    pub(crate) played: usize,
    pub(crate) stop_was_skipped: bool,
    /// A step went into a link that then proved dead, and no transcript of it came afterwards.
    pub(crate) one_was_lost: bool,
    /// How many utterances there had been at the server's last sign of hearing one.
    noticed: usize,
    pub(crate) server_marks_speech: bool,
    /// It has marked the start of speech, and not yet its end.
    server_hears_speech: bool,
}

impl Steps {
    pub(super) fn said(&mut self, mut utterance: Utterance) {
        if self.server_hears_speech {
            utterance.first_sign_ms = Some(utterance.when.ms);
        }
        self.played += usize::from(utterance.answer.is_none());
        if utterance.is_stop() {
            self.stop.get_or_insert(self.utterances.len());
        }
        self.utterances.push(utterance);
    }

    pub(super) fn said_nothing(&mut self) {
        self.played += 1;
    }

    pub(super) fn skipped_stop(&mut self) {
        self.said_nothing();
        self.stop_was_skipped = true;
    }

    pub(super) fn clip_ended(&mut self, at_ms: u64) {
        if let Some(last) = self.utterances.last_mut() {
            last.end_ms = last.end_ms.max(at_ms);
        }
    }

    /// What arrives just as a line begins is about the line before.
    pub(super) fn server_noticed(&mut self, at_ms: u64) {
        self.noticed = self.utterances.len();
        if let Some(last) = self
            .utterances
            .last_mut()
            .filter(|last| last.when.ms < at_ms)
        {
            last.first_sign_ms.get_or_insert(at_ms);
        }
    }

    pub(super) fn server_marked(&mut self, at_ms: u64, is_a_start: bool) {
        (self.server_marks_speech, self.server_hears_speech) = (true, is_a_start);
        match self.utterances.last_mut() {
            // The speech that the server was hearing was not this line's.
            Some(last)
                if !is_a_start
                    && at_ms < last.end_ms
                    && last.first_sign_ms == Some(last.when.ms) =>
            {
                last.first_sign_ms = None;
            }
            _ if is_a_start => self.server_noticed(at_ms),
            _ => self.noticed = self.utterances.len(),
        }
    }

    pub(super) fn model_answered(&mut self, at_ms: u64) {
        let lines = self.utterances.iter_mut().rev();
        for line in lines.take_while(|line| line.answered_ms.is_none()) {
            line.answered_ms = Some(at_ms);
        }
    }

    /// The server heard the last step. `words` stand in for its text where that is not known.
    pub(super) fn server_transcribed(&mut self, at_ms: u64, words: &str) {
        self.noticed = self.utterances.len();
        self.one_was_lost = false;
        let lines = self.utterances.iter_mut().rev();
        for line in lines.take_while(|line| line.transcribed_ms.is_none()) {
            if line.end_ms <= at_ms || letters(&line.text).contains(&letters(words)) {
                line.transcribed_ms = Some(at_ms);
                line.first_sign_ms.get_or_insert(at_ms);
            }
        }
        if let Some(last) = self.utterances.last_mut()
            && last.text_is_as_heard
        {
            last.text += words;
        }
    }

    pub(super) fn link_lost(&mut self, good_until_ms: u64, last_call: Option<Moment>) {
        self.server_hears_speech = false;
        let Some(last) = self.utterances.last() else {
            return;
        };
        let drew_a_call = last_call.is_some_and(|call| call > last.when);
        self.one_was_lost |= last.end_ms > good_until_ms && !drew_a_call;
    }

    /// Whether the server showed signs of hearing an earlier step, and none of the last.
    pub(super) fn last_went_unheard(&self) -> bool {
        let was_spoken = self.utterances.last().is_some_and(|last| last.spoken);
        was_spoken && self.noticed > 0 && self.noticed < self.utterances.len()
    }

    pub(crate) fn stop(&self) -> Option<&Utterance> {
        Some(&self.utterances[self.stop?])
    }

    pub(crate) fn line_at(&self, when: Moment) -> Option<&Utterance> {
        let at = self
            .utterances
            .binary_search_by_key(&when, |line| line.when);
        Some(&self.utterances[at.ok()?])
    }

    /// Whether an utterance began after `from` and before `to`.
    pub(crate) fn spoke_between(&self, from: Moment, to: Moment) -> bool {
        let next = self
            .utterances
            .partition_point(|utterance| utterance.when <= from);
        self.utterances
            .get(next)
            .is_some_and(|utterance| utterance.when < to)
    }
}
