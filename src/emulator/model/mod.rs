//! The emulated model: messages and `now` in, frames and the next deadline out. No I/O.
//!
//! What reaches it ([`input`]) waits until nobody is speaking, or until it is [`asked`], and then
//! draws one [`turn`]. All else that takes time is on its [`agenda`].

mod agenda;
mod asked;
mod calls;
mod disturb;
mod input;
mod turn;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::hearing::Hearing;
use super::mind::{Input, Line, Mind};
use super::phrases::PhraseBook;
use super::profile::{Delay, Dice};
use super::wording::Cut;
use crate::clock::soonest;
use crate::conversation::{Activity, ClientMessage, Feature, Refusal, Rules, ServerMessage, Setup};
use crate::scenario::faults::{Faults, Outage};
use agenda::{Agenda, Task};
use turn::Turn;

const MOST_WAITING: usize = 256;
const LETTERS_A_TOKEN: usize = 4;
const TOKENS_A_TOOL: usize = 60;

#[derive(Debug)]
pub(super) enum Output {
    Frame(Vec<ServerMessage>),
    Warning(String),
    /// It has recognised some speech.
    KnewALine,
    /// An outage has struck.
    Outage,
    End(Ending),
}

/// How a connection ends.
#[derive(Debug)]
pub(super) enum Ending {
    /// The client has gone.
    Close,
    Refuse(Refusal),
    /// Hang up with no close frame.
    Drop,
    /// Neither read nor write again.
    Mute,
}

/// What a connection's model is made of, besides the client's setup.
pub(super) struct Parts {
    pub(super) mind: Mind,
    pub(super) handle: String,
    pub(super) rules: Rules,
    pub(super) faults: Faults,
    pub(super) book: Arc<PhraseBook>,
    pub(super) dice: Dice,
}

pub(super) struct Model {
    setup: Setup,
    rules: Rules,
    faults: Faults,
    book: Arc<PhraseBook>,
    dice: Dice,
    pub(super) mind: Mind,
    hearing: Hearing,
    agenda: Agenda,
    pub(super) out: VecDeque<Output>,
    is_set_up: bool,
    was_struck: bool,
    /// The next input that comes while a call is pending ends the connection.
    closes_on_input: bool,
    user_is_speaking: bool,

    inputs: Vec<Input>,
    /// A turn is owed, where the model waits to be asked.
    is_asked: bool,
    /// When the latest of them came. A reply's delay counts from there.
    prompted_at: Duration,
    /// Content that asked for no reply. An empty frame may ask for one later.
    draft: String,
    /// A transcript that waits to go out with its call.
    withheld_transcript: Option<ServerMessage>,

    turn: Turn,
    /// The calls that this turn waits for, and that an interruption of it would drop.
    blocking_calls: Vec<String>,
    /// The id of the call whose arguments are on their way.
    begun_call: Option<String>,
    turn_tokens: u64,
    last_turn_ended_at: Option<Duration>,
    /// Calls whose cancellation goes out with the coming `interrupted`.
    cancelled_calls: Vec<String>,
    cut: Option<Cut>,
    /// What it will say again once this turn is over.
    encore: Option<Line>,
}

impl Model {
    pub(super) fn new(now: Duration, setup: Setup, parts: Parts) -> Self {
        let Parts {
            mut mind,
            handle,
            rules,
            faults,
            book,
            mut dice,
        } = parts;
        let setup_tokens = setup.prompt.len() / LETTERS_A_TOKEN + TOKENS_A_TOOL * setup.tools.len();
        mind.tokens = mind.tokens.max(setup_tokens as u64);
        let mut agenda = Agenda::default();
        agenda.add(
            now + dice.delay(Delay::Setup) + faults.slow_setup.unwrap_or_default().duration(),
            Task::CompleteSetup { handle },
        );
        Self {
            setup,
            rules,
            faults,
            book,
            dice,
            mind,
            hearing: Hearing::new(),
            agenda,
            out: VecDeque::new(),
            is_set_up: false,
            was_struck: false,
            closes_on_input: false,
            user_is_speaking: false,
            inputs: Vec::new(),
            is_asked: false,
            prompted_at: now,
            draft: String::new(),
            withheld_transcript: None,
            turn: Turn::Idle,
            blocking_calls: Vec::new(),
            begun_call: None,
            turn_tokens: 0,
            last_turn_ended_at: None,
            cancelled_calls: Vec::new(),
            cut: None,
            encore: None,
        }
    }

    pub(super) fn handle(&mut self, now: Duration, message: ClientMessage) {
        if let Some(refusal) = self.reason_to_close_on(&message) {
            return self.refuse(refusal);
        }
        match message {
            ClientMessage::Setup(setup) if self.rules.has(Feature::SetupUpdates) => {
                self.setup = *setup
            }
            ClientMessage::Setup(_) => self.refuse(Refusal::SecondSetup),
            ClientMessage::Audio(pcm) => self.on_audio(now, &pcm),
            ClientMessage::Activity(_) if !self.setup.manual_activity => {
                self.refuse(Refusal::ManualActivity)
            }
            ClientMessage::Activity(Activity::Start) => self.on_marked_speech(now),
            ClientMessage::Activity(Activity::End) | ClientMessage::AudioEnd => {
                self.speech_ended(now)
            }
            ClientMessage::Text(text) => self.on_text(now, text),
            ClientMessage::Content { text, complete } => self.on_content(now, text, complete),
            ClientMessage::Reply => self.ask(now),
            ClientMessage::CancelReply => {
                self.schedule(now, Delay::TypedInterrupt, Task::CancelReply)
            }
            ClientMessage::Replay(call) => self.on_replay(call),
            ClientMessage::Unheard(_) => {}
            ClientMessage::Responses(all) => {
                for response in &all {
                    self.on_response(now, response);
                }
            }
        }
        if self.inputs.len() + self.agenda.len() > MOST_WAITING {
            self.refuse(Refusal::TooManyMessages);
        }
        self.advance(now);
    }

    fn reason_to_close_on(&self, message: &ClientMessage) -> Option<Refusal> {
        match message {
            ClientMessage::Responses(all) => {
                let is_refused = all
                    .iter()
                    .any(|each| self.mind.refused_ids.contains(&each.id));
                is_refused.then_some(Refusal::UnknownCall)
            }
            _ if self.closes_on_input && !self.mind.pending_ids().is_empty() => {
                Some(Refusal::InputDuringCall)
            }
            _ => None,
        }
    }

    /// Whether it has completed a turn on this connection, and met no outage there.
    pub(super) fn has_conversed_unharmed(&self) -> bool {
        self.last_turn_ended_at.is_some() && !self.was_struck
    }

    pub(super) fn is_speaking(&self) -> bool {
        self.turn.is_audible()
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        soonest([
            self.agenda.deadline(),
            self.turn_deadline(),
            self.hearing.deadline(),
        ])
    }

    /// Does all that is due.
    pub(super) fn advance(&mut self, now: Duration) {
        self.plan_turn(now);
        while let Some(due) = self.deadline()
            && due <= now
        {
            if let Some(task) = self.agenda.take(due) {
                self.run(now, task);
            } else if self.turn_deadline() == Some(due) {
                self.continue_turn(now);
            } else {
                self.fell_silent(now);
            }
            self.plan_turn(now);
        }
    }

    fn run(&mut self, now: Duration, task: Task) {
        match task {
            Task::CompleteSetup { handle } => {
                self.is_set_up = true;
                self.send(ServerMessage::SetupComplete);
                if self.rules.has(Feature::Resumption) {
                    let update = ServerMessage::Resumption(Some(handle));
                    self.schedule(now, Delay::ResumptionHandle, Task::Send(update));
                }
            }
            Task::Send(message) => self.send(message),
            Task::SpeechBegan => self.speech_began(now),
            Task::Interrupt => self.interrupt(now),
            Task::CancelReply => self.cut_in(now),
            Task::NoiseEnded => self.noise_ended(now),
            Task::ReadNote { text, sent_at } => {
                self.on_note(now, &text);
                self.prompted_at = sent_at;
            }
            Task::CancelAndReissue(ids) => self.cancel_and_reissue(now, ids),
            Task::Outage(outage) => self.strike(now, outage),
            Task::Disturb(kind) => self.disturb(now, kind),
            Task::Expire => self.refuse(Refusal::TimeIsUp),
        }
    }

    fn strike(&mut self, now: Duration, outage: Outage) {
        self.was_struck = true;
        self.out.push_back(Output::Outage);
        match outage {
            Outage::Drop => self.out.push_back(Output::End(Ending::Drop)),
            Outage::Silence => self.out.push_back(Output::End(Ending::Mute)),
            Outage::GoAway => {
                let left = self.dice.delay(Delay::GoAway);
                let time_left = Some(format!("{}s", left.as_secs_f64()));
                self.send(ServerMessage::GoAway { time_left });
                self.agenda.add(now + left, Task::Expire);
            }
        }
    }

    fn schedule(&mut self, from: Duration, delay: Delay, task: Task) {
        self.agenda.add(from + self.dice.delay(delay), task);
    }

    fn send(&mut self, message: ServerMessage) {
        self.send_frame(vec![message]);
    }

    fn send_frame(&mut self, messages: Vec<ServerMessage>) {
        self.out.push_back(Output::Frame(messages));
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.out.push_back(Output::End(Ending::Refuse(refusal)));
    }
}
