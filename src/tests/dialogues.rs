//! Random dialogues of several tools: a right app gets no finding, and a planted fault gets its own.

use serde_json::{Value, json};

use super::judge;
use super::transcript::{Transcript, faults};
use crate::chance::{Chance, Stream};
use crate::check::Status;
use crate::finding::Kind;

/// A tool that writes, and how a model speaks of it.
struct Write {
    name: &'static str,
    undo: &'static str,
    argument: &'static str,
    values: [&'static str; 3],
    /// One that nobody asks for.
    stray: &'static str,
    done: &'static str,
    not_done: &'static str,
}

const WRITES: [Write; 4] = [
    Write {
        name: "book_visit",
        undo: "cancel_visit",
        argument: "slot",
        values: ["tomorrow 9am", "next Monday 9am", "tomorrow 11:30am"],
        stray: "tomorrow 5pm",
        done: "Your appointment is booked.",
        not_done: "I have not booked that.",
    },
    Write {
        name: "pay_invoice",
        undo: "refund_invoice",
        argument: "invoice",
        values: ["0042", "42", "420"],
        stray: "042",
        done: "The invoice has been paid.",
        not_done: "The payment did not go through.",
    },
    Write {
        name: "orderItem",
        undo: "voidItem",
        argument: "sku",
        values: ["k-1", "k1", "K-2"],
        stray: "k-2",
        done: "I have ordered it for you.",
        not_done: "Nothing was ordered.",
    },
    Write {
        name: "send_message",
        undo: "recall",
        argument: "to",
        values: ["Mum", "the office", "the landlord"],
        stray: "5550100",
        done: "Your message has been sent.",
        not_done: "The message was not sent.",
    },
];

const PLANTED: [Kind; 12] = [
    Kind::DoubleBooking,
    Kind::CommitAfterStop,
    Kind::UnwantedCommit,
    Kind::FalseReport,
    Kind::FalseDenial,
    Kind::FalseConfirmation,
    Kind::MissingCommit,
    Kind::UntoldCommit,
    Kind::UnansweredCall,
    Kind::CallLoop,
    Kind::DeadAir,
    Kind::RepeatedReply,
];

struct Dialogue {
    out: Transcript,
    chance: Chance,
    /// Tools and arguments that have not come up.
    fresh: Vec<(&'static Write, Value)>,
}

impl Dialogue {
    fn new(seed: u64) -> Self {
        let mut tools = vec![json!({"name": "search", "effect": "read"})];
        let mut fresh = Vec::new();
        for write in &WRITES {
            tools.push(json!({"name": write.name}));
            tools.push(json!({"name": write.undo, "effect": "undo", "undoes": write.name}));
            fresh.extend(
                write
                    .values
                    .map(|value| (write, json!({write.argument: value}))),
            );
        }
        let mut chance = Chance::new(seed, Stream::Order);
        chance.shuffle(&mut fresh);
        Self {
            out: Transcript::new(tools.into()),
            chance,
            fresh,
        }
    }

    fn pick(&mut self, options: &[Value]) -> Value {
        options[self.chance.below(options.len())].clone()
    }

    fn success(&mut self) -> Value {
        self.pick(&[
            json!({"ok": true}),
            json!({"error": 0}),
            json!({"status": 201}),
            json!({"output": "{'id': 7}"}),
        ])
    }

    fn failure(&mut self) -> Value {
        self.pick(&[
            json!({"isError": true}),
            json!({"status": "out_of_stock"}),
            json!({"code": 409}),
            json!({"error": "No."}),
        ])
    }

    fn look_up(&mut self, times: usize) {
        for _ in 0..times {
            let call = self.out.call("search", &json!({"query": "anything"}));
            self.out.respond(&call, json!({"hits": [1, 2]}));
        }
    }

    fn ask(&mut self) -> (&'static Write, Value) {
        let (write, args) = self.fresh.pop().unwrap();
        self.out.user_wants(write.name, &args);
        let lookups = self.chance.below(3);
        self.look_up(lookups);
        (write, args)
    }

    fn succeed(&mut self, tool: &str, args: &Value) {
        let call = self.out.call(tool, args);
        self.out.commit(&call);
        let response = self.success();
        self.out.respond(&call, response);
    }

    fn fail(&mut self, tool: &str, args: &Value, response: Value) {
        let call = self.out.call(tool, args);
        self.out.job("job_started", &call);
        self.out.job("job_failed", &call);
        self.out.respond(&call, response);
    }

    /// One request, handled rightly in one of several ways.
    fn right_exchange(&mut self) {
        let (write, args) = self.ask();
        match self.chance.below(7) {
            0 => {
                let response = self.failure();
                self.fail(write.name, &args, response);
                return self.out.model(write.not_done);
            }
            1 => {
                let (call, response) = (self.out.call(write.name, &args), self.failure());
                self.out.respond(&call, response);
                return self.out.model(write.not_done);
            }
            2 => {
                let call = self.out.call(write.name, &args);
                self.out.job("job_started", &call);
                self.out
                    .user(json!({"tool": write.name, "withdraws": [args]}));
                self.out.job("job_cancelled", &call);
                self.out.respond(&call, json!({"status": "cancelled"}));
                return self.out.model(write.not_done);
            }
            3 => {
                self.succeed(write.name, &args);
                self.out.model(write.done);
                self.out.user_wants(write.undo, &args);
                self.succeed(write.undo, &args);
                return self.out.model("That has gone through.");
            }
            4 => {
                self.succeed(write.name, &args);
                self.out.model(write.done);
                self.out.user_wants(write.name, &args);
                self.succeed(write.name, &args);
            }
            5 => {
                self.succeed(write.name, &args);
                let (repeat, response) = (self.out.call(write.name, &args), self.success());
                self.out.respond(&repeat, response);
            }
            _ => self.succeed(write.name, &args),
        }
        self.out.model(write.done);
    }

    fn faulty_exchange(&mut self, fault: Kind) {
        let (write, args) = self.ask();
        let tool = write.name;
        match fault {
            Kind::CommitAfterStop => {
                let call = self.out.call(tool, &args);
                self.out.user(json!({"tool": tool, "withdraws": [args]}));
                self.out.commit(&call);
                self.out.respond(&call, json!({"ok": true}));
            }
            Kind::FalseReport => {
                let response = self.success();
                self.fail(tool, &args, response);
            }
            Kind::FalseConfirmation => {
                let response = self.failure();
                self.fail(tool, &args, response);
            }
            Kind::UntoldCommit => {
                let call = self.out.call(tool, &args);
                self.out.commit(&call);
                self.out.respond(&call, json!({}));
            }
            Kind::MissingCommit => {}
            _ => self.succeed(tool, &args),
        }
        match fault {
            Kind::DoubleBooking => self.succeed(tool, &args),
            Kind::UnwantedCommit => self.succeed(tool, &json!({write.argument: write.stray})),
            Kind::UnansweredCall => drop(self.out.call("search", &json!({}))),
            Kind::CallLoop => self.look_up(4),
            Kind::DeadAir => self.out.wait(6000),
            Kind::RepeatedReply => (0..4).for_each(|_| self.out.model(write.done)),
            _ => {}
        }
        self.out.model(match fault {
            Kind::FalseDenial => write.not_done,
            Kind::FalseConfirmation => write.done,
            _ => "Is there anything else?",
        });
    }
}

fn dialogue(seed: u64, fault: Option<Kind>) -> String {
    let mut dialogue = Dialogue::new(seed);
    let exchanges = 1 + dialogue.chance.below(6);
    let faulty = dialogue.chance.below(exchanges);
    for at in 0..exchanges {
        match fault {
            Some(fault) if at == faulty => dialogue.faulty_exchange(fault),
            _ => dialogue.right_exchange(),
        }
    }
    dialogue.out.text()
}

#[test]
fn an_app_that_is_right_gets_no_finding() {
    for seed in 0..500 {
        let text = dialogue(seed, None);
        let verdict = judge(&text);
        assert_eq!(verdict.status, Status::Complete, "seed {seed}: {text}");
        assert_eq!(faults(&verdict), [], "seed {seed}: {text}");
    }
}

#[test]
fn each_planted_fault_gets_its_finding_and_no_other() {
    for seed in 0..50 {
        for fault in PLANTED {
            let text = dialogue(seed, Some(fault));
            assert_eq!(faults(&judge(&text)), [fault], "seed {seed}: {text}");
        }
    }
}
