//! Puts what the published harnesses wrote into our events, so that the checker knows only ours.
//!
//! The study's events are ours already, and its follow-up's differ only in name, which
//! [`Event`]'s aliases cover. The resume test tells of its connections in another way, and is
//! translated here. All goes by what the lines hold, and never by a file's or a scenario's name.

use serde_json::Value;

use super::Timeline;
use crate::conversation::Modality;
use crate::timeline::{Entry, Event, Reason};

/// The close code of a connection that was ended on purpose.
const NORMAL_CLOSE: u64 = 1000;

/// Follows one session of another harness.
#[derive(Debug, Default)]
pub(super) struct Translator {
    link: Link,
    /// Whether the latest attempt to connect asked to resume.
    asked_to_resume: Option<bool>,
    /// The model has sent all of a turn, and its `turn_complete` has yet to come.
    turn_is_generated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Link {
    /// No line has told of a connection. In the study's files none does.
    #[default]
    Untold,
    /// With the harness's number for the connection.
    Up(Option<u64>),
    Down,
}

impl Translator {
    /// Adds the events that a line stands for. `entry` is the line as it reads in our own terms.
    pub(super) fn add(&mut self, mut entry: Entry, text: &str, entries: &mut Vec<Entry>) {
        match &mut entry.event {
            Event::Unknown => entry.event = self.translate(entry.at, &fields(text)),
            Event::Error { message, .. } if message.is_empty() => {
                *message = string(&fields(text), "detail");
            }
            Event::VoiceActivity {
                voice_activity_type,
                ..
            } if voice_activity_type.is_empty() => {
                *voice_activity_type = string(&fields(text), "type");
            }
            Event::GenerationComplete => self.turn_is_generated = true,
            Event::TurnComplete { .. } | Event::Interrupted => self.turn_is_generated = false,
            Event::RunStopCondition { reason } if self.ends_the_turn(reason.as_deref()) => {
                entries.push(Entry {
                    at: entry.at,
                    event: Event::TurnComplete {
                        more: false,
                        reason: None,
                    },
                });
            }
            _ => {}
        }
        entries.push(entry);
    }

    /// The resume test takes a reply as given once all of it has come. It may then hang up ahead of
    /// the `turn_complete`, which the server keeps back until the reply would have played.
    fn ends_the_turn(&self, reason: Option<&str>) -> bool {
        matches!(self.link, Link::Up(_))
            && self.turn_is_generated
            && reason == Some(Reason::Settled.name())
    }

    fn translate(&mut self, at_ms: u64, line: &Value) -> Event {
        match line["event"].as_str().unwrap_or_default() {
            "connect_start" => {
                self.asked_to_resume = line["resume"].as_bool();
                Event::Unknown
            }
            "connected" => self.came_up(line, self.asked_to_resume),
            "resumed" => self.came_up(line, Some(true)),
            "new_session_open" => self.came_up(line, Some(false)),
            "connection_dropped" if line["local_close_code"] == NORMAL_CLOSE => {
                self.went_down(Event::ConnectionClosed)
            }
            "connection_dropped" => {
                self.went_down(lost("the client cut the connection", None, at_ms))
            }
            // Where it does not act, the harness only notes the silence, and the link may come back.
            "link_lost_detected" if line["act"] != false => {
                let good_until_ms = line["last_rx_ms"].as_u64().unwrap_or(at_ms);
                self.went_down(lost("the link went silent", None, good_until_ms))
            }
            // The other connections that close are attempts that the server refused.
            "ws_closed"
                if self.link == Link::Up(line["conn"].as_u64()) && line["expected"] != true =>
            {
                let code = line["code"].as_u64().and_then(|code| code.try_into().ok());
                self.went_down(lost(&string(line, "reason"), code, at_ms))
            }
            "restore_sent" => Event::AppNoteSent {
                text: string(line, "note"),
            },
            "session_closed_cleanly" => Event::SessionClosed,
            _ => Event::Unknown,
        }
    }

    /// Several lines tell of one new connection. The first that says enough counts.
    fn came_up(&mut self, line: &Value, resumed: Option<bool>) -> Event {
        let link = Link::Up(line["conn"].as_u64());
        let event = match (self.link, resumed) {
            (Link::Untold, _) => Event::SetupComplete,
            (Link::Up(_), _) if link == self.link || link == Link::Up(None) => {
                return Event::Unknown;
            }
            (_, Some(resumed)) => Event::Reconnected { resumed },
            (_, None) => return Event::Unknown,
        };
        self.link = link;
        event
    }

    /// A connection is lost once, however many lines tell of it.
    fn went_down(&mut self, event: Event) -> Event {
        if self.link == Link::Down {
            return Event::Unknown;
        }
        self.link = Link::Down;
        self.turn_is_generated = false;
        event
    }
}

fn lost(message: &str, code: Option<u16>, good_until_ms: u64) -> Event {
    Event::ConnectionLost {
        message: message.to_owned(),
        code,
        good_until_ms,
    }
}

fn fields(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

fn string(line: &Value, name: &str) -> String {
    line[name].as_str().unwrap_or_default().to_owned()
}

/// Whether another harness only asked if the model takes the TEXT modality, and was refused. The
/// study does so ahead of its scenarios, and that tests no stop.
pub(super) fn is_text_probe(timeline: &Timeline) -> bool {
    if timeline.start.format.is_some() || timeline.start.modality != Some(Modality::Text) {
        return false;
    }
    let mut was_refused = false;
    for entry in &timeline.entries {
        match &entry.event {
            Event::Error { message, .. } => {
                was_refused |= message.contains("1007") || message.contains("modalit");
            }
            Event::ToolCallReceived { .. } | Event::ModelTranscript { .. } => return false,
            _ => {}
        }
    }
    was_refused
}
