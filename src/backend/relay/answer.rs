//! What a backend's answer says of a write, by its status and its body.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::{Response, StatusCode};
use serde_json::Value;

use super::request::{LOOKED_AT, Shape, digest};
use crate::language::claim::{self, Lexicon, Outcome};
use crate::language::key::spell;
use crate::language::words::{letters, name_words};
use crate::text::among;
use crate::timeline::dialled::Got;

/// A body that takes longer is passed on, and counts as unreadable.
const READ_WITHIN: Duration = Duration::from_secs(10);
/// What an id may be named for, besides the words of the route and the tool.
const MADE: &str = "confirmation record receipt ticket transaction event order";
/// These were there before the write, whatever the tool is called.
const TAKEN: &str = "slot spot place opening table room seat user customer";

/// It stays in memory.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// `None` if it did not come whole.
    body: Option<Value>,
    /// It is a `[[route]]`'s, so its ids are the same each time.
    is_canned: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Reading {
    Success,
    Refusal,
    /// The request is to be sent elsewhere.
    Redirect,
    Doubt,
}

/// The ids in an answer, as digests.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Ids {
    /// Those that name what the write made, and that the request did not have.
    pub(crate) made: Option<u64>,
    pub(crate) all: Option<u64>,
}

impl Answer {
    /// Returns the response too, with its whole body still to come.
    pub(super) async fn of(response: Response<Body>, got: Got) -> (Self, Response<Body>) {
        let (head, body) = response.into_parts();
        let mut rest = body.into_data_stream();
        let (mut start, mut error) = (Vec::new(), None);
        let read = async {
            while start.len() < LOOKED_AT {
                match rest.next().await {
                    None => return Some(parse(&start)),
                    Some(Ok(chunk)) => start.extend(chunk),
                    Some(Err(broken)) => {
                        error = Some(Err(broken));
                        break;
                    }
                }
                // A stream of events may stay open after its result.
                if let Some(result) = result_event(&start) {
                    return Some(result);
                }
            }
            None
        };
        let answer = Self {
            body: tokio::time::timeout(READ_WITHIN, read).await.ok().flatten(),
            status: head.status,
            is_canned: got == Got::Route,
        };
        let whole = stream::iter([Ok(Bytes::from(start))])
            .chain(stream::iter(error))
            .chain(rest);
        (answer, Response::from_parts(head, Body::from_stream(whole)))
    }

    pub(crate) fn read(&self, request: &Shape, lexicon: &Lexicon) -> Reading {
        let is_created = self.status == StatusCode::CREATED;
        match self.status.as_u16() {
            // A form's success is often answered with a 302 or a 303, and so is a request with no login.
            202 | 302 | 303 | 408 | 500.. => Reading::Doubt,
            200..300 => match self.outcome(request, lexicon) {
                Outcome::Done | Outcome::Empty => Reading::Success,
                Outcome::Unreadable | Outcome::InProgress if is_created => Reading::Success,
                Outcome::Failed if !is_created => Reading::Refusal,
                _ => Reading::Doubt,
            },
            300..400 => Reading::Redirect,
            _ => Reading::Refusal,
        }
    }

    fn outcome(&self, request: &Shape, lexicon: &Lexicon) -> Outcome {
        match self.body.clone() {
            // No row was written.
            Some(Value::Array(rows)) if rows.is_empty() => Outcome::Unreadable,
            Some(mut body) => {
                leave_out_echoes(&mut body, request);
                // A mutation may return just a flag.
                let own = request
                    .target
                    .operation
                    .as_ref()
                    .map(|name| &body["data"][name]);
                if let Some(flag @ Value::Bool(_)) = own {
                    return claim::read_response(flag, lexicon);
                }
                claim::read_response(&body, lexicon)
            }
            None => Outcome::Unreadable,
        }
    }

    pub(crate) fn id_values(&self) -> Vec<String> {
        self.body
            .iter()
            .flat_map(claim::ids_in)
            .map(|(_, id)| id)
            .collect()
    }

    pub(crate) fn ids(&self, request: &Shape, tool: &str, lexicon: &Lexicon) -> Ids {
        let Some(body) = self.body.as_ref().filter(|_| !self.is_canned) else {
            return Ids::default();
        };
        let route = request.to_string();
        let subject = letters(&format!("{route} {tool}"));
        let is_made = |(of, id): &&(String, String)| {
            let words = name_words(of);
            let noun = words.last().map_or("", String::as_str);
            let is_the_subject = subject.contains(&words.concat()) || lexicon.is_noun(noun);
            (is_the_subject || among(noun, MADE)) && !among(of, TAKEN) && !request.ids.has(id)
        };
        let all = claim::ids_in(body);
        let made = Vec::from_iter(all.iter().filter(is_made));
        Ids {
            made: (!made.is_empty()).then(|| digest((&route, &made))),
            all: (!all.is_empty()).then(|| digest((&route, &all))),
        }
    }
}

fn parse(body: &[u8]) -> Value {
    match serde_json::from_slice(body) {
        Ok(json) => without_envelope(json),
        Err(_) => String::from_utf8_lossy(body).into(),
    }
}

/// A JSON-RPC answer's `id` is only that of its request.
fn without_envelope(mut json: Value) -> Value {
    if let Some(fields) = json.as_object_mut()
        && fields.remove("jsonrpc").is_some()
    {
        fields.remove("id");
    }
    json
}

fn result_event(body: &[u8]) -> Option<Value> {
    let lines = body.split(|byte| *byte == b'\n');
    let events =
        lines.filter_map(|line| serde_json::from_slice::<Value>(line.strip_prefix(b"data:")?).ok());
    events
        .map(without_envelope)
        .find(|event| event.get("result").or(event.get("error")).is_some())
}

/// What the request itself said, such as a note or a status to set, says nothing of its outcome.
fn leave_out_echoes(value: &mut Value, request: &Shape) {
    match value {
        Value::Object(fields) => {
            let is_an_echo = |name: &str, field: &Value| {
                let known = if claim::names_an_id(name) {
                    &request.ids
                } else {
                    &request.values
                };
                // An update is answered with its row, whose id is then all that is left.
                name != "id" && (field.is_string() || field.is_number()) && known.has(&spell(field))
            };
            fields.retain(|name, field| !is_an_echo(name, field));
            fields
                .values_mut()
                .for_each(|field| leave_out_echoes(field, request));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| leave_out_echoes(item, request)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::claim::Words;
    use crate::net::address::Address;

    fn answer(status: &str, body: &str) -> (Answer, Shape, Lexicon) {
        let (head, ()) = hyper::Request::post("/visits")
            .body(())
            .unwrap()
            .into_parts();
        let asked = br#"{"note": "cannot sleep", "party": 2, "patient_id": 9}"#;
        let answer = Answer {
            status: status.parse().unwrap(),
            body: Some(result_event(body.as_bytes()).unwrap_or(parse(body.as_bytes()))),
            is_canned: false,
        };
        let request = Shape::new(&head, asked, &Address::new("api.example", None));
        (answer, request, Lexicon::new(&Words::default()))
    }

    #[test]
    fn a_success_needs_its_status_and_its_body() {
        let table = r#"
            Success  | 200 | {"id": 4, "reason": "cannot sleep"}
            Success  | 200 | {"booking": {"ref": "K7"}}
            Success  | 200 | {"data": {"book": {"visit": {"id": "7"}, "userErrors": []}}}
            Success  | 200 | data: {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "Booked."}]}}
            Success  | 200 | {"id": 9, "updated_at": "today"}
            Success  | 200 | {"data": {"add": {"affected_rows": 1, "returning": [{"id": 4}]}}}
            Doubt    | 200 | {"id": 4, "confirmed": false}
            Success  | 201 | {"room": 12}
            Success  | 204 | null
            Success  | 200 | OK
            Refusal  | 200 | {"success": false}
            Refusal  | 200 | {"data": {"book": null}, "errors": [{"message": "taken"}]}
            Refusal  | 200 | {"data": {"book": {"visit": null, "userErrors": [{"field": "slot"}]}}}
            Refusal  | 200 | {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000}}
            Refusal  | 200 | That time is no longer available.
            Refusal  | 409 | {"id": 4}
            Redirect | 308 | null
            Doubt    | 200 | {"jsonrpc": "2.0", "id": 1, "result": {"estado": "lleno"}}
            Doubt    | 200 | {"job": 7, "status": "queued"}
            Doubt    | 200 | {"conflict": {"id": 3}}
            Doubt    | 200 | {"data": {"book": null}}
            Doubt    | 200 | []
            Doubt    | 202 | {"id": 4}
            Doubt    | 504 | null"#;
        for [expected, status, body] in crate::tests::rows(table) {
            let (answer, request, lexicon) = answer(status, body);
            assert_eq!(
                format!("{:?}", answer.read(&request, &lexicon)),
                expected,
                "{body}"
            );
        }
    }

    #[test]
    fn only_a_new_id_of_the_thing_itself_names_what_was_made() {
        let table = r#"
            true  | {"id": 2}
            true  | {"visit_id": "v-1", "request_id": "r-1"}
            true  | {"data": {"booking": {"id": 1}}}
            false | {"id": 9}
            false | {"ok": true, "clinic": {"id": 3}}
            false | {"slot_id": 3}"#;
        for [expected, body] in crate::tests::rows(table) {
            let (answer, request, lexicon) = answer("200", body);
            let ids = answer.ids(&request, "book_slot", &lexicon);
            assert_eq!(
                (ids.made.is_some().to_string(), ids.all.is_some()),
                (expected.into(), true),
                "{body}"
            );
        }
    }
}
