//! What a tool response tells the model, read by its structure first and by its words last.
//!
//! One that we cannot read is never taken for success.

use serde_json::{Map, Value};

use super::{Lexicon, Says, read_note};
use crate::language::key::spell;
use crate::language::loose_json;
use crate::language::words::{WordSlice, name_words, words};
use crate::text::among;

/// What the app tells the model of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Outcome {
    Done,
    Failed,
    /// Not done, by the user's or the app's own choice.
    Cancelled,
    InProgress,
    /// It says that the app does not know.
    Unknown,
    /// It says something that we cannot read.
    Unreadable,
    /// It says nothing.
    Empty,
}

/// Field names are compared as [`plain_name`] spells them.
const STATUSES: &str = "status state outcome statuscode httpstatus httpcode code";
const ERRORS: &str =
    "error errors err errno errorcode errormessage exception iserror failed failure";
const FLAGS: &str = "ok success successful succeeded done completed confirmed booked created";
/// Fields in which a framework wraps what a tool returned.
const WRAPPERS: &str = "result output response value data body content text";
const PROSE: &str = "message detail details reason";
const RECEIPTS: &str = "id number code ref reference confirmation receipt";
/// With this many fields, a `status` may be that of a record rather than of the request.
const A_RECORD: usize = 5;

const NO_ERROR: &str = "0 none null nil ok no false success";
const SUCCESS: &str = "ok okay success successful successfully succeeded done complete completed \
    confirmed created committed booked reserved scheduled saved sent paid updated approved true";
const FAILURE: &str = "error failed failure fail rejected refused denied declined timeout timed \
    unavailable taken conflict invalid expired forbidden unauthorized insufficient exception \
    unable cannot can't couldn't unsuccessful exceeded";
const WITHDRAWN: &str = "cancelled canceled aborted withdrawn unconfirmed stopped interrupted";
const PROGRESS: &str = "running started queued accepted pending progress processing";

impl Outcome {
    pub(crate) fn is_not_done(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled)
    }

    fn is_read(self) -> bool {
        !matches!(self, Self::Unreadable | Self::Empty)
    }
}

impl From<Says> for Outcome {
    fn from(says: Says) -> Self {
        match says {
            Says::Booked => Self::Done,
            Says::NotBooked => Self::Cancelled,
            Says::InProgress => Self::InProgress,
            Says::Unclear => Self::Unknown,
        }
    }
}

pub(crate) fn read_response(response: &Value, lexicon: &Lexicon) -> Outcome {
    match response {
        Value::Null => Outcome::Empty,
        Value::Bool(true) => Outcome::Done,
        Value::Bool(false) => Outcome::Failed,
        Value::Number(_) => Outcome::Unreadable,
        Value::String(text) => match loose_json::parse(text) {
            Some(inner) => read_response(&inner, lexicon),
            None => read_text(text, lexicon),
        },
        Value::Array(items) => match &items[..] {
            [] => Outcome::Empty,
            [only] => read_response(only, lexicon),
            _ => Outcome::Unreadable,
        },
        Value::Object(fields) => Fields::new(fields, lexicon).read(),
    }
}

/// What a tool returned, if `response` is only a framework's wrapper around that.
pub(crate) fn unwrapped(response: &Value) -> Option<Value> {
    match response {
        Value::String(text) => loose_json::parse(text),
        Value::Array(items) if items.len() == 1 => Some(items[0].clone()),
        Value::Object(fields) => {
            let (_, inner) = fields.iter().find(|(name, _)| among(name, WRAPPERS))?;
            Some(inner.clone())
        }
        _ => None,
    }
}

/// `statusCode` and `status_code` as `statuscode`.
fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

struct Fields<'a> {
    all: Vec<(String, &'a Value)>,
    lexicon: &'a Lexicon,
}

impl<'a> Fields<'a> {
    fn new(fields: &'a Map<String, Value>, lexicon: &'a Lexicon) -> Self {
        let mut all: Vec<_> = fields
            .iter()
            .map(|(name, value)| (plain_name(name), value))
            .collect();
        // This one is for the server.
        all.retain(|(name, _)| name != "scheduling");
        Self { all, lexicon }
    }

    fn named(&self, names: &str) -> impl Iterator<Item = &'a Value> {
        self.all
            .iter()
            .filter(move |(name, _)| among(name, names))
            .map(|(_, value)| *value)
    }

    fn read(&self) -> Outcome {
        let status = self
            .named(STATUSES)
            .map(|value| self.read_status(value))
            .find(|status| status.is_read());
        let wrapped = self.first_read(WRAPPERS);
        if [status, wrapped].contains(&Some(Outcome::Unknown)) || self.admits_not_knowing() {
            return Outcome::Unknown;
        }
        if status == Some(Outcome::Cancelled) {
            return Outcome::Cancelled;
        }
        // A row that was just made is often not yet confirmed, or done.
        let is_a_row = self.has_receipt()
            && self
                .named("done completed confirmed available")
                .any(|flag| flag == false);
        let has_failed =
            self.errors().any(is_an_error) || self.named("ok success").any(|flag| flag == false);
        if is_a_row && !has_failed {
            return status.unwrap_or(Outcome::Unreadable);
        }
        if self.flags_failure() {
            return Outcome::Failed;
        }
        if self.named("cancelled canceled").any(|flag| flag == true) {
            return withdrawn(self.lexicon);
        }
        match (status, wrapped) {
            (Some(Outcome::InProgress), _) if self.all.len() >= A_RECORD => Outcome::Unreadable,
            // A 200 may carry a refusal.
            (Some(Outcome::Done) | None, Some(inner)) => inner,
            (Some(status), _) => status,
            (None, None) => self.read_without_a_status(),
        }
    }

    fn read_without_a_status(&self) -> Outcome {
        let inner = self.inner();
        if self.flags().any(|flag| flag == true) {
            return if inner.is_some_and(Outcome::is_not_done) {
                Outcome::Unreadable
            } else {
                Outcome::Done
            };
        }
        if let Some(outcome) = self.first_read(PROSE) {
            return outcome;
        }
        let has_odd_status = self.named("status state outcome").next().is_some();
        let has_empty_error = self.errors().next().is_some();
        match inner {
            _ if has_odd_status => {}
            _ if self.has_receipt() => return Outcome::Done,
            Some(inner) if inner.is_read() => return inner,
            _ if has_empty_error => return Outcome::Done,
            _ => {}
        }
        // A field of the tool's own says something though it is empty: there are no slots.
        let is_empty = |(name, value): &(String, &Value)| {
            [WRAPPERS, PROSE, STATUSES]
                .iter()
                .any(|names| among(name, names))
                && read_response(value, self.lexicon) == Outcome::Empty
        };
        if self.all.iter().all(is_empty) {
            Outcome::Empty
        } else {
            Outcome::Unreadable
        }
    }

    /// What its one inner object says, as in `{"booking": {"id": 7}}`.
    fn inner(&self) -> Option<Outcome> {
        let mut objects = self
            .all
            .iter()
            .filter(|(_, value)| value.is_object() || value[0].is_object());
        let (name, only) = objects.next().filter(|_| objects.next().is_none())?;
        (!is_of_another(name)).then(|| read_response(only, self.lexicon))
    }

    fn errors(&self) -> impl Iterator<Item = &'a Value> {
        let all = self.all.iter();
        let errors = all.filter(|(name, _)| among(name, ERRORS) || name.ends_with("errors"));
        errors.map(|(_, value)| *value)
    }

    fn first_read(&self, names: &str) -> Option<Outcome> {
        self.named(names)
            .map(|value| read_response(value, self.lexicon))
            .find(|outcome| outcome.is_read())
    }

    fn read_status(&self, status: &Value) -> Outcome {
        let code = status
            .as_u64()
            .or_else(|| status.as_str()?.split(' ').next()?.parse().ok());
        match code {
            Some(202) => Outcome::InProgress,
            Some(200..300) => Outcome::Done,
            Some(400..600) => Outcome::Failed,
            Some(_) => Outcome::Unreadable,
            None => read_response(status, self.lexicon),
        }
    }

    fn admits_not_knowing(&self) -> bool {
        let mut texts = self
            .named(ERRORS)
            .chain(self.named(PROSE))
            .filter_map(Value::as_str);
        texts.any(admits_not_knowing)
    }

    fn flags(&self) -> impl Iterator<Item = &'a Value> {
        self.named(FLAGS).chain(self.named(self.lexicon.done()))
    }

    fn flags_failure(&self) -> bool {
        self.errors().any(is_an_error) || self.flags().any(|flag| flag == false || flag == "false")
    }

    /// An id for what was made.
    fn has_receipt(&self) -> bool {
        let mut all = self.all.iter();
        all.any(|(name, value)| {
            names_an_id(name) && !is_of_another(name) && as_an_id(value).is_some()
        })
    }
}

/// What stood in the way, or is on offer in its place.
fn is_of_another(name: &str) -> bool {
    let mut beginnings =
        "conflict existing alternative suggest available open free next meta".split(' ');
    beginnings.any(|beginning| name.starts_with(beginning))
}

pub(crate) fn names_an_id(name: &str) -> bool {
    let name = plain_name(name);
    RECEIPTS.split(' ').any(|ending| name.ends_with(ending))
        && !among(
            &name,
            "code statuscode errorcode callid requestid traceid jobid taskid valid paid",
        )
}

fn as_an_id(value: &Value) -> Option<String> {
    let id = (value.is_number() || value.is_string()).then(|| spell(value));
    id.filter(|id| !id.is_empty())
}

/// The ids in a response, each with what its name says that it is of: nothing for a bare `id`.
pub(crate) fn ids_in(response: &Value) -> Vec<(String, String)> {
    ids_under("", response)
}

fn ids_under(owner: &str, value: &Value) -> Vec<(String, String)> {
    let of_field = |(name, field): (&String, &Value)| match as_an_id(field) {
        Some(id) if names_an_id(name) => {
            let mut words = name_words(name);
            words.pop();
            let of = if words.is_empty() {
                owner.to_owned()
            } else {
                words.join(" ")
            };
            vec![(of, id)]
        }
        _ if among(name, WRAPPERS) => ids_under(owner, field),
        _ => ids_under(name, field),
    };
    match value {
        Value::Object(fields) => fields.iter().flat_map(of_field).collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| ids_under(owner, item))
            .collect(),
        Value::String(text) => {
            loose_json::parse(text).map_or(Vec::new(), |inner| ids_under(owner, &inner))
        }
        _ => Vec::new(),
    }
}

/// What an exception says, by the `names` of its classes and its causes'. One that is no plain
/// refusal may have come after the commit.
pub(crate) fn read_exception(names: &[String], message: &str, lexicon: &Lexicon) -> Outcome {
    const IN_FLIGHT: &str = "timeout timed timedout etimedout deadline cancelled canceled abort aborted \
        unknown reset econnreset disconnected socket pipe protocol 500 502 503 504";
    const REFUSES: &str = "refused econnrefused integrity violation constraint validation value tool \
        permission 400 401 403 404 409 422";
    let classes = name_words(&names.join(" "));
    let said = name_words(message);
    let is_in_flight = classes.has(IN_FLIGHT)
        || classes.has_pair("connection read write", "closed")
        || classes.has_pair("read write", "error")
        || said.has("timeout timed deadline 500 502 503 504")
        || admits_not_knowing(message);
    let says_so = |word: &String| {
        among(word, FAILURE) && !among(word, "error exception failed failure fail cannot")
    };
    if classes.has("withdrawn") {
        Outcome::Cancelled
    } else if is_in_flight {
        Outcome::Unknown
    } else if classes.has(REFUSES)
        || said.has("400 401 403 404 409 422")
        || classes.iter().chain(&said).any(says_so)
        || read_note(message, lexicon)
            .iter()
            .any(|it| it.says == Says::NotBooked)
    {
        Outcome::Failed
    } else {
        Outcome::Unreadable
    }
}

/// A failure that may have come after the request was carried out.
pub(crate) fn speaks_of_a_timeout(response: &Value) -> bool {
    name_words(&response.to_string()).has("timeout timed timedout deadline 502 504")
}

fn is_an_error(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(code) => code.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && !among(&text.to_lowercase(), NO_ERROR),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_an_error),
    }
}

/// For a tool that cancels things, "cancelled" is success.
fn withdrawn(lexicon: &Lexicon) -> Outcome {
    if lexicon.undoes() {
        Outcome::Done
    } else {
        Outcome::Cancelled
    }
}

/// "The outcome is unknown"; "it may or may not have gone through".
pub(crate) fn admits_not_knowing(text: &str) -> bool {
    let words = words(&text.replace('_', " "));
    let is_in_doubt = words.has("unknown unclear uncertain unsure indeterminate")
        && words.has("outcome status result state whether if")
        && !words.has_pair("unknown", "error");
    let cannot_tell = words.has("not cannot can't couldn't don't unable")
        && words.has_pair(
            "know known tell confirm sure verify say determine",
            "whether if",
        );
    let may_have = words.has_pair("may might", "have or") && !words.has("you");
    is_in_doubt || cannot_tell || may_have
}

fn read_text(text: &str, lexicon: &Lexicon) -> Outcome {
    let label = name_words(text);
    match label.len() {
        0 => Outcome::Empty,
        _ if admits_not_knowing(text) => Outcome::Unknown,
        1..=3 => read_label(&label, lexicon).unwrap_or_else(|| read_prose(text, lexicon)),
        _ => read_prose(text, lexicon),
    }
}

/// A status such as `slot_unavailable`.
fn read_label(label: &[String], lexicon: &Lexicon) -> Option<Outcome> {
    Some(if label.has_only("none null undefined") {
        Outcome::Empty
    } else if label.has_only("unknown uncertain indeterminate") {
        Outcome::Unknown
    } else if label.has("already duplicate") || label.has_pair("no", "error errors") {
        // By this call, by an earlier one, or by someone else.
        Outcome::Unreadable
    } else if label.has_pair("not", "yet") {
        Outcome::InProgress
    } else if label.has(FAILURE)
        || label.has("not no full fully busy false")
        || label.has_pair("sold", "out")
        || label.has_pair("out", "of")
    {
        Outcome::Failed
    } else if label.has(lexicon.done()) {
        Outcome::Done
    } else if label.has("cancelled canceled") {
        withdrawn(lexicon)
    } else if label.has(WITHDRAWN) {
        Outcome::Cancelled
    } else if label.has(PROGRESS) {
        Outcome::InProgress
    } else if label.has(SUCCESS) {
        Outcome::Done
    } else {
        return None;
    })
}

fn read_prose(text: &str, lexicon: &Lexicon) -> Outcome {
    let text = text.replace('_', " ");
    let words = words(&text);
    let reports_trouble = words.has(FAILURE)
        || words.has_pair(
            "not longer",
            "available found valid supported allowed recognised recognized",
        );
    if among(
        words.word(0),
        "error exception failed failure unknown unsupported",
    ) {
        return Outcome::Failed;
    }
    match read_note(&text, lexicon)
        .first()
        .map(|statement| statement.says)
    {
        Some(Says::NotBooked) if reports_trouble => Outcome::Failed,
        Some(Says::Booked) if words.has("already") => Outcome::Unreadable,
        Some(says) => says.into(),
        None if words.has("no without") && !words.has("longer") => Outcome::Unreadable,
        None if reports_trouble => Outcome::Failed,
        None if words.has_pair("in", "progress") && !words.has("not") => Outcome::InProgress,
        None if words.has("success successful successfully") && !words.has("not") => Outcome::Done,
        None if opens_with_a_receipt(&text) => Outcome::Done,
        None => Outcome::Unreadable,
    }
}

/// "Call record saved. We will be in touch."
fn opens_with_a_receipt(text: &str) -> bool {
    let first = words(text.split_inclusive(['.', '!']).next().unwrap_or_default());
    let is_done = |last: &String| among(last, SUCCESS) && last != "true";
    first.last().is_some_and(is_done)
        && !first.has("not never nothing none be being already if when once until")
        && !first.iter().any(|word| word.ends_with("n't"))
        && !text.contains('?')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::claim::Words;

    fn check(tool: &str, expected: Outcome, responses: &str) {
        let lexicon = Lexicon::new(&Words::of_name(tool));
        for response in responses.lines() {
            let value = serde_json::from_str(response).unwrap();
            assert_eq!(read_response(&value, &lexicon), expected, "{response}");
        }
    }

    #[test]
    fn success_is_read_in_its_common_shapes() {
        let responses = r#"{"status": "booked", "slot": "3pm"}
            {"error": 0, "status": "OK"}
            {"output": "Customer note saved. Someone will ring back."}
            {"errorCode": 0}
            {"ok": true, "message": "No reminder was sent."}
            {"isError": false, "content": [{"type": "text", "text": "Your table is booked."}]}
            {"statusCode": 201, "body": "{\"id\": 7}"}
            {"output": "{'status': 'confirmed', 'paid': False, 'note': None}"}
            {"booking_id": "b-7"}
            {"result": true}"#;
        check("book_table", Outcome::Done, responses);
        let response = r#"{"order_id": 7, "status": "cancelled"}"#;
        check("cancel_order", Outcome::Done, response);
    }

    #[test]
    fn only_a_plain_refusal_shows_that_a_tool_which_raised_did_not_commit() {
        let table = "
            Failed     | ValueError             | no such room
            Failed     | UniqueViolation        | duplicate key
            Failed     | Error                  | That slot is taken
            Failed     | HTTPError              | HTTP Error 409: Conflict
            Cancelled  | Withdrawn              | -
            Unknown    | ToolError ReadTimeout  | could not book it
            Unknown    | HTTPError              | HTTP Error 504: Gateway
            Unknown    | CancelledError         | -
            Unreadable | KeyError               | 'receipt'
            Unreadable | TypeError              | Cannot read properties of undefined";
        for [expected, names, message] in crate::tests::rows(table) {
            let names = Vec::from_iter(names.split(' ').map(String::from));
            let outcome = read_exception(&names, message, &Lexicon::new(&Words::default()));
            assert_eq!(format!("{outcome:?}"), expected, "{message}");
        }
    }

    #[test]
    fn failure_is_read_in_its_common_shapes() {
        let responses = r#"{"isError": true, "content": "upstream"}
            {"ok": false}
            {"success": false, "booking_id": 7}
            {"status": "timeout"}
            {"status": "slot_unavailable"}
            {"status": "notFound"}
            {"status": 503}
            {"http_status": "409 Conflict"}
            {"status": 200, "body": {"error": {"code": 7}}}
            {"error": "Unknown error"}
            {"errors": ["no such table"]}
            {"output": "Error: the user was not found"}
            {"result": "Sorry, that table is not available"}"#;
        check("book_table", Outcome::Failed, responses);
        let response = r#"{"status": "not_cancelled"}"#;
        check("cancel_order", Outcome::Failed, response);
    }

    #[test]
    fn what_is_not_plainly_success_or_failure_is_neither() {
        let unknown = r#"{"ok": false, "status": "unknown"}
            {"error": "Timed out, so the outcome is unknown"}
            {"output": "It may or may not have gone through."}"#;
        check("book_table", Outcome::Unknown, unknown);
        let unreadable = r#"{"estado": "fallido"}
            {"status": "flurble", "id": 7}
            {"status": "already_booked"}
            {"tables": []}
            {"table": 12}"#;
        check("book_table", Outcome::Unreadable, unreadable);
        let empty = r#"{}
            {"output": "None"}
            {"result": null, "scheduling": "INTERRUPT"}"#;
        check("book_table", Outcome::Empty, empty);
        let response = r#"{"ok": true, "status": "queued"}
            {"output": "The tool call is still in progress."}"#;
        check("book_table", Outcome::InProgress, response);
        let response = r#"{"ok": false, "status": "cancelled"}"#;
        check("book_table", Outcome::Cancelled, response);
    }
}
