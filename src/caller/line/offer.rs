//! Calls a Pipecat bot, as its own web page would: with an offer by HTTP.

use std::time::Duration;

use hyper::Method;
use hyper::header::{self, HeaderMap, HeaderValue};
use serde_json::{Value, json};
use url::Url;

use super::rtc::{Call, Handset};
use super::unanswered::DialError;
use crate::net::link::Io;
use crate::net::network::Network;
use crate::net::post;
use crate::net::webrtc::{Direction, Offer, Peer, Seen};

const OFFER: Offer = Offer {
    direction: Direction::SendRecv,
    stream: "caller",
    track: "microphone",
    channels: &["chat"],
};
/// Many a bot greets only after this.
const CLIENT_READY: &str = r#"{"label":"rtvi-ai","type":"client-ready","id":"1","data":{"version":"1.0.0","about":{"library":"stoptest"}}}"#;
const CLOSED_WITHIN: Duration = Duration::from_secs(1);

pub(super) async fn call(
    stream: Box<dyn Io>,
    url: Url,
    network: Network,
) -> Result<Call, DialError> {
    Call::place(|mut handset| async move {
        let outcome = carry(stream, &url, &network, &mut handset).await;
        handset.end(outcome);
    })
    .await
}

async fn carry(
    stream: Box<dyn Io>,
    url: &Url,
    network: &Network,
    handset: &mut Handset,
) -> Result<(), DialError> {
    let mut peer = Peer::new(network).await?;
    let answer = post_offer(stream, url, &peer.offer(&OFFER)).await;
    let path = url.path().to_owned();
    peer.take_answer(&answer.map_err(|why| DialError::Offer { path, why })?)?;
    talk(&mut peer, handset).await?;
    peer.close()?;
    let closed = async { while !matches!(peer.next().await, Ok(Seen::Closed) | Err(_)) {} };
    let _ = tokio::time::timeout(CLOSED_WITHIN, closed).await;
    Ok(())
}

async fn post_offer(stream: Box<dyn Io>, url: &Url, sdp: &str) -> Result<String, String> {
    let headers = HeaderMap::from_iter([(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    )]);
    let body = json!({"sdp": sdp, "type": "offer"}).to_string();
    let reply = post::form_over(stream, Method::POST, url, headers, body).await;
    let reply = reply.map_err(|error| error.to_string())?;
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let sdp = answer["sdp"].as_str().map(String::from);
    sdp.ok_or_else(|| format!("HTTP {}, with no `sdp`", reply.status))
}

/// Until either end hangs up.
async fn talk(peer: &mut Peer, handset: &mut Handset) -> Result<(), DialError> {
    loop {
        tokio::select! {
            biased;
            seen = peer.next() => match seen? {
                Seen::ChannelOpen(channel) => {
                    peer.send_text(channel, CLIENT_READY)?;
                    handset.answer();
                }
                Seen::Opus(packet) => handset.play(&packet),
                Seen::Text(text) if is_a_goodbye(&text) => return Ok(()),
                Seen::Closed => return Ok(()),
                Seen::Progress | Seen::Text(_) => {}
            },
            speech = handset.speech() => match speech {
                Some(sound) => peer.send_sound(sound)?,
                None => return Ok(()),
            },
        }
    }
}

fn is_a_goodbye(text: &[u8]) -> bool {
    serde_json::from_slice(text)
        .is_ok_and(|it: Value| it["type"] == "signalling" && it["message"]["type"] == "peerLeft")
}
