//! What a run knows of the user's agent.

use crate::backend::relay::Watched;
use crate::clock::Span;
use crate::net::tls::Authority;

pub(crate) struct Agent {
    pub(crate) command: String,
    /// It reads the user's voice from `$STOPTEST_URL/mic` and forwards it itself.
    pub(crate) own_mic: bool,

    pub(crate) backends: Vec<Watched>,
    /// Variables that it is given unless it inherits them, or gets ours under their names.
    pub(crate) defaults: Vec<(String, String)>,
    /// How long it may take to connect.
    pub(crate) timeout: Span,
    pub(crate) authority: Authority,
}
