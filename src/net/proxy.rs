//! `HTTPS_PROXY` and `NO_PROXY`: a CONNECT tunnel for `wss` endpoints.

use std::net::IpAddr;

use base64::Engine;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use crate::conversation::failure::{Cause, Failure};

const LONGEST_REPLY: usize = 16 << 10;

/// The proxy that the environment names for `host`, if any.
pub(crate) fn for_host(host: &str, port: u16) -> Result<Option<Url>, Failure> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|v| !v.trim().is_empty()))
    };
    let Some(proxy) = variable("HTTPS_PROXY") else {
        return Ok(None);
    };
    if is_exempt(host, port, &variable("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", proxy.trim()))
        .ok()
        .filter(|url| url.scheme() == "http");
    url.map(Some).ok_or_else(|| {
        Failure::new(
            Cause::Rejected,
            "HTTPS_PROXY must look like http://host:port",
        )
    })
}

pub(crate) fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    let in_range = |entry: &str| {
        let (network, bits) = entry.split_once('/')?;
        let (a, b, width) = match (network.parse().ok()?, host.parse().ok()?) {
            (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits().into(), b.to_bits().into(), 32u32),
            (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits(), b.to_bits(), 128),
            _ => return None,
        };
        Some(u128::unbounded_shr(a ^ b, width.checked_sub(bits.parse().ok()?)?) == 0)
    };
    no_proxy
        .to_lowercase()
        .split([',', ' '])
        .filter(|entry| !entry.is_empty())
        .any(|entry| {
            let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
            let name = name.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
            entry == "*"
                || host == name
                || host.ends_with(&format!(".{name}"))
                || in_range(entry) == Some(true)
        })
}

pub(crate) async fn tunnel(proxy: &Url, host: &str, port: u16) -> Result<TcpStream, Failure> {
    let (proxy_host, proxy_port) = super::address(proxy);
    let failed = |cause, why: &dyn std::fmt::Display| {
        Failure::new(
            cause,
            format!(
                "the proxy {proxy_host}:{proxy_port} failed: {why}. Check HTTPS_PROXY and NO_PROXY"
            ),
        )
    };
    let target = if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
    if !proxy.username().is_empty() {
        let login = format!(
            "{}:{}",
            proxy.username(),
            proxy.password().unwrap_or_default()
        );
        let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
        request += &format!(
            "Proxy-Authorization: Basic {}\r\n",
            base64::prelude::BASE64_STANDARD.encode(login)
        );
    }
    let exchange = async {
        let mut stream = TcpStream::connect((proxy_host, proxy_port)).await?;
        stream.write_all((request + "\r\n").as_bytes()).await?;
        // Byte by byte: what follows the blank line belongs to the tunnel.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < LONGEST_REPLY {
            reply.push(stream.read_u8().await?);
        }
        std::io::Result::Ok((stream, reply))
    };
    let (stream, reply) = exchange
        .await
        .map_err(|error| failed(Cause::Passing, &error))?;
    match String::from_utf8_lossy(&reply)
        .split_whitespace()
        .nth(1)
        .and_then(|status| status.parse().ok())
    {
        Some(200..300) => Ok(stream),
        Some(status @ 500..) => Err(failed(Cause::Passing, &format!("HTTP {status}"))),
        Some(status) => Err(failed(Cause::Rejected, &format!("HTTP {status}"))),
        None => Err(failed(Cause::Protocol, &"its reply is not HTTP")),
    }
}
