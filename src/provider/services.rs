//! Which requests are for a model or a speech service, by host or by path.

use hyper::{Method, Request};

use super::{gemini, livekit, openai};

const SPEECH: &str = "a recogniser or a voice";
const CHAT: &str = "a chat model";
const ROOM: &str = "a room's server";

/// By how the host ends.
const HOSTS: [(&str, &str); 21] = [
    ("deepgram.com", SPEECH),
    ("assemblyai.com", SPEECH),
    ("cartesia.ai", SPEECH),
    ("elevenlabs.io", SPEECH),
    ("rime.ai", SPEECH),
    ("speechmatics.com", SPEECH),
    ("gladia.io", SPEECH),
    ("speech.microsoft.com", SPEECH),
    ("speech.googleapis.com", SPEECH),
    ("texttospeech.googleapis.com", SPEECH),
    ("api.anthropic.com", CHAT),
    ("agent-gateway.livekit.cloud", SPEECH),
    ("daily.co", ROOM),
    ("soniox.com", SPEECH),
    ("hume.ai", SPEECH),
    ("inworld.ai", SPEECH),
    ("lmnt.com", SPEECH),
    ("play.ht", SPEECH),
    ("sarvam.ai", SPEECH),
    ("fish.audio", SPEECH),
    ("neuphonic.com", SPEECH),
];

/// By how the path ends, on any host.
const PATHS: [(&str, &str); 7] = [
    ("/v1/live/sessions", "OpenAI's Live API"),
    ("/realtime/calls", "OpenAI's Realtime API by WebRTC or SIP"),
    ("/converse-stream", CHAT),
    ("/invoke-with-response-stream", CHAT),
    ("/v1/interactions", CHAT),
    ("/v2/chat", CHAT),
    ("/v1/embeddings", "a model for embeddings"),
];

const WARM_UPS: [&str; 4] = ["/v1", "/v1/models", "/v1beta/models", "/openai/v1/models"];

#[derive(Debug, PartialEq)]
pub(crate) enum Service {
    /// A socket or a token of an API that we serve.
    Live,
    Room(livekit::Purpose),
    /// A client opens its connection early with this, and does not mind a 404.
    WarmUp,
    Unspoken(&'static str),
}

pub(crate) fn service_of<B>(host: &str, request: &Request<B>) -> Option<Service> {
    let path = request.uri().path().trim_end_matches('/');
    if openai::handshake::is_for_the_beta(request) {
        return Some(Service::Unspoken(
            "the retired beta of OpenAI's Realtime API",
        ));
    }
    if openai::handshake::is_its_path(path) || gemini::admit::is_its_path(host, path) {
        return Some(Service::Live);
    }
    if let Some(purpose) = livekit::Purpose::of(request) {
        return Some(Service::Room(purpose));
    }
    if request.method() == Method::GET && WARM_UPS.contains(&path) && is_a_models_host(host) {
        return Some(Service::WarmUp);
    }
    let is_its_host = |own: &str| {
        host.strip_suffix(own)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let by_path = PATHS.iter().find(|(own, _)| path.ends_with(own));
    let by_host = HOSTS.iter().find(|(own, _)| is_its_host(own));
    by_path.or(by_host).map(|(_, what)| Service::Unspoken(what))
}

/// With none, it is the port that the agent was told of.
fn is_a_models_host(host: &str) -> bool {
    let own = [
        "openai.com",
        "anthropic.com",
        "googleapis.com",
        "livekit.cloud",
        "groq.com",
    ];
    host.is_empty() || own.iter().any(|own| host.ends_with(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_known_by_its_host_or_its_path() {
        let table = "
            api.openai.com        | /v1/realtime                | Live
            acme.openai.azure.com | /openai/realtime            | Live
            proxy.example         | /openai/v1/realtime         | Live
            api.openai.com        | /v1/realtime/client_secrets | Live
            api.openai.com        | /v1/realtime/sessions       | beta
            api.openai.com        | /v1/live/sessions           | Live API
            llm.example           | /model/x/converse-stream    | chat model
            api.assemblyai.com    | /v3/ws                      | recogniser
            notdeepgram.com       | /v1/listen                  | None
            api.openai.com        | /v1/models                  | WarmUp
            cars.example          | /v1/models                  | None
            db.example            | /realtime                   | None
            api.openai.com        | /v1/traces/ingest           | None";
        for [host, path, expected] in crate::tests::rows(table) {
            let found = service_of(host, &Request::get(path).body(()).unwrap());
            assert!(
                format!("{found:?}").contains(expected),
                "{host}{path}: {found:?}"
            );
        }
    }
}
