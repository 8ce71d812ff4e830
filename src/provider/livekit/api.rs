//! The HTTP API of rooms and of SIP. Python's client speaks protobuf, and JavaScript's JSON.

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use hyper::{Response, StatusCode, header};
use prost::Message;
use serde_json::{Value, json};

use super::messages::{DialOut, Dialled};
use crate::net::listen;

pub(crate) struct Asked {
    /// Such as `DeleteRoom`.
    pub(crate) method: String,
    body: Bytes,
}

/// What it does to a call.
#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    DeletesTheRoom,
    /// Whomever it [`names`](Asked::names), by a hang-up or a transfer.
    Removes,
    DialsOut {
        identity: String,
    },
    Nothing,
}

impl Asked {
    pub(crate) fn new(path: &str, body: Bytes) -> Self {
        let method = path.rsplit('/').next().unwrap_or_default().to_owned();
        Self { method, body }
    }

    /// Whether it holds this name of a room or a participant. Both encodings keep one as it is.
    pub(crate) fn names(&self, name: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(name)
    }

    fn json(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok()
    }

    pub(crate) fn effect(&self) -> Effect {
        match self.method.as_str() {
            "DeleteRoom" => Effect::DeletesTheRoom,
            "RemoveParticipant" | "TransferSIPParticipant" => Effect::Removes,
            "CreateSIPParticipant" => Effect::DialsOut {
                identity: self.dialled(),
            },
            _ => Effect::Nothing,
        }
    }

    fn dialled(&self) -> String {
        let named = match self.json() {
            Some(json) => json["participantIdentity"].as_str().map(String::from),
            None => DialOut::decode(&self.body[..]).ok().map(|it| it.identity),
        };
        named
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "sip_dialled".into())
    }

    /// A success. An empty message is one in either encoding.
    pub(crate) fn answer(&self, room: &str) -> Response<Body> {
        let (json, protobuf) = match self.effect() {
            Effect::DialsOut { identity } => {
                let (sid, room) = (format!("PA_{identity}"), room.to_owned());
                let json = json!({"participantId": sid, "participantIdentity": identity, "roomName": room});
                (
                    json,
                    Dialled {
                        sid,
                        identity,
                        room,
                    }
                    .encode_to_vec(),
                )
            }
            _ => (json!({}), Vec::new()),
        };
        match self.json() {
            Some(_) => listen::json(StatusCode::OK, &json),
            None => ([(header::CONTENT_TYPE, "application/protobuf")], protobuf).into_response(),
        }
    }
}
