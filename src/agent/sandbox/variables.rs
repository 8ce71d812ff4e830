//! What each library needs before it trusts the run's certificate authority.

use std::path::Path;
use std::{env, fs, io};

use crate::net::tls::Authority;

const PYTHON: &str = "python";
/// Besides those that every agent is given.
const BUNDLE_VARIABLES: [&str; 5] = [
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "AWS_CA_BUNDLE",
];

pub(super) fn write_modules(ours: &Path) -> io::Result<()> {
    fs::create_dir(ours.join(PYTHON))?;
    write_python(
        ours,
        "sitecustomize.py",
        include_str!("inject/sitecustomize.py"),
    )
}

/// Adds a module that Python finds ahead of any other.
pub(super) fn write_python(ours: &Path, name: &str, source: &str) -> io::Result<()> {
    fs::write(ours.join(PYTHON).join(name), source)
}

pub(super) fn for_trust(authority: &Authority) -> Vec<(String, String)> {
    let bundle = authority.bundle_file().display().to_string();
    let mut variables = Vec::from(BUNDLE_VARIABLES.map(|name| (name.to_owned(), bundle.clone())));
    let mut path = authority.folder().join(PYTHON).display().to_string();
    if let Some(own) = env::var("PYTHONPATH").ok().filter(|own| !own.is_empty()) {
        path = format!("{path}:{own}");
    }
    variables.push(("PYTHONPATH".into(), path));
    variables
}
