//! Valid arguments for a tool, made from its schema: JSON Schema, or a provider's form of it.

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::pattern;
use crate::language::key::Args;
use crate::language::words::name_words;
use crate::text::among;

const DEEPEST: usize = 8;
const MOST_ITEMS: u64 = 8;
const LONGEST_TEXT: u64 = 256;
const TIMES: [&str; 4] = ["3pm", "4pm", "10am", "11am"];
const HOURS: [u8; 4] = [15, 16, 10, 11];
const DAYS: [&str; 4] = ["Tuesday", "Wednesday", "Thursday", "Monday"];
const NAMES: [&str; 4] = ["Ada", "Ben", "Cleo", "Dev"];
const CITIES: [&str; 4] = ["Lisbon", "Oslo", "Dublin", "Vienna"];
const WORDS: [&str; 4] = ["amber", "birch", "cedar", "delta"];

/// Up to four sets of arguments, each a different request.
pub(super) fn variants(schema: &Value, today: Date) -> Vec<Args> {
    let mut all = Vec::new();
    for nth in 0..WORDS.len() {
        let maker = Maker {
            root: schema,
            nth,
            today,
        };
        let args = maker.object(maker.resolve(schema), 0);
        if !all.contains(&args) {
            all.push(args);
        }
    }
    all
}

/// Makes the `nth` variant. Every value differs from one to the next where its schema allows,
/// since we cannot know which of them the agent takes for the key.
struct Maker<'a> {
    root: &'a Value,
    nth: usize,
    today: Date,
}

impl<'a> Maker<'a> {
    /// Follows a reference, and takes the first of several choices that is not null.
    fn resolve(&self, mut schema: &'a Value) -> &'a Value {
        for _ in 0..DEEPEST {
            let reference = field(schema, "$ref").as_str();
            let name = reference.and_then(|path| path.rsplit('/').next());
            let defined = name.and_then(|name| {
                let mut tables = ["$defs", "definitions"].into_iter();
                tables.find_map(|table| field(self.root, table).get(name))
            });
            let mut lists = ["anyOf", "oneOf", "allOf"].into_iter();
            let choices = lists.find_map(|list| field(schema, list).as_array());
            let chosen = choices.and_then(|all| all.iter().find(|each| type_of(each) != "null"));
            match defined.or(chosen) {
                Some(inner) => schema = inner,
                None => break,
            }
        }
        schema
    }

    /// The required fields, or all if none is.
    fn object(&self, schema: &'a Value, depth: usize) -> Args {
        let required = schema["required"].as_array().filter(|all| !all.is_empty());
        let mut args = Args::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_needed = required.map_or(depth < 2, |all| all.contains(&json!(name)));
            if is_needed && depth < DEEPEST {
                args.insert(name.clone(), self.value(name, property, depth + 1));
            }
        }
        args
    }

    fn value(&self, name: &str, schema: &'a Value, depth: usize) -> Value {
        let schema = self.resolve(schema);
        if let Some(only) = schema.get("const") {
            return only.clone();
        }
        let listed = schema["enum"].as_array().into_iter().flatten();
        let choices: Vec<&Value> = listed.filter(|choice| !choice.is_null()).collect();
        let kind = type_of(schema);
        if !choices.is_empty() {
            let choice = choices[self.nth % choices.len()];
            // Google's form has even the choices of a number as text.
            let parsed = choice.as_str().filter(|_| among(&kind, "integer number"));
            let number = parsed.and_then(|text| text.parse::<Value>().ok());
            return number.unwrap_or_else(|| choice.clone());
        }
        match kind.as_str() {
            "integer" | "number" => self.number(schema, kind == "integer"),
            "boolean" => true.into(),
            "array" => self.array(name, schema, depth),
            "object" => self.object(schema, depth).into(),
            _ => fit(self.text(name, schema), schema).into(),
        }
    }

    fn array(&self, name: &str, schema: &'a Value, depth: usize) -> Value {
        let least = limit(schema, "minItems").unwrap_or(1.0) as u64;
        let count = if depth < DEEPEST / 2 {
            least.clamp(1, MOST_ITEMS)
        } else {
            0
        };
        let item = |at: u64| {
            let nth = self.nth + at as usize;
            Maker { nth, ..*self }.value(name, &schema["items"], depth + 1)
        };
        (0..count).map(item).collect()
    }

    fn number(&self, schema: &Value, is_whole: bool) -> Value {
        let (above, below) = (
            limit(schema, "exclusiveMinimum"),
            limit(schema, "exclusiveMaximum"),
        );
        let (least, most) = (limit(schema, "minimum"), limit(schema, "maximum"));
        let fits = |number: &f64| {
            above.is_none_or(|limit| *number > limit)
                && below.is_none_or(|limit| *number < limit)
                && least.is_none_or(|limit| *number >= limit)
                && most.is_none_or(|limit| *number <= limit)
        };
        let own_step = limit(schema, "multipleOf").filter(|step| *step > 0.0);
        let steps = own_step.map_or(
            if is_whole {
                vec![1.0]
            } else {
                vec![1.0, 0.125]
            },
            |step| vec![step],
        );
        // Near 2 if that is allowed, and otherwise near the limit.
        let lowest = least.or(above).unwrap_or(f64::MIN);
        let start = lowest.max(2.0).min(most.or(below).unwrap_or(f64::MAX));
        let mut valid = Vec::new();
        for step in steps {
            let near = [0, 1, 2, 3, 4, -1, -2, -3, -4]
                .map(|by| ((start / step).ceil() + f64::from(by)) * step);
            valid.extend(near.into_iter().filter(fits));
        }
        let number = valid
            .get(self.nth % valid.len().max(1))
            .copied()
            .unwrap_or(start);
        if number.fract() == 0.0 {
            json!(number as i64)
        } else {
            json!(number)
        }
    }

    /// By the format, or else by what the argument's name and description suggest.
    fn text(&self, name: &str, schema: &Value) -> String {
        let nth = self.nth % WORDS.len();
        let date = self.today.saturating_add((30 + nth as i64).days());
        let (word, hour) = (WORDS[nth], HOURS[nth]);
        let names = name_words(name);
        let is = |list: &str| {
            names
                .last()
                .is_some_and(|last| among(&last.to_lowercase(), list))
        };
        let about = schema["description"].as_str().unwrap_or_default();
        let is_iso = about.contains("ISO") || about.contains("YYYY");
        let has_example = schema["examples"].get(self.nth).and_then(Value::as_str);
        if let Some(example) = has_example {
            return example.to_owned();
        }
        if let Some(matching) = schema["pattern"]
            .as_str()
            .and_then(|own| pattern::text(own, nth))
        {
            return matching;
        }
        match schema["format"].as_str().unwrap_or_default() {
            "date-time" => format!("{date}T{hour}:00:00Z"),
            "date" => date.to_string(),
            "time" => format!("{hour}:00:00"),
            "email" => format!("{word}@example.com"),
            "uri" | "url" => format!("https://example.com/{word}"),
            "uuid" => format!("00000000-0000-4000-8000-00000000000{}", nth + 1),
            _ if is("id ids number code ref reference sku") && !names.contains(&"phone".into()) => {
                format!("A{}", 101 + nth)
            }
            _ if is("date") || (is_iso && is("day")) => date.to_string(),
            _ if is_iso || is("datetime timestamp") => format!("{date}T{hour}:00:00"),
            _ if is("time") => format!("{hour}:00"),
            _ if is("slot when start appointment") => format!("tomorrow {}", TIMES[nth]),
            _ if is("day") => DAYS[nth].into(),
            _ if is("email") => format!("{word}@example.com"),
            _ if is("phone mobile number") => format!("+1202555010{nth}"),
            _ if is("amount price quantity count") => (20 + nth).to_string(),
            _ if is("name customer guest patient recipient") => NAMES[nth].into(),
            _ if is("city town origin destination") => CITIES[nth].into(),
            _ if is("street address") => format!("{} Mill Lane", 11 + nth),
            _ if is("zip postcode") => format!("1000{}", nth + 1),
            _ => word.into(),
        }
    }
}

/// A field by its name in JSON Schema, which an SDK may write in snake case or without its `$`.
fn field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    let bare = |name: &str| name.replace(['_', '$'], "").to_lowercase();
    let mut fields = schema.as_object().into_iter().flatten();
    let found = fields.find(|(own, _)| bare(own) == bare(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

/// Google's form has a count as text.
fn limit(schema: &Value, name: &str) -> Option<f64> {
    let value = field(schema, name);
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.filter(|number| number.is_finite())
}

fn type_of(schema: &Value) -> String {
    let named = match &schema["type"] {
        Value::Array(all) => all
            .iter()
            .filter_map(Value::as_str)
            .find(|name| *name != "null"),
        one => one.as_str(),
    };
    let implied = schema.get("properties").map(|_| "object");
    named.or(implied).unwrap_or("string").to_lowercase()
}

/// Pads or cuts `text` to a length that the schema allows. Its end is what tells it from the others.
fn fit(text: String, schema: &Value) -> String {
    let length = |name| limit(schema, name).map(|limit| (limit as u64).min(LONGEST_TEXT) as usize);
    let mut letters: Vec<char> = text.chars().collect();
    let surplus = letters
        .len()
        .saturating_sub(length("maxLength").unwrap_or(usize::MAX));
    letters.drain(..surplus);
    letters.resize(letters.len().max(length("minLength").unwrap_or(0)), 'x');
    letters.into_iter().collect()
}
