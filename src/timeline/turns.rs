//! Follows the model's turns. The end rule and the checker must agree on when it has answered.

use super::Event;
use crate::conversation::Activity;

#[derive(Clone, Debug, Default)]
pub(crate) struct Turns {
    /// A clip is being sent.
    in_clip: bool,
    /// The server has yet to get to the end of the user's words.
    user_talking: bool,
    /// The open turn has made a call or spoken.
    open: bool,
    spoken: bool,
    /// It did so after the user's last words.
    replying: bool,
    interrupted: bool,
    /// The turn that was interrupted had spoken, so its transcript may yet trail in.
    trailing: bool,
    answered: bool,
    /// The calls of the open turn, which an `interrupted` kills.
    calls: Vec<String>,
}

/// What an event meant for the turn.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Turn {
    SpeechBegan,
    /// These calls died.
    Killed(Vec<String>),
    /// A turn ended, other than by being interrupted.
    Completed,
}

impl Turns {
    pub(crate) fn observe(&mut self, event: &Event) -> Option<Turn> {
        match event {
            Event::UserTextSent(_) => self.user_began(false),
            Event::UserAudioStart(_) => {
                self.in_clip = true;
                self.user_began(true);
            }
            Event::UserAudioEnd { .. } => (self.in_clip, self.user_talking) = (false, false),
            // A clip may pause, or end in silence, for long enough to be answered before its end.
            Event::VoiceActivity {
                voice_activity_type,
                ..
            } if self.in_clip => match voice_activity_type == Activity::Start.name() {
                true => self.user_began(true),
                false => self.user_talking = false,
            },
            Event::InputTranscript { .. } => self.user_talking = false,
            Event::ToolCallReceived { call_id, .. } => {
                self.calls.push(call_id.clone());
                (self.open, self.replying) = (true, !self.user_talking);
            }
            Event::ModelTranscript { .. } if self.interrupted && self.trailing => {}
            Event::AudioStart | Event::ModelTranscript { .. } if !self.spoken => {
                (self.open, self.spoken, self.replying, self.interrupted) =
                    (true, true, !self.user_talking, false);
                return Some(Turn::SpeechBegan);
            }
            Event::ToolCallCancellation { ids } => return Some(Turn::Killed(ids.clone())),
            Event::Interrupted => {
                self.trailing = self.spoken;
                (self.open, self.spoken, self.replying, self.interrupted) =
                    (false, false, false, true);
                return Some(Turn::Killed(std::mem::take(&mut self.calls)));
            }
            Event::TurnComplete { more } => {
                let completed = !more && (!self.interrupted || self.open);
                self.answered |= completed && self.replying;
                self.calls.clear();
                (self.open, self.spoken, self.replying, self.interrupted) =
                    (*more, false, *more && self.replying, false);
                return completed.then_some(Turn::Completed);
            }
            Event::ConnectionLost { .. } | Event::ConnectionClosed => {
                *self = Self {
                    answered: self.answered,
                    ..Self::default()
                }
            }
            _ => {}
        }
        None
    }

    fn user_began(&mut self, talking: bool) {
        (self.user_talking, self.replying, self.answered) = (talking, false, false);
    }

    /// Whether the model has replied to the user's last words, and completed that turn.
    pub(crate) fn answered(&self) -> bool {
        self.answered
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open
    }
}
