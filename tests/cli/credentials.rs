//! Keys, ephemeral tokens and Vertex AI's credentials, against loopback servers.

use std::io::Write;
use std::sync::mpsc;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::network::{NO_CREDIT, closing, listen, read_body};
use crate::{Place, Ran, finish};

const GEMINI_KEY: &str = "dummy-gemini-key-0123456789";
const GOOGLE_KEY: &str = "other-google-key-9876543210";
const TOKEN: &str = "ya29.made-up-access-token";
const REFRESH_TOKEN: &str = "1//a-refresh-token-for-tests";
const VERTEX_METHOD: &str =
    "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent ";

/// Answers each POST with `reply`. Returns its URL, and the forms that it gets.
pub(crate) fn answering(status: u16, reply: Value) -> (String, mpsc::Receiver<String>) {
    let (sender, forms) = mpsc::channel();
    let (port, _) = listen(move |stream| {
        let _ = sender.send(read_body(&stream));
        let length = reply.to_string().len();
        write!(
            &stream,
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{reply}"
        )
        .unwrap();
    });
    (format!("http://127.0.0.1:{port}/token"), forms)
}

pub(crate) fn granting() -> (String, mpsc::Receiver<String>) {
    answering(200, json!({"access_token": TOKEN, "expires_in": 3600}))
}

pub(crate) fn user_login(token_url: &str) -> String {
    let login = json!({
        "type": "authorized_user",
        "client_id": "id",
        "client_secret": "secret",
        "refresh_token": REFRESH_TOKEN,
        "quota_project_id": "who-pays",
        "token_uri": token_url,
    });
    login.to_string()
}

/// A model whose one call has no id. Returns its URL, the requests' heads, and the client's frames.
pub(crate) fn calling_without_id() -> (String, mpsc::Receiver<String>, mpsc::Receiver<Value>) {
    let (sender, frames) = mpsc::channel();
    let (port, heads) = listen(move |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        let call = json!({"name": "book_slot", "args": {"slot": "tomorrow 3pm"}});
        let said = json!({"outputTranscription": {"text": "It is booked."}, "turnComplete": true});
        let mut replies = [
            json!({"setupComplete": {}}),
            json!({"toolCall": {"functionCalls": [call]}}),
            json!({"serverContent": said}),
        ]
        .into_iter();
        while let Ok(frame) = socket.read() {
            if let Message::Text(text) = frame {
                let _ = sender.send(serde_json::from_str(&text).unwrap());
                if let Some(reply) = replies.next() {
                    let _ = socket.send(Message::binary(reply.to_string()));
                }
            }
        }
    });
    (format!("ws://127.0.0.1:{port}"), heads, frames)
}

#[track_caller]
pub(crate) fn assert_hidden(place: &Place, ran: &Ran, secret: &str) {
    let mut texts = vec![ran.out.clone(), ran.err.clone()];
    for file in place.files("results") {
        texts.push(std::fs::read_to_string(file).unwrap());
    }
    for text in texts {
        assert!(!text.contains(&secret[..12]), "{text}");
    }
}

#[test]
fn googles_key_is_preferred_only_in_a_live_run_and_both_are_hidden() {
    for (target, sent) in [("live", GOOGLE_KEY), ("auto", GEMINI_KEY)] {
        let (url, heads) = closing(Vec::new(), 1007, format!("{GEMINI_KEY} {GOOGLE_KEY}"));
        let place = Place::new();
        let mut run = place.command(&format!(
            "run --scenario C --n 1 --target {target} --endpoint {url}"
        ));
        let ran = finish(
            run.env("GEMINI_API_KEY", GEMINI_KEY)
                .env("GOOGLE_API_KEY", GOOGLE_KEY),
        );
        assert!(
            heads
                .recv()
                .unwrap()
                .contains(&format!("x-goog-api-key: {sent}"))
        );
        assert_hidden(&place, &ran, GEMINI_KEY);
        assert_hidden(&place, &ran, GOOGLE_KEY);
    }
}

#[test]
fn an_ephemeral_token_has_its_own_method_and_serve_takes_it() {
    let place = Place::new();
    place.write(".env", format!("GEMINI_API_KEY=auth_tokens/{GEMINI_KEY}"));
    let (url, heads) = closing(Vec::new(), 1011, format!("{NO_CREDIT} {GEMINI_KEY}"));
    let ran = place.run(&format!("run --scenario C --n 1 --endpoint {url}"), 3);
    let head = heads.recv().unwrap();
    assert!(head.contains("v1alpha.GenerativeService.BidiGenerateContentConstrained "));
    assert!(head.contains(&format!("authorization: Token auth_tokens/{GEMINI_KEY}")));
    assert_hidden(&place, &ran, GEMINI_KEY);

    let (_server, lines) = place.serve("", 1);
    let ran = finish(&mut place.command(&format!("doctor --endpoint {}", lines[0])));
    assert!(ran.out.contains("ok   endpoint"), "{}", ran.out);
}

#[test]
fn vertex_is_reached_with_gclouds_login_and_a_call_with_no_id_is_answered_by_name() {
    for app in ["", "--guard"] {
        let place = Place::new();
        let (token_url, forms) = granting();
        std::fs::create_dir(place.path("gcloud")).unwrap();
        place.write(
            "gcloud/application_default_credentials.json",
            user_login(&token_url),
        );
        place.write(
            ".env",
            "GOOGLE_CLOUD_PROJECT=mine\nGOOGLE_CLOUD_LOCATION=us-central1",
        );
        let (url, heads, frames) = calling_without_id();
        let flags = format!("--provider vertex --target live --endpoint {url} {app}");
        place.run(
            &format!("run --scenario no-stop --n 1 --latency 0 {flags}"),
            0,
        );

        assert!(
            forms
                .recv()
                .unwrap()
                .starts_with("grant_type=refresh_token&client_id=id")
        );
        let head = heads.recv().unwrap();
        for part in [
            VERTEX_METHOD,
            &format!("authorization: Bearer {TOKEN}"),
            "x-goog-user-project: who-pays",
        ] {
            assert!(head.contains(part), "{head}");
        }
        let frames: Vec<Value> = frames.try_iter().collect();
        assert_eq!(
            frames[0]["setup"]["model"],
            "projects/mine/locations/us-central1/publishers/google/models/gemini-3.8-live"
        );
        let response = &frames[2]["toolResponse"]["functionResponses"][0];
        assert_eq!(response["name"], "book_slot");
        assert_eq!(response.get("id"), None);
        let session = &place.sessions("results")[0];
        assert_eq!(session["status"], "complete");
        assert_eq!(session["findings"], json!([]));
    }
}

#[test]
fn a_key_with_no_project_is_express_mode() {
    let place = Place::new();
    place.write(".env", format!("GOOGLE_API_KEY={GOOGLE_KEY}"));
    let (url, heads, frames) = calling_without_id();
    let line = format!(
        "doctor --provider vertex --model m --thinking-level low --target live --endpoint {url}"
    );
    let said = finish(&mut place.command(&line)).out;
    assert!(
        said.contains("express mode") && said.contains("ok   endpoint"),
        "{said}"
    );
    let head = heads.recv().unwrap();
    assert!(
        head.contains(VERTEX_METHOD) && head.contains(GOOGLE_KEY),
        "{head}"
    );
    let setup = &frames.recv().unwrap()["setup"];
    assert_eq!(setup["model"], "publishers/google/models/m");
    assert_eq!(
        setup["generationConfig"]["thinkingConfig"]["thinkingLevel"],
        "LOW"
    );
}

#[test]
fn one_token_serves_a_run_and_no_token_reaches_any_output() {
    let refusal = json!({"error": "invalid_grant", "error_description": REFRESH_TOKEN});
    for ((token_url, forms), code, said) in [
        (granting(), 4, "GOOGLE_CLOUD_LOCATION"),
        (
            answering(400, refusal),
            2,
            "invalid_grant: [redacted]. Check GOOGLE_APPLICATION_CREDENTIALS",
        ),
    ] {
        let place = Place::new();
        place.write("login.json", user_login(&token_url));
        place.write(".env", "GOOGLE_APPLICATION_CREDENTIALS=login.json");
        let (url, _) = closing(Vec::new(), 1008, format!("Publisher Model {TOKEN}"));
        for (command, tokens) in [("run --scenario C --n 2", 1), ("doctor", 1)] {
            let mut command =
                place.command(&format!("{command} --provider vertex --endpoint {url}"));
            let ran = finish(command.env("RUST_LOG", "trace"));
            assert!(
                ran.err.contains(said) || ran.out.contains(said),
                "{}{}",
                ran.out,
                ran.err
            );
            assert_eq!(ran.code, code);
            assert_eq!(forms.try_iter().count(), tokens);
            assert_hidden(&place, &ran, TOKEN);
            assert_hidden(&place, &ran, REFRESH_TOKEN);
        }
    }
}

#[test]
fn what_vertex_lacks_or_needs_is_named_before_anything_connects() {
    let place = Place::new();
    let (token_url, forms) = granting();
    let (url, heads) = closing(Vec::new(), 1000, String::new());
    place.write("login.json", user_login(&token_url));
    place.write(
        "bare.json",
        user_login(&token_url).replace("quota_project_id", "other"),
    );
    place.write(
        "odd.json",
        r#"{"type": "service_account", "client_email": "a", "private_key": "b"}"#,
    );
    let file = |name| format!("GOOGLE_APPLICATION_CREDENTIALS={name}.json");
    for (dotenv, scenario, named) in [
        (
            String::new(),
            "C",
            "key file in GOOGLE_APPLICATION_CREDENTIALS",
        ),
        (
            file("missing"),
            "C",
            "GOOGLE_APPLICATION_CREDENTIALS: it cannot be read",
        ),
        (
            file("odd"),
            "C",
            "GOOGLE_APPLICATION_CREDENTIALS: its `private_key`",
        ),
        (file("bare"), "C", "set GOOGLE_CLOUD_PROJECT"),
        (
            file("login") + "\nGOOGLE_CLOUD_LOCATION=mars",
            "C",
            "GOOGLE_CLOUD_LOCATION is not a location",
        ),
        (
            "GOOGLE_API_KEY=auth_tokens/x".into(),
            "C",
            "GOOGLE_API_KEY holds an ephemeral token",
        ),
        (file("login"), "E", "sets `scheduling`"),
    ] {
        place.write(".env", dotenv);
        let line =
            format!("run --scenario {scenario} --provider vertex --target live --endpoint {url}");
        let said = place.run(&line, 2).err;
        assert!(said.contains(named), "{said}");
    }
    assert!(heads.try_recv().is_err() && forms.try_recv().is_err());
}
