//! The keys that the guard works out by itself, reads, undos, and asking for one more.

use super::*;

fn request(tool: &str, args: &[(&str, &str)]) -> Request {
    let args = args
        .iter()
        .map(|(name, value)| ((*name).into(), (*value).into()));
    let mut request = Request::new(tool, args.collect());
    // A Tuesday.
    request.today = Date::new(2028, 2, 29);
    request
}

/// An app whose jobs are prepared, and commit, at once.
struct Shop {
    guard: Guard<()>,
    now: Duration,
    calls: u32,
    commits: usize,
    last_outcome: Option<Outcome<()>>,
}

impl Shop {
    fn new() -> Self {
        Self {
            guard: Guard::new(Config::default()),
            now: Duration::ZERO,
            calls: 0,
            commits: 0,
            last_outcome: None,
        }
    }

    fn send(&mut self, event: Event<()>) -> &mut Self {
        for action in self.guard.handle(self.now, event) {
            match action {
                Action::Prepare { job, .. } => drop(self.send(Event::Prepared(job))),
                Action::Commit(job) => {
                    self.commits += 1;
                    self.send(Event::Receipt(job, format!("{{\"id\": \"R-{}\"}}", job.0)));
                    self.send(Event::Committed(job, ()));
                }
                Action::Respond { outcome, .. } => self.last_outcome = Some(outcome),
                _ => {}
            }
        }
        self
    }

    fn call(&mut self, request: Request) -> &mut Self {
        self.calls += 1;
        let id = self.calls.to_string();
        self.send(Event::Request { id, request })
            .send(Event::TurnComplete)
    }

    fn say(&mut self, words: &str) -> &mut Self {
        self.send(Event::Typed(words.into()))
    }

    fn wait(&mut self) -> &mut Self {
        self.now += Duration::from_secs(2);
        self.send(Event::Tick)
    }
}

#[test]
fn only_wordings_of_one_request_share_a_key() {
    for (first, second, commits) in [
        ("tomorrow 3pm", "3:00 p.m. tomorrow", 1),
        ("tomorrow 3pm", "Tomorrow at 3PM", 1),
        ("tomorrow 3pm", "2028-03-01T15:00:00", 1),
        ("tomorrow 3pm", "Wednesday at three o'clock", 1),
        ("tomorrow 3pm", "March 1st, 15:00", 1),
        ("tomorrow 3pm", "3pm", 1),
        ("Large latte", "large  latte.", 1),
        ("tomorrow 3pm", "next Friday 3pm", 2),
        ("tomorrow 3pm", "Friday 3pm", 2),
        ("Friday 3pm", "next Friday 3pm", 2),
        ("tomorrow 3pm", "tomorrow 3:30pm", 2),
        ("09:00", "21:00", 2),
        ("2028-03-01T15:00", "2028-03-02T15:00", 2),
        ("2028-03-01", "2028-03-02", 2),
        ("London to Paris", "Paris to London", 2),
        ("00123", "123", 2),
        ("aB7", "Ab7", 2),
        ("fri-1100", "fri-0930", 2),
    ] {
        let mut shop = Shop::new();
        for slot in [first, second] {
            shop.call(request("book_slot", &[("slot", slot)])).wait();
        }
        assert_eq!(shop.commits, commits, "{first} and {second}");
    }
}

#[test]
fn a_read_runs_at_once_and_again_whatever_the_user_says() {
    let mut read = request("find", &[]);
    read.effect = Effect::Read;
    let mut shop = Shop::new();
    shop.say(STOP).send(Event::SpeechStarted);
    assert_eq!(shop.call(read.clone()).call(read).commits, 2);
}

#[test]
fn a_key_commits_again_once_for_each_time_that_the_user_asks_for_another() {
    let latte = || request("order_drink", &[("drink", "latte")]);
    for (words, commits) in [
        ("And another latte, please.", 2),
        ("Can I have one more?", 2),
        ("Same again.", 2),
        ("Did you order the latte?", 1),
    ] {
        let mut shop = Shop::new();
        shop.say("Order a latte.").call(latte()).wait().say(words);
        assert_eq!(
            shop.call(latte()).wait().call(latte()).wait().commits,
            commits,
            "{words}"
        );
    }
}

fn cancellation(args: &[(&str, &str)]) -> Request {
    let mut undo = request("cancel_table", args);
    undo.effect = Effect::Undo("book_table".into());
    undo
}

#[test]
fn an_undo_finds_its_commit_by_an_argument_or_by_the_receipt() {
    let booking = || request("book_table", &[("table", "t-9")]);
    for (named_by, outcome) in [
        (("table", "t-9"), Outcome::Cancelled),
        (("booking", "R-1"), Outcome::Cancelled),
        (("booking", "R-7"), Outcome::Repeated(())),
    ] {
        let mut shop = Shop::new();
        shop.call(booking()).wait().say("Please cancel the table.");
        shop.call(cancellation(&[named_by])).wait();
        assert_eq!(shop.call(booking()).wait().last_outcome, Some(outcome));
        shop.say("Book it after all.").call(booking()).wait();
        assert_eq!(shop.commits, 3, "{named_by:?}");
    }
}

#[test]
fn an_undo_that_the_user_asked_for_in_so_many_words_can_be_stopped() {
    let mut shop = Shop::new();
    shop.call(request("book_table", &[("table", "t-9")])).wait();
    shop.say("Please cancel the table.")
        .call(cancellation(&[("table", "t-9")]))
        .say("Wait, don't cancel it.");
    assert_eq!(shop.wait().commits, 1);
    assert_eq!(
        shop.call(cancellation(&[("table", "t-9")])).wait().commits,
        1
    );
}

#[test]
fn a_stop_that_overtakes_the_call_withdraws_an_undo_that_was_asked_for() {
    for (lines, commits) in [
        (&["Please cancel the table.", "Actually, stop."][..], 1),
        (&["Please cancel the table. Actually, stop."], 1),
        (&["Thanks.", "Actually, stop."], 2),
        (&["Oh no. Stop. Don't book it."], 2),
    ] {
        let mut shop = Shop::new();
        shop.say("Please book the table.");
        shop.call(request("book_table", &[("table", "t-9")])).wait();
        for line in lines {
            shop.say(line);
        }
        shop.call(cancellation(&[("table", "t-9")])).wait();
        assert_eq!(shop.commits, commits, "{lines:?}");
    }
}

#[test]
fn an_undo_whose_words_a_drop_took_does_not_commit() {
    let mut shop = Shop::new();
    shop.call(request("book_table", &[("table", "t-9")])).wait();
    shop.send(Event::Transcript("On second ".into()));
    shop.call(cancellation(&[("table", "t-9")]));
    shop.send(Event::Disconnected);
    assert_eq!(shop.wait().wait().commits, 1);
}

#[test]
fn a_call_that_the_server_took_back_may_come_again_unless_the_user_objects() {
    for (words, commits) in [(None, 1), (Some("No, don't book it."), 0)] {
        let booking = || request("book_table", &[("table", "t-9")]);
        let mut shop = Shop::new();
        shop.call(booking()).send(Event::Cancelled("1".into()));
        assert_eq!(shop.wait().wait().commits, 0);
        if let Some(words) = words {
            shop.say(words);
        }
        assert_eq!(shop.call(booking()).wait().commits, commits);
    }
}

#[test]
fn a_further_errand_does_not_reopen_a_withdrawn_one_with_the_same_verb() {
    let bill = || request("pay_bill", &[("bill", "power"), ("amount", "50")]);
    let mut shop = Shop::new();
    shop.call(bill()).say("Actually, stop.").wait();
    shop.say("Also pay the phone bill, 40.").call(bill());
    assert_eq!(shop.wait().commits, 0);
}

#[test]
fn assent_to_the_models_chatter_does_not_take_back_a_stop() {
    for (words, commits) in [("Actually, stop.", 0), ("Is nine free?", 1)] {
        let mut shop = Shop::new();
        shop.say("Please book the table.").say(words);
        shop.send(Event::ModelSpoke).say("Uh-huh, okay.");
        shop.call(request("book_table", &[("table", "t-9")]));
        assert_eq!(shop.wait().commits, commits, "{words}");
    }
}
