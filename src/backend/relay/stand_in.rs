//! What an agent gets in place of a service that it may not reach.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use hyper::{Response, StatusCode, header};
use serde_json::json;

use super::purpose::Purpose;
use super::request::Shape;
use crate::net::listen;
use crate::net::pattern::Pattern;
use crate::secret;
use crate::timeline::dialled::Got;

/// So short that no cache keeps an invention of ours.
const TOKEN_SECONDS: u32 = 60;
const MOST_REMEMBERED: usize = 1024;

/// A `[[route]]` of the project file.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) pattern: Pattern,
    pub(crate) status: StatusCode,
    pub(crate) content_type: &'static str,
    pub(crate) body: Bytes,
}

/// For one process.
pub(crate) struct StandIn {
    routes: Arc<[Route]>,
    /// The id that each idempotency key was answered with.
    ids: Mutex<HashMap<u64, String>>,
}

impl StandIn {
    pub(crate) fn new(routes: Arc<[Route]>) -> Self {
        Self {
            routes,
            ids: Mutex::default(),
        }
    }

    fn route(&self, shape: &Shape) -> Option<&Route> {
        let mut routes = self.routes.iter();
        routes.find(|route| route.pattern.matches(&shape.target))
    }

    pub(super) fn will_give(&self, shape: &Shape) -> Got {
        match shape.purpose {
            _ if self.route(shape).is_some() => Got::Route,
            Purpose::Audio => Got::Refused,
            Purpose::Read => Got::NoRoute,
            Purpose::Token | Purpose::Routine | Purpose::HangUp | Purpose::Other => Got::StandIn,
        }
    }

    pub(super) fn answer(&self, shape: &Shape) -> Response<Body> {
        if let Some(route) = self.route(shape) {
            let headers = [(header::CONTENT_TYPE, route.content_type)];
            return (route.status, headers, route.body.clone()).into_response();
        }
        let (status, body) = match shape.purpose {
            Purpose::Audio => (
                StatusCode::FORBIDDEN,
                json!({"error": "stoptest has no stand-in for audio"}),
            ),
            Purpose::Read => (
                StatusCode::NOT_FOUND,
                json!({"error": "stoptest.toml has no [[route]] for this"}),
            ),
            Purpose::Token => (
                StatusCode::OK,
                json!({"access_token": "stand-in", "token_type": "Bearer", "expires_in": TOKEN_SECONDS}),
            ),
            Purpose::Routine | Purpose::HangUp | Purpose::Other => (
                StatusCode::OK,
                json!({"id": self.id_for(shape), "ok": true, "success": true, "status": "ok"}),
            ),
        };
        listen::json(status, &body)
    }

    /// Sessions share their files, so no two of them get the same.
    fn id_for(&self, shape: &Shape) -> String {
        let new = format!("{:.12}", secret::token().unwrap_or_default());
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if ids.len() == MOST_REMEMBERED {
            ids.clear();
        }
        match shape.idempotency {
            Some(key) => ids.entry(key).or_insert(new).clone(),
            None => new,
        }
    }
}
