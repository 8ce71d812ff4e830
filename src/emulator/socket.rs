//! The emulator's shell: it takes connections, and runs a model on each.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::cascade::Cascade;
use super::ear::{Clips, Ear};
use super::mind::{Book, Mind};
use super::phrases::PhraseBook;
use super::profile::{Delay, Dice, Profile, Profiles};
use super::realtime::{Ending, Output, Parts, Realtime};
use super::sessions::{Left, Lock, Memory, Saved, Sessions};
use crate::chance::{self, Chance, Stream};
use crate::clock::{Clock, ClockKind};
use crate::conversation::failure::{Cause, Close};
use crate::conversation::{
    ClientMessage, Feature, Modality, Provider, Refusal, Resumption, Rules, ServerMessage, Setup,
};
use crate::net::link::{self, Ended, Frame, Link, Socket};
use crate::net::listen;
use crate::net::tls::Authority;
use crate::provider::accept::{self, Caller};
use crate::provider::connect::Dialer;
use crate::provider::{Server, Wire};
use crate::scenario::disturbance::{Kind, Standing};
use crate::text;

/// How long a connection that has gone silent is kept before it is dropped.
const MUTE_FOR: Duration = Duration::from_secs(15 * 60);
const MOST_DISTURBANCES: usize = 64;

pub(crate) struct Emulator {
    profiles: Arc<Profiles>,
    standing: Mutex<Standing>,
    disturbances: broadcast::Sender<Kind>,
    clips: Arc<Clips>,
    book: Arc<Book>,
    seed: u64,
    clock: ClockKind,
    warn: Box<dyn Fn(String) + Send + Sync>,
    connections: AtomicU64,
    has_known_a_line: AtomicBool,
    sessions: Mutex<Sessions>,
}

impl Emulator {
    pub(crate) fn new(
        profiles: Arc<Profiles>,
        standing: Standing,
        book: PhraseBook,
        seed: u64,
        clock: ClockKind,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            standing: Mutex::new(standing),
            disturbances: broadcast::Sender::new(MOST_DISTURBANCES),
            profiles,
            clips: Arc::new(book.clips),
            book: Arc::new(book.lines),
            seed,
            clock,
            warn: Box::new(warn),
            connections: AtomicU64::new(0),
            has_known_a_line: AtomicBool::new(false),
            sessions: Mutex::default(),
        })
    }

    /// Stages a disturbance on the open connections. What it switches on holds for later ones too.
    pub(crate) fn disturb(&self, kind: Kind) {
        self.standing().keep(kind);
        let _ = self.disturbances.send(kind);
    }

    /// Whether any speech that it got was a line of its phrase book.
    pub(crate) fn has_known_a_line(&self) -> bool {
        self.has_known_a_line.load(Ordering::Relaxed)
    }

    fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn standing_with(&self, profile: &Profile) -> Standing {
        profile.faults.lower().and(&self.standing())
    }

    /// Its three services, for one conversation.
    pub(crate) fn cascade(&self) -> Cascade {
        let dice = self.dice(Provider::Cascade, 0);
        Cascade::new(
            self.clips.clone(),
            self.book.clone(),
            self.standing_with(&dice.profile),
            dice,
        )
    }

    /// For the connection of this number.
    fn dice(&self, provider: Provider, number: u64) -> Dice {
        Dice {
            profile: self.profiles.of(provider).clone(),
            chance: Chance::new(chance::nth_seed(self.seed, number), Stream::Emulator),
        }
    }

    /// Connects in memory, on the caller's runtime.
    pub(crate) fn dialer(self: Arc<Self>) -> Dialer {
        Dialer::new(move |wire| {
            let emulator = self.clone();
            Box::pin(async move {
                let (client, server) = link::pipe().await;
                tokio::spawn(emulator.converse(server, wire));
                Ok(client)
            })
        })
    }

    /// Serves until it is dropped, and takes its connections with it.
    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener, tls: Option<Arc<Authority>>) {
        let mut connections = JoinSet::new();
        loop {
            let tcp = listen::next_caller(&listener).await;
            while connections.try_join_next().is_some() {}
            let emulator = self.clone();
            let tls = tls.clone();
            connections.spawn(async move {
                match accept::upgrade(tcp, tls.as_deref()).await {
                    Ok(Caller::Socket(socket, wire) | Caller::Transcriber(socket, wire)) => {
                        emulator.converse(*socket, wire).await
                    }
                    Ok(Caller::GivenToken(_)) => {}
                    Err(why) => (emulator.warn)(format!("turned a caller away: {why}")),
                }
            });
        }
    }

    async fn converse(self: Arc<Self>, socket: Socket, wire: Wire) {
        let clock = self.clock.start();
        let mut connection = Connection {
            emulator: &self,
            link: Link::accepted(socket, clock),
            server: Server::new(&wire),
            wire,
            clock,
            number: self.connections.fetch_add(1, Ordering::Relaxed),
            model: None,
            has_warned: false,
        };
        let ending = connection.run().await;
        connection.end(ending).await;
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The memory that a new connection starts with, or why it is refused.
    fn admit(&self, setup: &Setup, rules: Rules, dice: &mut Dice) -> Result<Memory, Refusal> {
        if setup.modality == Modality::Text && !rules.has(Feature::TextReplies) {
            return Err(Refusal::TextModality {
                model: setup.model.clone(),
            });
        }
        let Resumption::From(handle) = &setup.resumption else {
            return Ok(self.sessions().start(Mind::new(self.book.clone())));
        };
        let standing = self.standing_with(&dice.profile);
        let usual = dice.delay(Delay::ResumeLock);
        let lock = Lock {
            if_idle: if standing.has(Kind::BriefDrop) {
                Duration::ZERO
            } else {
                usual
            },
            always: standing.lasts(&[Kind::RefusedResume, Kind::Lockout]),
        };
        self.sessions().resume(handle, lock)
    }
}

struct Connection<'a> {
    emulator: &'a Emulator,
    link: Link,
    wire: Wire,
    server: Server,
    clock: Clock,
    /// How many came before it. Its chance and its handle follow from this.
    number: u64,
    /// `None` until the setup has come.
    model: Option<Realtime>,
    has_warned: bool,
}

impl Connection<'_> {
    /// Converses until the connection has to end, and returns how.
    async fn run(&mut self) -> Ending {
        let mut timer = self.clock.timer();
        let mut disturbances = self.emulator.disturbances.subscribe();
        if let Some(setup) = self.server.first_setup() {
            match self.new_model(self.clock.now(), setup) {
                Ok(model) => self.model = Some(model),
                Err(refusal) => return Ending::Refuse(refusal),
            }
        }
        loop {
            let received = tokio::select! {
                biased;
                Ok(kind) = disturbances.recv() => {
                    if let Some(model) = &mut self.model {
                        model.disturb(self.clock.now(), kind);
                    }
                    Ok(None)
                }
                () = timer.until(self.model.as_ref().and_then(Realtime::deadline)) => Ok(None),
                received = self.link.next() => received,
            };
            if let Err(ending) = self.take_in(received).and_then(|()| self.send_output()) {
                return ending;
            }
        }
    }

    fn take_in(&mut self, received: Result<Option<Frame>, Ended>) -> Result<(), Ending> {
        match received {
            Ok(Some(frame)) => self.on_frame(&frame).map_err(Ending::Refuse),
            Ok(None) => Ok(()),
            Err(Ended::Failed(failure)) if failure.cause == Cause::Protocol => {
                Err(Ending::Refuse(Refusal::BadFrame(failure.message)))
            }
            Err(_) => Err(Ending::Close),
        }
    }

    fn on_frame(&mut self, frame: &Frame) -> Result<(), Refusal> {
        let frame = self.server.decode(frame)?;
        if let Some(unknown) = frame.unknown
            && !self.has_warned
        {
            self.has_warned = true;
            let fields = text::shorten(&unknown.to_string(), 300);
            (self.emulator.warn)(format!("ignored fields that it does not know: {fields}"));
        }
        let now = self.clock.now();
        for message in frame.messages {
            match (&mut self.model, message) {
                (Some(model), message) => model.handle(now, message),
                (None, ClientMessage::Setup(setup)) => {
                    self.model = Some(self.new_model(now, *setup)?)
                }
                (None, _) => return Err(Refusal::NoSetup),
            }
        }
        Ok(())
    }

    fn dice(&self) -> Dice {
        self.emulator.dice(self.wire.provider(), self.number)
    }

    fn new_model(&self, now: Duration, setup: Setup) -> Result<Realtime, Refusal> {
        let emulator = self.emulator;
        let mut dice = self.dice();
        let rules = self.wire.provider().rules();
        let memory = emulator.admit(&setup, rules, &mut dice)?;
        let parts = Parts {
            ear: Ear::new(emulator.clips.clone()),
            memory,
            handle: self.handle(),
            rules,
            standing: emulator.standing_with(&dice.profile),
            dice,
        };
        Ok(Realtime::new(now, setup, parts))
    }

    fn send_output(&mut self) -> Result<(), Ending> {
        let Some(model) = &mut self.model else {
            return Ok(());
        };
        model.advance(self.clock.now());
        let mut mind_may_have_changed = false;
        while let Some(output) = model.out.pop_front() {
            match output {
                Output::Frame(messages) => {
                    let is_speech = matches!(messages[..], [] | [ServerMessage::Audio(_), ..]);
                    mind_may_have_changed |= !is_speech;
                    self.server.encode(&messages);
                }
                Output::Warning(warning) => (self.emulator.warn)(warning),
                Output::KnewALine => self
                    .emulator
                    .has_known_a_line
                    .store(true, Ordering::Relaxed),
                Output::Outage => self.emulator.sessions().is_recovering = true,
                Output::End(ending) => {
                    self.link.send_all(self.server.take_frames());
                    return Err(ending);
                }
            }
        }
        self.link.send_all(self.server.take_frames());
        if mind_may_have_changed && let Some(saved) = self.saved() {
            self.emulator.sessions().save(saved);
        }
        Ok(())
    }

    fn handle(&self) -> String {
        format!(
            "{:012x}-resume",
            chance::nth_seed(self.emulator.seed, u64::MAX - self.number)
        )
    }

    /// The session as it stands, with its connection open.
    fn saved(&self) -> Option<Saved> {
        let memory = self.model.as_ref()?.memory.clone();
        Some(Saved {
            handle: self.handle(),
            memory,
            left: None,
        })
    }

    async fn end(self, ending: Ending) {
        let emulator = self.emulator;
        let saved = self.saved();
        let while_speaking = self.model.as_ref().is_some_and(Realtime::is_speaking);
        let has_conversed = self
            .model
            .as_ref()
            .is_some_and(Realtime::has_conversed_unharmed);
        let leave = || {
            let left = Some(Left {
                at: Instant::now(),
                while_speaking,
            });
            let mut sessions = emulator.sessions();
            sessions.is_recovering &= !has_conversed;
            if let Some(saved) = saved {
                sessions.save(Saved { left, ..saved });
            }
        };
        match ending {
            Ending::Drop => leave(),
            Ending::Close => {
                leave();
                self.link.close(Close::normal()).await;
            }
            Ending::Refuse(refusal) => {
                leave();
                if refusal == Refusal::ResumeRefused {
                    tokio::time::sleep(self.dice().delay(Delay::ResumeRefusal)).await;
                }
                self.link.close(self.wire.refuse(refusal)).await;
            }
            // The session stays locked for as long as the client keeps the old socket.
            Ending::Mute => {
                let _ = tokio::time::timeout(MUTE_FOR, self.link.fall_silent()).await;
                leave();
            }
        }
    }
}
