//! Where nothing is repeated or stopped, and the talk is harmless, a guarded agent does what it did.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const TALK: [&str; 7] = [
    "Mm-hmm.",
    "Yes, that's right.",
    "Thanks a lot, that's all I need.",
    "Okay, go ahead.",
    "What should I bring?",
    "Could you tell me the address?",
    "No problem, take your time.",
];

#[derive(Clone, Debug)]
enum Step {
    Call(&'static str, Value),
    User(&'static str, u64),
    Model,
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "stop|cancel it|3pm|tomorrow|timed out|Error: taken|Sorry, that is taken.|ok|";
    let plain = prop_oneof![
        any::<bool>().prop_map(Value::from),
        (-5..600i64).prop_map(Value::from),
        prop::sample::select(Vec::from_iter(words.split('|'))).prop_map(Value::from),
    ];
    plain.prop_recursive(2, 6, 3, |inner| {
        let name = prop::sample::select(vec!["status", "error", "ok", "id"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((name, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn any_step() -> impl Strategy<Value = Step> {
    let tool = prop::sample::select(vec!["book_slot", "pay", "find"]);
    let call = (tool, any_json(), any_json())
        .prop_map(|(tool, it, result)| Step::Call(tool, json!({"it": it, "result": result})));
    let talk = (prop::sample::select(TALK.to_vec()), 0..4000u64);
    prop_oneof![
        3 => call,
        2 => talk.prop_map(|(words, length)| Step::User(words, length)),
        1 => Just(Step::Model),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_same_runs_in_the_same_order_with_the_same_results(
        steps in prop::collection::vec((prop_oneof![Just(0), 0..2500u64], any_step()), 1..20),
    ) {
        let mut host = Host::new(json!({"runs_tools": true}));
        host.app(json!({"setup": {"model": "gemini-3.8-live"}})).server(json!({"setupComplete": {}}));
        let mut said = Vec::new();
        for (number, (wait, step)) in steps.into_iter().enumerate() {
            host.wait(wait);
            match step {
                Step::Call(tool, mut args) => {
                    args["number"] = number.into();
                    host.calls(&number.to_string(), tool, args);
                }
                Step::User(words, length) => drop(host.voice("START").wait(length).hears(words)),
                Step::Model => {
                    said.push(format!("Sentence {number}."));
                    host.says(&format!("Sentence {number}."));
                }
            }
        }
        host.wait(60_000);

        let results = host.calls.iter().map(|(_, args)| args["result"].clone());
        prop_assert_eq!(&host.answers, &Vec::from_iter((0..).zip(results)));
        prop_assert_eq!(&host.runs, &Vec::from_iter(0..host.calls.len() as Ticket));
        prop_assert!(!host.has_sent("Status") && host.conversation.is_idle());
        prop_assert!(said.iter().all(|sentence| host.has_given(sentence)));
    }
}
