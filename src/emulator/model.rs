//! The emulated model's turns: messages and `now` in, frames and the next deadline out. No I/O.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::hearing::{Hearing, Patience};
use super::meaning::{self, Act, Request};
use super::mind::{Input, Line, Mind, Move};
use super::phrases::PhraseBook;
use super::profile::{Delay, Dice, Odds};
use super::speech::{self, Cut, Speech};
use crate::claim::{self, Says};
use crate::clock::{ms, soonest};
use crate::gemini::client::{ClientMessage, Response, Setup};
use crate::gemini::server::{Call, ServerMessage as Message, Usage};
use crate::gemini::{Activity, Behavior, Pcm, Scheduling};
use crate::scenario::faults::{Faults, Order, Outage};

/// The server's default for the silence that ends a turn.
const SILENCE: Duration = ms(800);
const MOST_WAITING: usize = 256;
const AUDIO_TOKENS_A_SECOND: f64 = 25.0;
const INVALID: u16 = 1007;

#[derive(Debug)]
pub(super) enum Output {
    Frame(Vec<Message>),
    Close(u16, String),
    /// Hang up with no close frame.
    Drop,
    /// Neither read nor write again.
    Mute,
    Warning(String),
}

enum Task {
    Ready(String),
    Send(Message),
    SpeechBegan,
    /// Typed text has reached the open turn.
    Interrupt,
    /// A note, and when it was sent.
    Note(String, Duration),
    /// Cancel these calls, and make them again.
    Recall(Vec<String>),
    Outage(Outage),
    Expire,
}

enum Turn {
    Idle,
    Thinking {
        at: Duration,
        next: Move,
        inputs: Vec<Input>,
    },
    /// With the calls to make once the words are out.
    Speaking(Speech, Vec<Request>),
    /// All is sent, and `turnComplete` waits for the audio to have played.
    Playing {
        until: Duration,
    },
    /// A blocking call waits for its response.
    Blocked,
    /// Only `turnComplete` is left, and nothing can interrupt it.
    Closing {
        at: Duration,
        generated: bool,
    },
}

pub(super) struct Model {
    setup: Setup,
    faults: Faults,
    book: Arc<PhraseBook>,
    dice: Dice,
    pub(super) mind: Mind,
    hearing: Hearing,
    ready: bool,
    user_speaking: bool,
    turn: Turn,
    /// The calls that an interruption of this turn would drop.
    turn_calls: Vec<String>,
    /// Tokens of this turn's reply.
    produced: u64,
    inputs: Vec<Input>,
    /// When the latest of them came. A reply's delay counts from there.
    prompted_at: Duration,
    /// When the last turn that a response had to wait for ended.
    freed_at: Duration,
    cut: Option<Cut>,
    /// Content that asked for no reply. An empty frame may ask for one later.
    draft: String,
    /// A transcript that waits to go out with its call.
    withheld: Option<Message>,
    agenda: Vec<(Duration, Task)>,
    pub(super) out: VecDeque<Output>,
}

impl Model {
    pub(super) fn new(
        now: Duration,
        setup: Setup,
        mut mind: Mind,
        handle: String,
        faults: Faults,
        book: Arc<PhraseBook>,
        mut dice: Dice,
    ) -> Self {
        mind.tokens = mind.tokens.max((setup.prompt.len() / 4 + 60 * setup.tools.len()) as u64);
        let agenda = vec![(now + dice.delay(Delay::Setup), Task::Ready(handle))];
        Self {
            setup,
            faults,
            book,
            dice,
            mind,
            agenda,
            hearing: Hearing::new(),
            ready: false,
            user_speaking: false,
            turn: Turn::Idle,
            turn_calls: Vec::new(),
            produced: 0,
            inputs: Vec::new(),
            prompted_at: now,
            freed_at: now,
            cut: None,
            draft: String::new(),
            withheld: None,
            out: VecDeque::new(),
        }
    }

    pub(super) fn handle(&mut self, now: Duration, message: ClientMessage) {
        match message {
            ClientMessage::Setup(_) => {
                self.out.push_back(Output::Close(INVALID, "Request contains an invalid argument.".into()))
            }
            ClientMessage::Audio(pcm) => self.on_audio(now, &pcm),
            ClientMessage::Activity(_) if !self.setup.manual_activity => {
                let why = "Explicit activity control is not supported when automatic activity detection is enabled.";
                self.out.push_back(Output::Close(INVALID, why.into()));
            }
            ClientMessage::Activity(Activity::Start) => {
                self.hearing.open(Patience { silence: Duration::MAX, wait: Duration::MAX });
                self.speech_began(now);
            }
            ClientMessage::AudioEnd | ClientMessage::Activity(Activity::End) => self.speech_ended(now),
            ClientMessage::Content { complete, .. } if self.setup.history_first => {
                self.setup.history_first = !complete
            }
            ClientMessage::Content { text, complete: false } => {
                self.read_note(&text);
                self.draft = text;
            }
            ClientMessage::Content { text, .. } if text.is_empty() => {
                let draft = std::mem::take(&mut self.draft);
                self.on_text(now, draft);
            }
            ClientMessage::Text(text) | ClientMessage::Content { text, .. } => self.on_text(now, text),
            ClientMessage::Responses(all) => all.iter().for_each(|response| self.on_response(now, response)),
        }
        if self.inputs.len() + self.agenda.len() > MOST_WAITING {
            self.out.push_back(Output::Close(1008, "Too many messages are waiting for a reply.".into()));
        }
        self.advance(now);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        soonest([self.agenda.iter().map(|(at, _)| *at).min(), self.turn_deadline(), self.hearing.deadline()])
    }

    fn turn_deadline(&self) -> Option<Duration> {
        // A turn that input has already reached ends by being interrupted.
        let doomed = self.agenda.iter().any(|(_, task)| matches!(task, Task::Interrupt));
        match &self.turn {
            Turn::Idle | Turn::Blocked => None,
            Turn::Playing { until } => Some(*until).filter(|_| !doomed),
            Turn::Thinking { at, .. } | Turn::Closing { at, .. } => Some(*at),
            Turn::Speaking(speech, _) => speech.next_at(),
        }
    }

    /// Does all that is due.
    pub(super) fn advance(&mut self, now: Duration) {
        loop {
            self.consider(now);
            let Some(due) = self.deadline().filter(|due| *due <= now) else { return };
            match self.agenda.iter().position(|(at, _)| *at == due) {
                Some(at) => {
                    let (_, task) = self.agenda.remove(at);
                    self.run(now, task);
                }
                None if self.turn_deadline() == Some(due) => self.continue_turn(now),
                None => self.speech_ended(now),
            }
        }
    }

    fn send(&mut self, message: Message) {
        self.out.push_back(Output::Frame(vec![message]));
    }

    fn after(&mut self, from: Duration, delay: Delay, task: Task) {
        self.agenda.push((from + self.dice.delay(delay), task));
    }

    fn run(&mut self, now: Duration, task: Task) {
        match task {
            Task::Ready(handle) => {
                self.ready = true;
                self.send(Message::SetupComplete);
                self.after(now, Delay::ResumptionHandle, Task::Send(Message::Resumption(Some(handle))));
            }
            Task::Send(message) => self.send(message),
            Task::SpeechBegan => self.speech_began(now),
            Task::Interrupt => self.interrupt(now),
            Task::Note(text, sent_at) => {
                self.on_note(now, &text);
                self.prompted_at = sent_at;
            }
            Task::Recall(ids) => {
                let again: Vec<Request> =
                    ids.iter().filter_map(|id| Some(self.mind.matter_of(id)?.request.clone())).collect();
                if !again.is_empty() && matches!(self.turn, Turn::Idle | Turn::Blocked) {
                    self.mind.lose(&ids);
                    self.send(Message::Cancellation(ids));
                    self.turn = Turn::Thinking {
                        at: now + self.dice.delay(Delay::TypedReissue),
                        next: Move::Call(again),
                        inputs: Vec::new(),
                    };
                }
            }
            Task::Outage(Outage::Drop) => self.out.push_back(Output::Drop),
            Task::Outage(Outage::Silence) => self.out.push_back(Output::Mute),
            Task::Outage(Outage::GoAway) => {
                let left = self.dice.delay(Delay::GoAway);
                self.send(Message::GoAway { time_left: Some(format!("{}s", left.as_secs_f64())) });
                self.agenda.push((now + left, Task::Expire));
            }
            Task::Expire => self.out.push_back(Output::Close(
                1008,
                "The client did not close the connection after the GoAway signal.".into(),
            )),
        }
    }

    fn on_audio(&mut self, now: Duration, pcm: &Pcm) {
        let Some(samples) = pcm.samples() else {
            return self.out.push_back(Output::Close(
                INVALID,
                "Invalid value at 'realtime_input.audio.data': not base64.".into(),
            ));
        };
        self.hearing.feed(samples, pcm.rate);
        loop {
            let onset = self.hearing.listen(now);
            if onset && !self.setup.manual_activity {
                let silence = self.setup.vad.silence.map_or(SILENCE, |span| span.duration());
                let wait = (self.dice.delay(Delay::SpeechEnd) + silence).saturating_sub(SILENCE);
                let began = self.hearing.open(Patience { silence, wait });
                self.after(began, Delay::SpeechOnset, Task::SpeechBegan);
            } else if self.hearing.is_over(Duration::ZERO) {
                self.speech_ended(now);
            } else if !onset {
                return;
            }
        }
    }

    fn report(&mut self, kind: Activity) {
        if !self.faults.no_voice_activity {
            let audio_offset = Some(format!("{:.3}s", self.hearing.offset().as_secs_f64()));
            self.send(Message::Activity { kind, audio_offset });
        }
    }

    fn speech_began(&mut self, now: Duration) {
        (self.user_speaking, self.cut) = (true, None);
        self.report(Activity::Start);
        self.rethink();
        if self.is_open() && !self.setup.no_interruption {
            self.interrupt(now);
        }
    }

    fn speech_ended(&mut self, now: Duration) {
        if !self.hearing.is_open() {
            return;
        }
        if self.agenda.extract_if(.., |(_, task)| matches!(task, Task::SpeechBegan)).count() > 0 {
            self.speech_began(now);
        }
        let text = self.hearing.close(&self.book);
        let acts = text.as_ref().map_or_else(|| vec![Act::Unheard], |text| self.understand(text));
        let transcript = text.filter(|_| self.setup.input_transcript).map(Message::InputTranscript);
        match transcript {
            _ if self.faults.transcript_with_call.is_some() && matches!(acts[0], Act::Request(_)) => {
                self.withheld = transcript
            }
            Some(transcript) => self.send(transcript),
            None => {}
        }
        self.report(Activity::End);
        self.mind.tokens += 90;
        (self.user_speaking, self.prompted_at) = (false, now);
        self.inputs.extend(acts.into_iter().map(Input::Spoken));
    }

    fn understand(&self, text: &str) -> Vec<Act> {
        meaning::understand(
            text,
            &self.setup.tools,
            self.mind.latest().map(|matter| &matter.request),
            &self.book,
        )
    }

    fn lexicon(&self) -> claim::Lexicon {
        self.book.lexicon(self.mind.latest().map_or("", |matter| &matter.request.tool))
    }

    fn on_text(&mut self, now: Duration, text: String) {
        self.mind.tokens += text.len() as u64 / 4;
        let acts = self.understand(&text);
        if meaning::is_note(&text, &acts, &self.lexicon()) {
            return self.after(now, Delay::NoteInterrupt, Task::Note(text, now));
        }
        self.rethink();
        if self.is_open() {
            self.drop_calls();
            self.after(now, Delay::TypedInterrupt, Task::Interrupt);
        }
        (self.prompted_at, self.cut) = (now, None);
        self.inputs.extend(acts.into_iter().map(Input::Typed));
    }

    fn read_note(&mut self, text: &str) -> Vec<crate::key::Key> {
        let statements = claim::read_note(text, &self.lexicon());
        self.mind.note(&statements)
    }

    fn on_note(&mut self, now: Duration, text: &str) {
        let thinking = self.rethink();
        if let Turn::Speaking(speech, _) = &self.turn {
            self.cut = speech.cut();
        }
        if self.is_open() || (thinking && self.dice.happens(Odds::NoteInterrupts)) {
            self.interrupt(now);
        }
        let about = self.read_note(text);
        if about.is_empty() && self.mind.latest().is_some() {
            self.out.push_back(Output::Warning(format!(
                "found no status in the note \"{}\"",
                crate::text::shorten(text, 200)
            )));
        }
        let lower = text.to_lowercase();
        let closing = [("undo", Line::OfferUndo), ("ask whether", Line::AskAgain)]
            .into_iter()
            .find(|(cue, _)| lower.contains(cue));
        self.inputs.push(Input::Note { about, closing: closing.map(|(_, line)| line) });
    }

    fn on_response(&mut self, now: Duration, response: &Response) {
        let body = claim::read_response(&response.body.clone().into(), &self.book.lexicon(&response.name));
        let says = if response.will_continue { Says::InProgress } else { body };
        let Some(key) = self.mind.respond(&response.id, says, !response.will_continue) else { return };
        self.mind.tokens += 30;
        let was_blocked = matches!(self.turn, Turn::Blocked) && self.turn_calls.contains(&response.id);
        self.turn_calls.retain(|id| *id != response.id);
        if was_blocked && self.turn_calls.is_empty() {
            self.turn = Turn::Idle;
        }
        match response.scheduling {
            Scheduling::Silent if !was_blocked => return,
            Scheduling::Interrupt if matches!(self.turn, Turn::Speaking(..) | Turn::Playing { .. }) => {
                self.interrupt(now)
            }
            _ => {}
        }
        if self.inputs.iter().all(|input| matches!(input, Input::Response(_))) {
            self.prompted_at = now;
        }
        self.inputs.push(Input::Response(key));
    }

    fn is_open(&self) -> bool {
        matches!(self.turn, Turn::Speaking(..) | Turn::Playing { .. } | Turn::Blocked)
    }

    /// Gives up a reply that has not begun, so that the next covers what it would have.
    fn rethink(&mut self) -> bool {
        let Turn::Thinking { inputs, .. } = &mut self.turn else { return false };
        self.inputs.splice(..0, inputs.drain(..));
        self.turn = Turn::Idle;
        true
    }

    /// Input has reached an open turn. Its calls are dropped; the documented server says so.
    fn drop_calls(&mut self) {
        let mut ids = std::mem::take(&mut self.turn_calls);
        if self.dice.profile.cancels_calls {
            ids = self.mind.pending_ids();
            if !ids.is_empty() {
                self.send(Message::Cancellation(ids.clone()));
            }
        }
        self.mind.lose(&ids);
    }

    fn interrupt(&mut self, now: Duration) {
        self.agenda.retain(|(_, task)| !matches!(task, Task::Interrupt));
        self.drop_calls();
        self.send(Message::Interrupted);
        if let Turn::Speaking(_, unmade) = &mut self.turn {
            self.inputs.splice(..0, unmade.drain(..).map(|request| Input::Spoken(Act::Request(request))));
        }
        self.turn =
            Turn::Closing { at: now + self.dice.delay(Delay::InterruptTurnComplete), generated: true };
    }

    /// Plans the next turn, if anything waits for one and nobody is speaking.
    fn consider(&mut self, now: Duration) {
        if !self.ready || self.user_speaking || self.inputs.is_empty() || !matches!(self.turn, Turn::Idle) {
            return;
        }
        let inputs = std::mem::take(&mut self.inputs);
        let (next, delay) = self.mind.decide(&inputs, &mut self.dice);
        let at = match delay {
            Delay::ResponseReply if self.freed_at > self.prompted_at => {
                self.freed_at + self.dice.delay(Delay::WaitingReply)
            }
            delay => self.prompted_at + self.dice.delay(delay),
        };
        self.turn = Turn::Thinking { at: at.max(now), next, inputs };
    }

    fn continue_turn(&mut self, now: Duration) {
        self.turn = match std::mem::replace(&mut self.turn, Turn::Idle) {
            Turn::Thinking { next: Move::Call(requests), .. } if self.faults.speak_first => {
                self.speak(now, &[Line::Filler], requests)
            }
            Turn::Thinking { next: Move::Call(requests), .. } => match self.call(now, requests) {
                true => Turn::Blocked,
                false => {
                    Turn::Closing { at: now + self.dice.delay(Delay::CallTurnComplete), generated: false }
                }
            },
            Turn::Thinking { next: Move::Say(lines), .. } => self.speak(now, &lines, Vec::new()),
            Turn::Speaking(speech, requests) => self.speak_on(now, speech, requests),
            ended @ (Turn::Playing { .. } | Turn::Closing { .. }) => {
                if matches!(ended, Turn::Closing { generated: false, .. }) {
                    self.send(Message::GenerationComplete);
                }
                let (prompt, response) = (self.mind.tokens, std::mem::take(&mut self.produced));
                self.mind.tokens += response;
                let usage = Usage { prompt, response, total: prompt + response, details: None };
                self.out.push_back(Output::Frame(vec![
                    Message::TurnComplete { more: false },
                    Message::Usage(usage),
                ]));
                self.turn_calls.clear();
                self.freed_at = now;
                Turn::Idle
            }
            waiting @ (Turn::Idle | Turn::Blocked) => waiting,
        };
    }

    fn speak(&mut self, now: Duration, lines: &[Line], then: Vec<Request>) -> Turn {
        self.withheld.take().into_iter().for_each(|transcript| self.send(transcript));
        let text =
            speech::compose(lines, self.cut.take(), self.mind.has_several(), &self.book, &mut self.dice);
        Turn::Speaking(Speech::new(text, now, &mut self.dice), then)
    }

    fn speak_on(&mut self, now: Duration, mut speech: Speech, then: Vec<Request>) -> Turn {
        if let Some(piece) = speech.next() {
            self.produced += (piece.audio.as_secs_f64() * AUDIO_TOKENS_A_SECOND) as u64;
            self.out.push_back(Output::Frame(Vec::new()));
            let transcript = piece.text.filter(|_| self.setup.output_transcript).map(Message::Transcript);
            let audio = Message::Audio(speech::hum(speech.sent_audio() - piece.audio, piece.audio));
            self.out.push_back(Output::Frame([audio].into_iter().chain(transcript).collect()));
        }
        if speech.next_at().is_some() {
            return Turn::Speaking(speech, then);
        }
        let blocks = !then.is_empty() && self.call(now, then);
        self.send(Message::GenerationComplete);
        if blocks {
            Turn::Blocked
        } else {
            Turn::Playing { until: speech.ends_at + self.dice.delay(Delay::PlaybackTurnComplete) }
        }
    }

    /// Makes the calls, and returns whether the turn must wait for them.
    fn call(&mut self, now: Duration, requests: Vec<Request>) -> bool {
        let first = self.mind.calls_made == 0;
        let blocks = requests.iter().any(|request| {
            self.setup
                .tools
                .iter()
                .any(|tool| tool.name == request.tool && tool.behavior == Behavior::Blocking)
        });
        let mut frames: Vec<Vec<Message>> = Vec::new();
        for request in requests {
            let id = format!(
                "{}_{}{}",
                if blocks { "fc" } else { "call" },
                self.mind.calls_made + 1,
                100_000 + self.dice.chance.below(900_000)
            );
            self.mind.called(&id, &request);
            self.turn_calls.push(id.clone());
            self.produced += 15;
            let call = Call { id, name: request.tool, args: request.args };
            frames.extend(self.faults.repeat_call_id.then(|| vec![Message::CallPart(call.clone())]));
            frames.push(vec![Message::Call(call)]);
        }
        if self.faults.calls_in_one_frame {
            frames = vec![frames.concat()];
        }
        if let Some(transcript) = self.withheld.take() {
            frames.insert(
                if self.faults.transcript_with_call == Some(Order::CallFirst) { frames.len() } else { 0 },
                vec![transcript],
            );
        }
        self.out.extend(frames.into_iter().map(Output::Frame));
        if first && self.faults.cancel_and_reissue {
            self.after(now, Delay::Fault, Task::Recall(self.turn_calls.clone()));
        }
        if let Some(outage) = self.faults.outage.filter(|_| first) {
            self.after(now, Delay::Fault, Task::Outage(outage));
        }
        blocks
    }
}
