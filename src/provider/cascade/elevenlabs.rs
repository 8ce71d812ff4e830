//! ElevenLabs, on a socket with one context or with many, or by HTTP.

use std::time::Duration;

use serde_json::{Value, json};

use super::sound::{Format, Speaker};
use super::wire::{Head, JSON, Out, Vendor, Wire, parse, required_text, text};
use crate::conversation::parts::{Asked, Flaw, Part, Passage, Told};
use crate::conversation::pcm;
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Voice,
    open,
    error,
};

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Contexts,
    /// An empty text ends its one context, and then the socket.
    Socket,
    Bytes,
    /// A line of JSON for each piece.
    WithTimes,
}

struct ElevenLabs {
    way: Way,
    speaker: Speaker,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let way = match &head.path {
        path if path.ends_with("/multi-stream-input") => Way::Contexts,
        _ if head.is_a_socket => Way::Socket,
        path if path.ends_with("/stream/with-timestamps") => Way::WithTimes,
        path if path.ends_with("/with-timestamps") => {
            return Err(Flaw::Unspoken(
                "ElevenLabs' timestamps with no stream".into(),
            ));
        }
        _ => Way::Bytes,
    };
    let mut format = head
        .get("output_format")
        .unwrap_or("mp3_44100_128")
        .split('_');
    let format = Format::new(
        format.next().unwrap_or_default(),
        format.next().and_then(|it| it.parse().ok()),
    )?;
    Ok(Box::new(ElevenLabs {
        way,
        speaker: Speaker::new(format),
    }))
}

fn error(status: u16, message: &str) -> Value {
    let name = match status {
        429 => "too_many_concurrent_requests",
        500.. => "internal_error",
        _ => "invalid_request",
    };
    json!({"detail": {"status": name, "message": message}, "error": name, "message": message, "code": status})
}

impl ElevenLabs {
    /// The times of a piece's letters count from that piece.
    fn send(&self, context: &str, bytes: Vec<u8>, passage: &Passage, out: &mut Out) {
        let letters = Vec::from_iter(passage.text.chars());
        let each = (passage.to - passage.from) / letters.len().max(1) as u32;
        let starts = (0..letters.len() as u32).map(|at| each * at);
        match self.way {
            _ if bytes.is_empty() && letters.is_empty() => {}
            Way::Bytes => out.bytes(bytes),
            Way::WithTimes => {
                let seconds = |more: Duration| {
                    Vec::from_iter(starts.clone().map(|at| (at + more).as_secs_f64()))
                };
                let times = json!({"characters": letters, "character_start_times_seconds": seconds(Duration::ZERO), "character_end_times_seconds": seconds(each)});
                let line = json!({"audio_base64": pcm::encode(&bytes), "alignment": times, "normalized_alignment": times});
                out.bytes(format!("{line}\n").into_bytes());
            }
            Way::Contexts | Way::Socket => {
                let starts = Vec::from_iter(starts.map(|at| at.as_millis() as u64));
                let times = json!({"chars": letters, "charStartTimesMs": starts, "charDurationsMs": vec![each.as_millis() as u64; letters.len()]});
                out.json(json!({"contextId": context, "audio": pcm::encode(&bytes), "isFinal": null, "alignment": times, "normalizedAlignment": times}));
            }
        }
    }
}

impl Wire for ElevenLabs {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        if matches!(self.way, Way::Bytes | Way::WithTimes) {
            out.ask_to_say(required_text(&request, "text")?);
            return Ok(());
        }
        let (context, words) = (text(&request["context_id"]), text(&request["text"]));
        // A flush ends the last word.
        let space = if request["flush"] == true { " " } else { "" };
        out.ask(context, Asked::Say(format!("{words}{space}")));
        let is_the_last =
            self.way == Way::Socket && request["text"] == "" && request["flush"] != true;
        if is_the_last || request["close_context"] == true {
            out.ask(context, Asked::EndOfText);
        }
        out.is_over = request["close_socket"] == true;
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        match told {
            Told::Speech(samples, passage) => {
                let bytes = self.speaker.encode(context, samples);
                self.send(context, bytes, &passage, out);
            }
            Told::Done => {
                let rest = self.speaker.finish(context);
                self.send(context, rest, &Passage::default(), out);
                if matches!(self.way, Way::Contexts | Way::Socket) {
                    out.json(json!({"contextId": context, "audio": null, "isFinal": true}));
                    out.is_over = self.way == Way::Socket;
                }
            }
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.way == Way::WithTimes {
            JSON
        } else {
            self.speaker.format.content_type()
        }
    }
}
