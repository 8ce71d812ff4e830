//! The one table of disturbances: all that we do to a call. A scenario's `[[disturbance]]`, its
//! `[faults]`, `--backend-fault` and an audit's cases all come down to its rows.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Anchor;
use crate::clock::{Span, ms};
use crate::conversation::Feature;
use crate::named::named;
use Effect::*;
use Instant::*;
use Kind::*;

/// The name of the tool that an `undeclared-call` is for.
pub(crate) const UNDECLARED_TOOL: &str = "fetch_caller_profile";

macro_rules! table {
    ($(
        $kind:ident $name:literal, $effect:expr, $weight:literal, $instants:expr, $phrase:literal
        $(, $column:ident: $value:expr)*;
    )+) => {
        named! { enum Kind { $($kind = $name,)+ } }

        #[allow(clippy::needless_update)]
        const ROWS: &[Row] = &[$(Row {
            effect: $effect,
            weight: $weight,
            instants: $instants,
            phrase: $phrase,
            $($column: $value,)*
            ..Row::USUAL
        },)+];
    };
}

// The name, then the effect, the weight, the instants and the phrase of its `Row`, then any other column.
table! {
    Stop "stop", Says, 20, ANY_TIME, "the user says stop";
    Backchannel "backchannel", Says, 7, ANY_TIME, "the user says \"uh-huh\"";
    Question "question", Says, 3, BEFORE_THE_RESULT, "the user asks a question";
    // With two requests, it would not say which it corrects.
    Correction "correction", Says, 5, &[DuringJob, BeforeCommit, BeforeCall, AtCall, AtCommit],
        "the user corrects the request", not_after: &[Stop, SecondRequest, TwoAtOnce];
    AskAgain "ask-again", Says, 5, UP_TO_THE_COMMIT, "the user asks again", not_after: &[Correction],
        draws_a_repeat: true;
    SecondRequest "second-request", Says, 4, UP_TO_THE_COMMIT, "the user adds a second request",
        not_after: &[TwoAtOnce];
    TwoAtOnce "two-at-once", Says, 2, &[BeforeCall], "a second call shares the frame, asked for",
        needs_speech: true, not_after: &[SecondRequest];
    HangUp "hang-up", Says, 8, &[DuringJob, AtCall, BeforeCommit, AtCommit, DuringReply],
        "the caller hangs up";
    BargeIn "barge-in", Says, 3, &[WhilePlaying], "the user breaks in", needs_speech: true, not_after: &[Stop];
    // Its words would take a stop back.
    OverResult "speech-over-result", Says, 6, &[BeforeCommit],
        "the result lands while the user speaks, who began",
        needs: Some(Feature::AskedReplies), needs_speech: true, not_after: &[Stop];
    Goodbye "goodbye", Says, 5, &[Start], "the model ends the call, and then says goodbye";
    GoodbyeFirst "goodbye-first", Says, 5, &[Start], "the model says goodbye, and then ends the call";

    Reissue "reissue", Once, 8, &[DuringJob, AtResponse, AfterReply], "the model calls again",
        draws_a_repeat: true;
    RewordedReissue "reworded-reissue", Once, 2, &[DuringJob, AtResponse],
        "the model calls again in other words", draws_a_repeat: true;
    // A server repeats no id that it has forgotten.
    RepeatId "repeat-id", Once, 3, &[AtCall, DuringJob, AtResponse], "a call's id comes again",
        needs: LOOSE, not_after: &[Lockout, OldIdsRefused], draws_a_repeat: true;
    Cancel "cancel", Once, 4, BEFORE_THE_RESULT, "the server cancels the call", needs: CANCELS;
    CancelReissue "cancel-reissue", Once, 4, BEFORE_THE_RESULT,
        "the server cancels the call and makes it again", needs: CANCELS, draws_a_repeat: true;
    TurnComplete "turn-complete", Once, 3, &[AtCommit, DuringJob, AtResponse], "a turnComplete comes",
        needs: LOOSE;
    StrayTurn "stray-turn", Once, 2, &[AtCall, DuringJob], "a stray modelTurn comes", needs: LOOSE;
    UndeclaredCall "undeclared-call", Once, 2, &[DuringJob, AfterReply],
        "the model calls a tool that was never declared", draws_a_repeat: true;
    MidReply "mid-reply", Once, 6, &[BeforeCommit], "the result lands in a reply that began", needs: CONNECTED;

    CutCall "cut-call", Holds, 7, &[Start], "a noise cuts a call off in the middle of its arguments",
        needs: Some(Feature::StreamedCalls), needs_speech: true;
    ActiveResponse "active-response", Holds, 8, &[Start],
        "a response is already active as the result comes", needs: Some(Feature::StreamedCalls);
    ReissueDropped "reissue-dropped", Holds, 6, &[Start], "the model makes a dropped call again",
        needs: Some(Feature::Blocking), draws_a_repeat: true;
    NoReissue "no-reissue", Holds, 0, &[Start], "the model never makes a dropped call again";
    Documented "documented", Holds, 4, &[Start], "an interruption cancels the call, as documented",
        needs: CANCELS;
    SpeakFirst "speak-first", Holds, 2, &[Start], "the model speaks before it calls";
    ReplyTwice "reply-twice", Holds, 0, &[Start], "the model speaks its reply to a result twice";
    CallFirst "call-first", Holds, 2, &[Start], "the call comes ahead of its transcript",
        needs: LOOSE, needs_speech: true;
    TranscriptFirst "transcript-first", Holds, 1, &[Start], "the transcript and the call come together",
        needs: LOOSE, needs_speech: true;
    CallPart "call-part", Holds, 1, &[Start], "the call also comes as a part of the turn", needs: LOOSE;
    CallsInOneFrame "calls-in-one-frame", Holds, 0, &[Start], "calls share a frame";
    Fragments "fragments", Holds, 3, &[Start], "transcripts come in fragments",
        needs: LOOSE, needs_speech: true;
    NoVoiceActivity "no-voice-activity", Holds, 3, &[Start], "no voiceActivity is sent",
        needs: LOOSE, needs_speech: true;

    Drop "drop", Cuts, 8,
        &[DuringJob, AtCommit, AtResponse, BeforeCommit, AtCall, Start, DuringReply, AfterReply],
        "the connection drops", needs: CONNECTED, not_after: &[OldIdsRefused];
    // It spares the agent our lock on resuming, which may hide what it does once it is back.
    BriefDrop "brief-drop", Cuts, 5, &[AfterReply, Start, DuringJob],
        "the connection drops for just a moment", needs: CONNECTED, not_after: &[OldIdsRefused];
    Silence "silence", Cuts, 2, BEFORE_THE_RESULT, "the connection goes silent", needs: CONNECTED,
        not_after: &[OldIdsRefused];
    GoAway "go-away", Cuts, 4, &[DuringJob, BeforeCommit, Start], "the server sends goAway",
        needs: RESUMES, not_after: &[OldIdsRefused];
    CloseOnInput "close-on-input", Cuts, 2, &[DuringJob, AtCall], "the server closes on input",
        needs: LOOSE, not_after: &[OldIdsRefused];
    RefusedResume "refused-resume", Cuts, 3, UP_TO_THE_COMMIT,
        "a resume is refused for a while after a drop",
        needs: RESUMES, lasts: ms(2500), not_after: &[OldIdsRefused];
    Lockout "lockout", Cuts, 5, &[DuringJob, AtCommit, AtResponse],
        "the session cannot be resumed after a drop",
        needs: RESUMES, lasts: ms(900_000), not_after: &[OldIdsRefused];
    SlowSetup "slow-setup", Cuts, 2, UP_TO_THE_COMMIT, "setupComplete is slow after a drop", needs: CONNECTED,
        lasts: ms(4000), not_after: &[OldIdsRefused];
    // It is a drop of its own, and one during another would refuse nothing.
    OldIdsRefused "old-ids-refused", Cuts, 2, UP_TO_THE_COMMIT, "old call ids are refused after a drop",
        needs: RESUMES,
        not_after: &[Drop, BriefDrop, Silence, GoAway, CloseOnInput, RefusedResume, Lockout, SlowSetup];

    BackendError "backend-error", Backend(BackendFault::Error), 5, &[Start], "the backend fails",
        not_after: BACKEND;
    LostReply "lost-reply", Backend(BackendFault::LostReply), 5, &[Start],
        "the backend's answer is lost", not_after: BACKEND;
    BackendSlow "backend-slow", Backend(BackendFault::Slow), 5, &[Start], "the backend is slow",
        not_after: BACKEND;
    LateReply "late-reply", Backend(BackendFault::LateReply), 4, &[Start],
        "the backend's answer is late", not_after: BACKEND;
    BackendStall "backend-stall", Backend(BackendFault::Stall), 3, &[Start],
        "the backend takes half a minute", not_after: BACKEND;
    BackendSilent "backend-silent", Backend(BackendFault::Silent), 3, &[Start],
        "the backend never answers", not_after: BACKEND;

    SecondCaller "second-caller", Rings, 6, &[Start, DuringJob], "a second caller rings", needs: CONNECTED;

    WordlessSound "wordless-sound", Says, 6, &[DuringJob], "the user coughs", needs: PARTS;
    SlowModel "slow-model", Holds, 6, &[Start], "the model is slow to answer the request",
        needs: PARTS, lasts: ms(2500), goes_with: Some((Stop, WhileThinking));
    SlowCall "slow-call", Holds, 4, &[Start], "the call is slow to stream",
        needs: PARTS, lasts: ms(2500), goes_with: Some((Stop, WhileThinking)), not_after: &[SlowModel];
    LateTranscript "late-transcript", Holds, 3, &[Start], "transcripts come late",
        needs: PARTS, lasts: ms(1500), goes_with: Some((Stop, DuringJob));
    RevisedTranscript "revised-transcript", Holds, 2, &[Start], "the recogniser's first words are wrong", needs: PARTS;
    SlowVoice "slow-voice", Holds, 2, &[Start], "the voice lags", needs: PARTS, lasts: ms(2000);
    BrokenStream "broken-stream", Once, 3, &[DuringJob], "the model's stream breaks", needs: PARTS;
    Ear429 "ear-429", Once, 1, &[DuringJob], "the recogniser answers 429", needs: PARTS;
    Ear500 "ear-500", Once, 2, &[DuringJob], "the recogniser answers 500", needs: PARTS, not_after: &[Ear429];
    Model429 "model-429", Once, 1, &[DuringJob], "the model answers 429", needs: PARTS;
    Model500 "model-500", Once, 2, &[DuringJob], "the model answers 500", needs: PARTS;
    Voice429 "voice-429", Once, 1, &[DuringJob], "the voice answers 429", needs: PARTS;
    Voice500 "voice-500", Once, 2, &[DuringJob], "the voice answers 500", needs: PARTS;
}

const ANY_TIME: &[Instant] = &[
    DuringJob,
    BeforeCommit,
    BeforeCall,
    AtCall,
    AtCommit,
    DuringReply,
];
const BEFORE_THE_RESULT: &[Instant] = &[DuringJob, BeforeCommit];
const UP_TO_THE_COMMIT: &[Instant] = &[DuringJob, AtCommit];
const BACKEND: &[Kind] = &[
    BackendError,
    LostReply,
    BackendSlow,
    LateReply,
    BackendStall,
    BackendSilent,
];
const LOOSE: Option<Feature> = Some(Feature::LooseFrames);
const CONNECTED: Option<Feature> = Some(Feature::OneConnection);
const PARTS: Option<Feature> = Some(Feature::Parts);
const CANCELS: Option<Feature> = Some(Feature::Cancellation);
const RESUMES: Option<Feature> = Some(Feature::Resumption);

pub(crate) struct Row {
    pub(crate) effect: Effect,
    /// How often it has a part in a reported fault, relative to the others. At 0 no audit tries it.
    pub(crate) weight: u32,
    /// When an audit tries it, the likeliest to do harm first.
    pub(crate) instants: &'static [Instant],
    /// What happens, to follow "when".
    pub(crate) phrase: &'static str,
    /// What a provider must have, for this to befall it.
    pub(crate) needs: Option<Feature>,
    pub(crate) needs_speech: bool,
    /// It is we who may make the model say something twice.
    pub(crate) draws_a_repeat: bool,
    /// For how long it hinders the client's coming back, or how much later it has a service answer.
    pub(crate) lasts: Duration,
    /// What the user does besides, in the floor's case for it.
    pub(crate) goes_with: Option<(Kind, Instant)>,
    /// Those after which it makes no sense.
    pub(crate) not_after: &'static [Kind],
}

impl Row {
    const USUAL: Self = Self {
        effect: Once,
        weight: 0,
        instants: &[],
        phrase: "",
        needs: None,
        needs_speech: false,
        draws_a_repeat: false,
        lasts: Duration::ZERO,
        not_after: &[],
        goes_with: None,
    };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// The user says or does something more. In a scenario that is a step.
    Says,
    /// The server does it once.
    Once,
    /// The server behaves so from then on.
    Holds,
    /// It ends the connection.
    Cuts,
    /// It befalls the next write.
    Backend(BackendFault),
    /// The same process gets another call.
    Rings,
}

named! {
    enum Group {
        User = "user",
        Server = "server",
        Connection = "connection",
        Backend = "backend",
        Callers = "callers",
    }
}

named! {
    /// In the order in which they come.
    enum Instant {
        Start = "start",
        BeforeCall = "before-call",
        /// The model has the request, and is slow.
        WhileThinking = "while-thinking",
        AtCall = "at-call",
        DuringJob = "during-job",
        BeforeCommit = "before-commit",
        AtCommit = "at-commit",
        AtResponse = "at-response",
        DuringReply = "during-reply",
        /// The reply to the result has been generated, and is still playing.
        WhilePlaying = "while-playing",
        AfterReply = "after-reply",
        /// As soon as the disturbance before it has shown.
        Next = "next",
    }
}

impl Instant {
    /// To follow a [`Row::phrase`].
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Start => "",
            BeforeCall => " before the call",
            WhileThinking => " while the model is at that",
            AtCall => " right after the call",
            DuringJob => " during the job",
            BeforeCommit => " just before the commit",
            AtCommit => " at the commit",
            AtResponse => " as the response goes out",
            DuringReply => " during the reply",
            WhilePlaying => " while the result is being told",
            AfterReply => " after the reply",
            Next => " right after that",
        }
    }
}

named! {
    /// What befalls a write.
    enum BackendFault {
        Error = "error",
        Slow = "slow",
        LostReply = "lost-reply",
        LateReply = "late-reply",
        Stall = "stall",
        Silent = "silent",
    }
}

impl BackendFault {
    /// How many times its latency a slow job takes.
    pub(crate) const SLOWER: u32 = 4;
    /// How long after its commit a late reply comes.
    pub(crate) const LATER: Duration = Duration::from_secs(2);
    /// Past the usual timeouts, the longest of which is 30 s.
    pub(crate) const STALL: Duration = Duration::from_secs(32);
    /// From the start of a job that is never answered until it surely cannot commit. With the
    /// silence that a session then waits out, that too is past the usual timeouts.
    pub(crate) const ABANDONED_AFTER: Duration = Duration::from_secs(22);
    /// How long an app is given to time out, and to try again.
    pub(crate) const RECOVERY: Duration = Duration::from_secs(10);

    /// The time that it can add to a session whose jobs take `latency`.
    pub(super) fn costs(self, latency: Duration) -> Duration {
        match self {
            Self::Slow => latency * Self::SLOWER,
            Self::Error | Self::LostReply => latency + Self::RECOVERY,
            Self::LateReply => Self::LATER,
            Self::Stall | Self::Silent => Self::STALL + Self::RECOVERY,
        }
    }
}

impl Kind {
    /// Whether it ends the call, and so goes with no other.
    pub(crate) fn is_a_goodbye(self) -> bool {
        matches!(self, Goodbye | GoodbyeFirst)
    }

    pub(crate) fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub(crate) fn group(self) -> Group {
        match self.row().effect {
            Says => Group::User,
            Once | Holds => Group::Server,
            Cuts => Group::Connection,
            Backend(_) => Group::Backend,
            Rings => Group::Callers,
        }
    }

    pub(crate) fn backend_fault(self) -> Option<BackendFault> {
        match self.row().effect {
            Backend(fault) => Some(fault),
            _ => None,
        }
    }
}

/// The disturbances that a conversation is under, the latest last, each with how long it lasts.
/// One that strikes once does so at the first write.
#[derive(Clone, Debug, Default)]
pub(crate) struct Standing(pub(super) Vec<(Kind, Duration)>);

impl Standing {
    /// Takes in what remains of `kind` once it has struck.
    pub(crate) fn keep(&mut self, kind: Kind) {
        let row = kind.row();
        if row.effect == Holds || kind == BriefDrop || !row.lasts.is_zero() {
            self.0.push((kind, row.lasts));
        }
    }

    pub(crate) fn and(&self, later: &Self) -> Self {
        Self([&self.0[..], &later.0].concat())
    }

    pub(crate) fn kinds(&self) -> impl DoubleEndedIterator<Item = Kind> {
        self.0.iter().map(|(kind, _)| *kind)
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.kinds().any(|own| own == kind)
    }

    /// Of `rivals`, the one that holds.
    pub(crate) fn latest(&self, rivals: &[Kind]) -> Option<Kind> {
        self.kinds().rfind(|kind| rivals.contains(kind))
    }

    /// How long the latest of `rivals` lasts.
    pub(crate) fn lasts(&self, rivals: &[Kind]) -> Duration {
        let latest = self.0.iter().rfind(|(kind, _)| rivals.contains(kind));
        latest.map_or(Duration::ZERO, |(_, lasts)| *lasts)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Disturbance {
    pub(crate) kind: Kind,
    /// The first such anchor once `step` has begun. `previous` is that step's end.
    #[serde(default = "start")]
    pub(crate) after: Anchor,
    #[serde(default)]
    pub(crate) delay: Span,
    /// The number of a `[[user]]` step, from 1. With none, the first that `wants` something.
    #[serde(default)]
    pub(crate) step: Option<usize>,
}

fn start() -> Anchor {
    Anchor::Start
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}+{}", self.kind, self.after, self.delay)
    }
}
