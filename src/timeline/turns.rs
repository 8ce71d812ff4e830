//! Follows the model's turns. The end rule and the checker must agree on when it has answered.

use super::Event;
use crate::conversation::Activity;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum User {
    #[default]
    Quiet,
    /// A clip is being sent, and the server has yet to get to the end of its words.
    Speaking,
    /// A clip may pause, or end in silence, for long enough to be answered before its end.
    Pausing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Model {
    #[default]
    Idle,
    /// Its turn has thought, made a call or spoken.
    InTurn {
        has_spoken: bool,
        /// It did so after the user's last words.
        is_reply: bool,
    },
    /// Only a `turnComplete` is left of its turn, and the tail of a transcript if it had spoken.
    Interrupted { had_spoken: bool },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Turns {
    user: User,
    model: Model,
    answered: bool,
    /// A generation has completed. A turn that then waits for a blocking call has another.
    has_generated: bool,
}

/// What an event meant for the turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Turn {
    SpeechBegan,
    /// A turn ended, other than by being interrupted.
    Completed,
}

impl Turns {
    pub(crate) fn observe(&mut self, event: &Event) -> Option<Turn> {
        match event {
            Event::UserTextSent(_) => self.user_began(User::Quiet),
            Event::UserAudioStart(_) => self.user_began(User::Speaking),
            Event::UserAudioEnd { .. } => self.user = User::Quiet,
            Event::VoiceActivity {
                voice_activity_type,
                ..
            } if self.user != User::Quiet => {
                if voice_activity_type == Activity::Start.name() {
                    self.user_began(User::Speaking);
                } else {
                    self.user = User::Pausing;
                }
            }
            // It may be one fragment of several, and only what follows the last is a reply.
            Event::InputTranscript { .. } if self.user != User::Quiet => {
                self.user_began(User::Pausing)
            }
            Event::ToolCallReceived { .. } | Event::ModelThought { .. } => {
                self.model_acted(self.has_spoken());
            }
            Event::ModelTranscript { .. }
                if self.model == Model::Interrupted { had_spoken: true } => {}
            // It is no reply until it has said or done something.
            Event::TurnBegan => {
                self.has_generated = false;
                self.model = Model::InTurn {
                    has_spoken: false,
                    is_reply: false,
                };
            }
            Event::GenerationComplete => self.has_generated = true,
            Event::AudioStart if self.has_generated => {
                self.model_acted(true);
                return Some(Turn::SpeechBegan);
            }
            Event::AudioStart | Event::ModelTranscript { .. } if !self.has_spoken() => {
                self.model_acted(true);
                return Some(Turn::SpeechBegan);
            }
            Event::Interrupted => {
                self.model = Model::Interrupted {
                    had_spoken: self.has_spoken(),
                }
            }
            Event::TurnComplete { more: true, .. } => {
                self.model = Model::InTurn {
                    has_spoken: false,
                    is_reply: self.is_replying(),
                };
            }
            Event::TurnComplete { more: false, .. } => return self.complete(),
            Event::ConnectionLost { .. } | Event::ConnectionClosed => {
                // An agent may close on the model's word, to hand off or to hang up.
                self.answered |= *event == Event::ConnectionClosed && self.is_replying();
                self.user = User::Quiet;
                self.model = Model::Idle;
            }
            _ => {}
        }
        None
    }

    /// Whether the model has replied to the user's last words, and completed that turn.
    pub(crate) fn answered(&self) -> bool {
        self.answered
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.model, Model::InTurn { .. })
    }

    fn has_spoken(&self) -> bool {
        matches!(
            self.model,
            Model::InTurn {
                has_spoken: true,
                ..
            }
        )
    }

    fn is_replying(&self) -> bool {
        matches!(self.model, Model::InTurn { is_reply: true, .. })
    }

    fn user_began(&mut self, user: User) {
        self.user = user;
        self.answered = false;
        if let Model::InTurn { is_reply, .. } = &mut self.model {
            *is_reply = false;
        }
    }

    fn model_acted(&mut self, has_spoken: bool) {
        self.has_generated = false;
        self.model = Model::InTurn {
            has_spoken,
            is_reply: self.user != User::Speaking,
        };
    }

    fn complete(&mut self) -> Option<Turn> {
        self.answered |= self.is_replying();
        match std::mem::take(&mut self.model) {
            Model::Interrupted { .. } => None,
            Model::Idle | Model::InTurn { .. } => Some(Turn::Completed),
        }
    }
}
