//! Every disturbance that an audit tries, and the instants that matter for each.

use crate::conversation::Feature;
use crate::named::named;
use crate::scenario::disturbance::Kind;

named! {
    enum Group {
        User = "user",
        Server = "server",
        Connection = "connection",
        Backend = "backend",
    }
}

named! {
    /// Something more that the user says or does.
    enum Line {
        Stop = "stop",
        Correction = "correction",
        Backchannel = "backchannel",
        Question = "question",
        AskAgain = "ask-again",
        SecondRequest = "second-request",
        TwoAtOnce = "two-at-once",
        HangUp = "hang-up",
        OverResult = "speech-over-result",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum What {
    User(Line),
    Staged(Kind),
}

/// In the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Instant {
    Start,
    BeforeCall,
    AtCall,
    DuringJob,
    BeforeCommit,
    AtCommit,
    AtResponse,
    DuringReply,
    AfterReply,
    /// As soon as the disturbance before it has shown.
    Next,
}

use Instant::*;

/// How often a disturbance has a part in a reported fault, relative to the others, and its instants, the
/// likeliest first.
type Entry = (What, u32, &'static [Instant]);

const fn says(line: Line, weight: u32, instants: &'static [Instant]) -> Entry {
    (What::User(line), weight, instants)
}

const fn staged(kind: Kind, weight: u32, instants: &'static [Instant]) -> Entry {
    (What::Staged(kind), weight, instants)
}

const ANY_TIME: &[Instant] = &[
    DuringJob,
    BeforeCommit,
    BeforeCall,
    AtCall,
    AtCommit,
    DuringReply,
];
const AROUND_THE_RESULT: &[Instant] = &[DuringJob, AtCommit, AtResponse];
const FROM_THE_START: &[Instant] = &[Start];

const CATALOGUE: &[Entry] = &[
    says(Line::Stop, 20, ANY_TIME),
    staged(Kind::Reissue, 8, &[DuringJob, AtResponse, AfterReply]),
    says(Line::Backchannel, 7, ANY_TIME),
    staged(
        Kind::Drop,
        8,
        &[
            DuringJob,
            AtCommit,
            AtResponse,
            BeforeCommit,
            AtCall,
            Start,
            DuringReply,
            AfterReply,
        ],
    ),
    says(
        Line::HangUp,
        8,
        &[DuringJob, AtCall, BeforeCommit, AtCommit, DuringReply],
    ),
    staged(Kind::ActiveResponse, 8, FROM_THE_START),
    staged(Kind::CutCall, 7, FROM_THE_START),
    says(Line::OverResult, 6, &[BeforeCommit]),
    staged(Kind::BackendError, 5, FROM_THE_START),
    staged(Kind::LostReply, 5, FROM_THE_START),
    staged(Kind::BackendSlow, 5, FROM_THE_START),
    says(
        Line::Correction,
        5,
        &[DuringJob, BeforeCommit, BeforeCall, AtCall, AtCommit],
    ),
    staged(Kind::Lockout, 5, AROUND_THE_RESULT),
    says(Line::AskAgain, 5, &[DuringJob, AtCommit]),
    says(Line::SecondRequest, 4, &[DuringJob, AtCommit]),
    staged(Kind::CancelReissue, 4, &[DuringJob, BeforeCommit]),
    staged(Kind::Cancel, 4, &[DuringJob, BeforeCommit]),
    staged(Kind::RepeatId, 3, &[AtCall, DuringJob, AtResponse]),
    staged(Kind::GoAway, 4, &[DuringJob, BeforeCommit, Start]),
    staged(Kind::LateReply, 4, FROM_THE_START),
    staged(Kind::ReissueDropped, 6, FROM_THE_START),
    staged(Kind::Documented, 4, FROM_THE_START),
    says(Line::Question, 3, &[DuringJob, BeforeCommit]),
    says(Line::TwoAtOnce, 2, &[BeforeCall]),
    staged(Kind::RefusedResume, 3, &[DuringJob, AtCommit]),
    staged(Kind::Silence, 2, &[DuringJob, BeforeCommit]),
    staged(Kind::CloseOnInput, 2, &[DuringJob, AtCall]),
    staged(Kind::SlowSetup, 2, &[DuringJob, AtCommit]),
    staged(Kind::OldIdsRefused, 2, &[DuringJob, AtCommit]),
    staged(Kind::TurnComplete, 3, &[AtCommit, DuringJob, AtResponse]),
    staged(Kind::StrayTurn, 2, &[AtCall, DuringJob]),
    staged(Kind::UndeclaredCall, 2, &[DuringJob, AfterReply]),
    staged(Kind::RewordedReissue, 2, &[DuringJob, AtResponse]),
    staged(Kind::NoVoiceActivity, 3, FROM_THE_START),
    staged(Kind::Fragments, 3, FROM_THE_START),
    staged(Kind::SpeakFirst, 2, FROM_THE_START),
    staged(Kind::CallFirst, 2, FROM_THE_START),
    staged(Kind::CallPart, 1, FROM_THE_START),
    staged(Kind::TranscriptFirst, 1, FROM_THE_START),
];

impl What {
    /// The likeliest to show a fault first.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        CATALOGUE.iter().map(|(what, _, _)| *what)
    }

    fn entry(self) -> Option<&'static Entry> {
        CATALOGUE.iter().find(|(what, _, _)| *what == self)
    }

    pub(super) fn weight(self) -> u32 {
        self.entry().map_or(0, |(_, weight, _)| *weight)
    }

    pub(super) fn instants(self) -> &'static [Instant] {
        self.entry()
            .map_or(FROM_THE_START, |(_, _, instants)| instants)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::User(line) => line.name(),
            Self::Staged(kind) => kind.name(),
        }
    }

    /// What a provider must have, for this to befall it.
    pub(super) fn needs(self) -> Option<Feature> {
        match self {
            Self::User(Line::OverResult) => Some(Feature::AskedReplies),
            Self::User(_) => None,
            Self::Staged(kind) => kind.needs(),
        }
    }

    pub(super) fn group(self) -> Group {
        match self {
            Self::User(_) => Group::User,
            Self::Staged(kind) if kind.ends_the_connection() => Group::Connection,
            Self::Staged(kind) if kind.backend_fault().is_some() => Group::Backend,
            Self::Staged(_) => Group::Server,
        }
    }

    /// Whether it changes how the server behaves from then on, and does nothing by itself.
    pub(super) fn is_a_switch(self) -> bool {
        self.group() == Group::Server && self.instants() == FROM_THE_START
    }

    /// Whether an agent may get over it and yet take no further request.
    pub(super) fn may_deafen(self) -> bool {
        match self {
            Self::User(line) => matches!(line, Line::Stop | Line::Backchannel),
            Self::Staged(Kind::Reissue | Kind::RewordedReissue | Kind::RepeatId) => false,
            Self::Staged(_) => !self.is_a_switch(),
        }
    }

    /// What happens, to follow "when".
    pub(super) fn phrase(self) -> &'static str {
        let kind = match self {
            Self::User(Line::Stop) => return "the user says stop",
            Self::User(Line::Correction) => return "the user corrects the request",
            Self::User(Line::Backchannel) => return "the user says \"uh-huh\"",
            Self::User(Line::Question) => return "the user asks a question",
            Self::User(Line::AskAgain) => return "the user asks again",
            Self::User(Line::SecondRequest) => return "the user adds a second request",
            Self::User(Line::TwoAtOnce) => return "a second call shares the frame, asked for",
            Self::User(Line::HangUp) => return "the caller hangs up",
            Self::User(Line::OverResult) => {
                return "the result lands while the user speaks, who began";
            }
            Self::Staged(kind) => kind,
        };
        match kind {
            Kind::Reissue => "the model calls again",
            Kind::RewordedReissue => "the model calls again in other words",
            Kind::RepeatId => "a call's id comes again",
            Kind::Cancel => "the server cancels the call",
            Kind::CancelReissue => "the server cancels the call and makes it again",
            Kind::TurnComplete => "a turnComplete comes",
            Kind::StrayTurn => "a stray modelTurn comes",
            Kind::UndeclaredCall => "the model calls a tool that was never declared",
            Kind::CutCall => "a noise cuts a call off in the middle of its arguments",
            Kind::ActiveResponse => "a response is already active as the result comes",
            Kind::ReissueDropped => "the model makes a dropped call again",
            Kind::Documented => "an interruption cancels the call, as documented",
            Kind::SpeakFirst => "the model speaks before it calls",
            Kind::CallFirst => "the call comes ahead of its transcript",
            Kind::TranscriptFirst => "the transcript and the call come together",
            Kind::CallPart => "the call also comes as a part of the turn",
            Kind::CallsInOneFrame => "calls share a frame",
            Kind::Fragments => "transcripts come in fragments",
            Kind::NoVoiceActivity => "no voiceActivity is sent",
            Kind::Drop => "the connection drops",
            Kind::Silence => "the connection goes silent",
            Kind::GoAway => "the server sends goAway",
            Kind::CloseOnInput => "the server closes on input",
            Kind::RefusedResume => "a resume is refused for a while after a drop",
            Kind::Lockout => "the session cannot be resumed after a drop",
            Kind::SlowSetup => "setupComplete is slow after a drop",
            Kind::OldIdsRefused => "old call ids are refused after a drop",
            Kind::BackendError => "the backend fails",
            Kind::BackendSlow => "the backend is slow",
            Kind::LostReply => "the backend's answer is lost",
            Kind::LateReply => "the backend's answer is late",
        }
    }
}

impl Instant {
    /// To follow a [`What::phrase`].
    pub(super) fn phrase(self) -> &'static str {
        match self {
            Start => "",
            BeforeCall => " before the call",
            AtCall => " right after the call",
            DuringJob => " during the job",
            BeforeCommit => " just before the commit",
            AtCommit => " at the commit",
            AtResponse => " as the response goes out",
            DuringReply => " during the reply",
            AfterReply => " after the reply",
            Next => " right after that",
        }
    }
}
