//! A JSON Schema, as Pydantic or Zod writes it, in the dialect that `parameters` takes.
//!
//! Live models are reported to ignore `parametersJsonSchema` in silence, and a keyword that
//! `parameters` lacks closes the connection. So the result holds only keywords that it has, and
//! every constraint that was left out is a [`Loss`].

use serde_json::{Map, Value, json};

use crate::text::among;

type Schema = Map<String, Value>;

/// The same in both dialects.
const KEPT: &str = "title description default nullable required pattern minimum maximum minLength \
    maxLength minItems maxItems minProperties maxProperties propertyOrdering";
/// These constrain nothing.
const ANNOTATIONS: &str = "$schema $id $anchor $comment $defs definitions example examples \
    deprecated readOnly writeOnly discriminator";
const FORMATS: &[&str] = &["date-time", "enum", "float", "double", "int32", "int64"];
/// References that use each other twice over would otherwise unfold without bound.
const MOST_REFERENCES: usize = 500;

/// Something that the model will not be told.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{lost} at {}", if path.is_empty() { "the top" } else { path })]
pub(crate) struct Loss {
    /// Such as `guests[].name`.
    path: String,
    lost: Lost,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Lost {
    #[error("`{0}`")]
    Keyword(String),
    #[error("the format {0}")]
    Format(Value),
    #[error("the recursion into {0}")]
    Recursion(String),
    #[error("the reference to {0}")]
    Reference(String),
    #[error("an `enum` that is not of strings (now in the description)")]
    Enum,
    #[error("a value of any type (now a string)")]
    AnyType,
}

pub(crate) struct Translation {
    pub(crate) parameters: Value,
    pub(crate) losses: Vec<Loss>,
}

pub(crate) fn translate(schema: &Value) -> Translation {
    let mut translator = Translator {
        root: schema,
        open: vec!["#".to_owned()],
        references: 0,
        losses: Vec::new(),
    };
    let parameters = translator.schema(schema, "");
    Translation {
        parameters,
        losses: translator.losses,
    }
}

struct Translator<'a> {
    root: &'a Value,
    /// The references that we are inside of.
    open: Vec<String>,
    references: usize,
    losses: Vec<Loss>,
}

impl Translator<'_> {
    fn lose(&mut self, path: &str, lost: Lost) {
        let path = path.to_owned();
        let loss = Loss { path, lost };
        if !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    fn schema(&mut self, schema: &Value, path: &str) -> Value {
        let depth = self.open.len();
        let mut flat = self.flatten(schema, path);
        split_type_list(&mut flat);
        let translated = self.keywords(flat, path);
        self.open.truncate(depth);
        translated.into()
    }

    /// `schema` with what it refers to, its `allOf` and a lone alternative merged in.
    fn flatten(&mut self, schema: &Value, path: &str) -> Schema {
        let mut flat = schema.as_object().cloned().unwrap_or_default();
        let mut parts = Vec::new();
        if let Some(Value::String(reference)) = flat.shift_remove("$ref") {
            parts.push(self.follow(reference, path));
        }
        parts.extend(take_list(&mut flat, "allOf"));

        let mut alternatives = take_list(&mut flat, "anyOf");
        alternatives.extend(take_list(&mut flat, "oneOf"));
        if remove_where(&mut alternatives, |other| other["type"] == "null") {
            flat.insert("nullable".into(), true.into());
        }
        if alternatives.len() > 1 {
            flat.insert("anyOf".into(), alternatives.into());
        } else {
            parts.extend(alternatives);
        }

        for part in parts {
            merge(&mut flat, self.flatten(&part, path));
        }
        flat
    }

    /// What `reference` points at, or else an object with no fields.
    fn follow(&mut self, reference: String, path: &str) -> Value {
        let pointer = reference.strip_prefix('#');
        let target = pointer.and_then(|pointer| self.root.pointer(pointer));
        self.references += 1;
        match target {
            _ if self.open.contains(&reference) => self.lose(path, Lost::Recursion(reference)),
            Some(target) if self.references <= MOST_REFERENCES => {
                self.open.push(reference);
                return target.clone();
            }
            _ => self.lose(path, Lost::Reference(reference)),
        }
        json!({"type": "object"})
    }

    fn keywords(&mut self, mut flat: Schema, path: &str) -> Schema {
        if let Some(only) = flat.shift_remove("const") {
            flat.insert("enum".into(), json!([only]));
        }
        let mut out = Schema::new();
        if let Some(kind) = self.kind(&flat, path) {
            out.insert("type".into(), kind.into());
        }
        flat.shift_remove("type");
        // These three add to other keywords, and so come after them.
        let choices = take_list(&mut flat, "enum");
        let above = flat.shift_remove("exclusiveMinimum");
        let below = flat.shift_remove("exclusiveMaximum");
        for (keyword, value) in flat {
            if let Some(value) = self.keyword(&keyword, value, path) {
                out.insert(keyword, value);
            }
        }
        self.add_choices(choices, &mut out, path);
        self.add_bound(above, Bound::LOWER, &mut out, path);
        self.add_bound(below, Bound::UPPER, &mut out, path);
        if is_of_type(&out, "ARRAY") && !out.contains_key("items") {
            let items = self.schema(&json!({}), &format!("{path}[]"));
            out.insert("items".into(), items);
        }
        out
    }

    /// The dialect wants a type for everything but a choice of schemas.
    fn kind(&mut self, flat: &Schema, path: &str) -> Option<String> {
        if let Some(Value::String(kind)) = flat.get("type") {
            return Some(kind.to_uppercase());
        }
        let choices = flat.get("enum").and_then(Value::as_array);
        let kind = match choices.and_then(|all| all.iter().find(|choice| !choice.is_null())) {
            Some(Value::String(_)) => "STRING",
            Some(Value::Number(_)) => "NUMBER",
            Some(Value::Bool(_)) => "BOOLEAN",
            _ if flat.contains_key("properties") => "OBJECT",
            _ if flat.contains_key("items") => "ARRAY",
            _ if flat.contains_key("anyOf") => return None,
            _ => {
                self.lose(path, Lost::AnyType);
                "STRING"
            }
        };
        Some(kind.to_owned())
    }

    /// The keyword's value in the dialect, if it has a place there.
    fn keyword(&mut self, keyword: &str, value: Value, path: &str) -> Option<Value> {
        match (keyword, value) {
            (_, Value::Null) => {}
            ("properties", Value::Object(properties)) => {
                return Some(self.properties(&properties, path).into());
            }
            ("items", items @ Value::Object(_)) => {
                return Some(self.schema(&items, &format!("{path}[]")));
            }
            ("anyOf", Value::Array(alternatives)) => {
                let each = alternatives.iter();
                return Some(each.map(|other| self.schema(other, path)).collect());
            }
            ("format", format) if FORMATS.iter().any(|known| format == *known) => {
                return Some(format);
            }
            ("format", format) => self.lose(path, Lost::Format(format)),
            ("additionalProperties", any) if any == true || any == json!({}) => {}
            (_, value) if among(keyword, KEPT) => return Some(value),
            _ if among(keyword, ANNOTATIONS) || keyword.starts_with("x-") => {}
            _ => self.lose(path, Lost::Keyword(keyword.to_owned())),
        }
        None
    }

    fn properties(&mut self, properties: &Schema, path: &str) -> Schema {
        let dot = if path.is_empty() { "" } else { "." };
        let mut translated = Schema::new();
        for (name, schema) in properties {
            let schema = self.schema(schema, &format!("{path}{dot}{name}"));
            translated.insert(name.clone(), schema);
        }
        translated
    }

    fn add_choices(&mut self, mut choices: Vec<Value>, out: &mut Schema, path: &str) {
        if remove_where(&mut choices, Value::is_null) {
            out.insert("nullable".into(), true.into());
        }
        if choices.is_empty() {
            return;
        }
        if choices.iter().all(Value::is_string) {
            out.insert("enum".into(), choices.into());
            return;
        }
        self.lose(path, Lost::Enum);
        let description = out.get("description").and_then(Value::as_str);
        let description = format!("{} One of {}.", description.unwrap_or(""), json!(choices));
        out.insert("description".into(), description.trim_start().into());
    }

    /// The dialect's bounds are inclusive, which is as good only for whole numbers.
    fn add_bound(&mut self, exclusive: Option<Value>, bound: Bound, out: &mut Schema, path: &str) {
        let Some(exclusive) = exclusive else { return };
        if let Some(whole) = exclusive.as_i64()
            && is_of_type(out, "INTEGER")
        {
            let inclusive = whole.saturating_add(bound.inward);
            out.insert(bound.inclusive.into(), inclusive.into());
            return;
        }
        self.lose(path, Lost::Keyword(bound.exclusive.to_owned()));
        if exclusive.is_number() {
            out.insert(bound.inclusive.into(), exclusive);
        }
    }
}

struct Bound {
    exclusive: &'static str,
    inclusive: &'static str,
    inward: i64,
}

impl Bound {
    const LOWER: Self = Self {
        exclusive: "exclusiveMinimum",
        inclusive: "minimum",
        inward: 1,
    };
    const UPPER: Self = Self {
        exclusive: "exclusiveMaximum",
        inclusive: "maximum",
        inward: -1,
    };
}

fn is_of_type(schema: &Schema, kind: &str) -> bool {
    schema.get("type").is_some_and(|own| own == kind)
}

fn take_list(schema: &mut Schema, keyword: &str) -> Vec<Value> {
    match schema.shift_remove(keyword) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// Whether any was removed.
fn remove_where(items: &mut Vec<Value>, goes: impl Fn(&Value) -> bool) -> bool {
    let before = items.len();
    items.retain(|item| !goes(item));
    items.len() < before
}

/// Adds `part` to `schema`. Their fields are pooled; on anything else `schema` has the last word.
fn merge(schema: &mut Schema, part: Schema) {
    for (keyword, value) in part {
        match (schema.get_mut(&keyword), value) {
            (None, value) => {
                schema.insert(keyword, value);
            }
            (Some(Value::Object(own)), Value::Object(more)) if keyword == "properties" => {
                for (name, property) in more {
                    own.entry(name).or_insert(property);
                }
            }
            (Some(Value::Array(own)), Value::Array(mut more)) if keyword == "required" => {
                more.retain(|name| !own.contains(name));
                own.extend(more);
            }
            _ => {}
        }
    }
}

/// Turns `"type": ["string", "null"]` into one type, or a choice of them, and `nullable`.
fn split_type_list(schema: &mut Schema) {
    if !schema.get("type").is_some_and(Value::is_array) {
        return;
    }
    let mut kinds = take_list(schema, "type");
    if remove_where(&mut kinds, |kind| kind == "null") {
        schema.insert("nullable".into(), true.into());
    }
    if let [kind] = &kinds[..] {
        schema.insert("type".into(), kind.clone());
        return;
    }
    let mut alternatives = Vec::new();
    for kind in kinds {
        let mut alternative = json!({"type": kind});
        for (owner, keyword) in [
            ("array", "items"),
            ("object", "properties"),
            ("object", "required"),
        ] {
            if kind == owner
                && let Some(value) = schema.shift_remove(keyword)
            {
                alternative[keyword] = value;
            }
        }
        alternatives.push(alternative);
    }
    if !alternatives.is_empty() {
        schema.insert("anyOf".into(), alternatives.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_translates(schema: Value, parameters: Value, losses: &[&str]) {
        let translation = translate(&schema);
        assert_eq!(translation.parameters, parameters);
        let said: Vec<String> = translation.losses.iter().map(Loss::to_string).collect();
        assert_eq!(said, losses);
    }

    #[test]
    fn pydantics_references_and_optional_fields_lose_nothing() {
        let guest = json!({"type": "object", "properties": {"title": {"type": "string"}}});
        let schema = json!({
            "$defs": {"Guest": guest},
            "type": "object",
            "properties": {
                "host": {"allOf": [{"$ref": "#/$defs/Guest"}], "description": "Who pays"},
                "guest": {"anyOf": [{"$ref": "#/$defs/Guest"}, {"type": "null"}], "default": null},
                "seats": {"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 9},
                "kind": {"const": "table", "examples": ["table"]},
                "at": {"type": "string", "format": "date-time", "minLength": 1},
            },
            "required": ["host"],
        });
        let fields = json!({"title": {"type": "STRING"}});
        let parameters = json!({
            "type": "OBJECT",
            "properties": {
                "host": {"type": "OBJECT", "properties": fields, "description": "Who pays"},
                "guest": {"type": "OBJECT", "properties": fields, "nullable": true},
                "seats": {"type": "INTEGER", "minimum": 1, "maximum": 8},
                "kind": {"type": "STRING", "enum": ["table"]},
                "at": {"type": "STRING", "format": "date-time", "minLength": 1},
            },
            "required": ["host"],
        });
        assert_translates(schema, parameters, &[]);
    }

    #[test]
    fn what_zod_says_beyond_the_dialect_is_named() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "mail": {"type": ["string", "null"], "format": "email"},
                "id": {"type": ["string", "integer"]},
                "size": {"type": "integer", "enum": [2, 4]},
                "price": {"type": "number", "exclusiveMinimum": 0},
                "tags": {"type": "array"},
            },
        });
        let parameters = json!({
            "type": "OBJECT",
            "properties": {
                "mail": {"type": "STRING", "nullable": true},
                "id": {"anyOf": [{"type": "STRING"}, {"type": "INTEGER"}]},
                "size": {"type": "INTEGER", "description": "One of [2,4]."},
                "price": {"type": "NUMBER", "minimum": 0},
                "tags": {"type": "ARRAY", "items": {"type": "STRING"}},
            },
        });
        let losses = [
            "`additionalProperties` at the top",
            "the format \"email\" at mail",
            "an `enum` that is not of strings (now in the description) at size",
            "`exclusiveMinimum` at price",
            "a value of any type (now a string) at tags[]",
        ];
        assert_translates(schema, parameters, &losses);
    }

    #[test]
    fn a_reference_that_recurs_or_leads_nowhere_is_cut() {
        let schema = json!({"properties": {"next": {"$ref": "#"}, "far": {"$ref": "a.json"}}});
        let cut = json!({"type": "OBJECT"});
        let parameters = json!({"type": "OBJECT", "properties": {"next": cut, "far": cut}});
        let losses = [
            "the recursion into # at next",
            "the reference to a.json at far",
        ];
        assert_translates(schema, parameters, &losses);
    }

    #[test]
    fn references_that_double_at_each_level_are_not_unfolded_for_ever() {
        let mut schema = json!({"$ref": "#/$defs/0"});
        for level in 0..40 {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            schema["$defs"][level.to_string()] = json!({"properties": {"a": next, "b": next}});
        }
        let translated = translate(&schema).parameters.to_string();
        assert!(translated.matches("properties").count() <= MOST_REFERENCES);
    }
}
