//! The user's steps as they were played, and whether the server got them.

use crate::conversation::Moment;
use crate::scenario::STOP;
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
}

impl Steps {
    pub(super) fn said(&mut self, utterance: Utterance) {
        if utterance.is_stop() {
            self.stop.get_or_insert(self.utterances.len());
        }
        self.utterances.push(utterance);
        self.played += 1;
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

    pub(super) fn server_noticed(&mut self) {
        self.noticed = self.utterances.len();
    }

    /// The server heard the last step. `words` stand in for its text where that is not known.
    pub(super) fn server_transcribed(&mut self, words: &str) {
        self.server_noticed();
        self.one_was_lost = false;
        if let Some(last) = self.utterances.last_mut()
            && last.text_is_as_heard
        {
            last.text += words;
        }
    }

    pub(super) fn link_lost(&mut self, good_until_ms: u64, last_call: Option<Moment>) {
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
