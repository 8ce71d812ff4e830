//! One call in a room, from the job's assignment to its end.

use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep_until, timeout};

use super::server::{Room, ToRoom};
use crate::caller::line::news::News;
use crate::caller::line::rtc::Handset;
use crate::caller::line::unanswered::DialError;
use crate::clock::{ClockKind, Span};
use crate::conversation::failure::Close;
use crate::net::link::{Ended, Frame, Link};
use crate::net::network::Network;
use crate::net::webrtc::{Peer, Seen};
use crate::provider::livekit::api::{Asked, Effect};
use crate::provider::livekit::signal::{self, FromAgent, Roster};
use crate::provider::livekit::worker::JobNews;

/// So that nothing of one job is taken for the next session's.
const JOB_ENDS_WITHIN: Duration = Duration::from_secs(5);

/// The agent hears on one connection, and speaks on another.
struct InRoom {
    room: Room,
    roster: Roster,
    handset: Handset,
    /// None until the agent joins.
    link: Option<Link>,
    its_ear: Peer,
    its_voice: Peer,
    /// What the agent is to be told once it joins.
    waiting: Vec<Frame>,
    has_job_ended: bool,
}

/// Whether the caller is still on the line.
#[derive(PartialEq)]
enum Goes {
    On,
    Off,
}

pub(super) async fn carry(
    room: Room,
    roster: Roster,
    network: Network,
    within: Span,
    mut handset: Handset,
) {
    let (its_ear, its_voice) = match tokio::try_join!(Peer::new(&network), Peer::new(&network)) {
        Ok(both) => both,
        Err(error) => return handset.end(Err(error.into())),
    };
    let mut call = InRoom {
        room,
        roster,
        handset,
        link: None,
        its_ear,
        its_voice,
        waiting: Vec::new(),
        has_job_ended: false,
    };
    let outcome = call.talk(within).await;
    call.handset.end(outcome);
    let hang_up = call.roster.caller_hangs_up();
    call.send(hang_up);
    call.outlast_the_caller().await;
    call.close().await;
}

impl InRoom {
    /// Until either end hangs up.
    async fn talk(&mut self, within: Span) -> Result<(), DialError> {
        let answer_by = Instant::now() + within.duration();
        let mut goes = Goes::On;
        while goes == Goes::On {
            goes = tokio::select! {
                biased;
                seen = self.its_ear.next() => self.on_seen(seen?),
                seen = self.its_voice.next() => self.on_seen(seen?),
                news = self.room.next() => self.on_news(news)?,
                Some(frame) = OptionFuture::from(self.link.as_mut().map(Link::next)) => self.on_frame(frame)?,
                speech = self.handset.speech() => match speech {
                    Some(sound) => self.its_ear.send_sound(sound).map(|()| Goes::On)?,
                    None => Goes::Off,
                },
                () = sleep_until(answer_by), if !self.handset.is_answered() => {
                    return Err(if self.link.is_some() { DialError::NoSound } else { DialError::NeverJoined(within) });
                }
            };
        }
        Ok(())
    }

    /// The job may still be at work, until the session is over.
    async fn outlast_the_caller(&mut self) {
        while self.link.is_some() {
            tokio::select! {
                () = self.handset.is_put_away() => return,
                Ok(Seen::Progress | Seen::Opus(_)) = self.its_voice.next() => {}
                Ok(Seen::Progress) = self.its_ear.next() => {}
                news = self.room.next() => drop(self.on_news(news)),
                Some(frame) = OptionFuture::from(self.link.as_mut().map(Link::next)) => drop(self.on_frame(frame)),
            }
        }
        self.handset.is_put_away().await;
    }

    async fn close(mut self) {
        self.send(signal::room_is_gone());
        self.room.end_the_job();
        OptionFuture::from(self.link.take().map(|link| link.close(Close::normal()))).await;
        let ended = async {
            while !self.has_job_ended {
                self.has_job_ended =
                    matches!(self.room.next().await, ToRoom::Job(JobNews::Ended { .. }));
            }
        };
        let _ = timeout(JOB_ENDS_WITHIN, ended).await;
    }

    fn send(&mut self, frame: Frame) {
        match &mut self.link {
            Some(link) => link.send(frame),
            None if self.handset.is_answered() => {}
            None => self.waiting.push(frame),
        }
    }

    fn on_seen(&mut self, seen: Seen) -> Goes {
        match seen {
            Seen::Opus(packet) => self.handset.play(&packet),
            Seen::Closed => return Goes::Off,
            Seen::Progress
                if self.its_ear.is_connected()
                    && self.its_voice.is_connected()
                    && self.its_voice.has_a_track() =>
            {
                self.roster
                    .subscribe()
                    .into_iter()
                    .for_each(|frame| self.send(frame));
                self.handset.answer();
            }
            Seen::Progress | Seen::ChannelOpen(_) | Seen::Text(_) => {}
        }
        Goes::On
    }

    fn on_news(&mut self, news: ToRoom) -> Result<Goes, DialError> {
        match news {
            ToRoom::Joined(socket) if self.link.is_none() && !self.handset.is_answered() => {
                let mut link = Link::accepted(*socket, ClockKind::Real.start());
                link.send(self.roster.welcome(&self.room.name));
                link.send(signal::offer(self.its_ear.offer(&signal::CALLERS_SOUND)));
                link.send_all(std::mem::take(&mut self.waiting));
                self.link = Some(link);
            }
            ToRoom::Job(JobNews::Ended { error }) => {
                self.has_job_ended = true;
                return Err(DialError::JobEnded(error));
            }
            ToRoom::Asked(asked) => return Ok(self.on_asked(&asked)),
            ToRoom::Joined(_) | ToRoom::Job(_) => {}
        }
        Ok(Goes::On)
    }

    fn on_asked(&mut self, asked: &Asked) -> Goes {
        self.handset.tell(News::RoomAsked(asked.method.clone()));
        match asked.effect() {
            Effect::DeletesTheRoom => {
                self.send(signal::room_is_gone());
                return Goes::Off;
            }
            Effect::Removes if asked.names(self.roster.caller()) => return Goes::Off,
            Effect::DialsOut { identity } if identity != self.roster.caller() => {
                self.send(signal::picks_up(&identity))
            }
            _ => {}
        }
        Goes::On
    }

    fn on_frame(&mut self, frame: Result<Option<Frame>, Ended>) -> Result<Goes, DialError> {
        let said = match frame {
            Ok(Some(frame)) => self.roster.read(&frame),
            Ok(None) => return Ok(Goes::On),
            Err(_) => FromAgent::Leaves,
        };
        match said {
            FromAgent::Offer(sdp, id) => {
                let answer = self.its_voice.answer(&sdp)?;
                self.send(signal::answer(answer, id));
            }
            FromAgent::Answer(sdp) => self.its_ear.take_answer(&sdp)?,
            FromAgent::Other(answers) => answers.into_iter().for_each(|frame| self.send(frame)),
            FromAgent::Publishes(carries, answer) => {
                if let Some(carries) = carries {
                    self.its_voice.expect_track(carries);
                }
                answer.into_iter().for_each(|frame| self.send(frame));
            }
            FromAgent::Leaves => {
                self.link = None;
                return Err(DialError::JobEnded(String::new()));
            }
        }
        Ok(Goes::On)
    }
}
