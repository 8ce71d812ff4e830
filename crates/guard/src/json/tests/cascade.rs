use super::*;

const BOOK: &str = "Book me the 3pm slot tomorrow, please.";

impl Host {
    /// Its model is thinking about the user's request.
    fn cascade() -> Self {
        let mut host = Self::new(json!({}));
        host.reports("cascade").hear(BOOK).ask(1);
        host
    }

    fn reports(&mut self, name: &str) -> &mut Self {
        self.feed(json!({"type": name}))
    }

    fn hear(&mut self, text: &str) -> &mut Self {
        self.reports("speech_started")
            .wait(1500)
            .reports("speech_ended");
        self.feed(json!({"type": "transcript", "text": text}))
            .wait(300)
    }

    fn ask(&mut self, number: u64) -> &mut Self {
        self.feed(json!({"type": "request", "number": number}))
    }

    fn call_from(&mut self, number: u64) -> &mut Self {
        let id = format!("call_{number}");
        let call = self.call_to(Some(&id), "book_slot", json!({"slot": "tomorrow 3pm"}));
        self.feed(json!({"type": "requested", "number": number, "id": id}))
            .feed(call)
    }
}

#[test]
fn words_that_the_request_lacked_came_later_though_they_came_before_the_call() {
    for (words, status) in [
        (STOP, json!("cancelled")),
        ("Hmm, my sister has the car.", json!("unconfirmed")),
        ("Mm-hmm.", Value::Null),
    ] {
        let mut host = Host::cascade();
        host.hear(words).ask(2).call_from(1).wait(2000);
        assert_eq!(host.answers[0].1["status"], status, "{words}");
        assert_eq!(host.runs.len(), usize::from(status.is_null()), "{words}");
    }
}

#[test]
fn words_that_were_in_the_request_hand_nothing_back() {
    let mut host = Host::cascade();
    host.hear("Hmm, my sister has the car.")
        .ask(2)
        .call_from(2)
        .wait(2000);
    assert_eq!(host.runs, [0]);
}

#[test]
fn an_undisturbed_call_draws_no_note_though_the_framework_asks_nothing() {
    let mut host = Host::cascade();
    host.call_from(1).wait(30_000);
    assert_eq!((host.runs.len(), host.notes.len()), (1, 0));
}

#[test]
fn an_outcome_is_told_once_where_the_user_or_a_failure_got_in_its_way() {
    let mut spoken_over = Host::cascade();
    spoken_over.call_from(1).hear("Mm-hmm.").wait(4000);
    let mut failed = Host::cascade();
    failed
        .call_from(1)
        .wait(2000)
        .ask(2)
        .reports("reply_failed")
        .wait(3000);
    for mut host in [spoken_over, failed] {
        host.ask(3)
            .wait(9000)
            .reports("model_spoke")
            .wait(2000)
            .reports("turn_complete")
            .wait(30_000);
        assert_eq!(host.notes.len(), 1);
        assert!(host.notes[0].contains(r#"{"ok":true}"#));
    }
}

#[test]
fn a_framework_that_asks_by_itself_gets_no_note_however_slow_its_model() {
    let mut host = Host::cascade();
    host.call_from(1)
        .hear("Mm-hmm.")
        .wait(500)
        .ask(2)
        .wait(30_000);
    assert_eq!((host.runs.len(), host.notes.len()), (1, 0));
}

#[test]
fn a_stop_whose_sign_is_late_by_half_a_second_is_still_in_time() {
    let mut host = Host::cascade();
    host.call_from(1).wait(1900).hear(STOP).wait(2000);
    assert_eq!(host.answers[0].1["status"], "cancelled");

    let mut undisturbed = Host::cascade();
    assert_eq!(undisturbed.call_from(1).wait(2000).runs, [0]);
}
