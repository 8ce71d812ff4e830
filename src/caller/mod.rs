//! The user: the steps that they take, their answers, their microphone, and the [`Line`] by which they reach an agent.

pub(crate) mod answers;
pub(crate) mod cues;
pub(crate) mod line;
pub(crate) mod mic;
pub(crate) mod script;
