//! Takes the fields that we know out of a proto3 JSON object, so that what is left is the unknown.

use std::str::FromStr;

use serde_json::{Map, Value};

/// What is wrong with a frame.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("not a JSON object")]
    NotAnObject,
    #[error("`{name}` is not {expected}")]
    WrongType { name: Name, expected: &'static str },
    #[error("{owner} has no `{name}`")]
    Missing { owner: &'static str, name: Name },
    #[error("bad sample rate in `{mime}`")]
    SampleRate { mime: String },
    /// In Google's words, since the emulator closes with them.
    #[error("Unknown name \"{0}\": Cannot find field.")]
    UnknownName(String),
}

/// A field's name, in camelCase.
type Name = &'static str;

/// The fields of a message that nobody has read yet.
///
/// Reading a field removes it. A name matches in camelCase and in snake_case, and a `null` is an
/// absent field.
#[derive(Debug, Default)]
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub(super) fn parse(frame: &[u8]) -> Result<Self, Malformed> {
        match serde_json::from_slice(frame)? {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(Malformed::NotAnObject),
        }
    }

    /// The names that are left, as they are spelt.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Looks at a field in its exact spelling, and leaves it among the unknown.
    pub(super) fn peek(&self, name: Name) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub(super) fn put_back(&mut self, name: Name, value: Value) {
        self.0.insert(name.to_owned(), value);
    }

    pub(super) fn take(&mut self, name: Name) -> Option<Value> {
        let spelling = self.spelling(name)?;
        let value = self.0.shift_remove(&spelling)?;
        if value.is_null() { None } else { Some(value) }
    }

    /// Takes fields that we know and have no use for.
    pub(super) fn skip(&mut self, names: Name) {
        for name in names.split_whitespace() {
            self.take(name);
        }
    }

    pub(super) fn string(&mut self, name: Name) -> Result<Option<String>, Malformed> {
        match self.take(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(wrong_type(name, "a string")),
        }
    }

    pub(super) fn flag(&mut self, name: Name) -> Result<bool, Malformed> {
        match self.take(name) {
            None => Ok(false),
            Some(Value::Bool(flag)) => Ok(flag),
            Some(_) => Err(wrong_type(name, "true or false")),
        }
    }

    pub(super) fn number(&mut self, name: Name) -> Result<Option<u64>, Malformed> {
        let number = match self.take(name) {
            None => return Ok(None),
            // An int64 may be written as a string.
            Some(Value::String(digits)) => digits.parse().ok(),
            Some(value) => value.as_u64(),
        };
        number.map(Some).ok_or(wrong_type(name, "a number"))
    }

    /// An enum by name or by number, where `numbered` lists its values from 1 on. An unknown value
    /// is left in place.
    pub(super) fn choice<T: FromStr + Copy>(&mut self, name: Name, numbered: &[T]) -> Option<T> {
        let spelling = self.spelling(name)?;
        let known = match &self.0[&spelling] {
            Value::String(text) => text.parse().ok()?,
            number => {
                let number = usize::try_from(number.as_u64()?).ok()?;
                *numbered.get(number.checked_sub(1)?)?
            }
        };
        self.0.shift_remove(&spelling);
        Some(known)
    }

    /// An object of user data, whose keys are never renamed.
    pub(super) fn data(&mut self, name: Name) -> Result<Map<String, Value>, Malformed> {
        match self.take(name) {
            None => Ok(Map::new()),
            Some(value) => object(name, value),
        }
    }

    pub(super) fn list(&mut self, name: Name) -> Result<Vec<Value>, Malformed> {
        match self.take(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(wrong_type(name, "a list")),
        }
    }

    /// Reads a nested message. What `read` leaves of it stays here.
    pub(super) fn within<T>(
        &mut self,
        name: Name,
        read: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        let Some(value) = self.take(name) else {
            return Ok(None);
        };
        let mut nested = Self(object(name, value)?);
        let found = read(&mut nested)?;
        if let Some(rest) = nested.rest() {
            self.put_back(name, rest);
        }
        Ok(Some(found))
    }

    /// Reads each message of a list, in the same way.
    pub(super) fn each<T>(
        &mut self,
        name: Name,
        mut read: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let mut found = Vec::new();
        let mut rests = Vec::new();
        for item in self.list(name)? {
            let mut nested = Self(object(name, item)?);
            found.push(read(&mut nested)?);
            rests.extend(nested.rest());
        }
        if !rests.is_empty() {
            self.put_back(name, rests.into());
        }
        Ok(found)
    }

    /// The fields that nobody took, if there are any.
    pub(super) fn rest(self) -> Option<Value> {
        (!self.0.is_empty()).then_some(Value::Object(self.0))
    }

    /// The key under which `name` is present.
    fn spelling(&self, name: Name) -> Option<String> {
        let mut keys = self.names();
        let key = keys.find(|key| *key == name || is_snake_case_of(key, name))?;
        Some(key.to_owned())
    }
}

/// Compares in place, since every field of every frame comes through here.
fn is_snake_case_of(key: &str, camel: Name) -> bool {
    let key_letters = key.bytes().filter(|byte| *byte != b'_');
    let camel_letters = camel.bytes().map(|byte| byte.to_ascii_lowercase());
    key.len() >= camel.len()
        && key_letters.eq(camel_letters)
        && key.matches('_').count() == camel.matches(char::is_uppercase).count()
}

fn object(name: Name, value: Value) -> Result<Map<String, Value>, Malformed> {
    match value {
        Value::Object(fields) => Ok(fields),
        _ => Err(wrong_type(name, "an object")),
    }
}

fn wrong_type(name: Name, expected: &'static str) -> Malformed {
    Malformed::WrongType { name, expected }
}

/// `value` without the nulls that stand for absent fields, at its top level only.
pub(super) fn without_nulls(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
