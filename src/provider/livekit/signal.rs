//! The socket on which an agent is in a room: who else is there, and how their sound is connected.

use std::collections::BTreeMap;

use prost::Message;

use super::messages::{
    AddTrack, Description, Done, Empty, Id, Join, Leave, Participant, Permission, Published, Room,
    SignalRequest, SignalResponse, Track, Update, UpdateMetadata,
};
use crate::net::link::Frame;
use crate::net::webrtc::{Carries, Direction, Offer};

// Of LiveKit's enums.
const ACTIVE: i32 = 2;
const DISCONNECTED: i32 = 3;
const SIP: i32 = 3;
const AGENT: i32 = 4;
const AUDIO: i32 = 0;
const MICROPHONE: i32 = 2;
const CLIENT_INITIATED: i32 = 1;
const ROOM_DELETED: i32 = 5;

/// Of the connection on which the agent hears. The stream's id says whose the track is.
pub(crate) const CALLERS_SOUND: Offer = Offer {
    direction: Direction::SendOnly,
    stream: "PA_caller|TR_caller",
    track: "TR_caller",
    channels: &["_reliable", "_lossy"],
};

pub(crate) enum FromAgent {
    /// For the connection on which it speaks, with the number that our answer must have.
    Offer(String, u32),
    /// To our offer.
    Answer(String),
    /// A track, which has sound if it `Carries` any, and our answer.
    Publishes(Option<Carries>, Vec<Frame>),
    Leaves,
    /// What needs only these answers.
    Other(Vec<Frame>),
}

pub(crate) struct Roster {
    agent: Participant,
    caller: Participant,
}

impl Roster {
    pub(crate) fn new(agent: &str, caller: &str, attributes: BTreeMap<String, String>) -> Self {
        let permission = Permission {
            can_subscribe: true,
            can_publish: true,
            can_publish_data: true,
            can_update_metadata: true,
        };
        let microphone = Track {
            sid: CALLERS_SOUND.track.into(),
            source: MICROPHONE,
            ..Track::default()
        };
        Self {
            agent: Participant {
                permission: Some(permission),
                ..participant("PA_agent", agent, AGENT)
            },
            caller: Participant {
                tracks: vec![microphone],
                attributes,
                ..participant("PA_caller", caller, SIP)
            },
        }
    }

    pub(crate) fn caller(&self) -> &str {
        &self.caller.identity
    }

    pub(crate) fn welcome(&self, room: &str) -> Frame {
        let join = Join {
            room: Some(Room::named(room)),
            participant: Some(self.agent.clone()),
            others: vec![self.caller.clone()],
            subscriber_primary: true,
            ping_timeout: 60,
            ping_interval: 10,
            server_info: Some(Empty {}),
        };
        to_agent(|it| it.join = Some(join))
    }

    pub(crate) fn read(&mut self, frame: &Frame) -> FromAgent {
        let request = SignalRequest::decode(frame.bytes()).unwrap_or_default();
        if let Some(offer) = request.offer {
            FromAgent::Offer(offer.sdp, offer.id)
        } else if let Some(answer) = request.answer {
            FromAgent::Answer(answer.sdp)
        } else if let Some(track) = request.add_track {
            let carries = match (track.kind, track.source) {
                (AUDIO, MICROPHONE) => Some(Carries::Voice),
                (AUDIO, _) => Some(Carries::Background),
                _ => None,
            };
            FromAgent::Publishes(carries, self.publish(track))
        } else if let Some(update) = request.update_metadata {
            FromAgent::Other(self.update(update))
        } else if request.leave.is_some() {
            FromAgent::Leaves
        } else {
            let pong = request.ping.map(|ping| to_agent(|it| it.pong = Some(ping)));
            FromAgent::Other(Vec::from_iter(pong))
        }
    }

    fn publish(
        &mut self,
        AddTrack {
            cid,
            name,
            kind,
            source,
        }: AddTrack,
    ) -> Vec<Frame> {
        let sid = format!("TR_agent{}", self.agent.tracks.len());
        let track = Track {
            sid,
            kind,
            name,
            source,
        };
        self.agent.tracks.push(track.clone());
        let track = Some(track);
        vec![to_agent(|it| {
            it.track_published = Some(Published { cid, track })
        })]
    }

    /// Tells the agent that the caller listens to its tracks. It does not speak until then.
    pub(crate) fn subscribe(&self) -> Vec<Frame> {
        let ids = self.agent.tracks.iter().map(|track| Id {
            id: track.sid.clone(),
        });
        ids.map(|id| to_agent(|it| it.track_subscribed = Some(id)))
            .collect()
    }

    fn update(&mut self, update: UpdateMetadata) -> Vec<Frame> {
        self.agent.attributes.extend(update.attributes);
        for (own, new) in [
            (&mut self.agent.metadata, update.metadata),
            (&mut self.agent.name, update.name),
        ] {
            if !new.is_empty() {
                *own = new;
            }
        }
        let request_id = update.request_id;
        vec![
            changed(&mut self.agent),
            to_agent(|it| it.request_response = Some(Done { request_id })),
        ]
    }

    pub(crate) fn caller_hangs_up(&mut self) -> Frame {
        (self.caller.state, self.caller.disconnect_reason) = (DISCONNECTED, CLIENT_INITIATED);
        changed(&mut self.caller)
    }
}

/// Someone whom the agent has dialled picks up, and says nothing.
pub(crate) fn picks_up(identity: &str) -> Frame {
    let mut dialled = participant(&format!("PA_{identity}"), identity, SIP);
    dialled
        .attributes
        .insert("sip.callStatus".into(), "active".into());
    changed(&mut dialled)
}

pub(crate) fn offer(sdp: String) -> Frame {
    to_agent(|it| {
        it.offer = Some(Description {
            kind: "offer".into(),
            sdp,
            id: 1,
        })
    })
}

pub(crate) fn answer(sdp: String, id: u32) -> Frame {
    to_agent(|it| {
        it.answer = Some(Description {
            kind: "answer".into(),
            sdp,
            id,
        })
    })
}

pub(crate) fn room_is_gone() -> Frame {
    to_agent(|it| {
        it.leave = Some(Leave {
            reason: ROOM_DELETED,
        })
    })
}

fn participant(sid: &str, identity: &str, kind: i32) -> Participant {
    Participant {
        sid: sid.into(),
        identity: identity.into(),
        state: ACTIVE,
        kind,
        ..Participant::default()
    }
}

fn changed(participant: &mut Participant) -> Frame {
    participant.version += 1;
    let participants = vec![participant.clone()];
    to_agent(|it| it.update = Some(Update { participants }))
}

fn to_agent(set: impl FnOnce(&mut SignalResponse)) -> Frame {
    let mut message = SignalResponse::default();
    set(&mut message);
    Frame::binary(message.encode_to_vec())
}
