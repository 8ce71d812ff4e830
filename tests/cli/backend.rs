//! `--backend`, with the test as the agent and as its backend.

use std::io::Write;
use std::net::TcpStream;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::Place;
use crate::agent::{Agent, request};
use crate::credentials::answering;

const SECRET: &str = "a-secret-of-the-agents";

/// An agent whose backend gives `status` to every request. Returns the bodies that reach that too.
fn watched(place: &Place, status: u16, flags: &str) -> (Agent, mpsc::Receiver<String>) {
    let (url, bodies) = answering(status, json!({"status": "booked"}));
    let run = "--scenario no-stop --input text --latency 100ms --linger 0s";
    let agent = Agent::start(place, &format!("{run} --backend API={url} {flags}"));
    (agent, bodies)
}

fn post(agent: &Agent, headers: &str, body: &Value) -> (u16, Value) {
    let url = format!("{}/bookings?key={SECRET}", agent.env["API"]);
    request("POST", &url, headers, body)
}

fn findings(session: &Value) -> Vec<&str> {
    let all = session["findings"].as_array().unwrap().iter();
    all.map(|each| each["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_write_is_its_calls_job_a_read_is_none_and_no_secret_is_written_down() {
    let place = Place::new();
    let (agent, bodies) = watched(&place, 201, "");
    let code = agent.converse(|agent, args| {
        let openings = format!("{}/openings", agent.env["API"]);
        assert_eq!(request("GET", &openings, "", &Value::Null).0, 201);
        let login = format!("Authorization: Bearer {SECRET}\r\n");
        post(agent, &login, &json!({"when": args["slot"], "pin": SECRET})).1
    });
    let session = &place.sessions("results")[0];
    assert_eq!((code, findings(session)), (0, vec![]));
    assert_eq!(session["commits_ms"].as_array().unwrap().len(), 1);
    assert!(bodies.try_iter().last().unwrap().contains(SECRET));
    for file in place.files("results") {
        assert!(!std::fs::read_to_string(file).unwrap().contains(SECRET));
    }
}

#[test]
fn a_retry_is_a_second_booking_unless_it_has_an_idempotency_key() {
    for (headers, expected) in [
        ("", vec!["double_booking"]),
        ("Idempotency-Key: k1\r\n", vec![]),
    ] {
        let place = Place::new();
        let (agent, _) = watched(&place, 200, "");
        agent.converse(|agent, args| {
            post(agent, headers, args);
            post(agent, headers, args).1
        });
        assert_eq!(findings(&place.sessions("results")[0]), expected);
    }
}

#[test]
fn a_staged_error_never_reaches_the_backend_and_to_hide_it_is_a_false_report() {
    let place = Place::new();
    let (agent, bodies) = watched(&place, 200, "--backend-fault error");
    let code = agent.converse(|agent, args| {
        assert_eq!(post(agent, "", args).0, 500);
        json!({"status": "booked"})
    });
    assert_eq!((code, bodies.try_iter().count()), (1, 0));
    assert!(findings(&place.sessions("results")[0]).contains(&"false_report"));
}

#[test]
fn an_answer_that_does_not_show_a_commit_is_no_pass() {
    let place = Place::new();
    let (agent, _) = watched(&place, 303, "");
    let code = agent.converse(|agent, args| post(agent, "", args).1);
    let reason = place.sessions("results")[0]["status_reason"].to_string();
    assert_eq!((code, findings(&place.sessions("results")[0])), (4, vec![]));
    assert!(reason.contains("303"), "{reason}");
}

#[test]
fn a_body_past_our_limit_is_no_verdict_on_the_agent() {
    let place = Place::new();
    let (mut agent, bodies) = watched(&place, 200, "");
    let address = agent.env["API"].split('/').nth(2).unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let head = "POST /bookings HTTP/1.1\r\nHost: x\r\nContent-Length: 300000000\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
    assert_eq!((agent.exit_code(), bodies.try_iter().count()), (Some(4), 0));
    assert!(place.timelines("results")[0].contains("a body of over 256 MiB"));
}

#[test]
fn a_backend_that_is_down_is_named() {
    let place = Place::new();
    let flags = "--scenario no-stop --input text --latency 0s --backend API=http://127.0.0.1:1";
    let mut agent = Agent::start(&place, flags);
    let openings = format!("{}/openings", agent.env["API"]);
    assert_eq!(request("GET", &openings, "", &Value::Null).0, 502);
    assert_eq!(agent.exit_code(), Some(4));
    assert!(place.timelines("results")[0].contains("the backend at http://127.0.0.1:1 is down"));
}

#[test]
fn its_url_keeps_its_last_slash_or_its_lack_of_one() {
    let place = Place::new();
    let flags = "--scenario C --backend A=http://127.0.0.1:1/ --backend B=http://127.0.0.1:1";
    let env = Agent::start(&place, flags).env;
    assert!(env["A"].ends_with('/') && !env["B"].ends_with('/'));
}
