//! `--call`, with the test as the agent's server. Whole calls are in `tests/phone`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::Place;
use crate::agent::Agent;
use crate::network::read_body;

const TWIML: &str = r#"<Response><Connect><Stream url="wss://agent.test/stream">
    <Parameter name="desk" value="front"/></Stream></Connect></Response>"#;

struct Called {
    place: Place,
    agent: Agent,
    listener: TcpListener,
}

impl Called {
    fn by(carrier: &str) -> Self {
        Self::in_place(Place::new(), carrier)
    }

    fn in_place(place: Place, carrier: &str) -> Self {
        let agent = Agent::start(&place, &format!("--scenario C --call {carrier}"));
        let listener = TcpListener::bind(format!("127.0.0.1:{}", agent.env["PORT"])).unwrap();
        Self {
            place,
            agent,
            listener,
        }
    }

    /// Answers the next request, and returns its body.
    fn answer(&self, status: u16, body: &str) -> String {
        let (mut stream, _) = self.listener.accept().unwrap();
        let form = read_body(&stream);
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}"
        )
        .unwrap();
        form
    }

    fn accept(&self) -> WebSocket<TcpStream> {
        tungstenite::accept(self.listener.accept().unwrap().0).unwrap()
    }

    #[track_caller]
    fn assert_error(mut self, cause: &str) {
        assert_eq!(self.agent.exit_code(), Some(4));
        let reason = self.place.sessions("results")[0]["status_reason"].to_string();
        assert!(reason.contains(cause), "{reason}");
    }
}

/// Reads up to the next message of this kind.
fn next(socket: &mut WebSocket<TcpStream>, event: &str) -> Value {
    loop {
        let frame = socket.read().unwrap().into_data();
        let message: Value = serde_json::from_slice(&frame).unwrap_or_default();
        if message["event"] == event {
            return message;
        }
    }
}

#[test]
fn a_port_that_never_opens_is_named() {
    let run = "run --scenario C --n 1 --target emulator --call twilio --app-timeout 1s";
    let ran = Place::new().run(&format!("{run} --no-sandbox --app 'sleep 600'"), 4);
    assert!(ran.err.contains("never opened port"), "{}", ran.err);
}

#[test]
fn each_way_to_turn_a_call_down_is_named() {
    let one_way = r#"<Response><Start><Stream url="wss://a.test/"/></Start></Response>"#;
    let cases: [(&[(u16, &str)], &str); 5] = [
        (&[(200, one_way)], "not inside <Connect>"),
        (&[(500, "")], "failed the webhook's POST to /ws"),
        (
            &[(404, ""), (404, ""), (404, "")],
            "refused the WebSocket upgrade",
        ),
        (&[(200, TWIML), (404, "")], "/stream, which its own TwiML"),
        (&[(403, ""), (404, "")], "check the signature"),
    ];
    for (answers, cause) in cases {
        let called = Called::by("twilio");
        for (status, body) in answers {
            called.answer(*status, body);
        }
        called.assert_error(cause);
    }
}

#[test]
fn the_stream_follows_the_twiml_and_a_mark_waits_for_its_audio_or_a_clear() {
    let called = Called::by("twilio");
    let account = &called.agent.env["TWILIO_ACCOUNT_SID"];
    assert!(called.answer(200, TWIML).contains(account));
    let mut socket = called.accept();
    let start = next(&mut socket, "start");
    assert_eq!(start["start"]["customParameters"], json!({"desk": "front"}));

    let send = |socket: &mut WebSocket<TcpStream>, event: &str, fields: Value| {
        let message = json!({"event": event, "streamSid": start["streamSid"], event: fields});
        socket.send(Message::text(message.to_string())).unwrap();
    };
    send(&mut socket, "mark", json!({"name": "at once"}));
    assert_eq!(next(&mut socket, "mark")["mark"]["name"], "at once");

    // A minute of silence, which outlasts the test.
    let payload = "////".repeat(160_000);
    send(&mut socket, "media", json!({"payload": payload}));
    send(&mut socket, "mark", json!({"name": "behind it"}));
    for _ in 0..10 {
        let frame = socket.read().unwrap();
        assert!(!frame.to_string().contains("behind it"));
    }
    send(&mut socket, "clear", Value::Null);
    assert_eq!(next(&mut socket, "mark")["mark"]["name"], "behind it");

    socket.send(Message::binary(vec![0; 320])).unwrap();
    next(&mut socket, "stop");
    called.assert_error("For plain PCM, use --call pcm");
}

#[test]
fn audio_that_is_not_plain_pcm_is_named() {
    for (frame, cause) in [
        (Message::binary(&b"RIFF...."[..]), "a WAV header"),
        (Message::binary(vec![0; 3]), "not 16-bit PCM"),
        (Message::text(r#"{"event":"media"}"#), "use --call twilio"),
    ] {
        let called = Called::by("pcm");
        let mut socket = called.accept();
        socket.send(frame).unwrap();
        called.assert_error(cause);
    }
}

#[test]
fn a_webhook_may_take_only_get_and_redirect_and_name_its_socket_by_the_requests_scheme() {
    let called = Called::by("twilio");
    let redirect = "<Response><Redirect>next?a=1&amp;b=2</Redirect></Response>";
    let plain = TWIML.replace("wss:", "ws:");
    for (status, body) in [(405, ""), (200, redirect), (200, &plain), (200, TWIML)] {
        called.answer(status, body);
    }
    let start = next(&mut called.accept(), "start");
    assert_eq!(start["start"]["customParameters"], json!({"desk": "front"}));
}

#[test]
fn an_agent_that_has_its_own_token_back_is_called_from_its_own_account() {
    let place = Place::new();
    place.write(
        ".env.local",
        "TWILIO_ACCOUNT_SID=ACmine\nTWILIO_AUTH_TOKEN=its-own-token\nNAME=We're",
    );
    let called = Called::in_place(place, "twilio");
    let env = &called.agent.env;
    assert!(!env.contains_key("NAME") && !env.contains_key("TWILIO_API_KEY"));
    assert!(!called.answer(403, "").contains("ACmine"));
    called.answer(404, "");
    assert!(called.answer(200, TWIML).contains("ACmine"));
}
