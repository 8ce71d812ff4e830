//! The parts of LiveKit's protobuf that we use. Of a top-level message's fields, one is set.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, Message)]
pub(super) struct WorkerMessage {
    #[prost(message, tag = "1")]
    pub(super) register: Option<Register>,
    #[prost(message, tag = "2")]
    pub(super) availability: Option<Availability>,
    #[prost(message, tag = "4")]
    pub(super) update_job: Option<JobStatus>,
    #[prost(message, tag = "5")]
    pub(super) ping: Option<Time>,
}

#[derive(Clone, Message)]
pub(super) struct ServerMessage {
    #[prost(message, tag = "1")]
    pub(super) register: Option<Registered>,
    #[prost(message, tag = "2")]
    pub(super) availability: Option<Assignment>,
    #[prost(message, tag = "3")]
    pub(super) assignment: Option<Assignment>,
    #[prost(message, tag = "4")]
    pub(super) pong: Option<Time>,
    #[prost(message, tag = "5")]
    pub(super) termination: Option<Id>,
}

#[derive(Clone, Message)]
pub(super) struct Register {
    #[prost(string, tag = "8")]
    pub(super) agent_name: String,
}

#[derive(Clone, Message)]
pub(super) struct Registered {
    #[prost(string, tag = "1")]
    pub(super) worker_id: String,
    #[prost(message, tag = "3")]
    pub(super) server_info: Option<Empty>,
}

#[derive(Clone, Message)]
pub(super) struct Availability {
    #[prost(string, tag = "1")]
    pub(super) job_id: String,
    #[prost(bool, tag = "2")]
    pub(super) available: bool,
    #[prost(bool, tag = "8")]
    pub(super) terminate: bool,
    #[prost(string, tag = "5")]
    pub(super) identity: String,
}

/// With no token, it asks whether the worker is available.
#[derive(Clone, Message)]
pub(super) struct Assignment {
    #[prost(message, tag = "1")]
    pub(super) job: Option<Job>,
    #[prost(string, tag = "3")]
    pub(super) token: String,
}

#[derive(Clone, Message)]
pub(super) struct Job {
    #[prost(string, tag = "1")]
    pub(super) id: String,
    #[prost(message, tag = "3")]
    pub(super) room: Option<Room>,
    #[prost(string, tag = "6")]
    pub(super) metadata: String,
    #[prost(string, tag = "7")]
    pub(super) agent_name: String,
}

#[derive(Clone, Message)]
pub(super) struct JobStatus {
    #[prost(string, tag = "1")]
    pub(super) job_id: String,
    #[prost(int32, tag = "2")]
    pub(super) status: i32,
    #[prost(string, tag = "3")]
    pub(super) error: String,
}

#[derive(Clone, Message)]
pub(super) struct SignalRequest {
    #[prost(message, tag = "1")]
    pub(super) offer: Option<Description>,
    #[prost(message, tag = "2")]
    pub(super) answer: Option<Description>,
    #[prost(message, tag = "4")]
    pub(super) add_track: Option<AddTrack>,
    #[prost(message, tag = "8")]
    pub(super) leave: Option<Empty>,
    #[prost(message, tag = "15")]
    pub(super) update_metadata: Option<UpdateMetadata>,
    #[prost(message, tag = "16")]
    pub(super) ping: Option<Time>,
}

#[derive(Clone, Message)]
pub(super) struct SignalResponse {
    #[prost(message, tag = "1")]
    pub(super) join: Option<Join>,
    #[prost(message, tag = "2")]
    pub(super) answer: Option<Description>,
    #[prost(message, tag = "3")]
    pub(super) offer: Option<Description>,
    #[prost(message, tag = "5")]
    pub(super) update: Option<Update>,
    #[prost(message, tag = "6")]
    pub(super) track_published: Option<Published>,
    #[prost(message, tag = "8")]
    pub(super) leave: Option<Leave>,
    #[prost(message, tag = "20")]
    pub(super) pong: Option<Time>,
    #[prost(message, tag = "22")]
    pub(super) request_response: Option<Done>,
    #[prost(message, tag = "23")]
    pub(super) track_subscribed: Option<Id>,
}

#[derive(Clone, Message)]
pub(super) struct Join {
    #[prost(message, tag = "1")]
    pub(super) room: Option<Room>,
    #[prost(message, tag = "2")]
    pub(super) participant: Option<Participant>,
    #[prost(message, repeated, tag = "3")]
    pub(super) others: Vec<Participant>,
    #[prost(bool, tag = "6")]
    pub(super) subscriber_primary: bool,
    #[prost(int32, tag = "10")]
    pub(super) ping_timeout: i32,
    #[prost(int32, tag = "11")]
    pub(super) ping_interval: i32,
    #[prost(message, tag = "12")]
    pub(super) server_info: Option<Empty>,
}

#[derive(Clone, Message)]
pub(super) struct Room {
    #[prost(string, tag = "1")]
    pub(super) sid: String,
    #[prost(string, tag = "2")]
    pub(super) name: String,
}

#[derive(Clone, Message)]
pub(super) struct Participant {
    #[prost(string, tag = "1")]
    pub(super) sid: String,
    #[prost(string, tag = "2")]
    pub(super) identity: String,
    #[prost(int32, tag = "3")]
    pub(super) state: i32,
    #[prost(message, repeated, tag = "4")]
    pub(super) tracks: Vec<Track>,
    #[prost(string, tag = "5")]
    pub(super) metadata: String,
    #[prost(string, tag = "9")]
    pub(super) name: String,
    #[prost(uint32, tag = "10")]
    pub(super) version: u32,
    #[prost(message, tag = "11")]
    pub(super) permission: Option<Permission>,
    #[prost(int32, tag = "14")]
    pub(super) kind: i32,
    #[prost(btree_map = "string, string", tag = "15")]
    pub(super) attributes: BTreeMap<String, String>,
    #[prost(int32, tag = "16")]
    pub(super) disconnect_reason: i32,
}

#[derive(Clone, Message)]
pub(super) struct Permission {
    #[prost(bool, tag = "1")]
    pub(super) can_subscribe: bool,
    #[prost(bool, tag = "2")]
    pub(super) can_publish: bool,
    #[prost(bool, tag = "3")]
    pub(super) can_publish_data: bool,
    #[prost(bool, tag = "10")]
    pub(super) can_update_metadata: bool,
}

#[derive(Clone, Message)]
pub(super) struct Track {
    #[prost(string, tag = "1")]
    pub(super) sid: String,
    #[prost(int32, tag = "2")]
    pub(super) kind: i32,
    #[prost(string, tag = "3")]
    pub(super) name: String,
    #[prost(int32, tag = "9")]
    pub(super) source: i32,
}

#[derive(Clone, Message)]
pub(super) struct Description {
    #[prost(string, tag = "1")]
    pub(super) kind: String,
    #[prost(string, tag = "2")]
    pub(super) sdp: String,
    #[prost(uint32, tag = "3")]
    pub(super) id: u32,
}

#[derive(Clone, Message)]
pub(super) struct AddTrack {
    #[prost(string, tag = "1")]
    pub(super) cid: String,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(int32, tag = "3")]
    pub(super) kind: i32,
    #[prost(int32, tag = "8")]
    pub(super) source: i32,
}

#[derive(Clone, Message)]
pub(super) struct Published {
    #[prost(string, tag = "1")]
    pub(super) cid: String,
    #[prost(message, tag = "2")]
    pub(super) track: Option<Track>,
}

#[derive(Clone, Message)]
pub(super) struct UpdateMetadata {
    #[prost(string, tag = "1")]
    pub(super) metadata: String,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub(super) attributes: BTreeMap<String, String>,
    #[prost(uint32, tag = "4")]
    pub(super) request_id: u32,
}

#[derive(Clone, Message)]
pub(super) struct Update {
    #[prost(message, repeated, tag = "1")]
    pub(super) participants: Vec<Participant>,
}

#[derive(Clone, Message)]
pub(super) struct Leave {
    #[prost(int32, tag = "2")]
    pub(super) reason: i32,
}

#[derive(Clone, Message)]
pub(super) struct Done {
    #[prost(uint32, tag = "1")]
    pub(super) request_id: u32,
}

#[derive(Clone, Message)]
pub(super) struct Time {
    #[prost(int64, tag = "1")]
    pub(super) timestamp: i64,
}

#[derive(Clone, Message)]
pub(super) struct Id {
    #[prost(string, tag = "1")]
    pub(super) id: String,
}

#[derive(Clone, Message)]
pub(super) struct DialOut {
    #[prost(string, tag = "4")]
    pub(super) identity: String,
}

#[derive(Clone, Message)]
pub(super) struct Dialled {
    #[prost(string, tag = "1")]
    pub(super) sid: String,
    #[prost(string, tag = "2")]
    pub(super) identity: String,
    #[prost(string, tag = "3")]
    pub(super) room: String,
}

#[derive(Clone, Message)]
pub(super) struct Empty {}

impl Room {
    pub(super) fn named(name: &str) -> Self {
        Self {
            sid: format!("RM_{name}"),
            name: name.into(),
        }
    }
}
