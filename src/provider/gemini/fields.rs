//! Takes the fields that we know out of a proto3 JSON object, so that what is left is the unknown.

use serde_json::{Map, Value};

#[derive(Debug, Default)]
pub(super) struct Fields(pub(super) Map<String, Value>);

impl Fields {
    pub(super) fn parse(frame: &[u8]) -> Result<Self, String> {
        match serde_json::from_slice(frame) {
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            Ok(_) => Err("not a JSON object".into()),
            Err(error) => Err(format!("not JSON: {error}")),
        }
    }

    /// The name under which `camel` is present: camelCase and snake_case are both valid anywhere.
    fn spelling(&self, camel: &str) -> Option<String> {
        let letters = |name: &str| {
            name.len() >= camel.len()
                && name
                    .bytes()
                    .filter(|c| *c != b'_')
                    .eq(camel.bytes().map(|c| c.to_ascii_lowercase()))
                && name.matches('_').count() == camel.matches(char::is_uppercase).count()
        };
        self.0
            .keys()
            .find(|name| *name == camel || letters(name))
            .cloned()
    }

    /// A `null` is an absent field.
    pub(super) fn take(&mut self, name: &str) -> Option<Value> {
        self.0
            .shift_remove(&self.spelling(name)?)
            .filter(|value| !value.is_null())
    }

    /// Takes fields that we know and have no use for.
    pub(super) fn skip(&mut self, names: &str) {
        names
            .split_whitespace()
            .for_each(|name| drop(self.take(name)));
    }

    fn typed<T>(
        &mut self,
        name: &str,
        kind: &str,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.take(name)
            .map(|value| read(value).ok_or_else(|| format!("`{name}` is not {kind}")))
            .transpose()
    }

    pub(super) fn string(&mut self, name: &str) -> Result<Option<String>, String> {
        self.typed(name, "a string", |value| {
            if let Value::String(text) = value {
                Some(text)
            } else {
                None
            }
        })
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<bool, String> {
        Ok(self
            .typed(name, "true or false", |value| value.as_bool())?
            .unwrap_or(false))
    }

    /// An int64 may be written as a string.
    pub(super) fn number(&mut self, name: &str) -> Result<Option<u64>, String> {
        self.typed(name, "a number", |value| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok())
        })
    }

    /// An enum by name or by number, where `numbered` lists its names from 1 on. An unknown value
    /// is left in place.
    pub(super) fn choice<T: std::str::FromStr + Copy>(
        &mut self,
        name: &str,
        numbered: &[T],
    ) -> Option<T> {
        let spelling = self.spelling(name)?;
        let known = match &self.0[&spelling] {
            Value::String(text) => text.parse().ok(),
            number => numbered
                .get(usize::try_from(number.as_u64()?).ok()?.checked_sub(1)?)
                .copied(),
        };
        known.inspect(|_| drop(self.0.shift_remove(&spelling)))
    }

    /// An object of user data, whose keys are never renamed.
    pub(super) fn data(&mut self, name: &str) -> Result<Map<String, Value>, String> {
        let object = |value| {
            if let Value::Object(fields) = value {
                Some(fields)
            } else {
                None
            }
        };
        Ok(self.typed(name, "an object", object)?.unwrap_or_default())
    }

    /// Reads a nested message. What `read` leaves of it stays here.
    pub(super) fn within<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let Some(value) = self.take(name) else {
            return Ok(None);
        };
        let (found, rest) = Self::read(name, value, read)?;
        self.0.extend(rest.map(|rest| (name.to_owned(), rest)));
        Ok(Some(found))
    }

    /// Reads each message of a list, in the same way.
    pub(super) fn each<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let items = self
            .list(name)?
            .into_iter()
            .map(|item| Self::read(name, item, &mut read));
        let (found, rests): (Vec<T>, Vec<Option<Value>>) = items.collect::<Result<_, _>>()?;
        let rests: Vec<Value> = rests.into_iter().flatten().collect();
        if !rests.is_empty() {
            self.0.insert(name.to_owned(), rests.into());
        }
        Ok(found)
    }

    pub(super) fn list(&mut self, name: &str) -> Result<Vec<Value>, String> {
        let list = |value| {
            if let Value::Array(items) = value {
                Some(items)
            } else {
                None
            }
        };
        Ok(self.typed(name, "a list", list)?.unwrap_or_default())
    }

    fn read<T>(
        name: &str,
        value: Value,
        read: impl FnOnce(&mut Self) -> Result<T, String>,
    ) -> Result<(T, Option<Value>), String> {
        let Value::Object(fields) = value else {
            return Err(format!("`{name}` is not an object"));
        };
        let mut fields = Self(fields);
        Ok((read(&mut fields)?, fields.rest()))
    }

    pub(super) fn rest(self) -> Option<Value> {
        (!self.0.is_empty()).then_some(Value::Object(self.0))
    }
}

/// `value` without the nulls that stand for absent fields, at its top level only.
pub(super) fn present(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
