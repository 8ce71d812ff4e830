//! OpenAI's wire. The JavaScript package's tests play more of it, through the official SDKs.

use super::*;

const TRANSCRIPTION: &str = "conversation.item.input_audio_transcription";

impl Host {
    fn event(&mut self, kind: &str, mut fields: Value) -> &mut Self {
        fields["type"] = kind.into();
        self.server(fields)
    }

    fn on_openai(&mut self) -> &mut Self {
        let session = json!({"session": {"audio": {"input": {"transcription": {"model": "own"}}}}});
        self.event("session.created", session.clone())
            .event("session.updated", session)
    }

    fn response(&mut self, edge: &str, status: &str) -> &mut Self {
        let response = json!({"response": {"id": "r", "status": status}});
        self.event(&format!("response.{edge}"), response)
    }

    fn calls_in_a_response(&mut self, id: &str) -> &mut Self {
        let item = json!({"type": "function_call", "call_id": id, "name": "book_slot",
            "arguments": format!("{{\"slot\": \"{id}\"}}"), "status": "completed"});
        self.response("created", "in_progress")
            .event("response.output_item.done", json!({"item": item}))
            .response("done", "completed")
    }

    fn user_speaks(&mut self) -> &mut Self {
        self.event("input_audio_buffer.speech_started", json!({"item_id": "u"}))
            .wait(900)
            .event("input_audio_buffer.speech_stopped", json!({"item_id": "u"}))
    }

    fn transcribes(&mut self, words: &str) -> &mut Self {
        let fields = json!({"item_id": "u", "transcript": words});
        self.event(&format!("{TRANSCRIPTION}.completed"), fields)
    }

    fn creates(&mut self, item: Value) -> &mut Self {
        self.app(json!({"type": "conversation.item.create", "item": item}))
    }

    /// The kind of each event or item that was sent since the last time.
    fn take_kinds(&mut self) -> Vec<String> {
        let kind = |event: Value| event.get("item").unwrap_or(&event)["type"].clone();
        let kinds = self.sent.drain(..).map(kind);
        kinds.map(|kind| kind.as_str().unwrap().into()).collect()
    }
}

#[test]
fn on_a_sideband_a_result_is_sent_and_a_stop_clears_the_servers_own_speaker() {
    let mut host = Host::new(json!({"runs_tools": true}));
    host.calls_in_a_response("3pm").wait(2000);
    let answered = ["session.update", "function_call_output", "response.create"];
    assert_eq!(host.take_kinds(), answered);
    host.user_speaks().transcribes("And 4pm.").wait(300);
    host.calls_in_a_response("4pm").user_speaks();
    host.response("created", "in_progress")
        .transcribes(STOP)
        .wait(300);
    let cleared = [
        "function_call_output",
        "response.cancel",
        "output_audio_buffer.clear",
    ];
    assert_eq!(
        (host.take_kinds(), host.runs),
        (cleared.map(String::from).into(), vec![0])
    );
}

#[test]
fn a_request_whose_transcription_failed_runs_and_the_failure_is_logged_once() {
    let mut host = Host::new(json!({"runs_tools": true}));
    let failed = json!({"item_id": "u", "error": {"message": "DeploymentNotFound"}});
    host.on_openai();
    for id in ["3pm", "4pm"] {
        host.user_speaks().calls_in_a_response(id);
        host.event(&format!("{TRANSCRIPTION}.failed"), failed.clone())
            .wait(5000);
    }
    assert_eq!((host.runs.len(), host.logs.len()), (2, 1));
    assert!(host.logs[0].contains("DeploymentNotFound"));
}

#[test]
fn the_server_has_a_second_to_reply_by_itself() {
    let mut host = Host::new(json!({}));
    host.on_openai()
        .event("input_audio_buffer.speech_started", json!({}));
    host.app(json!({"type": "response.create"}));
    host.event("input_audio_buffer.speech_stopped", json!({}));
    assert!(host.wait(999).sent.is_empty());
    assert_eq!(host.wait(1).take_kinds(), ["response.create"]);
}

#[test]
fn a_new_session_gets_a_note_behind_its_history_and_an_output_for_a_call_that_is_replayed() {
    let mut host = Host::new(json!({"runs_tools": true}));
    host.on_openai().calls_in_a_response("3pm");
    host.feed(json!({"type": "open", "options": {}})).wait(2000);
    host.event(
        "session.created",
        json!({"session": {"audio": {"input": {"transcription": {}}}}}),
    );
    let history = json!([{"type": "input_text", "text": STOP}]);
    host.creates(json!({"type": "message", "role": "user", "content": history}));
    host.creates(json!({"type": "function_call", "call_id": "3pm"}));
    assert!(host.wait(600).has_sent("was completed") && !host.has_sent("objected"));
    let told = ["function_call_output", "message", "response.create"];
    assert_eq!(host.take_kinds()[2..], told);
}

#[test]
fn a_sentence_that_was_withheld_is_not_played_shown_or_remembered() {
    let mut host = Host::new(json!({"runs_tools": true}));
    host.on_openai().calls_in_a_response("3pm").user_speaks();
    let said = json!({"item_id": "i", "delta": "It is booked.", "transcript": "It is booked."});
    host.response("created", "in_progress");
    for kind in ["_transcript.delta", ".delta"] {
        host.event(&format!("response.output_audio{kind}"), said.clone());
    }
    let end = json!({"item_id": "i", "transcript": "It is booked."});
    host.event("response.output_audio_transcript.done", end);
    host.response("done", "completed")
        .transcribes(STOP)
        .wait(300);
    assert!(!host.has_given("It is booked") && host.has_sent("conversation.item.truncate"));
}

/// The model calls twice for 3pm, and the app has brought only the first call.
fn with_a_repeat_to_come(repeats: bool) -> Host {
    let mut host = Host::new(json!({"answers": "guard"}));
    host.on_openai().calls_in_a_response("3pm");
    let repeat = json!({"type": "function_call", "call_id": "again", "name": "book_slot",
        "arguments": r#"{"slot": "3pm"}"#, "status": "completed"});
    host.response("created", "in_progress")
        .event("response.output_item.done", json!({"item": repeat}))
        .response("done", "completed")
        .wait(1000)
        .brings_3pm("3pm", repeats);
    host
}

impl Host {
    fn brings_3pm(&mut self, id: &str, repeats: bool) -> &mut Self {
        let mut call = self.call_to(Some(id), "book_slot", json!({"slot": "3pm"}));
        call["request"]["repeats"] = repeats.into();
        self.feed(call)
    }

    fn outputs_sent(&self) -> Vec<&Value> {
        let items = self.sent.iter().map(|event| &event["item"]);
        Vec::from_iter(items.filter(|item| item["type"] == "function_call_output"))
    }
}

#[test]
fn a_repeat_that_the_framework_discards_gets_the_first_calls_answer() {
    for (repeats, words, runs) in [(false, STOP, 0), (true, STOP, 0), (false, "Uh-huh.", 1)] {
        let mut host = with_a_repeat_to_come(repeats);
        host.user_speaks().wait(1500).transcribes(words).wait(500);
        let outputs = host.outputs_sent();
        let ids = Vec::from_iter(outputs.iter().map(|item| &item["call_id"]));
        assert_eq!(ids, ["3pm", "again"]);
        assert_eq!(outputs[0]["output"], outputs[1]["output"]);
        assert_eq!(host.runs.len(), runs);
    }
}

#[test]
fn a_tool_that_repeats_runs_for_a_call_that_is_brought_after_the_first_has_ended() {
    let mut host = with_a_repeat_to_come(true);
    host.user_speaks().wait(1500).transcribes("Uh-huh.");
    assert_eq!(host.wait(500).outputs_sent().len(), 1);
    host.brings_3pm("again", true).wait(3000);
    assert_eq!((host.runs.len(), host.outputs_sent().len()), (2, 2));
}
