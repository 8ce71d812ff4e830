//! Which requests are for a model or a speech service, by host or by path.

use hyper::Request;

use super::{gemini, livekit, openai};

const SPEECH: &str = "a recogniser or a voice of a cascade";
const CHAT: &str = "a chat model, as in a cascade,";
const ROOM: &str = "a room's server";

/// By how the host ends.
const HOSTS: [(&str, &str); 13] = [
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
];

/// By how the path ends, on any host.
const PATHS: [(&str, &str); 9] = [
    ("/v1/live/sessions", "OpenAI's Live API"),
    ("/realtime/calls", "OpenAI's Realtime API by WebRTC or SIP"),
    ("/chat/completions", CHAT),
    ("/v1/responses", CHAT),
    (":generateContent", CHAT),
    (":streamGenerateContent", CHAT),
    ("/audio/transcriptions", SPEECH),
    ("/audio/speech", SPEECH),
    ("/v1/embeddings", "a model for embeddings"),
];

#[derive(Debug, PartialEq)]
pub(crate) enum Service {
    /// A socket or a token of an API that we serve.
    Live,
    Room(livekit::Purpose),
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
    let is_its_host = |own: &str| {
        host.strip_suffix(own)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let by_path = PATHS.iter().find(|(own, _)| path.ends_with(own));
    let by_host = HOSTS.iter().find(|(own, _)| is_its_host(own));
    by_path.or(by_host).map(|(_, what)| Service::Unspoken(what))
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
            llm.example           | /v1/chat/completions        | chat model
            api.deepgram.com      | /v1/listen                  | recogniser
            notdeepgram.com       | /v1/listen                  | None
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
