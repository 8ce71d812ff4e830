//! What a session says and hears, whatever the provider.

pub(crate) mod failure;
