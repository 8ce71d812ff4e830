//! Arguments from schemas.

use serde_json::{Value, json};

use crate::audit::arguments::{Arguments, Lookup};
use crate::language::key::Args;

fn arguments(schema: &Value, description: &str) -> Arguments {
    Arguments::new(
        schema.clone(),
        description,
        &Args::new(),
        jiff::civil::date(2027, 1, 1),
    )
}

fn first(property: Value) -> Value {
    let schema = json!({"properties": {"x": property}, "$defs": {"Size": {"enum": ["s", "m"]}}});
    arguments(&schema, "").variants([0])[0]["x"].clone()
}

#[test]
fn a_value_is_valid_under_its_schema() {
    for (schema, value) in [
        (json!({"type": "STRING", "enum": ["a", "b"]}), json!("a")),
        (json!({"type": "INTEGER", "enum": ["7"]}), json!(7)),
        (json!({"$ref": "#/$defs/Size"}), json!("s")),
        (
            json!({"anyOf": [{"type": "null"}, {"type": "boolean"}]}),
            json!(true),
        ),
        (
            json!({"type": ["null", "integer"], "minimum": 10, "multipleOf": 4}),
            json!(12),
        ),
        (json!({"type": "integer", "maximum": -3}), json!(-3)),
        (
            json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!(0.875),
        ),
        (
            json!({"type": "string", "format": "date"}),
            json!("2027-01-11"),
        ),
        (
            json!({"format": "date-time"}),
            json!("2027-01-11T15:00:00Z"),
        ),
        (json!({"format": "email"}), json!("amber@example.com")),
        (json!({"pattern": "^ORD-\\d{4}[A-F]$"}), json!("ORD-1111A")),
        (json!({"min_length": "7"}), json!("amberxx")),
        (
            json!({"type": "array", "minItems": "2", "items": {"type": "integer"}}),
            json!([2, 3]),
        ),
        (
            json!({"properties": {"a": {"const": 1}, "b": {}}, "required": ["a"]}),
            json!({"a": 1}),
        ),
    ] {
        assert_eq!(first(schema.clone()), value, "{schema}");
    }
}

#[test]
fn variants_differ_where_they_can_and_a_schema_that_never_ends_does() {
    let count = |schema: Value| arguments(&schema, "").variants(0..4).len();
    assert_eq!(count(json!({"properties": {"slot": {}}})), 4);
    assert_eq!(count(json!({"properties": {"size": {"enum": [1, 2]}}})), 2);
    assert_eq!(count(Value::Null), 1);
    let node = json!({"properties": {"next": {"$ref": "#/$defs/Node"}}, "required": ["next"]});
    assert_eq!(
        count(json!({"$ref": "#/$defs/Node", "$defs": {"Node": node}})),
        1
    );
}

#[test]
fn a_description_gives_the_choices_or_the_form_and_a_date_is_never_its_example() {
    let table = "
        department | One of: sales, billing or support.      | sales
        department | The team's desk (sales/billing)         | sales
        channel    | Send it by 'sms' or 'email'             | sms
        action     | What to do: list, create, or cancel     | create
        action     | Action: list (all), or add (e.g. a pal) | add
        service    | The treatment, e.g. haircut             | haircut
        service    | The name of the treatment, if known     | amber
        title      | What it is about, such as 'take a pill' | amber
        date       | The day, e.g. 2024-05-01                | 2027-01-11
        day        | As MM/DD/YYYY                           | 01/11/2027
        starts_at  | Like 2024-05-01 14:30                   | 2027-01-11 15:00
        time       | HH:MM AM/PM                             | 3:00 PM
        birth_date | YYYY-MM-DD                              | 1987-01-12";
    for [name, about, value] in crate::tests::rows(table) {
        let own = arguments(&json!({"properties": {name: {"description": about}}}), "");
        assert_eq!(own.variants([0])[0][name], value, "{about}");
        let docstring = format!("Does it.\n\nArgs:\n    {name} (str): {about}");
        let in_the_tools = arguments(&json!({"properties": {name: {}}}), &docstring);
        assert_eq!(in_the_tools.variants([0])[0][name], value, "{about}");
    }
}

#[test]
fn hundreds_of_sessions_each_get_a_slot_of_their_own_on_a_weekday() {
    for properties in [
        json!({"date": {}, "time": {}}),
        json!({"date": {}}),
        json!({"slot": {}}),
    ] {
        let all = arguments(&json!({"properties": properties}), "").variants(0..600);
        assert_eq!(all.len(), 600, "{properties}");
        for date in all.iter().filter_map(|args| args.get("date")?.as_str()) {
            let date: jiff::civil::Date = date.parse().unwrap();
            assert!(date.year() >= 2027 && date.weekday().to_monday_one_offset() <= 5);
        }
    }
}

#[test]
fn an_id_comes_from_what_a_lookup_found() {
    for result in [
        json!({"openings": [{"id": "o1", "doctor": {"id": "d"}}, {"id": "o2"}]}),
        json!({"result": "[{'opening_id': 'o1'}, {'opening_id': 'o2'}]"}),
        json!({"free_openings": ["o1", "o2"]}),
    ] {
        let mut own = arguments(&json!({"properties": {"opening_id": {}}}), "");
        assert!(own.take_from(&Lookup {
            tool: "search".into(),
            args: Args::new(),
            result
        }));
        assert_eq!(
            json!(own.variants(0..4)),
            json!([{"opening_id": "o1"}, {"opening_id": "o2"}])
        );
    }
}

#[test]
fn an_id_comes_from_a_lookup_that_answers_in_prose() {
    let mut own = arguments(&json!({"properties": {"slot_id": {}}}), "");
    let prose = "Free at 3pm or on the 4th:\nST_ayk – Monday at 09:00\n- Tuesday at 10am (B12)";
    assert!(own.take_from(&Lookup {
        tool: "list_available_slots".into(),
        args: Args::new(),
        result: json!({"output": prose}),
    }));
    let ids = json!([{"slot_id": "ST_ayk"}, {"slot_id": "B12"}]);
    assert_eq!(json!(own.variants(0..4)), ids);

    let mut own = arguments(&json!({"properties": {"start_iso": {}}}), "");
    assert!(own.take_from(&Lookup {
        tool: "check".into(),
        args: Args::new(),
        result: json!({"output": "Give the iso= shown.\n1. Monday [iso=2027-01-04T09:00]"}),
    }));
    let times = json!([{"start_iso": "2027-01-04T09:00"}]);
    assert_eq!(json!(own.variants(0..4)), times);
}

#[test]
fn a_number_with_no_limits_is_above_zero() {
    let all = arguments(&json!({"properties": {"n": {"type": "integer"}}}), "").variants(0..50);
    assert_eq!(all.len(), 9);
    assert!(all.iter().all(|args| args["n"].as_i64() > Some(0)));
}
