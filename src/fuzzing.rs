//! Every parser of ours, fed arbitrary bytes. The property tests and `cargo fuzz` share it.

use std::path::Path;

use crate::conversation::Provider;
use crate::guard::{Classifier, English};
use crate::language::{claim, key};
use crate::net::link::Frame;
use crate::provider::{Client, Server, Wire};
use crate::report::tally::Tally;
use crate::report::{self, Format};
use crate::scenario::source::Source;
use crate::timeline::reader::Reader;
use crate::{audio, check, scenario, text};

/// Feeds all but the first byte to the reader that the first picks. None may panic.
#[cfg_attr(not(fuzzing), allow(unreachable_pub))]
pub fn read_anything(input: &[u8]) {
    let Some((reader, bytes)) = input.split_first() else {
        return;
    };
    let text = text::decode(bytes).unwrap_or_default();
    match reader % 5 {
        0 => read_scenario(&text),
        1 => read_timeline(bytes),
        2 => read_frame(bytes),
        3 => drop(audio::decode::decode(bytes.to_vec())),
        _ => read_words(&text),
    }
}

fn read_scenario(text: &str) {
    let source = Source::new("fuzz.toml", text);
    if let Ok(scenario) = scenario::read(&source, None, &mut Vec::new()) {
        scenario.params();
    }
}

fn read_timeline(bytes: &[u8]) {
    let input = Box::new(std::io::Cursor::new(bytes.to_vec()));
    let mut tally = Tally::new(Vec::new());
    for timeline in Reader::new(Path::new("fuzz.jsonl"), input).flatten() {
        tally.add(check::judge(timeline, crate::check::Tolerances::default()));
    }
    for format in [Format::Terminal, Format::Markdown, Format::Html] {
        report::render(&tally, format);
    }
}

fn read_frame(bytes: &[u8]) {
    for &provider in Provider::ALL {
        let wire = Wire::new(provider, "model");
        let _ = Client::new(&wire).decode(bytes);
        let _ = Server::new(&wire).decode(&Frame::text(String::from_utf8_lossy(bytes).into()));
    }
}

fn read_words(text: &str) {
    claim::read_note(text, &claim::Lexicon::new(&claim::Words::default()));
    English.classify(text, &text[..text.floor_char_boundary(20)]);
    let args = key::Args::from_iter([("slot".into(), text.into())]);
    key::Key::new("tool", &args, &[], Some(jiff::civil::date(2027, 1, 1)));
}
