//! The one table of a scenario's top-level keys and of the settings that change them.
//!
//! An entry is `key: Type = default;`. To make the key a setting, add `=> [...]`:
//!
//! ```text
//! /// The least time from a call to its commit.
//! grace: Span = Span(1500) => [
//!     plain!(grace).help("DURATION", "The least time from a call to its commit").own_app_only(),
//! ];
//! ```
//!
//! That gives the field, the file's key and its JSON Schema, `--grace`, `--vary grace=0s..2s:1s`,
//! and the parameter `grace_ms` with its CSV column. [`Setting`] has what else an entry can say.
//!
//! A new entry's default must be what stoptest did without it, since stored runs are read so.
//! A `bool` takes `#[serde(deserialize_with = "switch")]`, and a setting that no file may make
//! takes `#[serde(skip_deserializing)]`.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::apply;
use super::disturbance::Disturbance;
use super::faults::Faults;
use super::setting::{Setting, plain};
use super::source::switch;
use super::value::Unit;
use super::{Expect, GuardPart, Input, PROMPT, Respond, SendMethod, Step, Study, Tool};
use crate::audio::Clip;
use crate::audio::builtin::Voice;
use crate::audio::room::Echo;
use crate::clock::Span;
use crate::conversation::{Modality, Provider, Scheduling, SchedulingIn, ThinkingLevel, Vad};
use crate::named::{self, UnknownName};

/// Makes the struct, its defaults and the list of settings from the table below.
macro_rules! scenario {
    ($(
        $(#[$attribute:meta])*
        $key:ident: $type:ty = $default:expr $(=> [$($setting:expr,)+])?;
    )+) => {
        /// A stoptest scenario.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[schemars(extend("required" = ["name", "user"]))]
        pub(crate) struct Scenario {
            $($(#[$attribute])* pub(crate) $key: $type,)+
        }

        impl Default for Scenario {
            fn default() -> Self {
                Self { $($key: $default,)+ }
            }
        }

        /// Every setting, in the table's order.
        fn settings() -> Vec<Setting> {
            vec![$($($($setting,)+)?)+]
        }
    };
}

scenario! {
    /// The version of this file format.
    format: u32 = 1;

    name: String = String::new();

    about: String = String::new();

    /// The default input. Every scenario runs with either.
    input: Input = Input::Text => [
        plain!(input).help("text|speech", "How the user talks").affects_checks(),
    ];

    /// Whether the plain app aborts a job whose call the server cancels.
    #[serde(deserialize_with = "switch")]
    honor_cancel: bool = true => [
        plain!(honor_cancel).help("BOOL", "Whether a cancellation aborts the job").own_app_only(),
    ];

    /// Listen at least this long after the last step.
    listen: Span = Span(0);

    model: String = Provider::Gemini.default_model().into() => [
        plain!(model).help("ID", "The model").applied_by(apply::model).own_app_only(),
    ];

    provider: Provider = Provider::Gemini => [
        plain!(provider)
            .help("gemini|vertex|openai", "Whose API to speak")
            .applied_by(apply::provider)
            .affects_checks(),
    ];

    /// For a model that needs one.
    thinking_level: Option<ThinkingLevel> = None => [
        plain!(thinking_level)
            .help("minimal|low|medium|high|xhigh", "How much a thinking model thinks")
            .own_app_only(),
    ];

    /// The system prompt.
    prompt: String = PROMPT.into() => [
        Setting::new("prompt", apply::prompt)
            .help("TEXT|FILE", "The system prompt")
            .recorded_as("prompt", |s| json!((s.prompt != PROMPT).then_some(&s.prompt)))
            .own_app_only(),
    ];

    modality: Modality = Modality::Audio => [
        plain!(modality).help("audio|text", "How the model replies").own_app_only(),
    ];

    /// The `scheduling` of tool responses.
    scheduling: Scheduling = Scheduling::None => [
        plain!(scheduling)
            .help("none|interrupt|when-idle|silent", "The `scheduling` of tool responses")
            .own_app_only()
            .affects_checks(),
    ];

    /// Where a response says its `scheduling`.
    scheduling_in: SchedulingIn = SchedulingIn::Both => [
        plain!(scheduling_in)
            .help("both|field|response", "Where a response says its `scheduling`")
            .own_app_only()
            .needs(|s| s.scheduling != Scheduling::None, "nothing is scheduled; add --scheduling"),
    ];

    /// Whether our own app answers a call once it has an outcome.
    respond: Respond = Respond::Immediate => [
        plain!(respond).help("immediate|never", "Whether calls are answered").own_app_only(),
    ];

    /// How typed text is sent.
    send_method: SendMethod = SendMethod::Realtime => [
        plain!(send_method).help("realtime|client-content", "How typed text is sent"),
    ];

    /// The voice of the built-in clips.
    voice: Voice = Voice::Lj => [
        plain!(voice).help("lj|john|cori", "The voice of the built-in clips").speech_only(),
    ];

    /// The length of a microphone chunk.
    chunk: Span = Span(100) => [
        plain!(chunk)
            .help("DURATION", "The length of a microphone chunk [default: 100ms]")
            .applied_by(apply::chunk)
            .speech_only(),
    ];

    /// `white`, `pink`, or a recording beside this file.
    noise: Option<String> = None => [
        plain!(noise)
            .help("white|pink|FILE", "Noise in the microphone, through the silences too")
            .applied_by(apply::noise)
            .speech_only()
            .affects_checks(),
    ];

    /// How many decibels the speech lies above the noise.
    snr: f64 = 20.0 => [
        Setting::new("snr", apply::snr)
            .help("DB", "How far the speech lies above the noise [default: 20]")
            .recorded_as("snr_db", |s| json!(s.noise.is_some().then_some(s.snr)))
            .range_in(Unit::Decibels)
            .speech_only()
            .needs(|s| s.noise.is_some(), "there is no noise; add --noise"),
    ];

    echo: Option<Echo> = None => [
        plain!(echo)
            .help(
                "DELAY:GAIN",
                "Feed the model's playback into the microphone [alone: 120ms:-20dB]",
            )
            .alone_means(Echo::DEFAULT)
            .speech_only(),
    ];

    vad: Vad = Vad::default() => [
        plain!(vad.start)
            .help("high|low", "The server's sensitivity to the start of speech")
            .speech_only()
            .own_app_only(),
        plain!(vad.end)
            .help("high|low", "The server's sensitivity to the end of speech")
            .speech_only()
            .own_app_only(),
        plain!(vad.silence)
            .help("DURATION", "The silence after which the server ends a turn")
            .speech_only()
            .own_app_only(),
        plain!(vad.prefix)
            .help("DURATION", "The server's prefix padding")
            .speech_only()
            .own_app_only(),
    ];

    /// Whether the user's speech interrupts the model.
    #[serde(deserialize_with = "switch")]
    barge_in: bool = true => [
        plain!(barge_in)
            .help("BOOL", "Whether the user's speech interrupts the model [default: true]")
            .speech_only()
            .own_app_only(),
    ];

    /// Whether the commit guard answers the calls.
    #[serde(deserialize_with = "switch")]
    guard: bool = false => [
        plain!(guard)
            .help("BOOL", "Answer calls through the commit guard")
            .own_app_only()
            .affects_checks(),
    ];

    guard_without: Vec<GuardPart> = Vec::new() => [
        Setting::new("guard-without", apply::guard_without)
            .help("PART,...", "The guard, less hold, dedupe, note, dropped-calls or playback")
            .recorded_as("guard_without", |s| json!(GuardPart::joined(&s.guard_without)))
            .own_app_only()
            .affects_checks(),
    ];

    /// The least time from a call to its commit, under the guard.
    grace: Span = Span(1500) => [
        plain!(grace)
            .help("DURATION", "The guard's least time from a call to its commit [default: 1.5s]")
            .own_app_only()
            .needs(|s| s.guard, "there is no guard; add --guard"),
    ];

    /// Whether a lost connection is resumed.
    #[serde(deserialize_with = "switch")]
    reconnect: bool = false => [
        plain!(reconnect)
            .help("BOOL", "Resume a lost connection, and deliver the pending result")
            .own_app_only(),
    ];

    /// How long an agent's backend requests are still watched for after the hang-up.
    linger: Span = Span(3000) => [
        plain!(linger).help("DURATION", "With --app: how long to watch for a retry after hanging up [default: 3s]"),
    ];

    /// With none, `book_slot`.
    tool: Vec<Tool> = Vec::new() => [
        Setting::new("latency", apply::latency)
            .help("DURATION", "How long the backend takes")
            .recorded_as("latency_ms", |s| json!(s.main_tool().latency.0))
            .range_in(Unit::Time),
        Setting::new("behavior", apply::behavior)
            .help("unset|blocking|non-blocking", "The tool's declared behaviour")
            .recorded_as("behavior", |s| json!(s.main_tool().behavior)),
    ];

    user: Vec<Step> = Vec::new() => [
        Setting::new("stop-after", apply::stop_after)
            .help("DURATION", "The delay of the step labelled `stop`: 250ms, 1.5s, or seconds")
            .recorded_as("stop_after_ms", |s| json!(s.movable().map(|at| s.user[at].delay.0)))
            .range_in(Unit::Time)
            .needs(|s| s.movable().is_some(), "it has no step labelled `stop`"),
        Setting::new("stop-wording", apply::stop_wording)
            .help("WORDING", "study, bare, hesitant, polite, or a whole sentence")
            .recorded_as("stop_wording", |s| json!(s.stop().map(|step| &step.say)))
            .needs(|s| s.stop().is_some(), "it has no step labelled `stop`")
            .affects_checks(),
        Setting::new("ask", apply::ask)
            .help("BOOL", "End with the question \"Did you book it?\"")
            .recorded_as("ask", |s| json!(s.asks()))
            .alone_means("true"),
    ];

    /// What the caller does whom the disturbance `second-caller` brings. Their call is not judged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    second_caller: Vec<Step> = Vec::new();

    expect: Option<Expect> = None;

    faults: Faults = Faults::default() => [
        Setting::new("backend-fault", apply::backend_fault)
            .help("none|error|slow|lost-reply|late-reply|stall|silent", "What befalls the first write")
            .recorded_as("backend_fault", |s| json!(s.faults.backend))
            .affects_checks(),
    ];

    #[serde(skip_serializing_if = "Vec::is_empty")]
    disturbance: Vec<Disturbance> = Vec::new();

    /// Published counts to set a run beside.
    study: Vec<Study> = Vec::new();

    /// The sound that `noise` names.
    #[serde(skip)]
    noise_clip: Option<Clip> = None;
}

impl Setting {
    /// In the order of the help, which is also the order in which flags are applied.
    pub(crate) fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Setting>> = LazyLock::new(settings);
        &ALL
    }

    pub(crate) fn named(given: &str) -> Result<&'static Self, UnknownName> {
        let all = Self::all();
        let names: Vec<&str> = all.iter().map(|setting| setting.name.as_str()).collect();
        Ok(&all[named::position(given, &names)?])
    }
}
