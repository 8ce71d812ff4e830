//! What goes into the guard, and what comes out.

use crate::{Ending, Intent, Note, Outcome, Request};

/// Names one run of a side effect. Numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

/// Names one [`Action::Classify`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuestionId(pub u64);

/// Something that happened. `T` is your backend's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<T> {
    /// The model called a tool, and the guard is to work out its key, its subject and what it
    /// reverses. To give those yourself, send [`Event::Call`] or [`Event::Undo`].
    Request {
        /// The call's id. A second call with the same id is ignored.
        id: String,
        /// What it asks for.
        request: Request,
    },
    /// The model called a tool that has a side effect.
    Call {
        /// The call's id. A second call with the same id is ignored.
        id: String,
        /// Equal for calls that ask for the same, however they were worded.
        key: String,
        /// The request in words, such as "book slot tomorrow 3pm". The classifier compares
        /// utterances with it, and notes name it.
        subject: String,
    },
    /// The model called a tool that reverses an earlier request of this conversation. Where a stop
    /// is what asked for that, no stop withdraws it. Once it commits, that request counts as undone.
    Undo {
        /// As for [`Event::Call`].
        id: String,
        /// Its own key, as for [`Event::Call`].
        key: String,
        /// As for [`Event::Call`].
        subject: String,
        /// The key of the request that it reverses.
        undoes: String,
    },
    /// The call with this id does not block its turn, so an interruption leaves it live. Send this
    /// right after its call.
    NonBlocking(String),
    /// The server cancelled the call with this id.
    Cancelled(String),
    /// The server's voice detection, or your own, heard speech begin.
    SpeechStarted,
    /// It heard speech end.
    SpeechEnded,
    /// The transcript of the user's speech, or a fragment of it.
    Transcript(String),
    /// The user typed this, and you sent it to the model.
    Typed(String),
    /// The server interrupted the model's turn.
    Interrupted,
    /// A piece of the model's audio or text arrived. Send this before you queue it.
    ModelSpoke,
    /// The same as [`Event::ModelSpoke`], with the piece's words. By them the guard knows the
    /// model's echo from the user.
    ModelSaid(String),
    /// The model has produced all of its turn.
    GenerationComplete,
    /// The model's turn is over.
    TurnComplete,
    /// The connection is lost. Jobs go on, and responses and notes wait.
    Disconnected,
    /// There is a connection again. What may have been lost with the last goes out once more.
    Connected {
        /// It resumed the session. If not, the model knows no earlier call, and is told in a note.
        resumed: bool,
    },
    /// The answer to an [`Action::Classify`].
    Classified(QuestionId, Intent),
    /// The job can now commit at once.
    Prepared(JobId),
    /// The job's result as text, ahead of its end. A note quotes it, and a later [`Event::Request`]
    /// that undoes the job may name it by an id from here.
    Receipt(JobId, String),
    /// The job took effect.
    Committed(JobId, T),
    /// The job did not take effect, for this reason. Its key may be tried again.
    Failed(JobId, String),
    /// The backend never answered, so the job may or may not have taken effect. Its key is not run
    /// again until you send [`Event::Undone`] for it.
    Unknown(JobId),
    /// The job's tool returned this, which is passed on whatever it says. In place of the three
    /// events above, for an app that does not know its tools.
    Returned(JobId, T, Ending),
    /// You reversed what was committed under this key, or found that nothing was. A new request may commit it again.
    Undone(String),
    /// The deadline has come.
    Tick,
}

/// Something for the app to do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action<T> {
    /// Do all that can be taken back, then send [`Event::Prepared`] or [`Event::Failed`].
    Prepare {
        /// The new job.
        job: JobId,
        /// The id of the call whose arguments it takes: the one being handled, or one that had to
        /// wait for the user's words.
        call: String,
    },
    /// Make the job take effect, then send [`Event::Committed`], [`Event::Failed`] or
    /// [`Event::Unknown`].
    Commit(JobId),
    /// Abandon the job.
    Abort(JobId),
    /// Send a tool response.
    Respond {
        /// The id to answer.
        call: String,
        /// What to say.
        outcome: Outcome<T>,
    },
    /// This is the outcome of a call that the server dropped. Send no response. Only with
    /// [`Config::withhold`](crate::Config::withhold).
    Withhold {
        /// The dead id.
        call: String,
        /// What it would have been told.
        outcome: Outcome<T>,
    },
    /// Work out what the utterance means for the request, and send [`Event::Classified`]. Only from
    /// [`Guard::with_slow_classifier`](crate::Guard::with_slow_classifier).
    Classify {
        /// To go with the answer.
        question: QuestionId,
        /// What the user said.
        utterance: String,
        /// The request in words.
        subject: String,
    },
    /// Send this to the model as a user turn that asks for a reply.
    Note(Note),
    /// Pause the speaker, and queue what arrives.
    HoldPlayback,
    /// Discard the queued audio.
    DropPlayback,
    /// Play the queue again.
    ResumePlayback,
}
