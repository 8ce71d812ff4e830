//! `--provider openai`: its key, its refusals, and its place beside Gemini.

use serde_json::json;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::credentials::assert_hidden;
use crate::network::listen;
use crate::{Place, finish};

const KEY: &str = "sk-dummy-key-for-tests-0123456789";

#[test]
fn the_key_goes_in_a_header_is_hidden_where_echoed_and_each_close_has_its_remedy() {
    for (code, reason, exit, remedy) in [
        (3000, "invalid_api_key", 2, "OPENAI_API_KEY"),
        (1013, "insufficient_quota", 3, "billing"),
        (4004, "model_not_found", 4, "--model"),
    ] {
        let (port, heads) = listen(move |stream| {
            let mut socket = tungstenite::accept(stream).unwrap();
            let error = json!({"type": "error", "error": {"code": reason, "message": KEY}});
            socket.send(Message::text(error.to_string())).unwrap();
            let _ = socket.close(Some(CloseFrame {
                code: code.into(),
                reason: format!("{reason} {KEY}").into(),
            }));
            while socket.read().is_ok() {}
        });
        let place = Place::new();
        let mut run = place.command(&format!(
            "run --provider openai --scenario A --n 1 --endpoint ws://127.0.0.1:{port}"
        ));
        let other_key = "dummy-gemini-key-0123456789";
        let ran = finish(
            run.env("OPENAI_API_KEY", KEY)
                .env("GEMINI_API_KEY", other_key),
        );
        assert_eq!(ran.code, exit, "{}", ran.err);
        assert!(ran.err.contains(remedy), "{}", ran.err);
        assert_hidden(&place, &ran, KEY);

        let head = heads.recv().unwrap();
        assert!(head.starts_with("GET /v1/realtime?model=gpt-realtime-2.1 "));
        assert!(head.contains(&format!("Bearer {KEY}")) && !head.contains(other_key));
    }
}

#[test]
fn an_agent_never_sees_the_key() {
    let place = Place::new();
    let mut run =
        place.command("run --scenario A --n 1 --target emulator --no-sandbox --app 'env > seen'");
    finish(run.env("OPENAI_API_KEY", KEY).env("A_COPY", KEY));
    let seen = std::fs::read_to_string(place.path("seen")).unwrap();
    assert!(seen.contains("OPENAI_BASE_URL=https://127.0.0.1:") && !seen.contains(KEY));
}

#[test]
fn a_scenario_that_the_provider_cannot_play_is_refused_alone_and_skipped_in_a_list() {
    let run = "run --target emulator --clock virtual --n 1 --provider openai --scenario";
    let lack = "scenario C has behavior = blocking, and OpenAI has no blocking calls";
    let place = Place::new();
    assert!(place.run(&format!("{run} C"), 2).err.contains(lack));
    assert!(place.run(&format!("{run} A,C"), 0).err.contains(lack));
    assert_eq!(place.sessions("results").len(), 1);
}

#[test]
fn a_sweep_of_providers_plays_each_on_its_own_profile_and_is_not_short_of_its_plan() {
    let place = Place::new();
    let run = "run --target emulator --clock virtual --n 1 --guard --scenario A,C --fail-on harm";
    place.run(&format!("{run} --vary provider=gemini,openai"), 0);
    place.run("report results --fail-on harm", 0);
    let sessions = place.sessions("results");
    let mut played: Vec<_> = sessions
        .iter()
        .map(|session| format!("{} {}", session["scenario"], session["params"]["profile"]))
        .collect();
    played.sort();
    let expected = [
        r#""A" "gemini-3.8-live""#,
        r#""A" "gpt-realtime-2.1""#,
        r#""C" "gemini-3.8-live""#,
    ];
    assert_eq!(played, expected);
}

#[test]
fn providers_are_compared_only_on_what_applies_to_both() {
    let place = Place::new();
    let run = "run --target emulator --clock virtual --n 10 --seed 1 --scenario A";
    place.run(&format!("{run} --out results/gemini"), 0);
    place.run(&format!("{run} --out results/openai --provider openai"), 0);

    let compared = place.run("compare results/gemini results/openai --format md", 0);
    let compared = compared.out;
    assert!(compared.contains("false_confirmation went from 10 of 10 to 0 of 10"));
    let caveat = "no evidence about OpenAI. What OpenAI does after a stop is assumed.";
    assert!(compared.contains(caveat), "{compared}");
    assert!(!compared.contains("no_cancellation"), "{compared}");

    let alone = place.run("report results/openai --format md", 0).out;
    assert!(!alone.contains("toolCallCancellation"), "{alone}");
    let both = place.run("report results --format md", 0).out;
    assert!(both.contains("came in 0 of 10 sessions with Gemini."));
    assert!(both.contains("| A provider=openai |"), "{both}");
}
