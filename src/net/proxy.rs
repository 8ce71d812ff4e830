//! `HTTPS_PROXY` and `NO_PROXY`: a CONNECT tunnel for `wss` endpoints.
//!
//! hyper speaks the HTTP. hyper-util's ready-made tunnel is not used because it hides the proxy's
//! status, which says whether to try again, and its matcher knows neither ports nor `*.name`.

use std::io;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use url::Url;

use super::link::Io;
use super::{address, tcp};
use crate::conversation::failure::Cause;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("HTTPS_PROXY must look like http://host:port")]
    Variable,
    #[error("the proxy {proxy} failed: {why}. Check HTTPS_PROXY and NO_PROXY")]
    Tunnel { proxy: String, why: TunnelError },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TunnelError {
    #[error(transparent)]
    Request(#[from] hyper::http::Error),
    #[error(transparent)]
    Unreachable(#[from] io::Error),
    #[error(transparent)]
    Dropped(#[from] hyper::Error),
    #[error("its reply is not HTTP")]
    NotHttp,
    #[error("HTTP {}", .0.as_u16())]
    Refused(StatusCode),
}

impl Error {
    pub(crate) fn cause(&self) -> Cause {
        let Self::Tunnel { why, .. } = self else {
            return Cause::Rejected;
        };
        match why {
            TunnelError::Unreachable(_) | TunnelError::Dropped(_) => Cause::Passing,
            TunnelError::Refused(status) if status.as_u16() >= 500 => Cause::Passing,
            TunnelError::Refused(_) | TunnelError::Request(_) => Cause::Rejected,
            TunnelError::NotHttp => Cause::Protocol,
        }
    }
}

/// The proxy that the environment names for `host`, if any.
pub(super) fn for_host(host: &str, port: u16) -> Result<Option<Url>, Error> {
    let Some(proxy) = variable("HTTPS_PROXY") else {
        return Ok(None);
    };
    if is_exempt(host, port, &variable("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    match Url::parse(&format!("{scheme}{}", proxy.trim())) {
        Ok(url) if url.scheme() == "http" => Ok(Some(url)),
        _ => Err(Error::Variable),
    }
}

/// The value of `name`, or else of its lower-case twin. A blank one counts as unset.
fn variable(name: &str) -> Option<String> {
    for name in [name, &name.to_lowercase()] {
        if let Ok(value) = std::env::var(name)
            && !value.trim().is_empty()
        {
            return Some(value);
        }
    }
    None
}

fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    no_proxy
        .to_lowercase()
        .split([',', ' '])
        .any(|entry| !entry.is_empty() && covers(entry, host, port))
}

/// An entry is `*`, a range of addresses, or a host with its subdomains and perhaps one port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let (Ok(range), Ok(address)) = (entry.parse::<IpNet>(), host.parse::<IpAddr>()) {
        return range.contains(&address);
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    let name = name.trim_start_matches(['*', '.']).trim_matches(['[', ']']);
    host == name || host.ends_with(&format!(".{name}"))
}

/// A stream to `host`, by way of `proxy`.
pub(super) async fn tunnel(proxy: &Url, host: &str, port: u16) -> Result<Box<dyn Io>, Error> {
    ask_for_tunnel(proxy, host, port).await.map_err(|why| {
        // Not the whole URL, which may hold a password.
        let (host, port) = address(proxy);
        let proxy = format!("{host}:{port}");
        Error::Tunnel { proxy, why }
    })
}

async fn ask_for_tunnel(proxy: &Url, host: &str, port: u16) -> Result<Box<dyn Io>, TunnelError> {
    let request = connect_request(proxy, host, port)?;
    let (proxy_host, proxy_port) = address(proxy);
    let tcp = tcp(proxy_host, proxy_port).await?;
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(tcp))
        .await?;
    // This task ends with the upgrade, or when `sender` is dropped.
    tokio::spawn(connection.with_upgrades());

    let reply = match sender.send_request(request).await {
        Err(error) if error.is_parse() => return Err(TunnelError::NotHttp),
        reply => reply?,
    };
    if !reply.status().is_success() {
        return Err(TunnelError::Refused(reply.status()));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(reply).await?)))
}

fn connect_request(
    proxy: &Url,
    host: &str,
    port: u16,
) -> hyper::http::Result<Request<Empty<Bytes>>> {
    let target = if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    let mut request = Request::connect(&target).header(header::HOST, &target);
    if !proxy.username().is_empty() {
        let password = proxy.password().unwrap_or_default();
        let login = format!("{}:{password}", proxy.username());
        let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
        let basic = format!("Basic {}", BASE64_STANDARD.encode(login));
        request = request.header(header::PROXY_AUTHORIZATION, basic);
    }
    request.body(Empty::new())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

    use super::*;
    use crate::net::listen;

    #[test]
    fn no_proxy_takes_hosts_suffixes_ports_and_ranges() {
        for (host, list, exempt) in [
            ("api.example", "other.example, .example", true),
            ("api.example", "*.example", true),
            ("api.example", "API.example:443", true),
            ("api.example", "api.example:80,pi.example", false),
            ("127.0.0.1", "127.0.0.0/8", true),
            ("127.0.0.1", "127.0.1.0/24", false),
            ("::1", "[::1]", true),
            ("api.example", "*", true),
            ("api.example", "", false),
        ] {
            assert_eq!(is_exempt(host, 443, list), exempt, "{host} in {list}");
        }
    }

    /// Asks for a tunnel from a proxy that answers with `reply`.
    async fn tunnel_answered(reply: &'static str) -> Result<Box<dyn Io>, Error> {
        let listener = listen::listen(0).unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut caller = BufReader::new(listen::next_caller(&listener).await);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                assert_ne!(caller.read_line(&mut head).await.unwrap(), 0);
            }
            caller.write_all(reply.as_bytes()).await.unwrap();
        });
        tunnel(&proxy.parse().unwrap(), "::1", 443).await
    }

    #[tokio::test]
    async fn what_follows_the_reply_belongs_to_the_tunnel() {
        let reply = "HTTP/1.0 200 Connection established\r\n\r\nhello";
        let mut stream = tunnel_answered(reply).await.unwrap();
        let mut rest = String::new();
        stream.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "hello");
    }

    #[tokio::test]
    async fn the_reply_says_whether_to_try_again() {
        for (reply, cause, words) in [
            ("HTTP/1.1 407 Login\r\n\r\n", Cause::Rejected, "HTTP 407"),
            ("HTTP/1.1 503 Busy\r\n\r\n", Cause::Passing, "HTTP 503"),
            ("hello there\r\n\r\n", Cause::Protocol, "not HTTP"),
            ("", Cause::Passing, "Check HTTPS_PROXY"),
        ] {
            let error = tunnel_answered(reply).await.err().unwrap();
            assert_eq!(error.cause(), cause, "{error}");
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
