//! One conversation: the engine, between its host and its wire.

use std::time::Duration;

use super::answer::{self, End, Receipt};
use super::cascade::Cascade;
use super::exchanges::Arrival;
use super::shadow::Shadow;
use super::wire::{self, Context, Detector, Frame, Heard, Wire};
use super::{Answers, Asked, Behavior, Input, Options, Output, Ticket};
use crate::calls::Life;
use crate::history::Made;
use crate::{Action, Config, Event, Guard, JobId, Outcome, QuestionId};

/// Any app may have a tool that undoes, and a model may speak before it calls.
const UNDO_WINDOW: Duration = Duration::from_secs(2);

/// The guard of one conversation, over all its connections.
pub struct Conversation {
    guard: Guard<Receipt>,
    context: Context,
    link: Link,
    /// Only with [`Link::Events`].
    cascade: Option<Cascade>,
    jobs: Vec<(JobId, Ticket)>,
    /// Those that hear the user now.
    detectors: Vec<Detector>,
    playback_is_held: bool,
    shadow: Shadow,
}

enum Link {
    /// The host reports events.
    Events,
    /// A connection has opened, and has had no frame.
    Opening,
    Frames(Box<dyn Wire + Send + Sync>),
}

impl Conversation {
    /// One that reads the user with [`English`](crate::English).
    pub fn new(config: Config) -> Self {
        Self::around(config, Guard::new)
    }

    /// One that has its host read the user, in answer to [`Output::Classify`].
    pub fn with_own_classifier(config: Config) -> Self {
        Self::around(config, Guard::with_slow_classifier)
    }

    fn around(mut config: Config, guard: fn(Config) -> Guard<Receipt>) -> Self {
        config.withhold = true;
        config.undo_window = UNDO_WINDOW;
        Self {
            guard: guard(config),
            context: Context::default(),
            link: Link::Events,
            cascade: None,
            jobs: Vec::new(),
            detectors: Vec::new(),
            playback_is_held: false,
            shadow: Shadow::default(),
        }
    }

    /// It holds and changes nothing, and gives an [`Output::Log`] for what it would have done.
    pub fn observing(mut self) -> Self {
        self.context.observes = true;
        self
    }

    /// Takes one input, and returns what to do, in order. `now` counts from any fixed moment.
    #[must_use]
    pub fn handle(&mut self, now: Duration, input: Input) -> Vec<Output> {
        self.context.now = self.context.now.max(now);
        self.follow_the_cascade(&input);
        self.take_in(input);
        // What the wire does may give the guard more to hear, as when it connects.
        loop {
            self.settle();
            self.with_wire(|wire, context| wire.advance(context));
            if self.context.heard.is_empty() {
                break;
            }
        }
        if let Some(text) = self
            .cascade
            .as_mut()
            .and_then(|it| it.reminder(self.context.now))
        {
            self.context.outputs.push(Output::Note { text });
        }
        std::mem::take(&mut self.context.outputs)
    }

    /// When to send [`Input::Tick`] if nothing else happens.
    pub fn deadline(&self) -> Option<Duration> {
        let wires = match &self.link {
            Link::Frames(wire) => wire.deadline(self.context.now),
            Link::Events | Link::Opening => None,
        };
        let all = [
            self.guard.deadline(),
            self.guard.apps_calls.deadline(),
            wires,
            self.cascade.as_ref().and_then(Cascade::deadline),
        ];
        all.into_iter().flatten().min()
    }

    /// Whether every job has ended, every live call has its answer, and nothing is left to tell.
    pub fn is_idle(&self) -> bool {
        self.guard.is_idle()
    }

    fn take_in(&mut self, input: Input) {
        let event = match input {
            Input::Open { options } => return self.open(options),
            Input::Mark { name } => return self.mark(name),
            Input::FromServer { frame } => return self.on_server_frame(frame),
            Input::FromApp { frame } => return self.on_app_frame(frame),
            Input::ForgetSpeech => return self.with_wire(|wire, it| wire.forget_speech(it)),
            Input::Closed => return self.close(),
            Input::Link => return self.link_by_events(),
            Input::Cascade => {
                self.guard.leave_telling_to_the_app();
                self.guard.hears_late = true;
                self.cascade.get_or_insert_default();
                self.link_by_events();
                // It may follow a model whose socket has closed.
                Event::Connected { resumed: false }
            }
            Input::Request { .. } | Input::Requested { .. } | Input::ReplyFailed => return,
            Input::Finish => return self.give_up(),

            Input::Call {
                call,
                id,
                request,
                behavior,
                model,
            } => return self.on_call(call, id, *request, behavior, &model),
            Input::Abandoned { call } => return self.on_abandoned(call),
            Input::Prepared { call } => match self.job_of(call) {
                Some(job) => Event::Prepared(job),
                None => return,
            },
            Input::Returned {
                call,
                tool,
                result,
                went_ahead,
            } => return self.on_end(call, End::returned(call, &tool, result, went_ahead)),
            Input::Raised {
                call,
                names,
                message,
                may_have_committed,
            } => return self.on_end(call, End::raised(&names, message, may_have_committed)),
            Input::Undone { request } => return self.on_undone(&request),
            Input::Classified { question, intent } => {
                Event::Classified(QuestionId(question), intent)
            }

            Input::Cancelled { id } => return self.context.hear(Heard::Cancelled(id)),
            Input::SpeechStarted => return self.context.hear(Heard::Voice(Detector::Host)),
            Input::SpeechEnded => return self.context.hear(Heard::Silence(Detector::Host)),
            Input::Transcript { text } => Event::Transcript(text),
            Input::Typed { text } => Event::Typed(text),
            Input::Interrupted => Event::Interrupted,
            Input::ModelSpoke { text } => text.map_or(Event::ModelSpoke, Event::ModelSaid),
            Input::GenerationComplete => Event::GenerationComplete,
            Input::TurnComplete => Event::TurnComplete,
            Input::Disconnected => Event::Disconnected,
            Input::Connected { resumed } => Event::Connected { resumed },
            Input::Tick => Event::Tick,
        };
        self.context.report(event);
    }

    fn follow_the_cascade(&mut self, input: &Input) {
        let (Some(cascade), now) = (&mut self.cascade, self.context.now) else {
            return;
        };
        match input {
            Input::Request { number } => cascade.on_request(*number, self.guard.made_now(now)),
            Input::Requested { number, id } => cascade.on_requested(*number, id.clone()),
            Input::ReplyFailed => cascade.on_failure(now),
            Input::SpeechStarted => cascade.on_users_voice(now, true),
            Input::SpeechEnded => cascade.on_users_voice(now, false),
            Input::ModelSpoke { .. } => cascade.on_models_voice(now, true),
            Input::TurnComplete => cascade.on_models_voice(now, false),
            Input::Open { .. } | Input::Finish => self.cascade = None,
            _ => {}
        }
    }

    // Connections and frames.

    fn with_wire(&mut self, act: impl FnOnce(&mut dyn Wire, &mut Context)) {
        if let Link::Frames(wire) = &mut self.link {
            act(wire.as_mut(), &mut self.context);
        }
    }

    fn open(&mut self, options: Options) {
        self.close();
        // What the last connection had to give is of no use on this one.
        let outputs = &mut self.context.outputs;
        outputs.retain(|output| !matches!(output, Output::ToApp { .. }));
        self.guard.hears_late = options.hears_late;
        self.context.options = options;
        self.link = Link::Opening;
    }

    fn mark(&mut self, name: String) {
        let marked = &mut self.context.options.marked;
        if !marked.contains(&name) {
            marked.push(name);
        }
    }

    fn close(&mut self) {
        self.with_wire(|wire, context| wire.forget_speech(context));
        match std::mem::replace(&mut self.link, Link::Opening) {
            Link::Frames(wire) if !wire.can_resume() => self.give_up(),
            _ => self.context.report(Event::Disconnected),
        }
    }

    fn give_up(&mut self) {
        self.detectors.clear();
        self.context.exchanges.end_session();
        self.drive(Guard::give_up);
    }

    fn link_by_events(&mut self) {
        self.link = Link::Events;
        if self.playback_is_held {
            self.context.outputs.push(Output::HoldPlayback);
        }
    }

    /// `Err` gives back what is no frame of a provider's.
    fn read(&mut self, text: String) -> Result<Frame, String> {
        let frame = Frame::parse(text)?;
        if matches!(self.link, Link::Opening) {
            self.link = Link::Frames(wire::for_first(&frame, self.context.now));
            if self.playback_is_held {
                self.with_wire(|wire, _| wire.hold());
            }
        }
        Ok(frame)
    }

    fn on_server_frame(&mut self, text: String) {
        let changes_nothing = self.context.observes && !self.context.options.runs_tools;
        let unchanged = changes_nothing.then(|| text.clone());
        let mut frame = match self.read(text) {
            Ok(frame) => frame,
            Err(frame) => return self.context.outputs.push(Output::ToApp { frame }),
        };
        self.with_wire(|wire, context| wire.hear(&mut frame, context));
        // What the guard makes of a frame decides whether it may play.
        self.settle();
        match unchanged {
            Some(frame) => self.context.outputs.push(Output::ToApp { frame }),
            None => self.with_wire(|wire, context| wire.pass_on(frame, context)),
        }
    }

    fn on_app_frame(&mut self, text: String) {
        match self.read(text) {
            Ok(frame) => self.with_wire(|wire, context| wire.send(frame, context)),
            Err(frame) => self.context.outputs.push(Output::ToServer { frame }),
        }
        // A response may have been all that a note was waiting for.
        if self.guard.apps_calls.block_the_turn || self.guard.apps_calls.expected.is_some() {
            self.context.report(Event::Tick);
        }
    }

    // What was heard.

    fn settle(&mut self) {
        while let Some(heard) = self.context.heard.pop_front() {
            match heard {
                Heard::Event(event) => self.feed(event),
                Heard::Call(call) => self.on_arrival(call),
                Heard::Cancelled(id) => self.on_cancelled(&id),
                Heard::Voice(detector) => {
                    self.detectors.retain(|own| *own != detector);
                    self.detectors.push(detector);
                    self.feed(Event::SpeechStarted);
                }
                // The user's voice has ended once no detector hears it.
                Heard::Silence(detector) => {
                    self.detectors.retain(|own| *own != detector);
                    if self.detectors.is_empty() {
                        self.feed(Event::SpeechEnded);
                    }
                }
                Heard::NoteLanded => self.guard.note_landed(),
            }
        }
    }

    fn feed(&mut self, event: Event<Receipt>) {
        let exchanges = &mut self.context.exchanges;
        match event {
            Event::Interrupted => exchanges.end_turn(Life::Dropped),
            Event::TurnComplete => exchanges.end_turn(Life::Live),
            Event::Disconnected => {
                exchanges.end_turn(Life::Live);
                self.detectors.clear();
            }
            Event::Connected { resumed: false } => exchanges.end_session(),
            _ => {}
        }
        self.drive(|guard, now| guard.handle(now, event));
    }

    fn drive(&mut self, act: impl FnOnce(&mut Guard<Receipt>, Duration) -> Vec<Action<Receipt>>) {
        let Context { now, options, .. } = &self.context;
        let exchanges = &self.context.exchanges;
        self.guard.apps_calls = exchanges.in_the_apps_hands(*now, &options.marked);
        for action in act(&mut self.guard, *now) {
            if self.context.observes {
                self.observe(action);
            } else {
                self.carry_out(action);
            }
        }
    }

    // Calls.

    fn on_arrival(&mut self, call: Arrival) {
        if call.is_taken {
            self.context.outputs.push(Output::Run {
                id: call.id.clone(),
                name: call.name.clone(),
                args: call.args.clone(),
            });
        }
        let made = self.guard.call_made(self.context.now);
        self.context.exchanges.add(call, made);
    }

    fn on_cancelled(&mut self, id: &str) {
        let Some(exchange) = self.context.exchanges.with_id(id) else {
            return;
        };
        exchange.call.life = Life::Dropped;
        let call = exchange.claimed_by.map(|call| call.to_string());
        self.feed(call.map_or(Event::Tick, Event::Cancelled));
    }

    fn on_call(
        &mut self,
        call: Ticket,
        id: Option<String>,
        mut asked: Asked,
        behavior: Behavior,
        model: &str,
    ) {
        let (made, life) = match self.link {
            Link::Events if let Some(cascade) = &mut self.cascade => {
                let (subject, made) = (
                    asked.request().subject(),
                    self.guard.call_made(self.context.now),
                );
                (
                    cascade.on_call(call, id.as_deref(), subject, made),
                    Life::Live,
                )
            }
            Link::Events => self.enter(call, id, behavior.blocks(model)),
            _ => self.claim(call, id.as_deref(), &mut asked),
        };
        let request = asked.request();
        if self.context.observes {
            self.shadow.called(call, request.subject());
        }
        self.drive(|guard, now| guard.handle_call(now, call.to_string(), &request, made, life));
    }

    /// Takes note of a call that the host reports, so that its id can be cancelled.
    fn enter(&mut self, call: Ticket, id: Option<String>, blocks: bool) -> (Made, Life) {
        let made = self.guard.call_made(self.context.now);
        let life = if blocks { Life::InOpenTurn } else { Life::Live };
        if let Some(id) = id {
            let arrival = Arrival {
                id,
                name: String::new(),
                args: Default::default(),
                life,
                is_taken: false,
            };
            self.context.exchanges.add(arrival, made).claimed_by = Some(call);
        }
        (made, life)
    }

    fn claim(&mut self, call: Ticket, id: Option<&str>, asked: &mut Asked) -> (Made, Life) {
        // An answer of the guard's would take the place of the unmarked tool's that made this call.
        let may_claim = id.is_some() || self.context.options.answers == Answers::App;
        let exchange = self.context.exchanges.unclaimed(id, asked);
        let Some(exchange) = exchange.filter(|_| may_claim) else {
            return (self.guard.made_now(self.context.now), Life::Own);
        };
        exchange.claimed_by = Some(call);
        asked.as_the_model_made_it(&exchange.call.args);
        asked.tool.clone_from(&exchange.call.name);
        exchange.request = Some(asked.request());
        (exchange.made, exchange.call.life)
    }

    fn on_abandoned(&mut self, call: Ticket) {
        let Some(exchange) = self.context.exchanges.claimed_by(call) else {
            return;
        };
        exchange.is_abandoned = true;
        if exchange.is_due() && !self.context.observes {
            self.with_wire(|wire, context| wire.respond(call, context));
        }
    }

    fn on_undone(&mut self, asked: &Asked) {
        for key in self.guard.keys_on_any_receiver(&asked.request()) {
            self.context.report(Event::Undone(key));
        }
    }

    // Jobs.

    fn job_of(&self, call: Ticket) -> Option<JobId> {
        Some(self.jobs.iter().find(|(_, own)| *own == call)?.0)
    }

    fn call_of(&self, job: JobId) -> Option<Ticket> {
        Some(self.jobs.iter().find(|(own, _)| *own == job)?.1)
    }

    fn on_end(&mut self, call: Ticket, end: End) {
        if !self.context.observes {
            return self.end_job(call, end);
        }
        let (response, _) = answer::response(&end.outcome());
        if let Some(exchange) = self.context.exchanges.claimed_by(call)
            && exchange.call.is_taken
        {
            exchange.answer = Some(response);
            self.with_wire(|wire, context| wire.respond(call, context));
        }
        if let Some(end) = self.shadow.ended(call, end) {
            self.end_job(call, end);
        }
    }

    fn end_job(&mut self, call: Ticket, end: End) {
        if let Some(job) = self.job_of(call) {
            self.jobs.retain(|(own, _)| *own != job);
            let events = end.events(job).into_iter().map(Heard::Event);
            self.context.heard.extend(events);
        }
    }

    // What the engine asks for.

    fn carry_out(&mut self, action: Action<Receipt>) {
        let output = match action {
            Action::Prepare { job, call } => {
                let call = ticket(&call);
                self.jobs.push((job, call));
                Some(Output::Prepare { call })
            }
            Action::Commit(job) => self.call_of(job).map(|call| Output::Commit { call }),
            Action::Abort(job) => {
                let call = self.call_of(job);
                self.jobs.retain(|(own, _)| *own != job);
                call.map(|call| Output::Abort { call })
            }
            Action::Respond { call, outcome } => return self.answer(&call, &outcome, true),
            Action::Withhold { call, outcome } => return self.answer(&call, &outcome, false),
            Action::Classify {
                question: QuestionId(question),
                utterance,
                subject,
            } => Some(Output::Classify {
                question,
                utterance,
                subject,
            }),
            Action::Note(note) if matches!(self.link, Link::Events) => Some(Output::Note {
                text: note.to_string(),
            }),
            Action::Note(note) => {
                return self.with_wire(|wire, it| wire.note(note.to_string(), it));
            }
            Action::HoldPlayback => {
                self.playback_is_held = true;
                self.with_wire(|wire, _| wire.hold());
                Some(Output::HoldPlayback)
            }
            Action::DropPlayback => {
                self.context.outputs.push(Output::DropPlayback);
                return self.with_wire(|wire, context| wire.drop_speech(context));
            }
            Action::ResumePlayback => {
                self.playback_is_held = false;
                self.context.outputs.push(Output::ResumePlayback);
                return self.with_wire(|wire, context| wire.resume(context));
            }
        };
        self.context.outputs.extend(output);
    }

    fn answer(&mut self, call: &str, outcome: &Outcome<Receipt>, live: bool) {
        let call = ticket(call);
        let (response, result_of) = answer::response(outcome);
        if let Some(cascade) = &mut self.cascade {
            cascade.on_answer(self.context.now, call, &answer::with_words(&response));
        }
        if let Some(exchange) = self.context.exchanges.claimed_by(call) {
            let may_have_been_lost = exchange.answer.replace(response.clone()).is_some();
            let may_run_again = |request| self.guard.may_run_again(request);
            exchange.speaks_for_repeats = outcome.status().was_kept_back()
                || !exchange.request.as_ref().is_some_and(may_run_again);
            let is_ours = exchange.call.is_taken || self.context.options.answers == Answers::Guard;
            if !live {
                exchange.call.life = Life::Dropped;
            } else if is_ours || exchange.is_abandoned || may_have_been_lost {
                self.with_wire(|wire, context| wire.respond(call, context));
            }
        }
        self.context.outputs.push(Output::Answer {
            call,
            live,
            response,
            result_of,
        });
    }

    fn observe(&mut self, action: Action<Receipt>) {
        match action {
            Action::Prepare { job, call } => {
                self.jobs.push((job, ticket(&call)));
                self.context.report(Event::Prepared(job));
            }
            Action::Commit(job) => {
                if let Some(call) = self.call_of(job)
                    && let Some(end) = self.shadow.released(call)
                {
                    self.end_job(call, end);
                }
            }
            Action::Abort(job) => self.jobs.retain(|(own, _)| *own != job),
            Action::Respond { call, outcome } | Action::Withhold { call, outcome } => {
                if let Some(line) = self.shadow.answered(ticket(&call), &outcome) {
                    self.context.log(line);
                }
            }
            Action::Note(note) => self
                .context
                .log(format!("would have told the model: {note}")),
            Action::Classify { .. } => self.carry_out(action),
            Action::HoldPlayback | Action::DropPlayback | Action::ResumePlayback => {}
        }
    }
}

/// The engine knows each call by its ticket.
fn ticket(call: &str) -> Ticket {
    call.parse().unwrap_or_default()
}
