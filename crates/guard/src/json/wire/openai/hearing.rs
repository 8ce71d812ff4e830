//! Tells the guard what the user says, and sees to it that this is transcribed.

use std::time::Duration;

use serde_json::{Value, json};

use super::events::{SPEECH_STARTED, SPEECH_STOPPED, kind};
use crate::Event;
use crate::json::wire::{Context, Detector, Frame, Heard, text};

/// For a session that has chosen none.
const TRANSCRIBER: &str = "gpt-live-transcribe";
/// After this a transcript is no longer expected.
const TRANSCRIPT_WITHIN: Duration = Duration::from_secs(3);
const MOST_UTTERANCES: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
enum Transcription {
    /// A sideband is not shown its session.
    #[default]
    Unknown,
    AskedAbout,
    Off,
    On,
}

enum Words {
    Awaited,
    Failed,
    Are(String),
}

struct Utterance {
    item_id: String,
    ended_at: Option<Duration>,
    words: Words,
}

/// Transcripts come late and in any order, so those of overlapping utterances are reported as one.
#[derive(Default)]
pub(super) struct Hearing {
    transcription: Transcription,
    has_logged_a_failure: bool,
    /// In the order in which they were spoken.
    utterances: Vec<Utterance>,
}

impl Hearing {
    pub(super) fn on_event(&mut self, event: &Value, context: &mut Context) {
        let item_id = text(&event["item_id"]);
        match kind(event) {
            "session.updated" => self.turn_on_transcripts(context),
            SPEECH_STARTED => self.begin(item_id, context),
            SPEECH_STOPPED => self.end(item_id, context),
            // With the server's detection off, this may be the first sign of speech.
            "input_audio_buffer.committed" if self.position(item_id).is_none() => {
                self.begin(item_id, context);
                self.end(item_id, context);
            }
            "conversation.item.input_audio_transcription.completed" => {
                let words = Words::Are(text(&event["transcript"]).into());
                self.on_words(item_id, words, context);
            }
            "conversation.item.input_audio_transcription.failed" => {
                self.log_failure(&event["error"], context);
                self.on_words(item_id, Words::Failed, context);
            }
            _ => {}
        }
    }

    pub(super) fn on_session(&mut self, session: &Value) {
        if !session["audio"]["input"]["transcription"].is_null() {
            self.transcription = Transcription::On;
        } else if self.transcription != Transcription::On {
            self.transcription = Transcription::Off;
        }
    }

    /// The app may choose its own transcriber, and may not turn it off.
    pub(super) fn on_apps_update(&mut self, update: &mut Frame, context: &mut Context) {
        const PATH: &str = "/session/audio/input/transcription";
        let Some(setting) = update.value.pointer(PATH) else {
            return;
        };
        self.transcription = Transcription::On;
        if setting.is_null()
            && context.may_turn_on_transcripts()
            && let Some(setting) = update.edit().pointer_mut(PATH)
        {
            *setting = json!({"model": TRANSCRIBER});
        }
    }

    pub(super) fn turn_on_transcripts(&mut self, context: &mut Context) {
        let mut session = json!({"type": "realtime"});
        match self.transcription {
            // An update that changes nothing draws the whole session.
            Transcription::Unknown if !context.observes => {
                self.transcription = Transcription::AskedAbout;
            }
            Transcription::Off => {
                self.transcription = Transcription::On;
                if !context.may_turn_on_transcripts() {
                    return;
                }
                session["audio"] = json!({"input": {"transcription": {"model": TRANSCRIBER}}});
            }
            _ => return,
        }
        let update = context
            .maker
            .event("session.update", json!({"session": session}));
        context.send(update);
    }

    pub(super) fn log_failure(&mut self, error: &Value, context: &mut Context) {
        if !std::mem::replace(&mut self.has_logged_a_failure, true) {
            context.log(format!(
                "gets no transcripts ({}), so any sound during a call makes the \
                 model ask again. Set audio.input.transcription.model; on Azure, to a deployment",
                text(&error["message"])
            ));
        }
    }

    fn position(&self, item_id: &str) -> Option<usize> {
        self.utterances.iter().position(|it| it.item_id == item_id)
    }

    fn utterance(&mut self, item_id: &str) -> &mut Utterance {
        let at = self.position(item_id).unwrap_or_else(|| {
            self.utterances.push(Utterance {
                item_id: item_id.into(),
                ended_at: None,
                words: Words::Awaited,
            });
            self.utterances.len() - 1
        });
        &mut self.utterances[at]
    }

    fn begin(&mut self, item_id: &str, context: &mut Context) {
        self.turn_on_transcripts(context);
        let is_stale = |it: &Utterance| {
            let given_up_at = it.ended_at.map(|at| at.saturating_add(TRANSCRIPT_WITHIN));
            given_up_at.is_none_or(|at| at < context.now)
        };
        if self.utterances.iter().all(is_stale) || self.utterances.len() >= MOST_UTTERANCES {
            self.utterances.clear();
        }
        self.utterance(item_id);
        context.hear(Heard::Voice(Detector::Server));
    }

    fn end(&mut self, item_id: &str, context: &mut Context) {
        self.utterance(item_id).ended_at = Some(context.now);
        context.hear(Heard::Silence(Detector::Server));
    }

    fn on_words(&mut self, item_id: &str, words: Words, context: &mut Context) {
        self.utterance(item_id).words = words;
        let is_awaited = |it: &Utterance| matches!(it.words, Words::Awaited);
        if self.utterances.iter().any(is_awaited) {
            return;
        }
        // What was not transcribed may have been the stop, so the rest does not stand for it.
        let said = self.utterances.drain(..).map(|it| match it.words {
            Words::Are(words) => Some(words),
            Words::Awaited | Words::Failed => None,
        });
        if let Some(said) = said.collect::<Option<Vec<_>>>() {
            context.report(Event::Transcript(said.join(" ").trim().into()));
        }
    }
}
