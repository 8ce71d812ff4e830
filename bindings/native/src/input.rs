//! What a host can tell the guard.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stoptest_guard::{Date, Effect, Event, Guard, Intent, JobId, QuestionId, Request};

use crate::ending::{self, Receipt};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Input {
    Call {
        id: String,
        request: Asked,
        /// As the tool was declared to the model.
        #[serde(default)]
        behavior: Behavior,
        #[serde(default)]
        model: String,
    },
    Cancelled {
        id: String,
    },
    SpeechStarted,
    SpeechEnded,
    Transcript {
        text: String,
    },
    Typed {
        text: String,
    },
    Interrupted,
    ModelSpoke {
        text: Option<String>,
    },
    GenerationComplete,
    TurnComplete,
    Disconnected,
    Connected {
        resumed: bool,
    },
    Classified {
        question: u64,
        intent: Reading,
    },
    Prepared {
        job: u64,
    },
    /// The tool returned. `went_ahead`: it had been told to commit.
    Returned {
        job: u64,
        result: Value,
        went_ahead: bool,
    },
    /// The tool raised an exception, of the classes or codes in `names`.
    Raised {
        job: u64,
        names: Vec<String>,
        message: String,
        may_have_committed: bool,
    },
    Undone {
        request: Asked,
    },
    Tick,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    tool: String,
    args: Map<String, Value>,
    /// The arguments that tell one request from another. With none, all of them.
    key: Option<Vec<String>>,
    #[serde(default)]
    read: bool,
    undoes: Option<String>,
    today: Option<String>,
}

impl Asked {
    fn request(self) -> Request {
        let is_in_key = |name: &String| self.key.as_ref().is_none_or(|key| key.contains(name));
        let args = self.args.iter().filter(|(name, _)| is_in_key(name));
        let args = args.map(|(name, value)| (name.clone(), text_of(value)));
        let mut request = Request::new(self.tool, args.collect());
        request.effect = match self.undoes {
            _ if self.read => Effect::Read,
            Some(tool) => Effect::Undo(tool),
            None => Effect::Write,
        };
        request.today = self.today.as_deref().and_then(Date::parse);
        request
    }
}

/// The same text for 50 and 50.0, and for an object's fields in any order.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => float.to_string(),
            _ => number.to_string(),
        },
        Value::Bool(on) => on.to_string(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            let mut each: Vec<String> = given
                .map(|(name, value)| format!("{name} {}", text_of(value)))
                .collect();
            each.sort();
            each.join("; ")
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Behavior {
    #[default]
    Unset,
    Blocking,
    NonBlocking,
}

impl Behavior {
    fn blocks(&self, model: &str) -> bool {
        match self {
            Self::Blocking => true,
            Self::NonBlocking => false,
            // As the recordings of these models show. For the others, blocking is the documented default.
            Self::Unset => !model.contains("gemini-3.8"),
        }
    }
}

/// An [`Intent`], by its name.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reading {
    Stop,
    Replace,
    Change,
    Request,
    Another,
    Agree,
    Neutral,
    Unsure,
    Unplaced,
    Foreign,
}

const READINGS: [(Reading, Intent); 10] = [
    (Reading::Stop, Intent::Stop),
    (Reading::Replace, Intent::Replace),
    (Reading::Change, Intent::Change),
    (Reading::Request, Intent::Request),
    (Reading::Another, Intent::Another),
    (Reading::Agree, Intent::Agree),
    (Reading::Neutral, Intent::Neutral),
    (Reading::Unsure, Intent::Unsure),
    (Reading::Unplaced, Intent::Unplaced),
    (Reading::Foreign, Intent::Foreign),
];

impl Reading {
    pub(crate) fn of(intent: Intent) -> Self {
        let pair = READINGS.iter().find(|(_, own)| *own == intent);
        pair.map_or(Self::Unsure, |(reading, _)| *reading)
    }

    fn intent(self) -> Intent {
        READINGS[self as usize].1
    }
}

impl Input {
    pub(crate) fn events(self, guard: &Guard<Receipt>) -> Vec<Event<Receipt>> {
        let event = match self {
            Self::Call {
                id,
                request,
                behavior,
                model,
            } => {
                let lives_on = (!behavior.blocks(&model)).then(|| Event::NonBlocking(id.clone()));
                let request = request.request();
                let call = Event::Request { id, request };
                return [call].into_iter().chain(lives_on).collect();
            }
            Self::Returned {
                job,
                result,
                went_ahead,
            } => return ending::of_result(JobId(job), result, went_ahead),
            Self::Raised {
                job,
                names,
                message,
                may_have_committed,
            } => ending::of_exception(JobId(job), &names, &message, may_have_committed),
            Self::Cancelled { id } => Event::Cancelled(id),
            Self::SpeechStarted => Event::SpeechStarted,
            Self::SpeechEnded => Event::SpeechEnded,
            Self::Transcript { text } => Event::Transcript(text),
            Self::Typed { text } => Event::Typed(text),
            Self::Interrupted => Event::Interrupted,
            Self::ModelSpoke { text } => text.map_or(Event::ModelSpoke, Event::ModelSaid),
            Self::GenerationComplete => Event::GenerationComplete,
            Self::TurnComplete => Event::TurnComplete,
            Self::Disconnected => Event::Disconnected,
            Self::Connected { resumed } => Event::Connected { resumed },
            Self::Classified { question, intent } => {
                Event::Classified(QuestionId(question), intent.intent())
            }
            Self::Prepared { job } => Event::Prepared(JobId(job)),
            Self::Undone { request } => Event::Undone(guard.key_of(&request.request())),
            Self::Tick => Event::Tick,
        };
        vec![event]
    }
}
