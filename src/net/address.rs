//! A host and a port, as an agent dials them or a user names them.

use std::fmt;
use std::net::IpAddr;

use hyper::http::uri::Authority;

const HTTP: u16 = 80;
const HTTPS: u16 = 443;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// In lower case, and without the brackets of an IPv6 address.
    pub(crate) host: String,
    /// With none, any.
    pub(crate) port: Option<u16>,
}

impl Address {
    pub(crate) fn new(host: &str, port: Option<u16>) -> Self {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        Self {
            host: host.to_lowercase(),
            port,
        }
    }

    /// Reads `HOST` or `HOST:PORT`.
    pub(crate) fn parse(given: &str) -> Option<Self> {
        if given.parse::<IpAddr>().is_ok() {
            return Some(Self::new(given, None));
        }
        let authority: Authority = given.parse().ok()?;
        let (host, port) = (authority.host(), authority.port_u16());
        let is_all = port.is_some_and(|port| port > 0) || host == given;
        (is_all && !host.is_empty() && !given.contains('@')).then(|| Self::new(host, port))
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
            Err(_) => self.host == "localhost" || self.host.ends_with(".localhost"),
        }
    }

    /// Whether it is on one of the web's two ports.
    pub(crate) fn is_on_the_web(&self) -> bool {
        matches!(self.port, Some(HTTP | HTTPS))
    }

    /// The same, on its scheme's port if it has none.
    pub(crate) fn or_usual_port(self, is_secure: bool) -> Self {
        let usual = if is_secure { HTTPS } else { HTTP };
        Self {
            port: self.port.or(Some(usual)),
            ..self
        }
    }

    /// Whether `dialled` is what this names. This machine has many names.
    pub(crate) fn covers(&self, dialled: &Self) -> bool {
        let is_the_host = self.host == dialled.host || self.is_loopback() && dialled.is_loopback();
        is_the_host && (self.port.is_none() || self.port == dialled.port)
    }

    /// As people write it: without the web's ports, off this machine.
    pub(crate) fn short(&self) -> String {
        let is_usual = self.is_on_the_web() && !self.is_loopback();
        Self::new(&self.host, self.port.filter(|_| !is_usual)).to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]", self.host)?;
        } else {
            f.write_str(&self.host)?;
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_covers_its_own_host_and_port_and_no_other() {
        let table = "
            db.example       | db.example:5432  | true
            DB.example.:5432 | db.example:5432  | true
            db.example:5432  | db.example:5433  | false
            example          | db.example:443   | false
            localhost:5432   | [::1]:5432       | true
            127.0.0.1:5432   | localhost:6379   | false
            2001:db8::1      | [2001:db8::1]:80 | true";
        for [named, dialled, covers] in crate::tests::rows(table) {
            let [named, dialled] = [named, dialled].map(|it| Address::parse(it).unwrap());
            assert_eq!(named.covers(&dialled).to_string(), covers, "{named}");
        }
        for bad in ["", "db:", "db:x", "db:70000", "db:0", "me@db:1", "a b"] {
            assert_eq!(Address::parse(bad), None, "{bad}");
        }
    }
}
