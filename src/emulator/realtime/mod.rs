//! The ear, the mind and the voice as one speech-to-speech service, which decides whose turn it is.
//! Messages and `now` go in, and frames and the next deadline come out. No I/O.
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

use std::time::Duration;

use super::ear::Ear;
use super::mind::{Cut, Input, Line};
use super::profile::{Delay, Dice};
use super::sessions::Memory;
use crate::clock::soonest;
use crate::conversation::{Activity, ClientMessage, Feature, Refusal, Rules, ServerMessage, Setup};
use crate::scenario::disturbance::{Kind, Standing};
use agenda::{Agenda, Task};
use turn::Turn;

/// The orders in which a transcript can come together with its call.
const WITH_THE_CALL: [Kind; 2] = [Kind::TranscriptFirst, Kind::CallFirst];
const MOST_WAITING: usize = 256;
/// A line that comes so soon after a call was sent before it.
const CROSSING: Duration = Duration::from_millis(50);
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

/// What waits for the model's next turn.
#[derive(Default)]
struct Waiting {
    inputs: Vec<Input>,
    /// From before the session was resumed. These start no turn, and join the next.
    resumed: Vec<Input>,
    /// A turn is owed, where the model waits to be asked.
    is_asked: bool,
    /// When the latest input came. A reply's delay counts from there.
    prompted_at: Duration,
    /// Content that asked for no reply. An empty frame may ask for one later.
    draft: String,
}

/// The ids of the calls that the turn has a hand in.
#[derive(Default)]
struct Calls {
    /// It waits for these, and an interruption would drop them.
    blocking: Vec<String>,
    /// Its arguments are on their way.
    begun: Option<String>,
    /// Their cancellation goes out with the coming `interrupted`.
    cancelled: Vec<String>,
    last_at: Option<Duration>,
}

pub(super) struct Realtime {
    setup: Setup,
    rules: Rules,
    standing: Standing,
    dice: Dice,
    ear: Ear,
    /// It has the mind and the voice.
    pub(super) memory: Memory,
    agenda: Agenda,
    pub(super) out: VecDeque<Output>,
    is_set_up: bool,
    was_struck: bool,
    /// The next input that comes while a call is pending ends the connection.
    closes_on_input: bool,
    user_is_speaking: bool,
    waiting: Waiting,
    /// A transcript that waits to go out with its call.
    withheld_transcript: Option<ServerMessage>,
    turn: Turn,
    calls: Calls,
    turn_tokens: u64,
    last_turn_ended_at: Option<Duration>,
    cut: Option<Cut>,
    /// What it will say again once this turn is over.
    encore: Option<Line>,
    /// Its last turn, if that told a result.
    last_telling: Option<String>,
}

/// What a connection's service is made of, besides the client's setup.
pub(super) struct Parts {
    pub(super) ear: Ear,
    pub(super) memory: Memory,
    pub(super) handle: String,
    pub(super) rules: Rules,
    pub(super) standing: Standing,
    pub(super) dice: Dice,
}

impl Realtime {
    pub(super) fn new(now: Duration, setup: Setup, mut parts: Parts) -> Self {
        let setup_tokens = setup.prompt.len() / LETTERS_A_TOKEN + TOKENS_A_TOOL * setup.tools.len();
        parts.memory.tokens = parts.memory.tokens.max(setup_tokens as u64);
        let setup_takes = parts.dice.delay(Delay::Setup) + parts.standing.lasts(&[Kind::SlowSetup]);
        let mut agenda = Agenda::default();
        agenda.add(
            now + setup_takes,
            Task::CompleteSetup {
                handle: parts.handle,
            },
        );
        let resumed = parts.memory.unanswered.clone();
        Self {
            setup,
            rules: parts.rules,
            standing: parts.standing,
            dice: parts.dice,
            ear: parts.ear,
            memory: parts.memory,
            agenda,
            out: VecDeque::new(),
            is_set_up: false,
            was_struck: false,
            closes_on_input: false,
            user_is_speaking: false,
            waiting: Waiting {
                prompted_at: now,
                resumed,
                ..Waiting::default()
            },
            withheld_transcript: None,
            turn: Turn::Idle,
            calls: Calls::default(),
            turn_tokens: 0,
            last_turn_ended_at: None,
            cut: None,
            encore: None,
            last_telling: None,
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
            ClientMessage::Tools(tools) => self.setup.tools = tools,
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
        if self.waiting.inputs.len() + self.agenda.len() > MOST_WAITING {
            self.refuse(Refusal::TooManyMessages);
        }
        if self.calls.last_at.is_some_and(|at| now <= at + CROSSING) {
            self.remember_unanswered();
        }
        self.advance(now);
    }

    fn reason_to_close_on(&self, message: &ClientMessage) -> Option<Refusal> {
        match message {
            ClientMessage::Responses(all) => {
                let is_refused = all
                    .iter()
                    .any(|each| self.memory.refused_ids.contains(&each.id));
                is_refused.then_some(Refusal::UnknownCall)
            }
            _ if self.closes_on_input && !self.memory.mind.pending_ids().is_empty() => {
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
            self.ear.deadline(),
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
                self.waiting.prompted_at = sent_at;
            }
            Task::CancelAndReissue(ids) => self.cancel_and_reissue(now, ids),

            Task::Disturb(kind) => self.disturb(now, kind),
            Task::Expire => self.refuse(Refusal::TimeIsUp),
        }
    }

    fn strike(&mut self, now: Duration, outage: Kind) {
        self.was_struck = true;
        self.out.push_back(Output::Outage);
        match outage {
            Kind::Silence => self.out.push_back(Output::End(Ending::Mute)),
            Kind::GoAway => {
                let left = self.dice.delay(Delay::GoAway);
                let time_left = Some(format!("{}s", left.as_secs_f64()));
                self.send(ServerMessage::GoAway { time_left });
                self.agenda.add(now + left, Task::Expire);
            }
            _ => self.out.push_back(Output::End(Ending::Drop)),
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
