//! Gemini's wire.

use super::*;

impl Host {
    /// Sets a session up in which `book_slot` and the app's own `look_up` block.
    pub(super) fn on_gemini(&mut self) -> &mut Self {
        let tools =
            ["book_slot", "look_up"].map(|name| json!({"name": name, "behavior": "BLOCKING"}));
        let setup =
            json!({"model": "gemini-3.8-live", "tools": [{"function_declarations": tools}]});
        self.app(json!({"setup": setup}))
            .server(json!({"setupComplete": {}}))
    }

    pub(super) fn calls(&mut self, id: &str, name: &str, args: Value) -> &mut Self {
        self.server(
            json!({"toolCall": {"functionCalls": [{"id": id, "name": name, "args": args}]}}),
        )
    }

    pub(super) fn content(&mut self, content: Value) -> &mut Self {
        self.server(json!({"serverContent": content}))
    }

    pub(super) fn voice(&mut self, edge: &str) -> &mut Self {
        self.server(json!({"voiceActivity": {"type": format!("ACTIVITY_{edge}")}}))
    }

    pub(super) fn hears(&mut self, text: &str) -> &mut Self {
        self.content(json!({"inputTranscription": {"text": text}}))
            .voice("END")
    }

    pub(super) fn says(&mut self, text: &str) -> &mut Self {
        self.content(json!({"outputTranscription": {"text": text}}))
            .content(json!({"generationComplete": true, "turnComplete": true}))
    }

    fn breaks_in(&mut self) -> &mut Self {
        self.voice("START")
            .content(json!({"interrupted": true}))
            .content(json!({"turnComplete": true}))
    }

    fn responds(&mut self, id: &str, name: &str, body: Value) -> &mut Self {
        let response = json!({"id": id, "name": name, "response": body});
        self.app(json!({"tool_response": {"functionResponses": [response]}}))
    }
}

fn slot() -> Value {
    json!({"slot": "3pm"})
}

#[test]
fn a_false_sentence_never_plays_though_the_app_is_slow_to_bring_the_call() {
    let mut host = Host::new(json!({}));
    host.on_gemini().calls("a", "book_slot", slot());
    host.breaks_in().says("It is booked.").hears(STOP).wait(900);
    host.bring("book_slot", slot())
        .responds("a", "book_slot", json!({}))
        .wait(600)
        .says("It is not.");
    assert!(
        host.runs.is_empty() && !host.has_sent("toolResponse") && !host.has_sent("tool_response")
    );
    assert!(!host.has_given("It is booked") && host.has_given("It is not."));
}

#[test]
fn the_apps_response_goes_out_unless_it_came_too_soon_to_be_the_outcome() {
    for (waits, told) in [(2000, "through its callbacks"), (500, "\"ok\":true")] {
        let mut host = Host::new(json!({}));
        host.on_gemini().calls("a", "book_slot", slot());
        host.bring("book_slot", slot()).wait(waits).sent.clear();
        host.responds("a", "book_slot", json!({"seen": "through its callbacks"}));
        assert!(host.wait(2000).sent.len() == 1 && host.has_sent(told));
    }
}

#[test]
fn a_note_does_not_kill_a_call_of_the_apps_own() {
    let mut host = Host::new(json!({"runs_tools": true}));
    host.on_gemini().calls("a", "book_slot", slot());
    host.breaks_in()
        .hears("Mm-hmm.")
        .calls("b", "look_up", json!({}));
    assert!(!host.wait(3000).has_sent("Status") && host.runs == [0]);
    assert!(host.responds("b", "look_up", json!({})).has_sent("Status"));
}

#[test]
fn a_tool_that_an_update_adds_is_the_apps_and_one_that_nobody_declared_is_refused() {
    let mut host = Host::new(json!({"runs_tools": true}));
    let tools = json!([{"functionDeclarations": [{"name": "added"}]}]);
    host.on_gemini()
        .app(json!({"contextUpdate": {"tools": {"tools": tools}}}));
    host.calls("a", "added", json!({}))
        .calls("b", "made_up", json!({}));
    assert!(host.has_given("added") && !host.has_given("made_up"));
    assert!(host.has_sent("no tool named made_up") && !host.has_sent("no tool named added"));
}

#[test]
fn calls_with_no_id_are_answered_by_their_name() {
    let mut host = Host::new(json!({"runs_tools": true}));
    host.on_gemini().sent.clear();
    host.calls("", "book_slot", slot()).wait(2000);
    let response = json!({"name": "book_slot", "response": {"ok": true}});
    assert_eq!(
        host.sent,
        [json!({"toolResponse": {"functionResponses": [response]}})]
    );
}

#[test]
fn an_observer_changes_no_frame_and_logs_what_it_would_have_done() {
    let observer = Conversation::new(Config::default()).observing();
    let mut host = Host::around(observer, json!({}));
    host.on_gemini().calls("a", "book_slot", slot());
    let end = host.bring("book_slot", slot()).end_of(0);
    host.feed(end)
        .responds("a", "book_slot", json!({"ok": true}));
    host.breaks_in()
        .says("It is booked.")
        .hears(STOP)
        .wait(60_000);
    assert_eq!((host.sent.len(), host.given.len()), (2, 9));
    assert!(!host.has_sent("Transcription") && host.conversation.is_idle());
    assert!(host.logs[0].contains("turn on input transcription"));
    assert_eq!(
        host.logs[1],
        "would not have run (book slot 3pm): the user stopped it"
    );
}

#[test]
fn each_call_has_its_answer_once_the_conversation_is_finished() {
    let mut host = Host::new(json!({}));
    host.on_gemini().calls("a", "book_slot", slot());
    host.bring("book_slot", slot())
        .feed(json!({"type": "closed"}));
    assert!(host.wait(5000).answers.is_empty());
    host.feed(json!({"type": "finish"}));
    assert_eq!(host.answers, [(0, json!({"ok": true}))]);
}
