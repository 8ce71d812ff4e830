//! A call over WebRTC, to a bot or in a room. It runs on a thread apart, so that its handshakes and
//! its codec delay no session.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use ropus::{Channels, DecodeMode, Decoder};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::down::WireError;
use super::load::Load;
use super::news::News;
use super::unanswered::DialError;
use crate::audio::g711::{self, Law};
use crate::audio::resample::FromMic;
use crate::audio::{self, MIC_RATE};
use crate::clock::ClockKind;

/// Five seconds of sound.
const QUEUE: usize = 256;
/// Of a packet.
const LONGEST: Duration = Duration::from_millis(120);
/// With more than this waiting to play, silence is skipped, as a jitter buffer would.
const BEHIND: Duration = Duration::from_millis(30);

/// The session's end. To drop it ends the call.
pub(super) struct Call {
    /// None once the caller has hung up.
    microphone: Option<mpsc::Sender<Vec<i16>>>,
    news: mpsc::Receiver<News>,
    task: JoinHandle<()>,
}

/// The call's own end.
pub(super) struct Handset {
    microphone: mpsc::Receiver<Vec<i16>>,
    to_the_line: FromMic,
    decoder: Decoder,
    plays_until: Instant,
    load: Load,
    answered: Option<oneshot::Sender<Result<(), DialError>>>,
    news: mpsc::Sender<News>,
}

impl Call {
    /// Has `carry` carry a call, and returns once that is answered.
    pub(super) async fn place<F>(carry: impl FnOnce(Handset) -> F) -> Result<Self, DialError>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let ((to_speak, microphone), (to_tell, news)) =
            (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let (answered, answer) = oneshot::channel();
        let handset = Handset {
            microphone,
            to_the_line: FromMic::to(g711::RATE),
            decoder: Decoder::new(MIC_RATE, Channels::Mono).map_err(io::Error::other)?,
            plays_until: Instant::now(),
            load: Load::new(),
            answered: Some(answered),
            news: to_tell,
        };
        let task = thread()?.spawn(carry(handset));
        answer.await.unwrap_or(Err(DialError::NoSound))?;
        Ok(Self {
            microphone: Some(to_speak),
            news,
            task,
        })
    }

    pub(super) fn say(&self, samples: &[i16]) {
        if let Some(microphone) = &self.microphone {
            let _ = microphone.try_send(samples.to_vec());
        }
    }

    /// Safe to cancel.
    pub(super) async fn next(&mut self) -> News {
        self.news.recv().await.unwrap_or(News::HungUp)
    }

    /// A room outlasts this, as a real one does.
    pub(super) fn hang_up(&mut self) {
        self.microphone = None;
    }

    /// Waits until nothing of it is left.
    pub(super) async fn end(self) {
        drop((self.microphone, self.news));
        let _ = self.task.await;
    }
}

fn thread() -> io::Result<&'static Handle> {
    static THREAD: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
        let runtime = ClockKind::Real.runtime()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    });
    THREAD.as_ref().map_err(|error| error.kind().into())
}

impl Handset {
    /// The caller's next sound, in µ-law. None once they have hung up. Safe to cancel.
    pub(super) async fn speech(&mut self) -> Option<Vec<u8>> {
        let samples = self.microphone.recv().await?;
        if self.load.has_been_full() {
            self.tell(News::MachineFull);
        }
        Some(Law::Mu.encode(&self.to_the_line.convert(&samples)))
    }

    pub(super) fn play(&mut self, opus: &[u8]) {
        let mut samples = vec![0; audio::samples_in(LONGEST, MIC_RATE)];
        // A packet that cannot be read is as good as lost.
        let Ok(length) = self.decoder.decode(opus, &mut samples, DecodeMode::Normal) else {
            return;
        };
        samples.truncate(length);
        let now = Instant::now();
        if audio::is_audible(&samples) || self.plays_until < now + BEHIND {
            self.plays_until = self.plays_until.max(now) + audio::length(length, MIC_RATE);
            self.tell(News::Audio(samples, MIC_RATE));
        }
    }

    pub(super) fn tell(&self, news: News) {
        let _ = self.news.try_send(news);
    }

    pub(super) fn is_answered(&self) -> bool {
        self.answered.is_none()
    }

    pub(super) fn answer(&mut self) {
        let _ = self.answered.take().map(|answered| answered.send(Ok(())));
    }

    /// The agent's end is gone, for this reason if it did not simply hang up.
    pub(super) fn end(&mut self, outcome: Result<(), DialError>) {
        match (self.answered.take(), outcome) {
            (Some(answered), outcome) => drop(answered.send(outcome.and(Err(DialError::NoSound)))),
            (None, Err(DialError::WebRtc(error))) => {
                self.tell(News::Garbled(WireError::WebRtc(error.to_string())))
            }
            (None, _) => self.tell(News::HungUp),
        }
    }

    /// Waits until the session is over.
    pub(super) async fn is_put_away(&self) {
        self.news.closed().await;
    }
}
