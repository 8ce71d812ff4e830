//! A client's first message: the model, the prompt, the tools and how speech is detected.

use std::str::FromStr;

use serde_json::{Value, json};

use super::fields::{Fields, Malformed, without_nulls};
use super::turn::read_turn;
use super::{schema, vertex};
use crate::clock::Span;
use crate::conversation::{Behavior, Declaration, Modality, Provider, Resumption, Setup, Vad};
use crate::named::upper_snake;

/// In the order of their numbers on the wire.
const BEHAVIORS: [Behavior; 2] = [Behavior::Blocking, Behavior::NonBlocking];
const LONGEST_SILENCE_MS: u64 = 60_000;

pub(super) fn encode(setup: &Setup, provider: Provider) -> Value {
    let model = match provider {
        Provider::Vertex => vertex::published(&setup.model),
        _ => format!("models/{}", setup.model),
    };
    let mut fields = json!({
        "model": model,
        "generationConfig": {"responseModalities": [upper_snake(setup.modality)]},
    });
    if let Some(level) = setup.thinking_level {
        fields["generationConfig"]["thinkingConfig"] = json!({"thinkingLevel": upper_snake(level)});
    }
    if !setup.prompt.is_empty() {
        fields["systemInstruction"] = json!({"role": "user", "parts": [{"text": setup.prompt}]});
    }
    if !setup.tools.is_empty() {
        let declarations: Vec<Value> = setup.tools.iter().map(encode_declaration).collect();
        fields["tools"] = json!([{"functionDeclarations": declarations}]);
    }
    if setup.input_transcript {
        fields["inputAudioTranscription"] = json!({});
    }
    if setup.output_transcript {
        fields["outputAudioTranscription"] = json!({});
    }
    if setup.vad != Vad::default() {
        fields["realtimeInputConfig"]["automaticActivityDetection"] = encode_vad(setup.vad);
    }
    if setup.no_interruption {
        fields["realtimeInputConfig"]["activityHandling"] = json!("NO_INTERRUPTION");
    }
    match &setup.resumption {
        Resumption::Off => {}
        Resumption::Wanted => fields["sessionResumption"] = json!({}),
        Resumption::From(handle) => fields["sessionResumption"] = json!({"handle": handle}),
    }
    fields
}

fn encode_vad(vad: Vad) -> Value {
    let start = vad.start.map(upper_snake);
    let end = vad.end.map(upper_snake);
    without_nulls(json!({
        "startOfSpeechSensitivity": start.map(|level| format!("START_SENSITIVITY_{level}")),
        "endOfSpeechSensitivity": end.map(|level| format!("END_SENSITIVITY_{level}")),
        "silenceDurationMs": vad.silence.map(|span| span.0),
        "prefixPaddingMs": vad.prefix.map(|span| span.0),
    }))
}

fn encode_declaration(tool: &Declaration) -> Value {
    let mut fields = json!({"name": tool.name, "description": tool.description});
    if !tool.parameters.is_null() {
        fields["parameters"] = schema::translate(&tool.parameters).parameters;
    }
    if tool.behavior != Behavior::Unset {
        fields["behavior"] = upper_snake(tool.behavior).into();
    }
    without_nulls(fields)
}

pub(super) fn read(fields: &mut Fields) -> Result<Setup, Malformed> {
    let mut setup = Setup {
        model: read_model(fields)?,
        ..Setup::default()
    };
    fields.within("generationConfig", |config| {
        read_generation_config(config, &mut setup)
    })?;
    if let Some(instruction) = fields.within("systemInstruction", read_turn)? {
        setup.prompt = instruction.text;
    }
    setup.tools = fields.each("tools", read_tool)?.concat();
    setup.input_transcript = fields.take("inputAudioTranscription").is_some();
    setup.output_transcript = fields.take("outputAudioTranscription").is_some();
    fields.within("realtimeInputConfig", |config| {
        read_input_config(config, &mut setup)
    })?;
    if let Some(history_first) = fields.within("historyConfig", read_history_first)? {
        setup.history_first = history_first;
    }
    if let Some(resumption) = fields.within("sessionResumption", read_resumption)? {
        setup.resumption = resumption;
    }
    fields.skip(
        "contextWindowCompression proactivity explicitVadSignal avatarConfig safetySettings \
            labels",
    );
    Ok(setup)
}

/// The tools of a `contextUpdate`, if it has any.
pub(super) fn read_update(update: &mut Fields) -> Result<Option<Vec<Declaration>>, Malformed> {
    update.skip("systemInstruction");
    update.within("tools", |all| Ok(all.each("tools", read_tool)?.concat()))
}

/// The model's id, without the path before it.
fn read_model(fields: &mut Fields) -> Result<String, Malformed> {
    let path = fields.string("model")?.ok_or(Malformed::Missing {
        owner: "`setup`",
        name: "model",
    })?;
    Ok(path.rsplit('/').next().unwrap_or_default().to_owned())
}

fn read_generation_config(config: &mut Fields, setup: &mut Setup) -> Result<(), Malformed> {
    config.within("thinkingConfig", |thinking| {
        thinking.skip("includeThoughts thinkingBudget");
        // By name only: the sources give no numbers.
        setup.thinking_level = thinking.choice("thinkingLevel", &[]);
        Ok(())
    })?;
    let modalities = config.list("responseModalities")?;
    config.skip(
        "speechConfig temperature topP topK maxOutputTokens candidateCount presencePenalty \
            frequencyPenalty mediaResolution enableAffectiveDialog translationConfig seed",
    );
    if modalities.iter().any(|value| is_variant(value, "TEXT", 1)) {
        setup.modality = Modality::Text;
    }
    Ok(())
}

/// An enum's value may come by name or by number.
fn is_variant(value: &Value, name: &str, number: u64) -> bool {
    value == name || value == number
}

fn read_tool(tool: &mut Fields) -> Result<Vec<Declaration>, Malformed> {
    tool.skip("googleSearch retrieval enterpriseWebSearch");
    tool.each("functionDeclarations", read_declaration)
}

fn read_declaration(fields: &mut Fields) -> Result<Declaration, Malformed> {
    fields.skip("response responseJsonSchema");
    let name = fields.string("name")?.ok_or(Malformed::Missing {
        owner: "a function declaration",
        name: "name",
    })?;
    let google_schema = fields.take("parameters");
    let json_schema = fields.take("parametersJsonSchema");
    Ok(Declaration {
        name,
        description: fields.string("description")?.unwrap_or_default(),
        parameters: google_schema.or(json_schema).unwrap_or_default(),
        behavior: fields.choice("behavior", &BEHAVIORS).unwrap_or_default(),
    })
}

fn read_input_config(config: &mut Fields, setup: &mut Setup) -> Result<(), Malformed> {
    if let Some(handling) = config.take("activityHandling") {
        setup.no_interruption = is_variant(&handling, "NO_INTERRUPTION", 2);
    }
    config.skip("turnCoverage");
    config.within("automaticActivityDetection", |detection| {
        setup.vad = read_vad(detection)?;
        setup.manual_activity = detection.flag("disabled")?;
        Ok(())
    })?;
    Ok(())
}

fn read_vad(detection: &mut Fields) -> Result<Vad, Malformed> {
    let silence = detection.number("silenceDurationMs")?;
    Ok(Vad {
        start: read_sensitivity(detection, "startOfSpeechSensitivity"),
        end: read_sensitivity(detection, "endOfSpeechSensitivity"),
        silence: silence.map(|ms| Span(ms.min(LONGEST_SILENCE_MS))),
        prefix: detection.number("prefixPaddingMs")?.map(Span),
    })
}

/// The `LOW` of `END_SENSITIVITY_LOW`.
fn read_sensitivity<T: FromStr>(detection: &mut Fields, name: &'static str) -> Option<T> {
    let value = detection.take(name)?;
    let level = value.as_str()?.rsplit('_').next()?;
    level.parse().ok()
}

fn read_history_first(history: &mut Fields) -> Result<bool, Malformed> {
    history.flag("initialHistoryInClientContent")
}

fn read_resumption(resumption: &mut Fields) -> Result<Resumption, Malformed> {
    resumption.skip("transparent");
    match resumption.string("handle")? {
        Some(handle) if !handle.is_empty() => Ok(Resumption::From(handle)),
        _ => Ok(Resumption::Wanted),
    }
}
