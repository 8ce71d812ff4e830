//! What a tool's result or exception plainly says of its job. All else is for the model to read.

use serde_json::{Map, Value};

use crate::Ending;
use crate::english::words::{Words, among, clauses};

const SUCCESSES: &str = "ok success successful succeeded done completed confirmed booked created \
    added saved sent paid updated scheduled reserved committed";
const FAILURES: &str = "error failed failure rejected refused declined denied unavailable";
/// Fields are named as [`plain`] spells them.
const STATUSES: &str = "status statuscode httpstatus";
const ERRORS: &str = "error errors iserror errormessage failed";
/// The server behind a gateway may have done it.
const GATEWAY_CODES: &str = "502 504 524";

/// After these exceptions, as after any timeout, the request may have been carried out.
const IN_DOUBT: &str = "Unknown CancelledError AbortError ConnectionError BrokenPipeError ReadError \
    WriteError ProtocolError RemoteProtocolError IncompleteRead ChunkedEncodingError \
    ServerDisconnectedError ClientOSError ClientPayloadError ConnectionClosed APIConnectionError \
    DeadlineExceeded ECONNRESET ECONNABORTED EPIPE UND_ERR_SOCKET";
/// These come before a request is sent.
const NEVER_SENT: &str = "ConnectionRefusedError ConnectError ConnectTimeout ConnectTimeoutError \
    PoolTimeout ClientConnectorError NewConnectionError gaierror ECONNREFUSED ENOTFOUND";

/// Of a tool named `cancel_order`, the status "cancelled" is success too.
pub(super) fn of_tools_result(tool: &str, result: &Value) -> Ending {
    let status = result.as_str().or(result["status"].as_str());
    let status = status.unwrap_or_default().to_lowercase();
    let verb = tool.split(|c: char| !c.is_lowercase()).next();
    let ending = verb.and_then(|verb| status.strip_prefix(verb).filter(|_| verb.len() > 2));
    match of_result(result) {
        Ending::Unclear if ending.is_some_and(|it| among(it, "d ed led ped")) => Ending::Succeeded,
        ending => ending,
    }
}

fn of_result(result: &Value) -> Ending {
    match result {
        // A function that gives nothing back has no other way to say that it went well.
        Value::Null | Value::Bool(true) => Ending::Succeeded,
        Value::Bool(false) => Ending::Failed,
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => of_fields(&fields),
            _ => of_text(text),
        },
        Value::Object(fields) => of_fields(fields),
        Value::Number(_) | Value::Array(_) => Ending::Unclear,
    }
}

fn of_text(text: &str) -> Ending {
    let words = clauses(text).concat();
    let first = words.word(0);
    if words.len() == 1 && among(first, SUCCESSES) {
        Ending::Succeeded
    } else if words.len() == 1 && first == "unknown" || is_in_doubt(text) && is_terse(&words) {
        Ending::Unknown
    } else if among(first, FAILURES) {
        failure(text)
    } else {
        Ending::Unclear
    }
}

/// "Your session's timeout is now 30 minutes" reports no trouble.
fn is_terse(words: &[String]) -> bool {
    words.len() <= 2 || words.windows(2).any(|pair| pair == ["timed", "out"])
}

fn of_fields(fields: &Map<String, Value>) -> Ending {
    let named = |names: &'static str| {
        let each = fields.iter();
        each.filter_map(move |(name, value)| among(&plain(name), names).then_some(value))
    };
    let status = named(STATUSES).next().map(of_status);
    if status == Some(Ending::Unknown) {
        return Ending::Unknown;
    }
    let is_false = |flag: &Value| flag == false || flag == "false";
    let has_failed = named(ERRORS).any(holds_something) || named("ok success").any(is_false);
    if has_failed || status == Some(Ending::Failed) {
        let why = named(ERRORS).chain(named("message detail reason code"));
        return failure(&Value::from_iter(why.cloned()).to_string());
    }
    let is_true = |flag: &Value| holds_something(flag) && !is_false(flag);
    let mut flags = named(SUCCESSES).peekable();
    let is_flagged = flags.peek().is_some() && flags.all(is_true);
    let says_more = named("result body data").any(|inner| {
        !inner.is_null() && matches!(of_result(inner), Ending::Failed | Ending::Unknown)
    });
    match status {
        _ if says_more || named(SUCCESSES).any(is_false) => Ending::Unclear,
        Some(status) => status,
        None if is_flagged => Ending::Succeeded,
        None => Ending::Unclear,
    }
}

fn of_status(status: &Value) -> Ending {
    let text = status.as_str().map_or(status.to_string(), String::from);
    match text.split(' ').next().and_then(|code| code.parse().ok()) {
        Some(200 | 201 | 204) => Ending::Succeeded,
        Some(400..600) => failure(&text),
        _ => of_text(&text),
    }
}

fn holds_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_so) => *is_so,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && !among(&text.to_lowercase(), "none no ok"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn failure(why: &str) -> Ending {
    if is_in_doubt(why) {
        Ending::Unknown
    } else {
        Ending::Failed
    }
}

fn is_in_doubt(why: &str) -> bool {
    let joined = plain(why);
    let mut words = why.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '/');
    ["timeout", "timedout", "connectionreset"]
        .iter()
        .any(|sign| joined.contains(sign))
        || words.any(|word| among(word, GATEWAY_CODES))
}

/// `statusCode` and `status_code` as `statuscode`.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

/// `names` are those of an exception's classes and codes, and of its causes'.
pub(super) fn leaves_it_unknown(names: &[String], message: &str) -> bool {
    let is_a_sign = |name: &String| among(name, IN_DOUBT) || is_in_doubt(name);
    !names.has(NEVER_SENT) && (names.iter().any(is_a_sign) || is_in_doubt(message))
}
