//! The vendors of a cascade's recogniser, chat model and voice. Each is a thin [`wire`] to and from
//! [`parts`](crate::conversation::parts), with no behaviour of its own, and [`serve`] runs one.

mod anthropic;
mod aura;
mod cartesia;
mod completions;
mod deepgram;
mod elevenlabs;
mod flux;
mod gemini;
mod inference_ear;
mod inference_voice;
mod responses;
mod serve;
mod sound;
mod speech;
#[cfg(test)]
mod tests;
mod transcriptions;
mod wire;

use hyper::{Method, Request};

use crate::net::address::Address;
use crate::net::inbound::is_an_upgrade;
pub(crate) use serve::serve;
pub(crate) use wire::Vendor;

/// The variables that hold the vendors' keys, each with its host.
const KEYS: [(&str, &str); 7] = [
    ("DEEPGRAM_API_KEY", "api.deepgram.com"),
    ("CARTESIA_API_KEY", "api.cartesia.ai"),
    ("ELEVEN_API_KEY", "api.elevenlabs.io"),
    ("ELEVENLABS_API_KEY", "api.elevenlabs.io"),
    ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    ("GROQ_API_KEY", "api.groq.com"),
    ("CEREBRAS_API_KEY", "api.cerebras.ai"),
];

/// The variables that need some key, for a client to start. A vendor that is `allowed` needs its real one.
pub(crate) fn key_variables(allowed: &[Address]) -> impl Iterator<Item = &'static str> {
    let is_emulated = |host: &str| allowed.iter().all(|it| it.host != host);
    KEYS.into_iter()
        .filter(move |(_, host)| is_emulated(host))
        .map(|(name, _)| name)
}

/// By its path on any host, unless that could be a backend's route too.
pub(crate) fn vendor_of<B>(host: &str, request: &Request<B>) -> Option<&'static Vendor> {
    let path = request.uri().path().trim_end_matches('/');
    let is_a_socket = is_an_upgrade(request);
    let is_anthropics =
        request.headers().contains_key("anthropic-version") || host.ends_with("anthropic.com");
    Some(match path {
        _ if !is_a_socket && request.method() != Method::POST => return None,
        "/v1/listen" if is_a_socket => &deepgram::VENDOR,
        "/v2/listen" if is_a_socket => &flux::VENDOR,
        "/v1/stt" if host.ends_with("livekit.cloud") => &inference_ear::VENDOR,
        _ if path.ends_with("/audio/transcriptions") => &transcriptions::VENDOR,

        _ if path.ends_with("/chat/completions") => &completions::VENDOR,
        _ if path.ends_with("/v1/responses") || path == "/openai/responses" => &responses::VENDOR,
        "/v1/messages" if is_anthropics => &anthropic::VENDOR,
        _ if path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent") => {
            &gemini::VENDOR
        }

        "/tts/websocket" | "/tts/bytes" | "/tts/sse" => &cartesia::VENDOR,
        _ if path.starts_with("/v1/text-to-speech/") => &elevenlabs::VENDOR,
        "/v1/speak" if is_a_socket || host.ends_with("deepgram.com") => &aura::VENDOR,
        "/v1/tts" if host.ends_with("livekit.cloud") => &inference_voice::VENDOR,
        _ if path.ends_with("/audio/speech") => &speech::VENDOR,
        _ => return None,
    })
}
