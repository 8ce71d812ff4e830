//! Keeps keys, tokens and resumption handles out of everything that we write.

use std::borrow::Cow;
use std::ops::Range;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use subtle::ConstantTimeEq;

const MASK: &str = "[redacted]";
/// Close reasons are cut and transcripts come in fragments, so either end is hidden like the whole.
const PIECE: usize = 10;
/// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const SHORTEST: usize = 6;
/// A server may send a new handle with every turn.
const MOST: usize = 24;

/// What must not be written. A text gives a secret away if it has the first or the last [`PIECE`]
/// bytes of it, and then as much of the secret as surrounds those is hidden too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets(Vec<SecretString>);

impl Secrets {
    /// Remembers `secret`. Past a bound the older handles go; the keys and tokens, added first, stay.
    pub(crate) fn add(&mut self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        if self.0.len() == MOST {
            self.0.remove(MOST / 2);
        }
        self.0.push(secret.into());
    }

    /// `text` with a mask in place of each secret. It is copied only if it has one.
    pub(crate) fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.0 {
            let secret = secret.expose_secret();
            let head_end = secret.floor_char_boundary(PIECE);
            let tail_start = secret.floor_char_boundary(secret.len().saturating_sub(PIECE));
            mask_around(&mut text, secret, 0..head_end);
            mask_around(&mut text, secret, tail_start..secret.len());
        }
        text
    }

    /// Whether `text` ends with the start of a secret, so that what follows may complete it.
    pub(crate) fn may_continue(&self, text: &str) -> bool {
        self.0.iter().any(|secret| {
            let secret = secret.expose_secret();
            let mut starts = secret.char_indices().skip(1).map(|(end, _)| &secret[..end]);
            starts.any(|start| text.ends_with(start))
        })
    }

    /// Hides secrets in every string and field name of `value`.
    pub(crate) fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text).into_owned(),
            Value::Array(items) => {
                for item in items {
                    self.hide_in(item);
                }
            }
            Value::Object(fields) => {
                for (name, mut field) in std::mem::take(fields) {
                    self.hide_in(&mut field);
                    fields.insert(self.hide(&name).into_owned(), field);
                }
            }
            _ => {}
        }
    }
}

/// Masks each place where `text` has that `piece` of `secret`, as far either way as the two agree.
fn mask_around(text: &mut Cow<'_, str>, secret: &str, piece: Range<usize>) {
    let (secret_before, secret_after) = secret.split_at(piece.start);
    let piece = &secret[piece];
    let mut from = 0;
    while let Some(offset) = text[from..].find(piece) {
        let at = from + offset;
        let start = at - shared(text[from..at].chars().rev(), secret_before.chars().rev());
        let end = at + shared(text[at..].chars(), secret_after.chars());
        text.to_mut().replace_range(start..end, MASK);
        from = start + MASK.len();
    }
}

/// The bytes for which two texts agree.
fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b)
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len_utf8())
        .sum()
}

/// 128 unguessable bits, in hexadecimal.
pub(crate) fn token() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Compares without stopping at the first difference, which would tell a caller how close it came.
pub(crate) fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_whole_or_cut_short() {
        let mut secrets = Secrets::default();
        secrets.add("example-key-0123456789");
        let hidden =
            secrets.hide("bad example-key-0123456789, again: example-key-01, ey-0123456789.");
        assert_eq!(hidden, "bad [redacted], again: [redacted], [redacted].");
    }
}
