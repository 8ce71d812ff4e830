//! TLS, proxies, sockets and liveness. It knows no provider.

pub(crate) mod address;
pub(crate) mod connect;
pub(crate) mod dialler;
pub(crate) mod inbound;
pub(crate) mod link;
pub(crate) mod listen;
pub(crate) mod network;
pub(crate) mod pattern;
pub(crate) mod post;
mod proxy;
pub(crate) mod tls;
pub(crate) mod webrtc;

use tokio::net::TcpStream;
use url::{Host, Url};

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The host, without the brackets of an IPv6 address, and the port.
fn address(url: &Url) -> (&str, u16) {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    (host, url.port_or_known_default().unwrap_or(443))
}

async fn tcp(host: &str, port: u16) -> std::io::Result<TcpStream> {
    let tcp = TcpStream::connect((host, port)).await?;
    // Nagle's algorithm would hold back small frames of audio.
    tcp.set_nodelay(true)?;
    Ok(tcp)
}

pub(crate) async fn tcp_to(service: &address::Address) -> std::io::Result<TcpStream> {
    tcp(&service.host, service.port.unwrap_or_default()).await
}
