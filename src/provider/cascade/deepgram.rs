//! Deepgram's `/v1/listen`.

use crate::clock::ms;
use serde_json::{Value, json};

use super::sound::Format;
use super::wire::{Head, ID, Out, Vendor, Wire, parse, required_text};
use crate::conversation::parts::{Asked, Finality, Flaw, Part, Passage, Told};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Ear,
    open,
    error,
};

struct Listen {
    format: Format,
    endpointing: Option<u64>,
    wants_interims: bool,
    wants_onsets: bool,
    wants_ends: bool,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::new(Listen {
        format: Format::raw(head.get("encoding"), head.number("sample_rate"))?,
        endpointing: head.number("endpointing"),
        wants_interims: head.is_on("interim_results"),
        wants_onsets: head.is_on("vad_events"),
        wants_ends: head.get("utterance_end_ms").is_some(),
    }))
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let code = match status {
        429 => "TOO_MANY_REQUESTS",
        500.. => "INTERNAL_SERVER_ERROR",
        _ => "BAD_REQUEST",
    };
    json!({"type": "Error", "err_code": code, "err_msg": message, "code": code, "description": message, "request_id": ID})
}

impl Wire for Listen {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        if let Some(silence) = self.endpointing.take() {
            out.ask("", Asked::Endpointing(ms(silence)));
        }
        if !frame.is_text() {
            out.ask("", self.format.decode(frame.bytes()));
            return Ok(());
        }
        match required_text(&parse(frame)?, "type")? {
            "Finalize" => out.ask("", Asked::Finalize),
            "CloseStream" => out.is_over = true,
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        match told {
            Told::SpeechBegan(at) if self.wants_onsets => {
                out.json(json!({"type": "SpeechStarted", "channel": [0, 1], "timestamp": at.as_secs_f64()}));
            }
            Told::Heard(passage, Finality::Interim) if self.wants_interims => {
                out.json(results(&passage, Finality::Interim))
            }
            Told::Heard(passage, finality) if finality != Finality::Interim => {
                out.json(results(&passage, finality));
                if self.wants_ends && !passage.text.is_empty() {
                    out.json(json!({"type": "UtteranceEnd", "channel": [0, 1], "last_word_end": passage.to.as_secs_f64()}));
                }
            }
            _ => {}
        }
    }
}

fn results(passage: &Passage, finality: Finality) -> Value {
    let is_final = finality != Finality::Interim;
    json!({
        "type": "Results",
        "channel_index": [0, 1],
        "start": passage.from.as_secs_f64(),
        "duration": (passage.to - passage.from).as_secs_f64(),
        "is_final": is_final,
        "speech_final": is_final,
        "from_finalize": finality == Finality::Finalized,
        "metadata": {"request_id": ID, "model_uuid": ID, "model_info": {"name": "emulator", "version": "1", "arch": "emulator"}},
        "channel": {"alternatives": [{"transcript": passage.text, "confidence": 0.99, "words": words(passage)}]},
    })
}

pub(super) fn words(passage: &Passage) -> Value {
    let timed = |(word, start, end)| json!({"word": word, "punctuated_word": word, "start": start, "end": end, "confidence": 0.99});
    passage.words().into_iter().map(timed).collect()
}
