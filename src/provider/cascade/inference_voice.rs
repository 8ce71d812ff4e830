//! LiveKit Inference's `/v1/tts`.

use super::inference_ear;
use serde_json::json;

use super::sound::{Format, Speaker};
use super::wire::{Head, ID, Out, Vendor, Wire, parse, required_text};
use crate::conversation::parts::{Asked, Flaw, Part, Told};
use crate::conversation::pcm;
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Voice,
    open,
    error: inference_ear::error,
};

struct Voice(Speaker);

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::new(Voice(Speaker::new(Format::USUAL))))
}

impl Wire for Voice {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let message = parse(frame)?;
        match required_text(&message, "type")? {
            "session.create" => {
                self.0.format = Format::new(
                    required_text(&message, "encoding")?,
                    inference_ear::sample_rate(&message),
                )?;
                out.json(json!({"type": "session.created", "session_id": ID}));
            }
            "input_transcript" => out.ask(
                "",
                Asked::Say(required_text(&message, "transcript")?.into()),
            ),
            "session.flush" => out.ask("", Asked::EndOfText),
            "session.close" => out.is_over = true,
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        match told {
            Told::Speech(samples, _) => {
                let audio = pcm::encode(&self.0.encode(context, samples));
                out.json(json!({"type": "output_audio", "session_id": ID, "audio": audio}));
            }
            Told::Done => out.json(json!({"type": "done", "session_id": ID})),
            _ => {}
        }
    }
}
