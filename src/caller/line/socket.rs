//! One call's socket: it dials, speaks, and passes on what comes back.

use std::collections::VecDeque;
use std::pin::Pin;
use std::time::Duration;

use tokio::task::JoinSet;

use super::dial::{Answered, Number};
use super::down::Down;
use super::news::News;
use super::rtc;
use super::unanswered::DialError;
use super::wire::Wire;
use crate::audio;
use crate::audio::playback::{Control, Playback};
use crate::clock::Clock;
use crate::conversation::failure::Close;
use crate::net::link::{self, Ended, Link};

/// Past so many, the oldest is echoed early.
const MOST_MARKS: usize = 16_384;

enum State {
    Dialing(Pin<Box<dyn Future<Output = Result<Answered, DialError>>>>),
    Talking(Box<Call>),
    TalkingByWebRtc(rtc::Call),
    Over,
}

struct Call {
    link: Link,
    wire: Wire,
    speaker: Playback,
    ping_at: Duration,
    /// Each is echoed when the audio ahead of it has played.
    marks: VecDeque<(Duration, String)>,
}

pub(super) struct Socket {
    pub(super) number: Number,
    pub(super) clock: Clock,
    state: State,
    closing: JoinSet<()>,
    /// The calls over WebRTC that the caller has left.
    left: Vec<rtc::Call>,
}

impl Socket {
    /// Calls as soon as the agent listens.
    pub(super) fn new(number: Number, clock: Clock) -> Self {
        Self {
            state: State::Dialing(Box::pin(number.clone().dial())),
            number,
            clock,
            closing: JoinSet::new(),
            left: Vec::new(),
        }
    }

    pub(super) fn call_again(&mut self) {
        self.state = State::Dialing(Box::pin(self.number.clone().dial()));
    }

    pub(super) fn is_dialing(&self) -> bool {
        matches!(self.state, State::Dialing(_))
    }

    pub(super) fn is_talking(&self) -> bool {
        matches!(self.state, State::Talking(_) | State::TalkingByWebRtc(_))
    }

    /// The carrier's name for the call.
    pub(super) fn id(&self) -> Option<&str> {
        let State::Talking(call) = &self.state else {
            return None;
        };
        match &call.wire {
            Wire::Twilio(stream) => Some(&stream.call_sid),
            Wire::Pcm { .. } => None,
        }
    }

    /// Whether the agent's port has been reached.
    pub(super) fn has_rung(&self) -> bool {
        self.number.has_listened()
    }

    /// What the agent has failed to do, while it has not answered.
    pub(super) fn no_answer(&self) -> DialError {
        self.number.no_answer()
    }

    /// `None` for what needs no telling. Safe to cancel.
    pub(super) async fn next(&mut self) -> Option<News> {
        let news = match &mut self.state {
            State::Over => std::future::pending().await,
            State::Dialing(dialing) => match dialing.await {
                Ok(answered) => {
                    self.state = match answered {
                        Answered::Socket(answered) => {
                            let (socket, wire) = *answered;
                            State::Talking(Box::new(Call::begin(socket, wire, self.clock)))
                        }
                        Answered::WebRtc(call) => State::TalkingByWebRtc(call),
                    };
                    News::Answered
                }
                Err(error) => News::NotAnswered(error),
            },
            State::Talking(call) => call.next(self.clock).await?,
            State::TalkingByWebRtc(call) => call.next().await,
        };
        if matches!(news, News::NotAnswered(_)) {
            self.state = State::Over;
        } else if matches!(news, News::HungUp | News::Garbled(_)) {
            self.hang_up();
        }
        Some(news)
    }

    /// Sends a frame of the microphone, and the marks that have come due.
    pub(super) fn say(&mut self, now: Duration, samples: &[i16]) {
        if let State::TalkingByWebRtc(call) = &self.state {
            call.say(samples);
        } else if let State::Talking(call) = &mut self.state {
            call.link.send(call.wire.audio(samples));
            call.echo_marks(now);
            if self.number.callers_before > 0 && now >= call.ping_at {
                call.link.ping(now);
                call.ping_at = now + link::PROBE_EVERY;
            }
        }
    }

    pub(super) fn hang_up(&mut self) {
        match std::mem::replace(&mut self.state, State::Over) {
            State::Talking(mut call) => {
                if let Some(goodbye) = call.wire.goodbye() {
                    call.link.send(goodbye);
                }
                self.closing.spawn(call.link.close(Close::normal()));
            }
            State::TalkingByWebRtc(mut call) => {
                call.hang_up();
                self.left.push(call);
            }
            State::Dialing(_) | State::Over => {}
        }
    }

    /// Hangs up, and waits until the agent knows.
    pub(super) async fn closed(&mut self) {
        self.hang_up();
        for call in self.left.drain(..) {
            self.closing.spawn(call.end());
        }
        while self.closing.join_next().await.is_some() {}
    }
}

impl Call {
    fn begin(socket: link::Socket, mut wire: Wire, clock: Clock) -> Self {
        let mut link = Link::new(socket, clock);
        for frame in wire.greeting() {
            link.send(frame);
        }
        Self {
            link,
            wire,
            speaker: Playback::default(),
            ping_at: clock.now() + link::PROBE_EVERY,
            marks: VecDeque::new(),
        }
    }

    async fn next(&mut self, clock: Clock) -> Option<News> {
        let frame = match self.link.next().await {
            Ok(Some(frame)) => frame,
            Ok(None) => return self.link.take_round_trip().map(News::Pong),
            Err(Ended::Closed(_) | Ended::Failed(_)) => return Some(News::HungUp),
        };
        let now = clock.now();
        match self.wire.read(&frame) {
            Ok(Down::Audio(samples, rate)) => {
                self.speaker.push(now, audio::length(samples.len(), rate));
                Some(News::Audio(samples, rate))
            }
            Ok(Down::Mark(name)) => {
                self.marks.push_back((self.speaker.silent_from(), name));
                self.echo_marks(now);
                None
            }
            Ok(Down::Clear) => {
                self.speaker.control(now, Control::Drop);
                self.echo_marks(Duration::MAX);
                Some(News::Cleared)
            }
            Ok(Down::Other) => None,
            Err(error) => Some(News::Garbled(error)),
        }
    }

    fn echo_marks(&mut self, played_until: Duration) {
        loop {
            let is_overfull = self.marks.len() > MOST_MARKS;
            let is_due = |(at, _): &mut (Duration, String)| *at <= played_until || is_overfull;
            let Some((_, name)) = self.marks.pop_front_if(is_due) else {
                return;
            };
            if let Some(echo) = self.wire.mark(&name) {
                self.link.send(echo);
            }
        }
    }
}
