//! What a client sends: written by our apps, read by the emulator and the relay.

use serde_json::{Value, json};

use super::blob;
use super::fields::{Fields, present};
use crate::audio::MIC_RATE;
use crate::clock::Span;
use crate::conversation::{
    Activity, Behavior, ClientFrame, ClientMessage, Declaration, Modality, Response, Resumption,
    Scheduling, Setup, Vad,
};
use crate::named::upper_snake;

const TOP_LEVEL: [&str; 5] = [
    "setup",
    "realtimeInput",
    "clientContent",
    "toolResponse",
    "contextUpdate",
];

impl ClientMessage {
    pub(in crate::provider) fn encode(&self) -> String {
        let message = match self {
            Self::Audio(pcm) => {
                return [r#"{"realtimeInput":{"audio":"#, &blob::encode(pcm), "}}"].concat();
            }
            Self::Setup(setup) => json!({"setup": setup.encode()}),
            Self::AudioEnd => json!({"realtimeInput": {"audioStreamEnd": true}}),
            Self::Activity(Activity::Start) => json!({"realtimeInput": {"activityStart": {}}}),
            Self::Activity(Activity::End) => json!({"realtimeInput": {"activityEnd": {}}}),
            Self::Text(text) => json!({"realtimeInput": {"text": text}}),
            Self::Content { text, complete } => {
                json!({"clientContent": {"turns": [{"role": "user", "parts": [{"text": text}]}], "turnComplete": complete}})
            }
            Self::Responses(all) => {
                json!({"toolResponse": {"functionResponses": all.iter().map(Response::encode).collect::<Vec<_>>()}})
            }
        };
        message.to_string()
    }
}

impl ClientFrame {
    /// Fails in the words of Google's close reasons, which the emulator passes on.
    pub(in crate::provider) fn decode(frame: &[u8]) -> Result<Self, String> {
        Self::read(frame).map_err(|why| format!("Invalid JSON payload received. {why}"))
    }

    fn read(frame: &[u8]) -> Result<Self, String> {
        let mut top = Fields::parse(frame)?;
        let mut messages = Vec::new();
        messages.extend(
            top.within("setup", Setup::read)?
                .map(|setup| ClientMessage::Setup(Box::new(setup))),
        );
        top.within("realtimeInput", |input| read_realtime(input, &mut messages))?;
        messages.extend(top.within("clientContent", read_content)?);
        let responses = top.within("toolResponse", |all| {
            all.each("functionResponses", Response::read)
        })?;
        messages.extend(responses.map(ClientMessage::Responses));
        top.skip("contextUpdate");
        match top
            .0
            .keys()
            .find(|name| !TOP_LEVEL.contains(&name.as_str()))
        {
            Some(name) => Err(format!("Unknown name \"{name}\": Cannot find field.")),
            None => Ok(Self {
                messages,
                unknown: top.rest(),
            }),
        }
    }
}

fn read_realtime(input: &mut Fields, messages: &mut Vec<ClientMessage>) -> Result<(), String> {
    let audio = |blob: &mut Fields| blob::read(blob, MIC_RATE);
    messages.extend(
        input
            .take("activityStart")
            .map(|_| ClientMessage::Activity(Activity::Start)),
    );
    messages.extend(
        input
            .within("audio", audio)?
            .flatten()
            .map(ClientMessage::Audio),
    );
    messages.extend(
        input
            .each("mediaChunks", audio)?
            .into_iter()
            .flatten()
            .map(ClientMessage::Audio),
    );
    messages.extend(input.string("text")?.map(ClientMessage::Text));
    messages.extend(
        input
            .take("activityEnd")
            .map(|_| ClientMessage::Activity(Activity::End)),
    );
    messages.extend(
        input
            .flag("audioStreamEnd")?
            .then_some(ClientMessage::AudioEnd),
    );
    input.skip("video");
    Ok(())
}

/// The text of a Content, and whether it is the model's.
fn read_turn(turn: &mut Fields) -> Result<(String, bool), String> {
    let parts = turn.each("parts", |part| {
        part.skip("inlineData functionCall functionResponse");
        part.string("text")
    })?;
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    Ok((text, turn.string("role")?.as_deref() == Some("model")))
}

fn read_content(content: &mut Fields) -> Result<ClientMessage, String> {
    let turns = content.each("turns", read_turn)?;
    // What the model has already replied to is history.
    let new = turns
        .iter()
        .rposition(|(_, by_model)| *by_model)
        .map_or(0, |at| at + 1);
    let text = turns[new..]
        .iter()
        .map(|(text, _)| text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    Ok(ClientMessage::Content {
        text,
        complete: content.flag("turnComplete")?,
    })
}

impl Setup {
    fn encode(&self) -> Value {
        let declarations: Vec<Value> = self.tools.iter().map(Declaration::encode).collect();
        let Vad {
            start,
            end,
            silence,
            prefix,
        } = self.vad;
        let detection = present(json!({
            "startOfSpeechSensitivity": start.map(|level| format!("START_SENSITIVITY_{}", upper_snake(level))),
            "endOfSpeechSensitivity": end.map(|level| format!("END_SENSITIVITY_{}", upper_snake(level))),
            "silenceDurationMs": silence.map(|span| span.0),
            "prefixPaddingMs": prefix.map(|span| span.0),
        }));
        present(json!({
            "model": format!("models/{}", self.model),
            "generationConfig": {"responseModalities": [upper_snake(self.modality)]},
            "systemInstruction": (!self.prompt.is_empty()).then(|| json!({"role": "user", "parts": [{"text": self.prompt}]})),
            "tools": (!declarations.is_empty()).then(|| json!([{"functionDeclarations": declarations}])),
            "inputAudioTranscription": self.input_transcript.then(|| json!({})),
            "outputAudioTranscription": self.output_transcript.then(|| json!({})),
            "realtimeInputConfig": (self.vad != Vad::default()).then(|| json!({"automaticActivityDetection": detection})),
            "sessionResumption": match &self.resumption {
                Resumption::Off => Value::Null,
                Resumption::Wanted => json!({}),
                Resumption::From(handle) => json!({"handle": handle}),
            },
        }))
    }

    fn read(fields: &mut Fields) -> Result<Self, String> {
        let model = fields.string("model")?.ok_or("`setup` has no `model`")?;
        let mut setup = Self {
            model: model.rsplit('/').next().unwrap_or_default().to_owned(),
            ..Self::default()
        };
        fields.within("generationConfig", |config| {
            if config.list("responseModalities")?.iter().any(|modality| modality == "TEXT" || modality == 1) {
                setup.modality = Modality::Text;
            }
            config.skip("speechConfig temperature topP topK maxOutputTokens candidateCount presencePenalty frequencyPenalty");
            config.skip("mediaResolution thinkingConfig enableAffectiveDialog translationConfig seed");
            Ok(())
        })?;
        setup.prompt = fields
            .within("systemInstruction", read_turn)?
            .unwrap_or_default()
            .0;
        let tools = fields.each("tools", |tool| {
            tool.skip("googleSearch");
            tool.each("functionDeclarations", Declaration::read)
        })?;
        setup.tools = tools.into_iter().flatten().collect();
        setup.input_transcript = fields.take("inputAudioTranscription").is_some();
        setup.output_transcript = fields.take("outputAudioTranscription").is_some();
        fields.within("realtimeInputConfig", |config| {
            setup.read_input_config(config)
        })?;
        setup.history_first = fields.within("historyConfig", |history| {
            history.flag("initialHistoryInClientContent")
        })? == Some(true);
        let handle = fields.within("sessionResumption", |resumption| {
            resumption.skip("transparent");
            resumption.string("handle")
        })?;
        setup.resumption = match handle {
            None => Resumption::Off,
            Some(handle) => handle
                .filter(|handle| !handle.is_empty())
                .map_or(Resumption::Wanted, Resumption::From),
        };
        fields.skip(
            "contextWindowCompression proactivity explicitVadSignal avatarConfig safetySettings labels",
        );
        Ok(setup)
    }

    fn read_input_config(&mut self, config: &mut Fields) -> Result<(), String> {
        self.no_interruption = config
            .take("activityHandling")
            .is_some_and(|how| how == "NO_INTERRUPTION" || how == 2);
        config.skip("turnCoverage");
        config.within("automaticActivityDetection", |detection| {
            let mut level = |name| {
                detection
                    .take(name)?
                    .as_str()?
                    .rsplit('_')
                    .next()?
                    .parse()
                    .ok()
            };
            (self.vad.start, self.vad.end) = (
                level("startOfSpeechSensitivity"),
                level("endOfSpeechSensitivity"),
            );
            self.vad.silence = detection
                .number("silenceDurationMs")?
                .map(|ms| Span(ms.min(60_000)));
            self.vad.prefix = detection.number("prefixPaddingMs")?.map(Span);
            self.manual_activity = detection.flag("disabled")?;
            Ok(())
        })?;
        Ok(())
    }
}

impl Declaration {
    fn encode(&self) -> Value {
        let schema = to_google_schema(&self.parameters);
        present(json!({
            "name": self.name,
            "description": self.description,
            "parameters": schema,
            "parametersJsonSchema": schema.is_none().then_some(&self.parameters),
            "behavior": (self.behavior != Behavior::Unset).then(|| upper_snake(self.behavior)),
        }))
    }

    fn read(fields: &mut Fields) -> Result<Self, String> {
        fields.skip("response responseJsonSchema");
        Ok(Self {
            name: fields
                .string("name")?
                .ok_or("a function declaration has no `name`")?,
            description: fields.string("description")?.unwrap_or_default(),
            parameters: fields
                .take("parameters")
                .or(fields.take("parametersJsonSchema"))
                .unwrap_or_default(),
            behavior: fields
                .choice("behavior", &[Behavior::Blocking, Behavior::NonBlocking])
                .unwrap_or_default(),
        })
    }
}

/// A JSON Schema in the dialect that `parameters` takes, unless it needs more than that has.
fn to_google_schema(schema: &Value) -> Option<Value> {
    // That dialect also wants a type for everything, and no empty object or array.
    let inner = match schema["type"].as_str()?.to_lowercase().as_str() {
        "object" => &schema["properties"],
        "array" => &schema["items"],
        _ => schema,
    };
    inner.as_object().filter(|fields| !fields.is_empty())?;
    let each = schema.as_object()?.iter().map(|(name, value)| {
        let value = match name.as_str() {
            "type" => value.as_str()?.to_uppercase().into(),
            "items" => to_google_schema(value)?,
            "properties" => {
                let properties = value.as_object()?.iter();
                properties
                    .map(|(name, schema)| Some((name, to_google_schema(schema)?)))
                    .collect::<Option<_>>()?
            }
            "enum" if value.as_array()?.iter().all(Value::is_string) => value.clone(),
            "description" | "required" | "title" | "minimum" | "maximum" => value.clone(),
            _ => return None,
        };
        Some((name, value))
    });
    each.collect()
}

impl Response {
    fn encode(&self) -> Value {
        present(json!({
            "id": self.id,
            "name": self.name,
            "response": self.body,
            "scheduling": (self.scheduling != Scheduling::None).then(|| upper_snake(self.scheduling)),
            "willContinue": self.will_continue.then_some(true),
        }))
    }

    fn read(fields: &mut Fields) -> Result<Self, String> {
        fields.skip("parts");
        let numbered = [
            Scheduling::Silent,
            Scheduling::WhenIdle,
            Scheduling::Interrupt,
        ];
        Ok(Self {
            id: fields.string("id")?.unwrap_or_default(),
            name: fields.string("name")?.unwrap_or_default(),
            body: fields.data("response")?,
            scheduling: fields.choice("scheduling", &numbered).unwrap_or_default(),
            will_continue: fields.flag("willContinue")?,
        })
    }
}
