//! Keeps keys, tokens and resumption handles out of everything that we write.

use std::borrow::Cow;

use secrecy::{ExposeSecret, SecretString};

const MASK: &str = "[redacted]";
/// Close reasons are cut and transcripts come in fragments, so either end is hidden like the whole.
const PIECE: usize = 10;
/// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const SHORTEST: usize = 6;
const MOST: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets(Vec<SecretString>);

impl Secrets {
    /// Remembers `secret`. Past a bound the older handles go; the key and token, added first, stay.
    pub(crate) fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST {
            if self.0.len() == MOST {
                self.0.remove(MOST / 2);
            }
            self.0.push(secret.into());
        }
    }

    pub(crate) fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            let (head, tail) = (
                secret.floor_char_boundary(PIECE),
                secret.floor_char_boundary(secret.len().saturating_sub(PIECE)),
            );
            for piece in [0..head, tail..secret.len()] {
                let mut from = 0;
                while let Some(at) = text[from..]
                    .find(&secret[piece.clone()])
                    .map(|at| from + at)
                {
                    let before = shared(
                        text[from..at].chars().rev(),
                        secret[..piece.start].chars().rev(),
                    );
                    let after = shared(text[at..].chars(), secret[piece.start..].chars());
                    text.to_mut().replace_range(at - before..at + after, MASK);
                    from = at - before + MASK.len();
                }
            }
        }
        text
    }

    /// Hides secrets in every string and field name of `value`.
    pub(crate) fn hide_in(&self, value: &mut serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text) => *text = self.hide(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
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
    a.len() == b.len()
        && a.bytes()
            .zip(b.bytes())
            .fold(0, |seen, (a, b)| seen | (a ^ b))
            == 0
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
