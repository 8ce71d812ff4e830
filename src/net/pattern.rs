//! A route as a user writes it: `POST /v2/visits`, `GET api.example.com/v2/*` or
//! `POST /graphql bookVisit`.

use std::fmt;
use std::str::FromStr;

use hyper::Method;

use super::address::Address;

const LIKE: &str =
    "write it like \"GET api.example.com/v2/openings\", with * for any part of the path";

/// Where a request goes, and what it asks for there.
#[derive(Clone, PartialEq)]
pub(crate) struct Target {
    pub(crate) method: Method,
    pub(crate) host: Address,
    /// With no query, and no last slash.
    pub(crate) path: String,
    /// A GraphQL field, an RPC method or an MCP tool.
    pub(crate) operation: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern {
    written: String,
    method: Option<Method>,
    pub(crate) host: Option<Address>,
    path: glob::Pattern,
    operation: Option<String>,
}

crate::named::spelled!(Pattern, { "type": "string" });

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let words = Vec::from_iter(given.split_whitespace());
        let at = words
            .iter()
            .position(|word| word.contains('/'))
            .ok_or(LIKE)?;
        let method = match words[..at] {
            [] => None,
            [method] => Some(method.to_uppercase().parse().map_err(|_| LIKE)?),
            _ => return Err(LIKE),
        };
        let operation = match words[at + 1..] {
            [] => None,
            [operation] => Some(operation.to_owned()),
            _ => return Err(LIKE),
        };
        let target = words[at];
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
        Ok(Self {
            written: words.join(" "),
            method,
            host,
            path,
            operation,
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl Pattern {
    pub(crate) fn matches(&self, target: &Target) -> bool {
        self.method.as_ref().is_none_or(|own| *own == target.method)
            && self
                .host
                .as_ref()
                .is_none_or(|own| own.covers(&target.host))
            && self.path.matches(&target.path)
            && (self.operation.is_none() || self.operation == target.operation)
    }
}

impl Target {
    /// Its pattern, with `*` for each part of its path that `varies`, or may be an id or a token.
    pub(crate) fn pattern(&self, varies: impl Fn(&str) -> bool) -> String {
        let parts = self.path.split('/');
        let parts = parts.map(|part| {
            let stem = part.rsplit_once('.').map_or(part, |(stem, _)| stem);
            if is_a_word(part) && !varies(part) && !varies(stem) {
                part
            } else {
                "*"
            }
        });
        let path = Vec::from_iter(parts).join("/");
        let route = format!(
            "{} {}/{}",
            self.method,
            self.host.short(),
            path.trim_matches('/')
        );
        match &self.operation {
            Some(operation) => format!("{route} {operation}"),
            None => route,
        }
    }
}

fn is_a_word(part: &str) -> bool {
    const LONGEST_WORD: usize = 24;
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let capitals = part.bytes().filter(u8::is_ascii_uppercase).count();
    let is_a_version = matches!(letters, "v" | "oauth") && part.len() == letters.len() + 1;
    part.len() <= LONGEST_WORD
        && (letters == part || is_a_version)
        && capitals <= 2
        && letters
            .bytes()
            .all(|c| c.is_ascii_alphabetic() || b"._-".contains(&c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(method: Method, path: &str, operation: Option<&str>) -> Target {
        let host = Address::parse("api.example:443").unwrap();
        Target {
            method,
            host,
            path: path.into(),
            operation: operation.map(String::from),
        }
    }

    #[test]
    fn a_pattern_matches_its_method_host_path_and_operation() {
        let table = "
            GET api.example/v2/openings          | /v2/openings   | true
            get https://API.example/v2/openings/ | /v2/openings   | true
            /v2/*/slots                          | /v2/[a]/slots  | true
            api.example/*                        | /v2/a/b        | true
            GET /rpc  slots/find                 | /rpc           | true
            GET /rpc book                        | /rpc           | false
            POST api.example/v2/openings         | /v2/openings   | false
            GET other.example/v2/openings        | /v2/openings   | false
            GET api.example:8443/v2/openings     | /v2/openings   | false
            GET api.example/v2                   | /v2/openings   | false";
        for [pattern, path, matches] in crate::tests::rows(table) {
            let target = target(Method::GET, path, Some("slots/find"));
            let found = pattern.parse::<Pattern>().unwrap().matches(&target);
            assert_eq!(found.to_string(), matches, "{pattern}");
        }
    }

    #[test]
    fn a_requests_own_pattern_matches_it_and_holds_no_token() {
        let path = "/v2/bot1234:AAbbCC/visits/77/b7/xKqPzTwmRb/north/sendMessage";
        let target = target(Method::POST, path, None);
        let written = target.pattern(|part| part == "north");
        assert_eq!(written, "POST api.example/v2/*/visits/*/*/*/*/sendMessage");
        assert!(written.parse::<Pattern>().unwrap().matches(&target));

        let file = self::target(Method::POST, "/calls/north.json", None);
        let written = file.pattern(|part| part == "north");
        assert_eq!(written, "POST api.example/calls/*");
    }
}
