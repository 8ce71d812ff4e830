//! The emulated model: messages and `now` in, frames and the next deadline out. No I/O.

mod input;
mod turn;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::hearing::{Hearing, Patience};
use super::meaning::Request;
use super::mind::{Input, Mind, Move};
use super::phrases::PhraseBook;
use super::profile::{Delay, Dice};
use super::speech::{Cut, Speech};
use crate::clock::soonest;
use crate::conversation::Activity;
use crate::conversation::Refusal;
use crate::conversation::ServerMessage as Message;
use crate::conversation::{ClientMessage, Setup};
use crate::scenario::faults::{Faults, Outage};

const MOST_WAITING: usize = 256;

#[derive(Debug)]
pub(super) enum Output {
    Frame(Vec<Message>),
    Refuse(Refusal),
    Close,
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
    /// Calls whose cancellation goes out with the coming `interrupted`.
    cancelled: Vec<String>,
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
        mind.tokens = mind
            .tokens
            .max((setup.prompt.len() / 4 + 60 * setup.tools.len()) as u64);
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
            cancelled: Vec::new(),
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
            ClientMessage::Setup(_) => self.out.push_back(Output::Refuse(Refusal::SecondSetup)),
            ClientMessage::Audio(pcm) => self.on_audio(now, &pcm),
            ClientMessage::Activity(_) if !self.setup.manual_activity => {
                self.out.push_back(Output::Refuse(Refusal::ManualActivity));
            }
            ClientMessage::Activity(Activity::Start) => {
                self.hearing.open(Patience {
                    silence: Duration::MAX,
                    wait: Duration::MAX,
                });
                self.speech_began(now);
            }
            ClientMessage::AudioEnd | ClientMessage::Activity(Activity::End) => {
                self.speech_ended(now)
            }
            ClientMessage::Content { complete, .. } if self.setup.history_first => {
                self.setup.history_first = !complete
            }
            ClientMessage::Content {
                text,
                complete: false,
            } => {
                self.read_note(&text);
                self.draft = text;
            }
            ClientMessage::Content { text, .. } if text.is_empty() => {
                let draft = std::mem::take(&mut self.draft);
                self.on_text(now, draft);
            }
            ClientMessage::Text(text) | ClientMessage::Content { text, .. } => {
                self.on_text(now, text)
            }
            ClientMessage::Responses(all) => all
                .iter()
                .for_each(|response| self.on_response(now, response)),
        }
        if self.inputs.len() + self.agenda.len() > MOST_WAITING {
            self.out.push_back(Output::Refuse(Refusal::TooManyMessages));
        }
        self.advance(now);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        soonest([
            self.agenda.iter().map(|(at, _)| *at).min(),
            self.turn_deadline(),
            self.hearing.deadline(),
        ])
    }

    fn turn_deadline(&self) -> Option<Duration> {
        // A turn that input has already reached ends by being interrupted.
        let doomed = self
            .agenda
            .iter()
            .any(|(_, task)| matches!(task, Task::Interrupt));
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
            let Some(due) = self.deadline().filter(|due| *due <= now) else {
                return;
            };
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
                self.after(
                    now,
                    Delay::ResumptionHandle,
                    Task::Send(Message::Resumption(Some(handle))),
                );
            }
            Task::Send(message) => self.send(message),
            Task::SpeechBegan => self.speech_began(now),
            Task::Interrupt => self.interrupt(now),
            Task::Note(text, sent_at) => {
                self.on_note(now, &text);
                self.prompted_at = sent_at;
            }
            Task::Recall(ids) => {
                let again: Vec<Request> = ids
                    .iter()
                    .filter_map(|id| Some(self.mind.matter_of(id)?.request.clone()))
                    .collect();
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
                self.send(Message::GoAway {
                    time_left: Some(format!("{}s", left.as_secs_f64())),
                });
                self.agenda.push((now + left, Task::Expire));
            }
            Task::Expire => self.out.push_back(Output::Refuse(Refusal::TimeIsUp)),
        }
    }
}
