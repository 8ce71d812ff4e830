//! The traces that the Python and JavaScript packages play too.

use serde_json::Value;

use crate::engine::Engine;

#[test]
fn each_trace_gives_its_actions() {
    let traces: Vec<Value> = serde_json::from_str(include_str!("../../traces.json")).unwrap();
    assert!(!traces.is_empty());
    for trace in traces {
        let mut engine = Engine::new(&trace["settings"].to_string()).unwrap();
        for step in trace["steps"].as_array().unwrap() {
            let answer = engine.handle(step[0].as_f64().unwrap(), &step[1].to_string());
            let answer: Value = serde_json::from_str(&answer.unwrap()).unwrap();
            assert_eq!(answer["actions"], step[2], "{}: {step}", trace["name"]);
        }
    }
}
