//! An agent's second socket, which is only for the user's words. It gets the caller's own lines.

use crate::clock::Clock;
use crate::net::link::{Link, Socket};
use crate::provider::Transcriber;
use crate::timeline::Event;

pub(super) struct Transcription {
    link: Link,
    server: Transcriber,
    line: String,
}

impl Transcription {
    pub(super) fn new(socket: Socket, clock: Clock) -> Self {
        let mut link = Link::accepted(socket, clock);
        link.send(Transcriber::greeting());
        Self {
            link,
            server: Transcriber::default(),
            line: String::new(),
        }
    }

    /// Returns once the socket has closed. Safe to cancel.
    pub(super) async fn serve(&mut self) {
        while let Ok(frame) = self.link.next().await {
            if let Some(answer) = frame.and_then(|frame| self.server.answer(&frame)) {
                self.link.send(answer);
            }
        }
    }

    pub(super) fn on_speech(&mut self, event: &Event) {
        let frames = match event {
            Event::UserAudioStart(said) => {
                self.line = said.text.clone().unwrap_or_default();
                self.server.speech_began()
            }
            _ => self.server.speech_ended(&self.line),
        };
        for frame in frames {
            self.link.send(frame);
        }
    }
}
