//! What the user means, and who reads that.

/// What an utterance means for one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Intent {
    /// Withdraws it: "Stop."
    Stop,
    /// Withdraws it in favour of something else: "Make it 4pm", of a request for 3pm.
    Replace,
    /// Corrects something, but the words do not show which request is the new one: "The later one
    /// instead." Earlier requests are withdrawn, and the call that follows may commit.
    Change,
    /// Asks for it: "Book 3pm after all."
    Request,
    /// A yes, a thanks or a backchannel. It may answer a question, and otherwise changes nothing.
    Agree,
    /// Leaves it alone: "What should I bring?"
    Neutral,
    /// Could be either: "Wait." A job that it breaks into is handed back to the model.
    Unsure,
    /// Asks for it once more, besides the last time: "And another latte."
    Another,
    /// Words that are neither a plain stop nor surely harmless: "My sister has the car that day."
    /// As [`Intent::Unsure`], but a call that they draw is a new request.
    Unplaced,
    /// Words in a language that the classifier does not know. As [`Intent::Unplaced`].
    Foreign,
}

impl Intent {
    pub(crate) fn objects(self) -> bool {
        self == Self::Stop || self.corrects()
    }

    pub(crate) fn corrects(self) -> bool {
        matches!(self, Self::Replace | Self::Change)
    }
}

/// Reads the user's utterances. Any `Fn(&str, &str) -> Intent` is one. It must answer at once:
/// for one that takes time, see [`Guard::with_slow_classifier`](crate::Guard::with_slow_classifier).
pub trait Classifier {
    /// What `utterance` means for the request described by `subject`.
    fn classify(&self, utterance: &str, subject: &str) -> Intent;
}

impl<F: Fn(&str, &str) -> Intent> Classifier for F {
    fn classify(&self, utterance: &str, subject: &str) -> Intent {
        self(utterance, subject)
    }
}
