//! TLS, proxies, sockets and liveness. It knows no provider.

pub(crate) mod connect;
pub(crate) mod link;
pub(crate) mod listen;
mod proxy;
pub(crate) mod tls;

use url::Url;

/// The host, without the brackets of an IPv6 address, and the port.
fn address(url: &Url) -> (&str, u16) {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    (host, url.port_or_known_default().unwrap_or(443))
}
