//! What `--allow` names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::agent::sandbox;
use crate::net::address::Address;

#[derive(Clone)]
pub(super) enum Allow {
    Service(Address),
    /// With no link left in it.
    Path(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum NotAllowable {
    #[error("write HOST, HOST:PORT, or a path that starts with ., / or ~")]
    Neither,
    #[error("name the port too, as in localhost:5432, so that this machine's others stay closed")]
    NoPort,
    #[error("{0}. Make it first, or allow its folder")]
    Missing(std::io::Error),
    #[error("this SQLite database commits to files beside it. Allow its folder")]
    NeedsItsFolder,
    #[error("that is every file. To have that, pass --no-sandbox")]
    Everything,
}

impl FromStr for Allow {
    type Err = NotAllowable;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let given = given.trim();
        if given.starts_with(['.', '/', '~']) {
            return path(given).map(Self::Path);
        }
        // A URL that was pasted names its host and its port.
        let url = url::Url::parse(given)
            .ok()
            .filter(|_| given.contains("://"));
        let address = match url {
            Some(url) => url
                .host_str()
                .map(|host| Address::new(host, url.port_or_known_default())),
            None => Address::parse(given).filter(|address| !address.host.contains('*')),
        };
        match address.ok_or(NotAllowable::Neither)? {
            address if address.is_loopback() && address.port.is_none() => Err(NotAllowable::NoPort),
            address => Ok(Self::Service(address)),
        }
    }
}

fn path(given: &str) -> Result<PathBuf, NotAllowable> {
    let path = match (Path::new(given).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => given.into(),
    };
    let path = path.canonicalize().map_err(NotAllowable::Missing)?;
    if path.parent().is_none() {
        return Err(NotAllowable::Everything);
    }
    if sandbox::needs_its_folder(&path) {
        return Err(NotAllowable::NeedsItsFolder);
    }
    Ok(path)
}

impl Allow {
    pub(super) fn is_off_this_machine(&self) -> bool {
        matches!(self, Self::Service(address) if !address.is_loopback())
    }
}

impl fmt::Display for Allow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(address) => address.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}
