//! What a client and a model say to each other, whatever the provider.
//!
//! A provider's wire is translated to and from these messages, so nothing above it knows a
//! provider's field names.

mod client;
pub(crate) mod failure;
mod ledger;
pub(crate) mod parts;
pub(crate) mod pcm;
mod rules;
mod server;

pub(crate) use client::{
    Behavior, ClientFrame, ClientMessage, Declaration, Modality, Response, Resumption, Scheduling,
    SchedulingIn, Setup, ThinkingLevel, Vad,
};
pub(crate) use ledger::{CallId, CallRecord, Ledger, Moment};
pub(crate) use pcm::Pcm;
pub(crate) use rules::{Feature, Provider, Rules};
pub(crate) use server::{Activity, Call, CutCall, Refusal, ServerMessage, Usage};
