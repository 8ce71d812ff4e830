//! The emulator's shell: connections, and the sessions that can be resumed across them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;

use super::mind::Mind;
use super::model::{Model, Output};
use super::phrases::PhraseBook;
use super::profile::{Dice, Profile};
use crate::chance::{self, Chance, Stream};
use crate::clock::{Clock, ClockKind};
use crate::conversation::Modality;
use crate::conversation::Refusal;
use crate::conversation::failure::Close;
use crate::conversation::{ClientFrame, ClientMessage, Resumption, Setup};
use crate::net::link::{self, Frame, Link, Socket};
use crate::net::listen;
use crate::provider::Wire;
use crate::provider::accept;
use crate::provider::connect::Dialer;
use crate::scenario::faults::Faults;

const MOST_SESSIONS: usize = 4096;
/// How long a connection that has gone silent is kept before it is dropped.
const MUTE_FOR: Duration = Duration::from_secs(120);

struct Saved {
    handle: String,
    mind: Mind,
    /// When its connection ended, if it has.
    left_at: Option<Instant>,
}

pub(crate) struct Emulator {
    profile: Arc<Profile>,
    faults: Faults,
    book: Arc<PhraseBook>,
    seed: u64,
    clock: ClockKind,
    warn: Box<dyn Fn(String) + Send + Sync>,
    connections: AtomicU64,
    saved: Mutex<VecDeque<Saved>>,
}

impl Emulator {
    pub(crate) fn new(
        profile: Arc<Profile>,
        faults: Faults,
        book: PhraseBook,
        seed: u64,
        clock: ClockKind,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (faults, book, warn) = (profile.faults.and(faults), Arc::new(book), Box::new(warn));
        Arc::new(Self {
            profile,
            faults,
            book,
            seed,
            clock,
            warn,
            connections: AtomicU64::new(0),
            saved: Mutex::default(),
        })
    }

    /// Connects in memory, on the caller's runtime.
    pub(crate) fn dialer(self: Arc<Self>) -> Dialer {
        Dialer::new(move |_| {
            let emulator = self.clone();
            Box::pin(async move {
                let (client, server) = link::pipe().await;
                tokio::spawn(emulator.converse(server));
                Ok(client)
            })
        })
    }

    /// Serves until it is dropped, and takes its connections with it.
    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        let mut connections = JoinSet::new();
        loop {
            let tcp = listen::next_caller(&listener).await;
            while connections.try_join_next().is_some() {}
            let (emulator, tls) = (self.clone(), tls.clone());
            connections.spawn(async move {
                match accept::upgrade(tcp, tls, None).await {
                    Ok((socket, _)) => emulator.converse(socket).await,
                    Err(why) => (emulator.warn)(format!("turned a caller away: {why}")),
                }
            });
        }
    }

    async fn converse(self: Arc<Self>, socket: Socket) {
        let clock = self.clock.start();
        let number = self.connections.fetch_add(1, Ordering::Relaxed);
        let mut connection = Connection {
            emulator: &self,
            link: Link::new(socket, clock),
            clock,
            number,
            model: None,
            warned: false,
        };
        let ending = connection.run().await;
        connection.save(Some(Instant::now()));
        match ending {
            Output::Refuse(refusal) => connection.link.close(Wire::default().refuse(refusal)).await,
            Output::Close => connection.link.close(Close::normal()).await,
            Output::Mute => tokio::time::sleep(MUTE_FOR).await,
            _ => {}
        }
    }

    fn saved(&self) -> MutexGuard<'_, VecDeque<Saved>> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The mind that a new connection starts with, or why it is refused.
    fn admit(&self, setup: &Setup) -> Result<Mind, Refusal> {
        if setup.modality == Modality::Text {
            return Err(Refusal::TextModality {
                model: setup.model.clone(),
            });
        }
        let Resumption::From(handle) = &setup.resumption else {
            return Ok(Mind::default());
        };
        let saved = self.saved();
        let saved = saved.iter().find(|saved| saved.handle == *handle);
        let saved = saved.ok_or(Refusal::UnknownHandle)?;
        match self.faults.refuse_resume {
            Some(span)
                if saved
                    .left_at
                    .is_none_or(|at| at.elapsed() < span.duration()) =>
            {
                Err(Refusal::ResumeRefused)
            }
            _ => Ok(saved.mind.clone()),
        }
    }
}

struct Connection<'a> {
    emulator: &'a Emulator,
    link: Link,
    clock: Clock,
    number: u64,
    model: Option<Model>,
    warned: bool,
}

impl Connection<'_> {
    fn handle(&self) -> String {
        format!(
            "{:012x}-resume",
            chance::nth_seed(self.emulator.seed, u64::MAX - self.number)
        )
    }

    /// Converses until the connection has to end, and returns how.
    async fn run(&mut self) -> Output {
        let mut timer = self.clock.timer();
        loop {
            tokio::select! {
                biased;
                () = timer.until(self.model.as_ref().and_then(Model::deadline)) => {}
                frame = self.link.next() => match frame.map(|frame| frame.map_or(Ok(()), |frame| self.receive(&frame))) {
                    Ok(Ok(())) => {}
                    Ok(Err(refusal)) => return Output::Refuse(refusal),
                    Err(link::Ended::Failed(failure)) if failure.cause == crate::conversation::failure::Cause::Protocol => return Output::Refuse(Refusal::BadFrame(failure.message)),
                    Err(_) => return Output::Close,
                },
            }
            let Some(model) = &mut self.model else {
                continue;
            };
            model.advance(self.clock.now());
            let mut changed = false;
            while let Some(output) = model.out.pop_front() {
                match output {
                    Output::Frame(messages) => {
                        changed |= !matches!(
                            messages[..],
                            [] | [crate::conversation::ServerMessage::Audio(_), ..]
                        );
                        self.link.send(Wire::default().encode_server(&messages));
                    }
                    Output::Warning(warning) => (self.emulator.warn)(warning),
                    ending => return ending,
                }
            }
            if changed {
                self.save(None);
            }
        }
    }

    fn receive(&mut self, frame: &Frame) -> Result<(), Refusal> {
        let ClientFrame { messages, unknown } = Wire::default().decode_client(frame.bytes())?;
        if let Some(unknown) = unknown.filter(|_| !std::mem::replace(&mut self.warned, true)) {
            (self.emulator.warn)(format!(
                "ignored fields that it does not know: {}",
                crate::text::shorten(&unknown.to_string(), 300)
            ));
        }
        let (emulator, now) = (self.emulator, self.clock.now());
        for message in messages {
            match (&mut self.model, message) {
                (Some(model), message) => model.handle(now, message),
                (None, ClientMessage::Setup(setup)) => {
                    let mind = emulator.admit(&setup)?;
                    let chance = Chance::new(
                        chance::nth_seed(emulator.seed, self.number),
                        Stream::Emulator,
                    );
                    let dice = Dice {
                        profile: emulator.profile.clone(),
                        chance,
                    };
                    self.model = Some(Model::new(
                        now,
                        *setup,
                        mind,
                        self.handle(),
                        emulator.faults,
                        emulator.book.clone(),
                        dice,
                    ));
                }
                (None, _) => {
                    return Err(Refusal::NoSetup);
                }
            }
        }
        Ok(())
    }

    fn save(&self, left_at: Option<Instant>) {
        let Some(model) = &self.model else { return };
        let (mut saved, handle) = (self.emulator.saved(), self.handle());
        if let Some(at) = saved
            .iter()
            .rposition(|saved| saved.handle == handle)
            .or((saved.len() == MOST_SESSIONS).then_some(0))
        {
            saved.remove(at);
        }
        saved.push_back(Saved {
            handle,
            mind: model.mind.clone(),
            left_at,
        });
    }
}
