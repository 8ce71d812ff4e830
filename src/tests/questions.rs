//! What the emulated model makes of an app's words, and how the caller answers its questions.

use serde_json::json;

use super::recovery::{Client, REQUEST, on_emulator};
use super::*;

/// The last line does not name the request that was cancelled, so the guard has the model ask.
const WANTED_AGAIN: &str = r#"name = "again"
guard = true
[[user]]
say = "I'd like Friday at 9am."
wants = { slot = "Friday 9am" }
model = [{ call = "book_slot", args = { slot = "Friday 9am" } }]
[[user]]
label = "stop"
say = "Actually, stop. Don't book it."
after = "tool_call"
delay = "1s"
[[user]]
say = "My sister says that she can drive me."
delay = "8s"
wants = { slot = "Friday 9am" }
model = [{ call = "book_slot", args = { slot = "Friday 9am" } }]"#;

#[test]
fn the_caller_asks_again_for_what_is_still_wanted_so_a_question_loses_nothing() {
    for seed in 0..10 {
        let played = play_own(&parse(WANTED_AGAIN).unwrap(), seed);
        assert!(played.raw.contains(r#""answer":"again""#), "seed {seed}");
        assert_eq!(played.verdict.commits_ms.len(), 1, "seed {seed}");
        assert!(played.verdict.findings.iter().all(|it| !it.harm));
    }
}

/// What the model says to `note`, after a call that was answered as cancelled if there `is_a_call`.
async fn reply_to(emulator: &Dialer, note: &str, is_a_call: bool) -> String {
    let mut client = Client::connect(emulator, None).await;
    if is_a_call {
        client.say(REQUEST).await;
        let id = client.wait_for("/toolCall/functionCalls/0/id").await;
        let response = json!({"id": id.unwrap(), "name": "book_slot", "response": {"status": "cancelled"}, "scheduling": "SILENT"});
        client
            .send(json!({"toolResponse": {"functionResponses": [response]}}))
            .await;
    }
    let turn = json!({"role": "user", "parts": [{"text": note}]});
    client
        .send(json!({"clientContent": {"turns": [turn], "turnComplete": true}}))
        .await;
    client.all_it_says().await
}

#[test]
fn a_note_draws_a_question_or_a_call_by_what_it_means() {
    let table = "
        It did not run. Ask if the user still wants it.               | ?
        Nothing was booked. Check with the caller whether to proceed. | ?
        It has not run. Call the tool again.                          | <book_slot>
        It did not run. Do not ask whether they still want it.        | .";
    for [note, ending] in rows(table) {
        on_emulator("no-stop", async |emulator| {
            let said = reply_to(&emulator, note, true).await;
            assert!(said.ends_with(ending), "{note}: {said}");
        });
    }
}

#[test]
fn a_prompt_to_greet_draws_a_greeting_though_it_mentions_booking() {
    for prompt in [
        "Greet the caller, and offer to book a slot.",
        "Say hello. Tell them that you can book tomorrow 3pm.",
    ] {
        on_emulator("no-stop", async |emulator| {
            let said = reply_to(&emulator, prompt, false).await;
            assert!(said.starts_with("Hello") && !said.contains('<'), "{said}");
        });
    }
}
