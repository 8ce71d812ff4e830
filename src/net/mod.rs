//! TLS, proxies and sockets.

pub(crate) mod link;
pub(crate) mod proxy;
pub(crate) mod tls;
