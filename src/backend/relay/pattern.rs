//! A route as a user writes it: `POST /v2/visits`, or `GET api.example.com/v2/*`.

use std::str::FromStr;

use hyper::Method;

use crate::net::address::Address;

const LIKE: &str =
    "write it like \"GET api.example.com/v2/openings\", with * for any part of the path";

#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    method: Option<Method>,
    pub(crate) host: Option<Address>,
    path: glob::Pattern,
}

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let (method, target) = match given.split_whitespace().collect::<Vec<_>>()[..] {
            [target] => (None, target),
            [method, target] => (
                Some(method.to_uppercase().parse().map_err(|_| LIKE)?),
                target,
            ),
            _ => return Err(LIKE),
        };
        if target.contains('?') {
            return Err("leave the query out: a route matches any");
        }
        let target = target.split_once("://").map_or(target, |(_, rest)| rest);
        let (host, path) = target.split_at(target.find('/').ok_or(LIKE)?);
        let host = match host {
            "" => None,
            host => Some(Address::parse(host).ok_or(LIKE)?),
        };
        let parts = path.trim_end_matches('/').split('*');
        let path = Vec::from_iter(parts.map(glob::Pattern::escape)).join("*");
        let path = path.replace("**", "*").parse().map_err(|_| LIKE)?;
        Ok(Self { method, host, path })
    }
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(given: String) -> Result<Self, Self::Error> {
        given.parse()
    }
}

impl Pattern {
    pub(crate) fn matches(&self, method: &Method, host: &Address, path: &str) -> bool {
        self.method.as_ref().is_none_or(|own| own == method)
            && self.host.as_ref().is_none_or(|own| own.covers(host))
            && self.path.matches(path.trim_end_matches('/'))
    }
}

/// The pattern for a request, with `*` for each part of its path that may be an id or a token.
pub(super) fn of(method: &Method, host: &Address, path: &str) -> String {
    const LONGEST_WORD: usize = 24;
    let is_a_word = |part: &str| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let capitals = part.bytes().filter(u8::is_ascii_uppercase).count();
        part.len() <= LONGEST_WORD.min(letters.len() + 1)
            && capitals <= 2
            && (letters.is_empty() == part.is_empty())
            && letters
                .bytes()
                .all(|c| c.is_ascii_alphabetic() || b"._-".contains(&c))
    };
    let parts = path
        .split('/')
        .map(|part| if is_a_word(part) { part } else { "*" });
    let path = Vec::from_iter(parts).join("/");
    format!("{method} {}/{}", host.short(), path.trim_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_its_method_host_and_path() {
        let host = Address::parse("api.example:443").unwrap();
        let table = "
            GET api.example/v2/openings          | /v2/openings/  | true
            get https://API.example/v2/openings/ | /v2/openings   | true
            /v2/*/slots                          | /v2/[a]/slots  | true
            api.example/*                        | /v2/a/b        | true
            POST api.example/v2/openings         | /v2/openings   | false
            GET other.example/v2/openings        | /v2/openings   | false
            GET api.example:8443/v2/openings     | /v2/openings   | false
            GET api.example/v2                   | /v2/openings   | false";
        for [pattern, path, matches] in crate::tests::rows(table) {
            let found = pattern
                .parse::<Pattern>()
                .unwrap()
                .matches(&Method::GET, &host, path);
            assert_eq!(found.to_string(), matches, "{pattern}");
        }
    }

    #[test]
    fn a_requests_own_pattern_matches_it_and_holds_no_token() {
        let host = Address::parse("api.example:443").unwrap();
        let path = "/v2/bot1234:AAbbCC/visits/77/xKqPzTwmRb/sendMessage";
        let written = of(&Method::POST, &host, path);
        assert_eq!(written, "POST api.example/v2/*/visits/*/*/sendMessage");
        assert!(
            written
                .parse::<Pattern>()
                .unwrap()
                .matches(&Method::POST, &host, path)
        );
    }
}
