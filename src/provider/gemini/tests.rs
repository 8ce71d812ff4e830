use serde_json::json;

use super::{close, server};
use crate::conversation::failure::Cause;
use crate::conversation::{ClientFrame, ClientMessage, ServerMessage, Usage};
use crate::net::proxy;
use crate::provider::endpoint::{self, Endpoint};

#[test]
fn a_frame_may_say_several_things_or_nothing_and_keeps_what_we_do_not_know() {
    assert_eq!(server::decode(b"{}"), Ok(vec![]));
    assert_eq!(server::decode(br#"{"serverContent":{}}"#), Ok(vec![]));
    let frame = json!({
        "usageMetadata": {"totalTokenCount": 7},
        "serverContent": {"turnComplete": true, "outputTranscription": {"text": "Hi", "finished": true}},
        "voiceActivity": {"type": "ACTIVITY_SOMEDAY"},
        "novelty": [1],
    });
    let unknown = json!({"novelty": [1], "voiceActivity": {"type": "ACTIVITY_SOMEDAY"}, "serverContent": {"outputTranscription": {"finished": true}}});
    assert_eq!(
        server::decode(frame.to_string().as_bytes()).unwrap(),
        [
            ServerMessage::Transcript("Hi".into()),
            ServerMessage::TurnComplete { more: false },
            ServerMessage::Usage(Usage {
                total: 7,
                ..Default::default()
            }),
            ServerMessage::Unknown(unknown),
        ]
    );
}

#[test]
fn a_client_may_mix_spellings_and_alphabets() {
    for frame in [
        r#"{"realtimeInput":{"audio":{"data":"++//AA==","mimeType":"audio/pcm;rate=24000"}}}"#,
        r#"{"realtime_input":{"audio":{"data":"--__AA","mime_type":"audio/pcm;rate=24000"}}}"#,
    ] {
        let [ClientMessage::Audio(pcm)] =
            &ClientFrame::decode(frame.as_bytes()).unwrap().messages[..]
        else {
            panic!("{frame}")
        };
        assert_eq!(
            (pcm.rate, pcm.bytes(), pcm.samples()),
            (24_000, 4, Some(vec![-4101, 255]))
        );
    }
}

#[test]
fn only_an_unknown_top_level_key_is_refused() {
    assert!(
        ClientFrame::decode(br#"{"realtimeinput":{}}"#)
            .unwrap_err()
            .contains("Unknown name \"realtimeinput\"")
    );
    let nested = ClientFrame::decode(br#"{"realtimeInput":{"text":"hi","mood":1}}"#).unwrap();
    assert_eq!(nested.unknown, Some(json!({"realtimeInput": {"mood": 1}})));
}

#[test]
fn a_close_is_read_by_its_reason_first() {
    for (code, reason, cause) in [
        (
            1007,
            "API key expired. Please renew the API key.",
            Cause::Key,
        ),
        (1008, "Your API key was reported as leaked.", Cause::Key),
        (
            1008,
            "Method doesn't allow unregistered callers",
            Cause::Key,
        ),
        (
            1011,
            "You exceeded your current quota, please check your plan and billing details",
            Cause::Quota,
        ),
        (
            1011,
            "generic::resource_exhausted: RESOURCE_EXHAUSTED: Maximum concurrent se",
            Cause::Passing,
        ),
        (
            1007,
            "Request contains an invalid argument.",
            Cause::Rejected,
        ),
        (
            1008,
            "BidiGenerateContent session not found or expired",
            Cause::Handle,
        ),
        (1008, "Requested entity was not found", Cause::Passing),
        (
            1011,
            "Deadline expired before operation could complete.",
            Cause::Passing,
        ),
    ] {
        assert_eq!(close::closed(code, reason).cause, cause, "{reason}");
    }
}

#[test]
fn an_endpoint_is_a_base_url() {
    let method = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";
    assert_eq!(
        Endpoint::google().url(endpoint::Version::Beta),
        format!("wss://generativelanguage.googleapis.com{method}")
    );
    assert_eq!(
        "https://[::1]:9/prefix/"
            .parse::<Endpoint>()
            .unwrap()
            .url(endpoint::Version::Beta),
        format!("wss://[::1]:9/prefix{method}")
    );
    for bad in [
        "localhost:80",
        "ftp://localhost",
        "ws://localhost?key=x",
        "ws://127.0.0.1@other.example",
    ] {
        assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
    }
}

#[test]
fn no_proxy_takes_hosts_suffixes_ports_and_ranges() {
    for (host, list, exempt) in [
        ("api.example", "other.example, .example", true),
        ("api.example", "API.example:443", true),
        ("api.example", "api.example:80,pi.example", false),
        ("127.0.0.1", "127.0.0.0/8", true),
        ("::1", "[::1]", true),
        ("api.example", "*", true),
        ("api.example", "", false),
    ] {
        assert_eq!(
            proxy::is_exempt(host, 443, list),
            exempt,
            "{host} in {list}"
        );
    }
}
