//! Keeps keys, tokens and resumption handles out of everything that we write.

pub(crate) mod names;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use subtle::ConstantTimeEq;

pub(crate) const MASK: &str = "[redacted]";
/// Close reasons are cut and transcripts come in fragments, so either end is hidden like the whole.
const PIECE: usize = 10;
/// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const SHORTEST: usize = 6;
/// A server may send a new handle with every turn.
const MOST: usize = 24;

/// What must not be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets {
    /// A text gives one away if it has the first or the last [`PIECE`] bytes of it, and then as much
    /// of the secret as surrounds those is hidden too.
    ours: Vec<SecretString>,
    /// These may begin like any word, so each is hidden only whole. A run with no agent has none.
    agents: Option<Arc<[SecretString]>>,
}

impl Secrets {
    pub(crate) fn with_an_agents(self, secrets: Vec<String>) -> Self {
        let secrets = secrets.into_iter().filter(|it| it.len() >= SHORTEST);
        let agents = Some(secrets.map(SecretString::from).collect());
        Self { agents, ..self }
    }

    /// Those that the agent must not have either.
    pub(crate) fn only_ours(&self) -> Self {
        let ours = self.ours.clone();
        Self { ours, agents: None }
    }

    pub(crate) fn has_an_agents(&self) -> bool {
        self.agents.is_some()
    }

    /// For what an agent or its user wrote, where a secret may also be known by its name.
    pub(crate) fn hide_all(&self, text: &str) -> String {
        let hidden = self.hide(text);
        if !self.has_an_agents() {
            return hidden.into_owned();
        }
        names::hide_by_name(&hidden).into_owned()
    }

    /// Remembers `secret`. Past a bound the older handles go; the keys and tokens, added first, stay.
    pub(crate) fn add(&mut self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        if self.ours.len() == MOST {
            self.ours.remove(MOST / 2);
        }
        self.ours.push(secret.into());
    }

    /// `text` with a mask in place of each secret. It is copied only if it has one.
    pub(crate) fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.ours {
            let secret = secret.expose_secret();
            let head_end = secret.floor_char_boundary(PIECE);
            let tail_start = secret.floor_char_boundary(secret.len().saturating_sub(PIECE));
            mask_around(&mut text, secret, 0..head_end);
            mask_around(&mut text, secret, tail_start..secret.len());
        }
        for secret in self.agents.iter().flat_map(|all| all.iter()) {
            mask_whole(&mut text, secret.expose_secret());
        }
        text
    }

    /// Whether `text` ends with the start of a secret, so that what follows may complete it.
    pub(crate) fn may_continue(&self, text: &str) -> bool {
        self.ours.iter().any(|secret| {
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
                    // A variable such as `SORT_KEY=status` must not take a result's meaning away.
                    let is_a_word = name.bytes().all(|letter| letter.is_ascii_lowercase());
                    let hidden = self.hide(&name).into_owned();
                    fields.insert(
                        if is_a_word && self.has_an_agents() {
                            name
                        } else {
                            hidden
                        },
                        field,
                    );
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

/// One that is a plain word, as a database's first password often is, stays inside longer words.
fn mask_whole(text: &mut Cow<'_, str>, secret: &str) {
    let is_a_word = secret.bytes().all(|letter| letter.is_ascii_lowercase());
    let is_in_a_word = |at: usize| {
        let is_a_letter = |letter: char| letter.is_alphabetic() || letter == '_';
        text[..at].ends_with(is_a_letter) || text[at + secret.len()..].starts_with(is_a_letter)
    };
    let places = text.match_indices(secret).map(|(at, _)| at);
    let places = Vec::from_iter(places.filter(|at| !is_a_word || !is_in_a_word(*at)));
    for at in places.into_iter().rev() {
        text.to_mut().replace_range(at..at + secret.len(), MASK);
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
    fn an_agents_secret_is_hidden_only_whole_and_a_plain_word_spoils_no_other() {
        let own = ["https://hook-1", "status"].map(String::from);
        let secrets = Secrets::default().with_an_agents(own.into());
        let mut value =
            serde_json::json!({"status": "https://hook-1, https://hook-2, statuses, status"});
        secrets.hide_in(&mut value);
        assert_eq!(
            value["status"],
            "[redacted], https://hook-2, statuses, [redacted]"
        );
    }

    #[test]
    fn a_key_is_hidden_whole_or_cut_short() {
        let mut secrets = Secrets::default();
        secrets.add("example-key-0123456789");
        let hidden =
            secrets.hide("bad example-key-0123456789, again: example-key-01, ey-0123456789.");
        assert_eq!(hidden, "bad [redacted], again: [redacted], [redacted].");
    }
}
