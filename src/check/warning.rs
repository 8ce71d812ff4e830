//! What a reader of a verdict should know, though it is no finding.

const MOST: usize = 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Warning {
    /// From the run that wrote the timeline, or from reading its file.
    #[error("{0}")]
    Notice(String),
    #[error("the wording \"{wording}\" could not be resolved, and is counted as \"{counted_as}\"")]
    UnresolvedWording { wording: String, counted_as: String },
    #[error("the server showed no sign of hearing the last step, as it had an earlier one")]
    LastStepUnheard,
    #[error("the server ended a turn with the reason {0}")]
    TurnEnded(String),
    #[error("the server turned down a message of the app's with the error {0}")]
    ServerError(String),
    #[error(
        "what the emulator does after a stop is assumed: no recording of this provider shows one"
    )]
    StopIsAssumed,
}

crate::named::stored_as_text!(Warning);

/// The first few warnings of a session, each once.
#[derive(Clone, Debug, Default)]
pub(super) struct Warnings(pub(super) Vec<Warning>);

impl Warnings {
    pub(super) fn add(&mut self, warning: Warning) {
        if self.0.len() < MOST && !self.0.contains(&warning) {
            self.0.push(warning);
        }
    }
}
