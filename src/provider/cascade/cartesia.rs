//! Cartesia, on its socket, as events, or as plain bytes.

use serde_json::{Value, json};

use super::sound::{Format, Speaker};
use super::wire::{EVENTS, Head, Out, Vendor, Wire, parse, required_text, text};
use crate::conversation::parts::{Asked, Flaw, Part, Told};
use crate::conversation::pcm;
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Voice,
    open,
    error,
};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Socket,
    Events,
    Bytes,
}

struct Cartesia {
    way: Way,
    speaker: Speaker,
    wants_times: bool,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let way = match head {
        _ if head.is_a_socket => Way::Socket,
        _ if head.path.ends_with("/sse") => Way::Events,
        _ => Way::Bytes,
    };
    Ok(Box::new(Cartesia {
        way,
        speaker: Speaker::new(Format::USUAL),
        wants_times: false,
    }))
}

fn error(status: u16, message: &str) -> Value {
    json!({"type": "error", "status_code": status, "done": true, "error": message, "title": message, "message": message})
}

impl Cartesia {
    fn send(&self, context: &str, mut message: Value, out: &mut Out) {
        let is_done = message["type"] == "done";
        (message["context_id"], message["done"]) = (context.into(), is_done.into());
        message["status_code"] = if is_done { 200 } else { 206 }.into();
        match self.way {
            Way::Socket => out.json(message),
            Way::Events => out.event(message),
            Way::Bytes => {}
        }
    }

    fn send_audio(&self, context: &str, bytes: Vec<u8>, out: &mut Out) {
        if self.way == Way::Bytes {
            out.bytes(bytes);
        } else if !bytes.is_empty() {
            self.send(
                context,
                json!({"type": "chunk", "data": pcm::encode(&bytes), "step_time": 1}),
                out,
            );
        }
    }
}

impl Wire for Cartesia {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        let context = text(&request["context_id"]);
        if request["cancel"] == true {
            out.ask(context, Asked::Cancel);
            return Ok(());
        }
        let (words, format) = (
            required_text(&request, "transcript")?,
            &request["output_format"],
        );
        let name = format["container"]
            .as_str()
            .filter(|it| *it != "raw")
            .map_or_else(|| required_text(format, "encoding"), Ok)?;
        self.speaker.format = Format::new(name, format["sample_rate"].as_u64())?;
        self.wants_times = request["add_timestamps"] == true;
        out.ask(context, Asked::Say(words.into()));
        if request["continue"] != true || self.way != Way::Socket {
            out.ask(context, Asked::EndOfText);
        }
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        match told {
            Told::Speech(samples, passage) => {
                if self.wants_times {
                    let (words, start, end): (Vec<_>, Vec<_>, Vec<_>) =
                        passage.words().into_iter().collect();
                    self.send(context, json!({"type": "timestamps", "word_timestamps": {"words": words, "start": start, "end": end}}), out);
                }
                let bytes = self.speaker.encode(context, samples);
                self.send_audio(context, bytes, out);
            }
            Told::Done => {
                let rest = self.speaker.finish(context);
                self.send_audio(context, rest, out);
                self.send(context, json!({"type": "done"}), out);
            }
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.way == Way::Events {
            EVENTS
        } else {
            self.speaker.format.content_type()
        }
    }
}
