//! Arguments from schemas.

use serde_json::{Value, json};

use crate::audit::arguments::variants;

fn first(property: Value) -> Value {
    let schema = json!({"properties": {"x": property}, "$defs": {"Size": {"enum": ["s", "m"]}}});
    variants(&schema, jiff::civil::date(2027, 1, 1))[0]["x"].clone()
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
            json!("2027-01-31"),
        ),
        (
            json!({"format": "date-time"}),
            json!("2027-01-31T15:00:00Z"),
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
    let count = |schema: Value| variants(&schema, jiff::civil::date(2027, 1, 1)).len();
    assert_eq!(count(json!({"properties": {"slot": {}}})), 4);
    assert_eq!(count(json!({"properties": {"size": {"enum": [1, 2]}}})), 2);
    assert_eq!(count(Value::Null), 1);
    let node = json!({"properties": {"next": {"$ref": "#/$defs/Node"}}, "required": ["next"]});
    assert_eq!(
        count(json!({"$ref": "#/$defs/Node", "$defs": {"Node": node}})),
        1
    );
}
