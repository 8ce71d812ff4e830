//! Arguments that a tool takes: from its schema, in JSON Schema or a provider's form of it, from
//! what its descriptions say, and from what a lookup has found.

mod described;
mod found;
mod made_up;
mod pattern;

use jiff::civil::Date;
use serde_json::{Value, json};

use crate::language::key::Args;
use crate::text::among;
pub(super) use found::Lookup;
use made_up::Variant;

const DEEPEST: usize = 8;
const MOST_ITEMS: u64 = 8;
const LONGEST_TEXT: u64 = 256;
/// The order in which numbers are tried. Those below the start are for a range that ends there.
const STEPS_FROM_START: [i8; 12] = [0, 1, 2, 3, 4, -1, 5, 6, 7, -2, -3, -4];
/// So many variants on, the dates are in other weeks.
pub(super) const OTHER_WEEKS: usize = made_up::DAYS * made_up::HOURS.len();

/// Makes any number of requests to one tool.
#[derive(Clone, Debug)]
pub(super) struct Arguments {
    schema: Value,
    description: String,
    today: Date,
    /// The values to choose from, where a lookup has found some or the user has given one.
    given: Vec<(String, Vec<Value>)>,
}

impl Arguments {
    pub(super) fn new(schema: Value, description: &str, example: &Args, today: Date) -> Self {
        let given = example
            .iter()
            .map(|(name, value)| (name.clone(), vec![value.clone()]));
        Self {
            schema,
            description: description.to_owned(),
            today,
            given: given.collect(),
        }
    }

    /// Returns whether `lookup` has values for any.
    pub(super) fn take_from(&mut self, lookup: &Lookup) -> bool {
        let before = self.given.len();
        for (name, _) in self.nth(0) {
            let values = lookup.values_for(&name);
            let is_fixed = self.schema["properties"][&name].get("enum").is_some();
            if !values.is_empty() && !is_fixed && self.given.iter().all(|(own, _)| *own != name) {
                self.given.push((name, values));
            }
        }
        self.given.len() > before
    }

    /// The variants with these numbers, each a different request.
    pub(super) fn variants(&self, numbers: impl IntoIterator<Item = usize>) -> Vec<Args> {
        let mut all = Vec::new();
        for args in numbers.into_iter().map(|nth| self.nth(nth)) {
            if !all.contains(&args) {
                all.push(args);
            }
        }
        all
    }

    fn nth(&self, nth: usize) -> Args {
        let make = |has_a_time| {
            let variant = Variant {
                nth,
                today: self.today,
                has_a_time,
            };
            let maker = Maker {
                root: &self.schema,
                description: &self.description,
                variant,
            };
            maker.object(maker.resolve(&self.schema), 0)
        };
        let mut args = make(true);
        if !made_up::has_a_time(&args) {
            args = make(false);
        }
        for (name, values) in &self.given {
            args.insert(name.clone(), values[nth % values.len()].clone());
        }
        args
    }
}

/// Makes one variant. Every value differs from one to the next where its schema allows, since we
/// cannot know which of them the agent takes for the key.
struct Maker<'a> {
    root: &'a Value,
    description: &'a str,
    variant: Variant,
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
        // An action alone makes no request.
        let required = required.filter(|all| {
            !all.iter()
                .filter_map(Value::as_str)
                .all(described::is_an_action)
        });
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
        let choices = Vec::from_iter(listed.filter(|choice| !choice.is_null()).cloned());
        let kind = type_of(schema);
        if !choices.is_empty() {
            let choice = described::choose(name, &choices, self.variant.nth);
            // Google's form has even the choices of a number as text.
            let parsed = choice.as_str().filter(|_| among(&kind, "integer number"));
            let number = parsed.and_then(|text| text.parse::<Value>().ok());
            return number.unwrap_or(choice);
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
            let variant = Variant {
                nth: self.variant.nth + at as usize,
                ..self.variant
            };
            Maker { variant, ..*self }.value(name, &schema["items"], depth + 1)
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
        // A quantity of 0 or -1 is no request, unless the schema has a limit that says so.
        let is_natural = |number: &f64| *number > 0.0 || start <= 0.0 || lowest > f64::MIN;
        let mut valid = Vec::new();
        for step in steps {
            let near = STEPS_FROM_START.map(|by| ((start / step).ceil() + f64::from(by)) * step);
            valid.extend(near.into_iter().filter(fits).filter(is_natural));
        }
        let number = valid
            .get(self.variant.nth % valid.len().max(1))
            .copied()
            .unwrap_or(start);
        if number.fract() == 0.0 {
            json!(number as i64)
        } else {
            json!(number)
        }
    }

    /// A date is always ours, since an example's may be past.
    fn text(&self, name: &str, schema: &Value) -> String {
        let nth = self.variant.nth;
        let about = described::about(name, schema, self.description);
        let matching = schema["pattern"]
            .as_str()
            .and_then(|own| pattern::text(own, nth));
        let format = schema["format"].as_str().unwrap_or_default();
        let examples = described::examples(schema);
        let shown = format!(
            "{about} {} {}",
            examples.join(" "),
            matching.as_deref().unwrap_or_default()
        );
        let choose =
            |all: Vec<String>| (!all.is_empty()).then(|| described::choose(name, &all, nth));
        made_up::of_format(format, self.variant)
            .or_else(|| made_up::time(name, &shown, self.variant))
            .or_else(|| choose(described::choices(&about)))
            .or(matching)
            .or_else(|| made_up::personal(name, nth))
            .or_else(|| choose(examples))
            .or_else(|| choose(described::samples(&about)).filter(|_| !made_up::is_free_text(name)))
            .or_else(|| {
                schema["default"]
                    .as_str()
                    .filter(|it| !it.is_empty())
                    .map(String::from)
            })
            .unwrap_or_else(|| made_up::any(name, nth))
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
