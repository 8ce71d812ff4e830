//! TLS, proxies, sockets and liveness. It knows no provider.

pub(crate) mod link;
pub(crate) mod listen;
pub(crate) mod proxy;
pub(crate) mod tls;

use url::Url;

pub(crate) fn address(url: &Url) -> (&str, u16) {
    (
        url.host_str().unwrap_or_default().trim_matches(['[', ']']),
        url.port_or_known_default().unwrap_or(443),
    )
}
