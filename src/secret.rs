//! Keeps keys, tokens and resumption handles out of everything that we write.

use std::borrow::Cow;

use secrecy::{ExposeSecret, SecretString};

const MASK: &str = "[redacted]";
/// A close reason is cut at 123 bytes, so a key's first characters are hidden like the whole.
const PREFIX: usize = 10;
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
            let prefix = &secret[..secret.floor_char_boundary(PREFIX)];
            let mut from = 0;
            while let Some(start) = text[from..].find(prefix).map(|at| from + at) {
                let same = text[start..].chars().zip(secret.chars()).take_while(|(a, b)| a == b);
                let end = start + same.map(|(a, _)| a.len_utf8()).sum::<usize>();
                text.to_mut().replace_range(start..end, MASK);
                from = start + MASK.len();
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

/// 128 unguessable bits, in hexadecimal.
pub(crate) fn token() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Compares without stopping at the first difference, which would tell a caller how close it came.
pub(crate) fn same(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().zip(b.bytes()).fold(0, |seen, (a, b)| seen | (a ^ b)) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_whole_or_cut_short() {
        let mut secrets = Secrets::default();
        secrets.add("example-key-0123456789");
        let hidden = secrets.hide("bad example-key-0123456789, again: example-key-01");
        assert_eq!(hidden, "bad [redacted], again: [redacted]");
    }
}
