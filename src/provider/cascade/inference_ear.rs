//! LiveKit Inference's `/v1/stt`.

use super::deepgram;
use serde_json::{Value, json};

use super::sound::Format;
use super::wire::{Head, ID, Out, Vendor, Wire, invalid, parse, required_text, text};
use crate::conversation::parts::{Finality, Flaw, Part, Told};
use crate::conversation::pcm;
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Ear,
    open,
    error,
};

struct Recogniser(Option<Format>);

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::new(Recogniser(None)))
}

pub(super) fn error(status: u16, message: &str) -> Value {
    json!({"type": "error", "code": status, "message": message})
}

/// The clients write it as a text.
pub(super) fn sample_rate(settings: &Value) -> Option<u64> {
    let rate = &settings["sample_rate"];
    rate.as_u64().or(text(rate).parse().ok())
}

impl Wire for Recogniser {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let message = parse(frame)?;
        let answer = match required_text(&message, "type")? {
            "session.create" => {
                let settings = &message["settings"];
                self.0 = Some(Format::raw(
                    settings["encoding"].as_str(),
                    sample_rate(settings),
                )?);
                "session.created"
            }
            "input_audio" => {
                let format = self
                    .0
                    .ok_or_else(|| invalid("No session has been created."))?;
                let bytes = pcm::decode(required_text(&message, "audio")?);
                out.ask(
                    "",
                    format.decode(&bytes.ok_or_else(|| invalid("`audio` is not base64."))?),
                );
                return Ok(());
            }
            "session.finalize" => "session.finalized",
            "session.close" => {
                out.is_over = true;
                "session.closed"
            }
            _ => return Ok(()),
        };
        out.json(json!({"type": answer, "session_id": ID}));
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        let Told::Heard(passage, finality) = told else {
            return;
        };
        out.json(json!({
            "type": if finality == Finality::Interim { "interim_transcript" } else { "final_transcript" },
            "session_id": ID,
            "transcript": passage.text,
            "language": "en",
            "start": passage.from.as_secs_f64(),
            "duration": (passage.to - passage.from).as_secs_f64(),
            "confidence": 0.99,
            "words": deepgram::words(&passage),
        }));
    }
}
