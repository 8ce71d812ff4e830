//! What a client sends: written by our apps, read by the emulator and the relay.

use serde_json::{Value, json};

use super::fields::{Fields, Malformed};
use super::turn::read_turn;
use super::{blob, setup};
use crate::audio::MIC_RATE;
use crate::conversation::{
    Activity, ClientFrame, ClientMessage, Pcm, Provider, Response, Scheduling,
};
use crate::named::upper_snake;
use crate::text::among;

/// Any other name at the top of a frame is refused. Further in, it is only unknown.
const TOP_LEVEL: &str = "setup realtimeInput clientContent toolResponse contextUpdate";

/// In the order of their numbers on the wire.
const SCHEDULINGS: [Scheduling; 3] = [
    Scheduling::Silent,
    Scheduling::WhenIdle,
    Scheduling::Interrupt,
];

/// `None` for what this wire has no need of.
pub(crate) fn encode(message: &ClientMessage, provider: Provider) -> Option<String> {
    let frame = match message {
        ClientMessage::Audio(pcm) => {
            return Some(blob::encode(r#"{"realtimeInput":{"audio":"#, pcm, "}}"));
        }
        ClientMessage::Setup(setup) => json!({"setup": setup::encode(setup, provider)}),
        ClientMessage::AudioEnd => json!({"realtimeInput": {"audioStreamEnd": true}}),
        ClientMessage::Activity(Activity::Start) => json!({"realtimeInput": {"activityStart": {}}}),
        ClientMessage::Activity(Activity::End) => json!({"realtimeInput": {"activityEnd": {}}}),
        ClientMessage::Text(text) => json!({"realtimeInput": {"text": text}}),
        ClientMessage::Content { text, complete } => {
            let turn = json!({"role": "user", "parts": [{"text": text}]});
            json!({"clientContent": {"turns": [turn], "turnComplete": complete}})
        }
        ClientMessage::Responses(responses) => {
            let responses: Vec<Value> = responses.iter().map(encode_response).collect();
            json!({"toolResponse": {"functionResponses": responses}})
        }
        ClientMessage::Reply
        | ClientMessage::CancelReply
        | ClientMessage::Unheard(_)
        | ClientMessage::Tools(_)
        | ClientMessage::Replay(_) => return None,
    };
    Some(frame.to_string())
}

fn encode_response(response: &Response) -> Value {
    let mut fields = json!({});
    // On Vertex a call may come with no id, and is then answered by its name.
    if !response.id.is_empty() {
        fields["id"] = response.id.as_str().into();
    }
    fields["name"] = response.name.as_str().into();
    fields["response"] = response.body.clone().into();
    if response.scheduling != Scheduling::None {
        fields["scheduling"] = upper_snake(response.scheduling).into();
    }
    if response.will_continue {
        fields["willContinue"] = true.into();
    }
    fields
}

pub(crate) fn decode(frame: &[u8]) -> Result<ClientFrame, Malformed> {
    let mut top = Fields::parse(frame)?;
    let mut messages = Vec::new();
    if let Some(setup) = top.within("setup", setup::read)? {
        messages.push(ClientMessage::Setup(Box::new(setup)));
    }
    top.within("realtimeInput", |input| read_realtime(input, &mut messages))?;
    messages.extend(top.within("clientContent", read_content)?);
    messages.extend(top.within("toolResponse", read_responses)?);
    let tools = top.within("contextUpdate", setup::read_update)?;
    messages.extend(tools.flatten().map(ClientMessage::Tools));
    if let Some(name) = top.names().find(|name| !among(name, TOP_LEVEL)) {
        return Err(Malformed::UnknownName(name.to_owned()));
    }
    Ok(ClientFrame {
        messages,
        unknown: top.rest(),
    })
}

fn read_realtime(input: &mut Fields, messages: &mut Vec<ClientMessage>) -> Result<(), Malformed> {
    if input.take("activityStart").is_some() {
        messages.push(ClientMessage::Activity(Activity::Start));
    }
    if let Some(pcm) = input.within("audio", read_audio)?.flatten() {
        messages.push(ClientMessage::Audio(pcm));
    }
    for pcm in input.each("mediaChunks", read_audio)?.into_iter().flatten() {
        messages.push(ClientMessage::Audio(pcm));
    }
    if let Some(text) = input.string("text")? {
        messages.push(ClientMessage::Text(text));
    }
    if input.take("activityEnd").is_some() {
        messages.push(ClientMessage::Activity(Activity::End));
    }
    if input.flag("audioStreamEnd")? {
        messages.push(ClientMessage::AudioEnd);
    }
    input.skip("video");
    Ok(())
}

fn read_audio(blob: &mut Fields) -> Result<Option<Pcm>, Malformed> {
    blob::read(blob, MIC_RATE)
}

fn read_content(content: &mut Fields) -> Result<ClientMessage, Malformed> {
    let mut unanswered = Vec::new();
    for turn in content.each("turns", read_turn)? {
        if turn.by_model {
            // What the model has already replied to is history.
            unanswered.clear();
        } else {
            unanswered.push(turn.text);
        }
    }
    Ok(ClientMessage::Content {
        text: unanswered.join("\n"),
        complete: content.flag("turnComplete")?,
    })
}

fn read_responses(fields: &mut Fields) -> Result<ClientMessage, Malformed> {
    let responses = fields.each("functionResponses", read_response)?;
    Ok(ClientMessage::Responses(responses))
}

fn read_response(fields: &mut Fields) -> Result<Response, Malformed> {
    fields.skip("parts");
    Ok(Response {
        id: fields.string("id")?.unwrap_or_default(),
        name: fields.string("name")?.unwrap_or_default(),
        body: fields.data("response")?,
        scheduling: fields
            .choice("scheduling", &SCHEDULINGS)
            .unwrap_or_default(),
        will_continue: fields.flag("willContinue")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::{Setup, ThinkingLevel};

    #[test]
    fn a_client_may_mix_spellings_and_alphabets() {
        for frame in [
            r#"{"realtimeInput":{"audio":{"data":"++//AA==","mimeType":"audio/pcm;rate=24000"}}}"#,
            r#"{"realtime_input":{"audio":{"data":"--__AA","mime_type":"audio/pcm;rate=24000"}}}"#,
        ] {
            let messages = decode(frame.as_bytes()).unwrap().messages;
            let [ClientMessage::Audio(pcm)] = &messages[..] else {
                panic!("{frame}")
            };
            assert_eq!(pcm.rate, 24_000);
            assert_eq!(pcm.bytes(), 4);
            assert_eq!(pcm.samples(), Some(vec![-4101, 255]));
        }
    }

    #[test]
    fn only_an_unknown_top_level_key_is_refused() {
        let error = decode(br#"{"realtimeinput":{}}"#).unwrap_err();
        assert!(error.to_string().contains("Unknown name \"realtimeinput\""));
        let nested = decode(br#"{"realtimeInput":{"text":"hi","mood":1}}"#).unwrap();
        assert_eq!(nested.unknown, Some(json!({"realtimeInput": {"mood": 1}})));
    }

    #[test]
    fn a_thinking_level_is_written_and_read() {
        let setup = ClientMessage::Setup(Box::new(Setup {
            model: "m".into(),
            thinking_level: Some(ThinkingLevel::ExtraHigh),
            ..Setup::default()
        }));
        for provider in [Provider::Gemini, Provider::Vertex] {
            let frame = encode(&setup, provider).unwrap();
            assert!(frame.contains(r#""thinkingConfig":{"thinkingLevel":"XHIGH"}"#));
            let read = decode(frame.as_bytes()).unwrap();
            assert_eq!(read.messages, std::slice::from_ref(&setup));
            assert_eq!(read.unknown, None);
        }
    }
}
