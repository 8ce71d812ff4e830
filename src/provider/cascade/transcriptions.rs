//! OpenAI's `/audio/transcriptions`: a form with one utterance, as a WAV file.

use super::completions;
use serde_json::json;

use super::wire::{EVENTS, Head, JSON, Out, Vendor, Wire, invalid};
use crate::conversation::parts::{Asked, Flaw, Part, Told};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Ear,
    open,
    error: completions::error,
};

#[derive(Default)]
struct Transcription {
    wants_plain_text: bool,
    is_streamed: bool,
}

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::<Transcription>::default())
}

/// A field's value, and all of the form that follows it.
fn field<'a>(form: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let after = |bytes: &'a [u8], mark: &[u8]| {
        let at = bytes.windows(mark.len()).position(|it| it == mark)?;
        Some(&bytes[at + mark.len()..])
    };
    after(
        after(form, format!(" name=\"{name}\"").as_bytes())?,
        b"\r\n\r\n",
    )
}

fn read_wav(file: &[u8]) -> Option<Asked> {
    let reader = hound::WavReader::new(file).ok()?;
    let spec = Some(reader.spec()).filter(|it| (8000..=48_000).contains(&it.sample_rate))?;
    let samples = reader
        .into_samples()
        .map_while(Result::ok)
        .step_by(spec.channels.max(1).into());
    Some(Asked::Transcribe(samples.collect(), spec.sample_rate))
}

impl Wire for Transcription {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let form = frame.bytes();
        let says = |name, value: &[u8]| field(form, name).is_some_and(|it| it.starts_with(value));
        (self.wants_plain_text, self.is_streamed) =
            (says("response_format", b"text"), says("stream", b"true"));
        let file = field(form, "file").ok_or_else(|| invalid("`file` is required."))?;
        out.ask(
            "",
            read_wav(file)
                .ok_or_else(|| Flaw::Unspoken("a file of audio other than 16-bit WAV".into()))?,
        );
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        let Told::Heard(passage, _) = told else {
            return;
        };
        if self.is_streamed {
            out.data(json!({"type": "transcript.text.delta", "delta": passage.text}));
            out.data(json!({"type": "transcript.text.done", "text": passage.text}));
        } else if self.wants_plain_text {
            out.bytes(passage.text.into_bytes());
        } else {
            let seconds = (passage.to - passage.from).as_secs_f64();
            out.json(json!({"text": passage.text, "language": "english", "duration": seconds}));
        }
    }

    fn content_type(&self) -> &'static str {
        match self {
            _ if self.is_streamed => EVENTS,
            _ if self.wants_plain_text => "text/plain",
            _ => JSON,
        }
    }
}
