//! Deepgram's Flux, at `/v2/listen`.

use super::deepgram;
use serde_json::{Value, json};

use super::sound::Format;
use super::wire::{Head, ID, Out, Vendor, Wire, parse, required_text};
use crate::conversation::parts::{Finality, Flaw, Part, Passage, Told};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Ear,
    open,
    error: deepgram::error,
};

struct Flux {
    format: Format,
    sequence: u64,
    turn: u64,
    has_started: bool,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let format = Format::raw(head.get("encoding"), head.number("sample_rate"))?;
    Ok(Box::new(Flux {
        format,
        sequence: 0,
        turn: 0,
        has_started: false,
    }))
}

impl Flux {
    fn send(&mut self, mut message: Value, out: &mut Out) {
        (message["request_id"], message["sequence_id"]) = (ID.into(), self.sequence.into());
        self.sequence += 1;
        out.json(message);
    }

    fn send_turn(&mut self, event: &str, passage: &Passage, out: &mut Out) {
        let info = json!({
            "type": "TurnInfo",
            "event": event,
            "turn_index": self.turn,
            "audio_window_start": passage.from.as_secs_f64(),
            "audio_window_end": passage.to.as_secs_f64(),
            "transcript": passage.text,
            "words": deepgram::words(passage),
            "end_of_turn_confidence": if event == "EndOfTurn" { 0.9 } else { 0.1 },
        });
        self.send(info, out);
    }
}

impl Wire for Flux {
    fn greet(&mut self, out: &mut Out) {
        self.send(json!({"type": "Connected"}), out);
    }

    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        if !frame.is_text() {
            out.ask("", self.format.decode(frame.bytes()));
            return Ok(());
        }
        match required_text(&parse(frame)?, "type")? {
            "Configure" => self.send(json!({"type": "ConfigureSuccess"}), out),
            "CloseStream" => out.is_over = true,
            _ => {}
        }
        Ok(())
    }

    /// A turn starts with its first words.
    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        let Told::Heard(passage, finality) = told else {
            return;
        };
        if !self.has_started && !passage.text.is_empty() {
            self.has_started = true;
            self.send_turn("StartOfTurn", &passage, out);
        }
        if finality == Finality::Interim {
            self.send_turn("Update", &passage, out);
        } else if std::mem::take(&mut self.has_started) {
            self.send_turn("EndOfTurn", &passage, out);
            self.turn += 1;
        }
    }
}
