//! Each provider's wire.

pub(crate) mod gemini;
