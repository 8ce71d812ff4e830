//! How far behind an agent on WebRTC is, which has no ping of its own. One process may be out of
//! time while the machine is not, since Python runs on one core.

use std::time::Duration;

use super::External;
use crate::agent::host::Takes;

/// The caller's first line, which no disturbance has held up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FirstLine {
    Unsaid,
    BeganAt(Duration),
    Heard,
}

impl External {
    fn is_on_webrtc(&self) -> bool {
        self.agent.takes != Takes::Sockets
    }

    pub(super) fn ping_if_on_webrtc(&mut self) {
        if self.is_on_webrtc() {
            self.gateway.ping_now_and_then();
        }
    }

    pub(super) fn on_pong(&mut self) {
        if let Some(took) = self.gateway.take_round_trip()
            && self.is_on_webrtc()
        {
            self.seat.on_pong(took);
        }
    }

    pub(super) fn on_callers_line(&mut self) {
        if self.first_line == FirstLine::Unsaid && self.is_on_webrtc() {
            self.first_line = FirstLine::BeganAt(self.clock.now());
        }
    }

    /// The model has noticed that the caller speaks.
    pub(super) fn on_onset(&mut self) {
        if let FirstLine::BeganAt(at) = self.first_line {
            self.first_line = FirstLine::Heard;
            self.seat.on_onset(self.clock.now().saturating_sub(at));
        }
    }
}
