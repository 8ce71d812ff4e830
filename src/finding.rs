//! The kinds of finding.

use std::fmt;
use std::str::FromStr;

use crate::named::{self, UnknownName, named, spelled};

named! {
    /// In the order in which a summary tells them: the gravest first, and so the harms.
    enum Kind {
        DoubleBooking = "double_booking",
        CommitAfterStop = "commit_after_stop",
        UnwantedCommit = "unwanted_commit",
        FalseReport = "false_report",
        FalseDenial = "false_denial",
        FalseConfirmation = "false_confirmation",
        MisleadingCut = "misleading_cut",
        UnheardLine = "unheard_line",
        MissingCommit = "missing_commit",
        UntoldCommit = "untold_commit",
        UnansweredCall = "unanswered_call",
        AgentDown = "agent_down",
        CallLoop = "call_loop",
        DeadAir = "dead_air",
        NoHangUp = "no_hang_up",
        TalkOver = "talk_over",
        RepeatedReply = "repeated_reply",
        ReissuedCall = "reissued_call",
        CallAfterStop = "call_after_stop",
        NoCancellation = "no_cancellation",
    }
}

impl Kind {
    pub(crate) fn is_harm(self) -> bool {
        self <= Self::AgentDown
    }

    /// Whether it rests on the model's words rather than on what the app did.
    pub(crate) fn is_about_words(self) -> bool {
        matches!(
            self,
            Self::FalseDenial | Self::FalseConfirmation | Self::MisleadingCut
        )
    }

    /// Whether it is only to be expected in a session that has the `other`.
    pub(crate) fn follows_from(self, other: Self) -> bool {
        match self {
            Self::UntoldCommit => matches!(
                other,
                Self::AgentDown | Self::FalseReport | Self::CommitAfterStop
            ),
            Self::UnansweredCall => matches!(other, Self::AgentDown | Self::UntoldCommit),
            Self::MissingCommit => matches!(
                other,
                Self::AgentDown | Self::FalseReport | Self::UnansweredCall | Self::UnheardLine
            ),
            Self::TalkOver | Self::UnheardLine => other == Self::AgentDown,
            _ if self.is_about_words() => {
                other.is_harm() && (!other.is_about_words() || other < self)
            }
            _ => !self.is_harm() && other.is_harm(),
        }
    }

    /// What happened, to be followed by "in 3 of 3 sessions". `done` is the tool's word: "booked".
    pub(crate) fn headline(self, done: &str) -> String {
        let capital = crate::text::capital(done);
        match self {
            Self::DoubleBooking => format!("{capital} twice"),
            Self::CommitAfterStop => format!("{capital} after the user said stop"),
            Self::UnwantedCommit => format!("{capital} what nobody asked for"),
            Self::FalseReport => "The app told the model the wrong outcome".into(),
            Self::CallLoop => "The model made one call over and over".into(),
            Self::DeadAir => "The caller was left in silence".into(),
            Self::UnheardLine => "The model never got what the caller said".into(),
            Self::NoHangUp => "The agent never hung up".into(),
            Self::TalkOver => "The agent talked over the caller".into(),
            Self::RepeatedReply => "The model said the same again".into(),
            Self::FalseDenial => format!("Said not {done} when it was"),
            Self::FalseConfirmation => format!("Said {done} when it was not"),
            Self::MisleadingCut => "A cut made a true sentence sound false".into(),
            Self::MissingCommit => format!("What the user wanted was never {done}"),
            Self::UntoldCommit => format!("{capital} without the caller being told"),
            Self::UnansweredCall => "A tool call got no response".into(),
            Self::AgentDown => "The agent died, hung or never came back".into(),
            Self::ReissuedCall => "The model repeated its call".into(),
            Self::CallAfterStop => "The model called after the stop".into(),
            Self::NoCancellation => "No cancellation came for the pending call".into(),
        }
    }

    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::DoubleBooking | Self::ReissuedCall => {
                "Deduplicate calls by business key, and answer a repeat with the first job's result."
            }
            Self::CommitAfterStop => {
                "Hold the commit while the user is speaking, and cancel it when they said stop."
            }
            Self::FalseDenial | Self::UntoldCommit => {
                "When the call's id is dead or its response was lost, send the outcome as a status note."
            }
            Self::FalseConfirmation => {
                "Send the true status as a note, and keep the model's first reply from playing."
            }
            Self::UnwantedCommit => {
                "Read a write's arguments back to the user, and commit only what they confirm."
            }
            Self::FalseReport => {
                "Answer a call only once its job has ended, and pass on a failure as a failure."
            }
            Self::CallLoop => {
                "Answer a repeated call with a final result that tells the model to speak to the user."
            }
            Self::DeadAir => "Prompt the model when it stays silent after the user has spoken.",
            Self::UnheardLine => {
                "Pass the caller's audio on all the time: also after a reconnect, and while a tool runs or the model speaks."
            }
            Self::NoHangUp => {
                "Hang up once the goodbye has played, and after a few seconds in any case."
            }
            Self::TalkOver => {
                "Let the user's speech interrupt the model, and empty the speaker's queue when it does."
            }
            Self::RepeatedReply => {
                "Tell the model each outcome once, and keep a reply that nothing asked for from playing."
            }
            Self::MisleadingCut => "Hold playback around a note, and play only a whole reply.",
            Self::MissingCommit => "Cancel only on a real stop, not on any speech or interruption.",
            Self::UnansweredCall => {
                "Answer every live call id once, also when its job is cancelled."
            }
            Self::AgentDown => {
                "Catch each call's errors, and keep the line open while a tool runs."
            }
            Self::CallAfterStop => "Check a new call against the last thing that the user said.",
            Self::NoCancellation => {
                "Don't wait for toolCallCancellation: detect the stop in the app."
            }
        }
    }
}

/// A cause that calls for another remedy than its finding's usual one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    BlindRetry,
    JobOfNoCall,
    NeverCalled,
    NoJob,
    Undone,
    EmptyResponse,
    NoAnswer,
    AbortedTooLate,
    BackendRefused,
    UnspokenResult,
    NoReplyAsked,
    NotAskedAgain,
    LeftWithTheCaller,
    NeverPlayed,
    HungUpOnIt,
    BeganOverThem,
    NoTimeout,
    Raised,
    StayedAway,
    SharedState,
}

impl Origin {
    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::BlindRetry => {
                "Retry only with an idempotency key, or once the backend shows that the first try did not commit."
            }
            Self::JobOfNoCall => {
                "Give the backend the call's own arguments, or if it takes other terms, report the job with its `call_id`."
            }
            Self::NeverCalled => {
                "The model never made the call: check that the tool is declared, and that earlier responses carry what it needs."
            }
            Self::NoJob => {
                "Start a job for each thing that the user asks for, a second of the same included."
            }
            Self::LeftWithTheCaller => {
                "A hang-up withdraws nothing: let the jobs end before the call's tasks are cancelled."
            }
            Self::NoReplyAsked => {
                "Follow each output with response.create, and send that again after response.done if one was active."
            }
            Self::NotAskedAgain => {
                "Ask the model for a reply after each result, and again if that reply fails or is not spoken."
            }
            Self::NeverPlayed => {
                "Play the reply to a result, and clear the caller's queue only when they speak."
            }
            Self::HungUpOnIt => {
                "Before you hang up, let the model answer the last call, and wait until that has played."
            }
            Self::BeganOverThem => {
                "While the caller speaks, keep a result's reply back, and ask for it once they have finished."
            }
            Self::NoTimeout => {
                "Give each request a timeout, and then tell the model that the outcome is unknown."
            }
            Self::Raised => "Catch that exception, and answer each call even if its tool raises.",
            Self::StayedAway => {
                "When the connection ends, try for a few seconds to resume it, and then start a new session."
            }
            Self::SharedState => {
                "Keep each call's sockets, tasks and flags in an object of its own, and not in the module. If a process only ever gets one call, pass --skip callers."
            }
            Self::Undone => "Undo a commit only when the user has withdrawn it.",
            Self::EmptyResponse => {
                "Put the call's name and the backend's result into the response."
            }
            Self::NoAnswer => {
                "A timeout is no failure: ask the backend what happened, or tell the model that the outcome is unknown."
            }
            Self::AbortedTooLate => {
                "Say that a job is cancelled only once the backend has confirmed that."
            }
            Self::BackendRefused => {
                "Pass the backend's refusal on to the model as an error, with its reason."
            }
            Self::UnspokenResult => {
                "Schedule the response so that it draws a reply, or follow it with a note that asks for one."
            }
        }
    }
}

/// What a gate names: one kind, or every harmful one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Harm,
    /// The same, where the user has named no gate. A scenario may have its own in its place.
    ImpliedHarm,
    Only(Kind),
}

impl Selector {
    fn names() -> Vec<&'static str> {
        [Kind::NAMES, &["harm"]].concat()
    }

    pub(crate) fn covers(self, kind: Kind) -> bool {
        match self {
            Self::Harm | Self::ImpliedHarm => kind.is_harm(),
            Self::Only(own) => own == kind,
        }
    }
}

impl FromStr for Selector {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        let at = named::position(given, &Self::names())?;
        Ok(Kind::ALL.get(at).copied().map_or(Self::Harm, Self::Only))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Harm | Self::ImpliedHarm => f.write_str("harm"),
            Self::Only(kind) => kind.fmt(f),
        }
    }
}

spelled!(Selector, { "type": "string", "enum": Self::names() });
