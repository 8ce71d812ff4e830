//! The ear, the mind and the voice as three services, for an agent that takes the turns itself.
//! What it asks and `now` go in. What it is told, and what the timeline is, come out. No I/O.
//!
//! All of its timings and faults are assumed.

mod hearing;
mod speaking;
mod thinking;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::ear::Clips;
use super::mind::Book;
use super::profile::Dice;
use crate::audio::MODEL_RATE;
use crate::clock::{ms, soonest};
use crate::conversation::parts::{Asked, Chat, Context, Finality, Part, Told};
use crate::conversation::{Activity, ClientMessage, Pcm, ServerMessage};
use crate::scenario::disturbance::{Kind, Standing};
use crate::timeline::Event;
use hearing::Recogniser;
use speaking::Speaking;
use thinking::Thinking;

/// A turn ends after so long with nothing more for the voice.
const TURN_ENDS_AFTER: Duration = ms(400);
/// Or so long, while the voice has not been given all that the mind said. That may have been discarded.
const WORDS_OWED_FOR: Duration = Duration::from_secs(4);
const MOST_PLANNED: usize = 4096;

pub(crate) type PortId = usize;

pub(crate) enum Output {
    To(PortId, Context, Told),
    /// What a speech-to-speech service would have sent, or been sent, to the same effect.
    Server(ServerMessage),
    Client(ClientMessage),
    Log(Box<Event>),
    /// We have cut the recogniser's socket. `SetupComplete` follows once there is another.
    Deaf,
}

/// Where an answer goes.
#[derive(Clone, PartialEq)]
struct To(PortId, Context);

enum Task {
    Tell(Told),
    Think(Box<Chat>),
}

pub(crate) struct Cascade {
    clips: Arc<Clips>,
    book: Arc<Book>,
    dice: Dice,
    standing: Standing,
    /// The disturbances that wait for something to strike.
    coming: Vec<Kind>,
    /// In the order in which they are due.
    agenda: Vec<(Duration, To, Task)>,
    recognisers: BTreeMap<PortId, Recogniser>,
    /// For utterances that come a request at a time.
    transcriber: Option<Recogniser>,
    is_deaf: bool,
    pub(crate) has_known_a_line: bool,
    thinking: Thinking,
    speaking: Speaking,
    /// When the open turn last did anything.
    turn: Option<Duration>,
    /// The letters of the mind's latest answer that the voice has yet to be given.
    letters_owed: usize,
    pub(crate) out: VecDeque<Output>,
}

impl Cascade {
    pub(super) fn new(
        clips: Arc<Clips>,
        book: Arc<Book>,
        standing: Standing,
        mut dice: Dice,
    ) -> Self {
        Self {
            clips,
            book,
            speaking: Speaking::new(&mut dice),
            dice,
            coming: standing.kinds().collect(),
            standing,
            agenda: Vec::new(),
            recognisers: BTreeMap::new(),
            transcriber: None,
            is_deaf: false,
            has_known_a_line: false,
            thinking: Thinking::default(),
            turn: None,
            letters_owed: 0,
            out: [Output::Server(ServerMessage::SetupComplete)].into(),
        }
    }

    pub(crate) fn is_deaf(&self) -> bool {
        self.is_deaf
    }

    pub(crate) fn open(&mut self, port: PortId, part: Part, is_a_socket: bool) {
        let to = To(port, Context::new());
        if part == Part::Ear && self.refuses(Part::Ear, &to) {
            return;
        }
        self.send(to, Told::Ready);
        if part == Part::Ear && is_a_socket {
            self.recognisers.insert(port, Recogniser::new(&self.clips));
            if std::mem::take(&mut self.is_deaf) {
                self.out
                    .push_back(Output::Server(ServerMessage::SetupComplete));
                self.out
                    .push_back(Output::Log(Event::Reconnected { resumed: true }.into()));
            }
        }
    }

    pub(crate) fn close(&mut self, port: PortId) {
        self.recognisers.remove(&port);
        self.speaking.forget(|to| to.0 == port);
        self.agenda.retain(|(_, to, _)| to.0 != port);
    }

    pub(crate) fn handle(&mut self, now: Duration, port: PortId, context: Context, asked: Asked) {
        let to = To(port, context);
        match asked {
            _ if self.agenda.len() > MOST_PLANNED => {
                self.refuse(to, 429, "Too much is asked at once.")
            }
            Asked::Endpointing(silence) => self.with_recogniser(port, |_, it| it.wait_for(silence)),
            Asked::Sound(samples, rate) => {
                self.with_recogniser(port, |own, it| own.on_sound(now, &to, it, samples, rate))
            }
            Asked::Finalize => self.with_recogniser(port, |own, it| own.finalize(now, &to, it)),
            Asked::Transcribe(samples, rate) => self.transcribe(now, to, samples, rate),
            Asked::Think(chat) => self.take_request(now, to, *chat),
            Asked::Say(text) => self.say(now, to, &text),
            Asked::EndOfText => self.end_text(now, to),
            Asked::Cancel => {
                self.speaking.forget(|own| *own == to);
                self.agenda.retain(|(_, own, _)| *own != to);
            }
            Asked::Flawed(flaw) => self.report_refusal(400, &flaw.to_string()),
        }
    }

    pub(crate) fn disturb(&mut self, kind: Kind) {
        self.standing.keep(kind);
        self.coming.push(kind);
        let Some((Part::Ear, status)) = failure(kind) else {
            return;
        };
        // The next that it opens is refused too.
        for port in std::mem::take(&mut self.recognisers).into_keys() {
            self.refuse(To(port, Context::new()), status, "The service is failing.");
            self.close(port);
            self.is_deaf = true;
            self.out.push_back(Output::Deaf);
        }
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        let ears = self
            .recognisers
            .values()
            .filter_map(Recogniser::deadline)
            .min();
        soonest([
            self.agenda.first().map(|(at, ..)| *at),
            ears,
            self.turn_ends_at(),
        ])
    }

    /// Does all that is due.
    pub(crate) fn advance(&mut self, now: Duration) {
        for port in Vec::from_iter(self.recognisers.keys().copied()) {
            self.with_recogniser(port, |own, it| own.end_utterance_if_due(now, port, it));
        }
        while self.agenda.first().is_some_and(|(at, ..)| *at <= now) {
            match self.agenda.remove(0) {
                (_, to, Task::Think(chat)) => self.think(now, to, *chat),
                (_, to, Task::Tell(told)) => {
                    self.record(now, &told);
                    self.send(to, told);
                }
            }
        }
        if self.turn_ends_at().is_some_and(|at| at <= now) {
            self.end_turn();
        }
    }

    fn plan(&mut self, at: Duration, to: &To, task: Task) {
        let place = self.agenda.partition_point(|(own, ..)| *own <= at);
        self.agenda.insert(place, (at, to.clone(), task));
    }

    fn send(&mut self, To(port, context): To, told: Told) {
        self.out.push_back(Output::To(port, context, told));
    }

    /// Whether `kind` was waiting to strike, which it then has.
    fn strikes(&mut self, kind: Kind) -> bool {
        let at = self.coming.iter().position(|own| *own == kind);
        at.map(|at| self.coming.remove(at)).is_some()
    }

    /// Whether a disturbance has `part` fail now.
    fn refuses(&mut self, part: Part, to: &To) -> bool {
        let mut failures = self
            .coming
            .iter()
            .filter_map(|kind| Some((*kind, failure(*kind)?)));
        let Some((kind, (_, status))) = failures.find(|(_, (own, _))| *own == part) else {
            return false;
        };
        self.refuse(to.clone(), status, "The service is failing.");
        self.strikes(kind)
    }

    fn refuse(&mut self, to: To, status: u16, message: &str) {
        self.report_refusal(status, message);
        self.send(
            to,
            Told::Refused {
                status,
                message: message.into(),
            },
        );
    }

    fn report_refusal(&mut self, status: u16, message: &str) {
        let (code, message) = (status.to_string(), message.into());
        self.report(ServerMessage::Error { code, message });
    }

    fn report(&mut self, message: ServerMessage) {
        self.out.push_back(Output::Server(message));
    }

    /// The model's words count once the voice has them, since the agent may discard an answer.
    fn record(&mut self, now: Duration, told: &Told) {
        let marks = |kind| ServerMessage::Activity {
            kind,
            audio_offset: None,
        };
        match told {
            Told::SpeechBegan(_) => self.report(marks(Activity::Start)),
            Told::Heard(passage, Finality::Final | Finality::Finalized)
                if passage.to > passage.from =>
            {
                self.report(ServerMessage::InputTranscript(passage.text.clone()));
                if !self.recognisers.is_empty() {
                    self.report(marks(Activity::End));
                }
            }
            Told::Text(text) => {
                self.letters_owed += letters_in(text);
                self.turn = Some(now);
            }
            Told::Call(call) => {
                self.thinking.made(call);
                self.report(ServerMessage::Call(call.clone()));
                self.turn = Some(now);
            }
            Told::Speech(samples, passage) => {
                self.report(ServerMessage::Audio(Pcm::new(samples, MODEL_RATE)));
                self.report(ServerMessage::Transcript(passage.text.clone()));
                self.letters_owed = self.letters_owed.saturating_sub(letters_in(&passage.text));
                self.turn = Some(now);
            }
            _ => {}
        }
    }

    /// A turn is a request to the mind, and what the voice is then given to say.
    fn begin_turn(&mut self, now: Duration) {
        let is_speaking = self
            .agenda
            .iter()
            .any(|(.., task)| matches!(task, Task::Tell(Told::Speech(..))));
        if !is_speaking {
            self.end_turn();
        }
        self.turn = Some(now);
        self.report(ServerMessage::TurnBegan);
    }

    fn turn_ends_at(&self) -> Option<Duration> {
        let is_the_ears =
            |task: &Task| matches!(task, Task::Tell(Told::SpeechBegan(_) | Told::Heard(..)));
        let last = self
            .turn
            .filter(|_| self.agenda.iter().all(|(.., task)| is_the_ears(task)))?;
        Some(
            last + if self.letters_owed > 0 {
                WORDS_OWED_FOR
            } else {
                TURN_ENDS_AFTER
            },
        )
    }

    fn end_turn(&mut self) {
        self.letters_owed = 0;
        if self.turn.take().is_some() {
            self.report(ServerMessage::GenerationComplete);
            self.report(ServerMessage::TurnComplete {
                more: false,
                reason: None,
            });
        }
    }
}

fn letters_in(text: &str) -> usize {
    text.chars().filter(|it| it.is_alphanumeric()).count()
}

/// The service that `kind` has fail, and with what status.
fn failure(kind: Kind) -> Option<(Part, u16)> {
    Some(match kind {
        Kind::Ear429 => (Part::Ear, 429),
        Kind::Ear500 => (Part::Ear, 500),
        Kind::Model429 => (Part::Mind, 429),
        Kind::Model500 => (Part::Mind, 500),
        Kind::Voice429 => (Part::Voice, 429),
        Kind::Voice500 => (Part::Voice, 500),
        _ => return None,
    })
}
