//! What a request is for, as far as its own form says.

use hyper::header;
use hyper::http::request::Parts;
use serde_json::Value;

use crate::net::pattern::Target;
use crate::text::among;

/// By how the host or the path ends.
const TELEMETRY: [&str; 9] = [
    "sentry.io",
    "posthog.com",
    "datadoghq.com",
    "langfuse.com",
    "smith.langchain.com",
    "/v1/traces",
    "/v1/traces/ingest",
    "/v1/metrics",
    "/v1/logs",
];

const LOGINS: &str =
    "token access_token accesstoken login signin sign_in auth authenticate tokenauth";
/// The methods of MCP that open a session or list what it has.
const HANDSHAKE: &str = "initialize ping tools/list prompts/list prompts/get resources/list \
    resources/read resources/templates/list";
const LONGEST_OPERATION: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    /// It asks for an access token.
    Token,
    /// A GraphQL query, an MCP handshake or telemetry: no tool's commit.
    Routine,
    HangUp,
    /// It carries audio, or asks for it.
    Audio,
    Other,
}

/// What a body asks of an API that has one URL for everything.
pub(super) enum Operation {
    Reads,
    Named(String),
}

impl Purpose {
    pub(super) fn of(
        head: &Parts,
        target: &Target,
        fields: &[(String, String)],
        body: &[u8],
    ) -> Self {
        let Target { host, path, .. } = target;
        let is_audio = |name| {
            head.headers
                .get(name)
                .is_some_and(|it| it.as_bytes().starts_with(b"audio/"))
        };
        let has_an_audio_part = body.starts_with(b"--")
            && String::from_utf8_lossy(body)
                .to_lowercase()
                .contains("content-type: audio/");
        let last_part = path.trim_end_matches("/refresh").rsplit('/').next();
        let asked = target
            .operation
            .as_deref()
            .or(last_part)
            .unwrap_or_default()
            .to_lowercase();
        let is_completed =
            |(name, value): &(String, String)| name == "Status" && value == "completed";
        let hangs_up = host.host.ends_with(".twilio.com") && fields.iter().any(is_completed);
        if is_audio(header::CONTENT_TYPE) || is_audio(header::ACCEPT) || has_an_audio_part {
            Self::Audio
        } else if head.method.is_safe() {
            Self::Read
        } else if among(&asked, LOGINS) || fields.iter().any(|(name, _)| name == "grant_type") {
            Self::Token
        } else if hangs_up {
            Self::HangUp
        } else if TELEMETRY
            .iter()
            .any(|end| host.host.ends_with(end) || path.ends_with(end))
        {
            Self::Routine
        } else {
            Self::Other
        }
    }
}

impl Operation {
    /// One webhook often serves several actions.
    pub(super) fn of_action(fields: &[(String, String)]) -> Option<Self> {
        let (_, action) = fields
            .iter()
            .find(|(name, _)| among(&name.to_lowercase(), "action op operation"))?;
        let is_a_word = action
            .bytes()
            .all(|c| c.is_ascii_alphabetic() || b"._-".contains(&c));
        Self::named(action).filter(|_| is_a_word)
    }

    pub(super) fn of(body: &Value) -> Option<Self> {
        let chosen = body["operationName"].as_str();
        if let Some(document) = body["query"].as_str() {
            return Self::of_graphql(document, chosen);
        }
        match body["method"]
            .as_str()
            .filter(|_| body.get("jsonrpc").is_some())
        {
            Some(method) if among(method, HANDSHAKE) || method.starts_with("notifications/") => {
                Some(Self::Reads)
            }
            Some("tools/call") => Self::named(body["params"]["name"].as_str()?),
            // A persisted query has only its name.
            method => Self::named(method.or(chosen)?),
        }
    }

    /// `None` for a text that is no GraphQL, such as a search's or a database's.
    fn of_graphql(document: &str, chosen: Option<&str>) -> Option<Self> {
        use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
        let definitions = parse_query::<&str>(document).ok()?.definitions;
        let mutation = definitions.iter().find_map(|definition| match definition {
            Definition::Operation(OperationDefinition::Mutation(mutation))
                if chosen.is_none_or(str::is_empty) || mutation.name == chosen =>
            {
                Some(mutation)
            }
            _ => None,
        });
        match mutation.map(|mutation| mutation.selection_set.items.first()) {
            None => Some(Self::Reads),
            Some(Some(Selection::Field(field))) => Self::named(field.name),
            Some(_) => None,
        }
    }

    fn named(name: &str) -> Option<Self> {
        let is_a_name =
            name.len() <= LONGEST_OPERATION && name.bytes().all(|c| c.is_ascii_graphic());
        (is_a_name && !name.is_empty()).then(|| Self::Named(name.to_owned()))
    }
}
