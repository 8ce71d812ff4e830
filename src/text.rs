//! Text as people save it, and text that is safe to show them.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Reads a whole file, but gives up past `limit` bytes, so that a device or a pipe cannot hang us.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "{} is over the limit of {} MiB",
            path.display(),
            limit >> 20
        ));
    }
    Ok(bytes)
}

/// Reads a text file of at most 1 MiB, whatever editor or shell saved it.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    decode(&read_bytes(path, 1 << 20)?).map_err(|why| format!("{}: {why}", path.display()))
}

/// The UTF-16 flavour that `head` begins with, told by its mark or by the zero beside ASCII.
pub(crate) fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Decodes UTF-8, UTF-16 or Windows-1252, and ends every line with `\n`.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    let fallback = if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        WINDOWS_1252
    };
    let (text, _, broken) = utf16(bytes).unwrap_or(fallback).decode(bytes);
    if broken || text.contains('\0') {
        return Err("not text in one encoding; save it as UTF-8".into());
    }
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{feff}', "");
    // `copy` on Windows ends a file with Ctrl-Z.
    Ok(text.trim_end_matches('\u{1a}').to_owned())
}

/// `"; did you mean `x`?"` for the closest of `names`, or nothing where none is close.
pub(crate) fn suggestion<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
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

/// "1 session", "3 sessions".
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Whether `word` is one of the space-separated `words`.
pub(crate) fn among(word: &str, words: &str) -> bool {
    words
        .as_bytes()
        .split(u8::is_ascii_whitespace)
        .any(|w| !w.is_empty() && w == word.as_bytes())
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
        assert!(
            decode(b"A=1\nB\0=\x002\0\n\0")
                .unwrap_err()
                .contains("UTF-8")
        );
    }

    #[test]
    fn plain_text_holds_no_escape() {
        assert_eq!(plain("a\x1b[31m\nb\u{9b}"), "a\u{fffd}[31m b\u{fffd}");
    }
}
