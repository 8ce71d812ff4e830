//! Every parser of ours, fed arbitrary bytes. The property tests and `cargo fuzz` share it.

use std::path::Path;

use crate::guard::{Classifier, English};
use crate::language::{claim, key};
use crate::provider::Wire;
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
        0 => drop(
            scenario::read(&Source::new("fuzz.toml", &text), None, &mut Vec::new())
                .map(|scenario| scenario.params()),
        ),
        1 => {
            let mut tally = Tally::new(Vec::new());
            let timelines = Reader::new(
                Path::new("fuzz.jsonl"),
                Box::new(std::io::Cursor::new(bytes.to_vec())),
            );
            timelines
                .flatten()
                .for_each(|timeline| tally.add(check::judge(timeline, 400)));
            for format in [Format::Terminal, Format::Markdown, Format::Html] {
                report::render(&tally, format);
            }
        }
        2 => drop((
            Wire::default().decode_server(bytes),
            Wire::default().decode_client(bytes),
        )),
        3 => drop(audio::decode::decode(bytes.to_vec())),
        _ => {
            claim::read_note(&text, &claim::Lexicon::new(&claim::Words::default()));
            English.classify(&text, &text[..text.floor_char_boundary(20)]);
            key::Key::new(
                "tool",
                &key::Args::from_iter([("slot".into(), text.into())]),
                &[],
                Some(jiff::civil::date(2027, 1, 1)),
            );
        }
    }
}
