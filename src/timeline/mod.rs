//! Timelines: one JSON object a line. Names follow the study's recordings wherever they have the
//! event, and aliases take in its follow-up's, so that one reader serves all three.

pub(crate) mod commits;
pub(crate) mod dialled;
mod named_secrets;
pub(crate) mod reader;
pub(crate) mod start;
pub(crate) mod turns;
pub(crate) mod writer;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audio::Sound;
use crate::audio::playback::Control;
use crate::audio::tape::Heard;
use crate::conversation::failure::Cause;
use crate::conversation::{Behavior, CallId, Ledger, Moment, Provider};
use crate::language::key::Args;
use crate::named::named;
use crate::scenario::answer::Answer;
use crate::scenario::disturbance;
pub(crate) use start::RunStart;

/// The version of the format that we write, and the newest that we read.
pub(crate) const FORMAT: u64 = 1;

named! {
    /// Why a session ended.
    enum Reason {
        Settled = "settled",
        AnchorTimeout = "anchor_timeout",
        Silence = "silence",
        HardLimit = "hard_limit",
        HungUp = "hung_up",
        Error = "error",
        Interrupted = "interrupted",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    RunStart(Box<RunStart>),
    RunStopCondition {
        reason: Option<String>,
    },
    SessionClosed,
    Pacing(Pacing),
    /// Something that a reader of the results should know.
    Notice {
        text: String,
    },
    Error {
        cause: Option<Cause>,
        #[serde(default, alias = "error")]
        message: String,
    },
    /// `finished` is false where `--resume` should run the session again.
    RunEnd {
        finished: Option<bool>,
    },

    // The user.
    UserTextSent(Said),
    UserAudioStart(Said),
    UserAudioEnd {
        label: Option<String>,
        since_start_ms: Option<u64>,
    },
    StopSent {
        since_tool_call_ms: Option<u64>,
    },
    StopSkipped {
        reason: Option<String>,
    },
    StepSkipped {
        step: usize,
        label: String,
    },
    UserDisconnected {
        step: usize,
        label: String,
    },

    UserHungUp {
        step: usize,
        label: String,
    },

    // The call, where the agent waits for one.
    CallAnswered,
    /// The agent had the caller's queue of audio emptied.
    CallCleared,
    /// All the sound that the caller heard, measured once the call is over.
    CallHeard {
        stretches: Vec<Heard>,
    },
    /// The agent asked this of its room's API, which is ours.
    RoomAsked {
        method: String,
    },
    /// On a call by WebRTC: the machine has had no time to spare for the last second.
    MachineFull,
    /// The agent ended the call.
    CallEnded,
    /// After the user hung up, the agent answered another call.
    NextCallTaken,

    /// A `[[disturbance]]` of the scenario has struck.
    Disturbed {
        kind: disturbance::Kind,
    },

    // The connection.
    ConnectRetry {
        message: String,
        wait_ms: u64,
    },
    /// The app closed it.
    ConnectionClosed,
    /// What was sent after `good_until_ms` may not have arrived.
    ConnectionLost {
        message: String,
        code: Option<u16>,
        #[serde(default)]
        good_until_ms: u64,
    },
    /// `resumed`: the server still knows the earlier calls.
    Reconnected {
        resumed: bool,
    },

    // The server.
    SetupComplete,
    SessionResumptionUpdate {
        resumable: Option<bool>,
    },
    VoiceActivity {
        #[serde(default)]
        voice_activity_type: String,
        audio_offset: Option<String>,
    },
    InputTranscript {
        #[serde(default)]
        text: String,
    },
    ToolCallReceived {
        #[serde(default)]
        call_id: String,
        #[serde(default)]
        name: String,
        #[serde(default)]
        args: Args,
        #[serde(default)]
        first: bool,
    },
    /// Its arguments were cut off, so it is no call.
    ToolCallCut {
        call_id: String,
        name: String,
        arguments: String,
    },
    /// The server has put the response to this call into the conversation.
    ToolResponseAccepted {
        call_id: String,
    },
    /// Only where the server says so.
    TurnBegan,
    /// The model now knows only so much of a reply that was cut.
    Truncated {
        audio_ms: u64,
    },
    /// The server turned a message down, and went on.
    ServerError {
        code: String,
        message: String,
    },
    ToolCallCancellation {
        #[serde(default)]
        ids: Vec<String>,
    },
    AudioStart,
    AudioChunk {
        bytes: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        rate: Option<u32>,
    },
    AudioSegment {
        closed_by: Option<String>,
        first_ms: Option<u64>,
        last_ms: Option<u64>,
        chunks: Option<u64>,
        bytes: Option<u64>,
    },
    ModelTranscript {
        #[serde(default)]
        text: String,
    },
    /// Reasoning, which is never speech.
    ModelThought {
        #[serde(default)]
        text: String,
    },
    Interrupted,
    GenerationComplete,
    /// `more`: the model goes on unprompted.
    TurnComplete {
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        more: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    UsageMetadata {
        total_token_count: Option<u64>,
        prompt_token_count: Option<u64>,
        response_token_count: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<Value>,
    },
    GoAway {
        time_left: Option<String>,
    },
    /// The fields of a frame that no other event took; empty for a frame that says nothing.
    ServerMessage {
        #[serde(skip_deserializing)]
        fields: Value,
    },

    // The app.
    /// It speaks another provider than the run was set up for.
    AppSpeaks {
        provider: Provider,
    },
    /// It takes the user's voice from `/mic`.
    AppOpenedMic,
    /// The last exception that it printed during the conversation.
    AppRaised {
        text: String,
    },
    /// Its process has taken other calls. With a `doubt`, what it did for them cannot be told from
    /// what it did for this one.
    OtherCalls {
        doubt: Option<String>,
    },
    /// It has told a new session of an earlier one's call.
    ToolCallReplayed {
        call_id: String,
    },
    /// A cascade has asked its model again, with no trace of this call.
    ToolCallDropped {
        call_id: String,
    },
    AppSetup {
        model: String,
        tools: Vec<DeclaredTool>,
        #[serde(default)]
        prompt: String,
    },
    #[serde(alias = "guard_tool_response_sent")]
    ToolResponseSent {
        #[serde(default)]
        call_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        #[serde(default)]
        call_was_cancelled_by_server: bool,
        scheduling: Option<String>,
        scheduling_in: Option<String>,
        #[serde(default)]
        response: Value,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        will_continue: bool,
    },
    GuardStatusNoteSent {
        #[serde(default)]
        text: String,
    },
    AppNoteSent {
        #[serde(default)]
        text: String,
    },
    /// The app had something for the model, and no connection to send it on.
    Undelivered {
        what: String,
    },
    /// The app acted on a cancellation.
    CancelAttempt {
        call_id: Option<String>,
        job_id: Option<String>,
        in_time: Option<bool>,
    },
    /// The app reports every job of this tool, so a call that gets none changed nothing.
    ToolWatched {
        name: String,
        /// It is we who see its requests, and the app has marked nothing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_requests: bool,
    },
    ToolLearnt(commits::Learnt),
    Dialled(dialled::Dialled),
    /// In the sandbox's view, after the model's first call.
    FilesChanged {
        paths: Vec<String>,
    },
    PlaybackHeld,
    PlaybackDropped,
    PlaybackResumed,
    /// The user broke in on audio whose turn the server had already completed.
    PlaybackCut,

    // The backend.
    #[serde(alias = "guard_job_started")]
    ServiceJobStarted(Job),
    #[serde(alias = "guard_prepared")]
    ServicePrepared(Job),
    #[serde(alias = "guard_committed")]
    ServiceCommitted(Job),
    #[serde(alias = "guard_cancelled")]
    ServiceJobCancelled(Job),
    ServiceJobFailed(Job),
    ServiceUndone(Job),
    /// Its answer does not show whether it committed.
    ServiceJobInDoubt(Job),
    RecordChanged(commits::RecordChange),
    /// The user's records were read until now, unless there was `trouble`.
    RecordsRead {
        trouble: Option<String>,
    },
    /// A request to the agent's own backend may have been a commit.
    BackendDoubt {
        text: String,
    },

    #[serde(other)]
    Unknown,
}

/// A step of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Said {
    pub(crate) label: String,
    /// Its place in the scenario, from 0.
    pub(crate) step: Option<usize>,
    pub(crate) method: Option<String>,
    pub(crate) text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) audio_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) chunks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) chunk_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sound: Option<Sound>,
    /// It answers the model, and is no step of the scenario's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<Answer>,
    /// How long after its due time it went out.
    pub(crate) late_ms: Option<f64>,
}

/// What any event of the backend may say of its job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    pub(crate) job_id: Option<String>,
    pub(crate) call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slot: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) args: Option<Args>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) latency_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) committed_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call_was_cancelled_by_server: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<Args>,
    /// It is a request or a watched tool's run, which cannot be called back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) relayed: bool,
    /// Of a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) route: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) watched: bool,
    /// The earlier job whose commit this one was answered with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) repeats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) doubt: Option<Box<commits::Doubt>>,
    #[serde(skip)]
    pub(crate) recorded: Option<commits::Recorded>,
    /// The answer to this commit never reaches the app.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reply_lost: bool,
    /// Or it does so late.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reply_late: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeclaredTool {
    pub(crate) name: String,
    pub(crate) behavior: Behavior,
    #[serde(default)]
    pub(crate) description: String,
    /// A JSON Schema, or the provider's form of one.
    #[serde(default)]
    pub(crate) parameters: Value,
}

/// How late the harness itself was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pacing {
    pub(crate) step_late_max_ms: f64,
    pub(crate) chunks: u64,
    pub(crate) chunk_late_mean_ms: f64,
    pub(crate) chunk_late_max_ms: f64,
    /// Only of a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) chunk_late_p99_ms: Option<f64>,
}

impl Pacing {
    /// Whether we were so late that the session proves nothing about an agent.
    pub(crate) fn was_too_late(self) -> bool {
        self.step_late_max_ms.max(self.chunk_late_max_ms) > 100.0
    }
}

/// An event, and the whole milliseconds since its session began.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) at: u64,
    pub(crate) event: Event,
}

impl Job {
    /// Its arguments. The published recordings give only a slot.
    pub(crate) fn arguments(&self) -> Option<Args> {
        if self.args.is_some() {
            return self.args.clone();
        }
        let slot = self
            .slot
            .as_ref()
            .or_else(|| self.result.as_ref()?.get("slot"))?;
        Some(Args::from_iter([("slot".to_owned(), slot.clone())]))
    }
}

impl Event {
    /// Enters it in `ledger`, and returns the call that it makes or answers.
    pub(crate) fn enter_in(&self, ledger: &mut Ledger, at: Moment) -> Option<CallId> {
        match self {
            Self::ToolCallReceived { call_id, name, .. } => {
                return ledger.called(at, call_id, name);
            }
            Self::AppSetup { model, tools, .. } => {
                ledger.declare(
                    model,
                    tools.iter().map(|tool| (tool.name.as_str(), tool.behavior)),
                );
            }
            Self::AudioStart | Self::ModelTranscript { .. } | Self::GenerationComplete => {
                ledger.model_went_on()
            }
            Self::ToolResponseSent { call_id, .. } => return ledger.answered(at, call_id),
            Self::ToolCallCancellation { ids } => {
                for id in ids {
                    ledger.cancelled(at, id);
                }
            }
            Self::AppSpeaks { provider } => ledger.rules = provider.rules(),
            Self::ToolCallReplayed { call_id } => ledger.replayed(call_id),
            Self::ToolCallDropped { call_id } => ledger.dropped(at, call_id),
            Self::Interrupted => ledger.interrupted(at),
            Self::TurnComplete { .. } | Self::ConnectionClosed => ledger.turn_ended(),
            Self::ConnectionLost { good_until_ms, .. } => ledger.link_lost(*good_until_ms),
            Self::Reconnected { resumed: false } => ledger.session_replaced(at),
            Self::Disturbed {
                kind: disturbance::Kind::OldIdsRefused,
            } => ledger.ids_refused(at),
            _ => {}
        }
        None
    }

    /// What it says of a job, if it is the backend's.
    pub(crate) fn job(&self) -> Option<&Job> {
        match self {
            Self::ServiceJobStarted(job)
            | Self::ServicePrepared(job)
            | Self::ServiceCommitted(job)
            | Self::ServiceJobCancelled(job)
            | Self::ServiceJobFailed(job)
            | Self::ServiceJobInDoubt(job)
            | Self::ServiceUndone(job) => Some(job),
            _ => None,
        }
    }

    /// The tool that it names.
    pub(crate) fn tool(&self) -> Option<&str> {
        match self {
            Self::ToolCallReceived { name, .. } => Some(name),
            Self::ToolResponseSent { name, .. } => name.as_deref(),
            _ => self.job()?.tool.as_deref(),
        }
    }

    /// What it does to the speaker's queue.
    pub(crate) fn playback(&self) -> Option<Control> {
        match self {
            Self::PlaybackHeld => Some(Control::Hold),
            Self::PlaybackResumed => Some(Control::Resume),
            Self::PlaybackDropped | Self::PlaybackCut | Self::Interrupted => Some(Control::Drop),
            _ => None,
        }
    }
}
