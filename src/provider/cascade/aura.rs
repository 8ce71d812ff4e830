//! Deepgram's Aura, on a socket or by HTTP.

use super::deepgram;
use serde_json::json;

use super::sound::{Format, Speaker};
use super::wire::{Head, Out, Vendor, Wire, parse, required_text};
use crate::conversation::parts::{Asked, Flaw, Part, Told};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Voice,
    open,
    error: deepgram::error,
};

struct Aura {
    is_a_socket: bool,
    speaker: Speaker,
    flushes: u64,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let name = match (head.get("encoding"), head.get("container")) {
        (None, _) if head.is_a_socket => "linear16",
        (None, _) => "mp3",
        (Some("linear16"), None | Some("wav")) if !head.is_a_socket => "wav",
        (Some(encoding), _) => encoding,
    };
    let speaker = Speaker::new(Format::new(name, head.number("sample_rate"))?);
    Ok(Box::new(Aura {
        is_a_socket: head.is_a_socket,
        speaker,
        flushes: 0,
    }))
}

impl Wire for Aura {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        if !self.is_a_socket {
            match parse(frame) {
                Ok(request) => out.ask_to_say(required_text(&request, "text")?),
                Err(flaw) if frame.bytes().is_empty() => return Err(flaw),
                Err(_) => out.ask_to_say(&String::from_utf8_lossy(frame.bytes())),
            }
            return Ok(());
        }
        let message = parse(frame)?;
        match required_text(&message, "type")? {
            "Speak" => out.ask("", Asked::Say(required_text(&message, "text")?.into())),
            "Flush" => out.ask("", Asked::EndOfText),
            "Clear" => {
                out.ask("", Asked::Cancel);
                out.json(json!({"type": "Cleared", "sequence_id": self.flushes}));
            }
            "Close" => out.is_over = true,
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        match told {
            Told::Speech(samples, _) => out.bytes(self.speaker.encode(context, samples)),
            Told::Done => {
                out.bytes(self.speaker.finish(context));
                if self.is_a_socket {
                    out.json(json!({"type": "Flushed", "sequence_id": self.flushes}));
                    self.flushes += 1;
                }
            }
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        self.speaker.format.content_type()
    }
}
