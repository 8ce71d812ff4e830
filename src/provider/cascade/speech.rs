//! OpenAI's `/audio/speech`.

use super::completions;
use serde_json::json;

use super::sound::{Format, Speaker};
use super::wire::{EVENTS, Head, Out, Vendor, Wire, parse, required_text};
use crate::conversation::parts::{Flaw, Part, Told};
use crate::conversation::pcm;
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Voice,
    open,
    error: completions::error,
};

struct Speech {
    speaker: Speaker,
    is_in_events: bool,
}

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::new(Speech {
        speaker: Speaker::new(Format::USUAL),
        is_in_events: false,
    }))
}

impl Speech {
    fn send(&self, bytes: Vec<u8>, out: &mut Out) {
        if !self.is_in_events {
            out.bytes(bytes);
        } else if !bytes.is_empty() {
            out.data(json!({"type": "speech.audio.delta", "audio": pcm::encode(&bytes)}));
        }
    }
}

impl Wire for Speech {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        self.speaker.format =
            Format::new(request["response_format"].as_str().unwrap_or("mp3"), None)?;
        self.is_in_events = request["stream_format"] == "sse";
        out.ask_to_say(required_text(&request, "input")?);
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        match told {
            Told::Speech(samples, _) => {
                let bytes = self.speaker.encode(context, samples);
                self.send(bytes, out);
            }
            Told::Done => {
                let rest = self.speaker.finish(context);
                self.send(rest, out);
                if self.is_in_events {
                    out.data(json!({"type": "speech.audio.done", "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}}));
                }
            }
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.is_in_events {
            EVENTS
        } else {
            self.speaker.format.content_type()
        }
    }
}
