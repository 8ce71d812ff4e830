//! The server's side of LiveKit: a [`worker`]'s socket, an agent's [`signal`] socket in a room, and
//! the rooms' [`api`].

pub(crate) mod api;
mod messages;
pub(crate) mod signal;
pub(crate) mod worker;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::{Request, header};
use serde_json::{Value, json};

use crate::net::inbound::is_an_upgrade;

/// What a request to a LiveKit server is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Register,
    Join,
    Api,
    /// The old turn detector asks whether the caller has finished.
    EndOfTurn,
    /// What we do without, and the clients then do too: a newer way to join, and LiveKit Cloud's models.
    Optional,
}

impl Purpose {
    pub(crate) fn of<B>(request: &Request<B>) -> Option<Self> {
        match request.uri().path().trim_end_matches('/') {
            path if path.starts_with("/twirp/livekit.") => Some(Self::Api),
            "/eot/multi" => Some(Self::EndOfTurn),
            "/rtc/validate" | "/rtc/v1/validate" => Some(Self::Optional),
            _ if !is_an_upgrade(request) => None,
            "/agent" => Some(Self::Register),
            "/rtc" => Some(Self::Join),
            "/rtc/v1" | "/v1/bargein" | "/v1/eot" => Some(Self::Optional),
            _ => None,
        }
    }
}

/// Each of the caller's lines is a whole turn.
pub(crate) fn end_of_turn() -> Value {
    json!({"probability": 0.9, "threshold": 0.01})
}

/// The variables that point a worker at loopback `port`. Nothing that it signs is checked.
pub(super) fn variables(port: u16, key: &str) -> [(&'static str, String); 3] {
    [
        ("LIVEKIT_URL", format!("ws://127.0.0.1:{port}")),
        ("LIVEKIT_API_KEY", key.into()),
        ("LIVEKIT_API_SECRET", key.into()),
    ]
}

/// A JWT that lets `identity` join `room`. Only we would check its signature.
fn token(room: &str, identity: &str) -> String {
    const IN_2100: u64 = 4_102_444_800;
    let claims =
        json!({"sub": identity, "exp": IN_2100, "video": {"room": room, "roomJoin": true}});
    let parts = [
        json!({"alg": "HS256", "typ": "JWT"}),
        claims,
        json!("unsigned"),
    ];
    parts
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
}

/// The room that the token of `request` is for.
pub(crate) fn room_to_join<B>(request: &Request<B>) -> Option<String> {
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let in_query = query.into_owned().find(|(name, _)| name == "access_token");
    let token = match in_query {
        Some((_, token)) => token,
        None => request
            .headers()
            .get(header::AUTHORIZATION)?
            .to_str()
            .ok()?
            .to_owned(),
    };
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["video"]["room"].as_str().map(String::from)
}
