//! Text as people save it, and text that is safe to show them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const LARGEST_TEXT: u64 = 1 << 20;
/// Names less alike than this are not suggested for each other.
const LEAST_LIKENESS: f64 = 0.75;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read {}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{} is over the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{}: {NotText}", path.display())]
    NotText { path: PathBuf },
}

impl ReadError {
    pub(crate) fn io(path: &Path, error: io::Error) -> Self {
        Self::Io {
            path: path.to_owned(),
            error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not text in one encoding; save it as UTF-8")]
pub(crate) struct NotText;

/// Reads a whole file, but gives up past `limit` bytes, so that a device or a pipe cannot hang us.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| ReadError::io(path, error))?;
    if bytes.len() as u64 > limit {
        return Err(ReadError::TooLarge {
            path: path.to_owned(),
            limit,
        });
    }
    Ok(bytes)
}

/// Reads a text file of at most 1 MiB, whatever editor or shell saved it.
pub(crate) fn read(path: &Path) -> Result<String, ReadError> {
    read_up_to(path, LARGEST_TEXT)
}

/// Reads a text file of at most `limit` bytes.
pub(crate) fn read_up_to(path: &Path, limit: u64) -> Result<String, ReadError> {
    let bytes = read_bytes(path, limit)?;
    decode(&bytes).map_err(|NotText| ReadError::NotText {
        path: path.to_owned(),
    })
}

/// The UTF-16 flavour that `head` begins with, told by its mark or by the zero beside ASCII.
pub(crate) fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// UTF-8 if the bytes are that, and otherwise what an editor on Windows saves.
fn eight_bit(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        WINDOWS_1252
    }
}

/// Decodes UTF-8, UTF-16 or Windows-1252, and ends every line with `\n`.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let encoding = utf16(bytes).unwrap_or_else(|| eight_bit(bytes));
    let (text, _, malformed) = encoding.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(NotText);
    }
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{feff}', "");
    // `copy` on Windows ends a file with Ctrl-Z.
    Ok(text.trim_end_matches('\u{1a}').to_owned())
}

/// Decodes one line of a file that is not UTF-16, less its end and whatever pads it.
pub(crate) fn decode_line(bytes: &[u8]) -> String {
    let (line, _) = eight_bit(bytes).decode_without_bom_handling(bytes);
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}' | '\0');
    line.trim_matches(is_padding).to_owned()
}

/// `"; did you mean `x`?"` for the closest of `names`, or nothing where none is close.
pub(crate) fn suggestion<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&given, &name.to_lowercase());
    let closest = names
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match closest {
        Some(name) if likeness(name) > LEAST_LIKENESS => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

/// One line with nothing that a terminal or an XML parser would act on.
pub(crate) fn plain(text: &str) -> String {
    text.chars()
        .map(|c| match c {
            '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                '\u{fffd}'
            }
            c if c.is_control() => '\u{fffd}',
            c => c,
        })
        .collect()
}

/// The first `chars` characters, with an ellipsis where there were more.
pub(crate) fn shorten(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn capital(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + rest
}

/// "1 session", "3 sessions".
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Whether `word` is one of the space-separated `words`.
pub(crate) fn among(word: &str, words: &str) -> bool {
    // The search is far quicker than the split, and most words fail it.
    !word.is_empty()
        && words.contains(word)
        && words.split_ascii_whitespace().any(|each| each == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "say = \"café\"\r\nx = 1\r\n";
        let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        for bytes in [
            text.as_bytes().to_vec(),
            [b"\xEF\xBB\xBF", text.as_bytes()].concat(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
            units().skip(1).flat_map(u16::to_le_bytes).collect(),
            b"say = \"caf\xE9\"\rx = 1\r".to_vec(),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "say = \"café\"\nx = 1\n");
        }
    }

    #[test]
    fn utf16_appended_to_utf8_is_refused() {
        let error = decode(b"A=1\nB\0=\x002\0\n\0").unwrap_err();
        assert!(error.to_string().contains("UTF-8"));
    }

    #[test]
    fn plain_text_holds_no_escape() {
        assert_eq!(plain("a\x1b[31m\nb\u{9b}"), "a\u{fffd}[31m b\u{fffd}");
    }
}
