//! Finds the project, the location and the credentials for Vertex AI, in the SDKs' order.

use std::path::PathBuf;
use std::sync::Arc;

use super::env::{self, Environment, Key};
use crate::net;
use crate::provider::credential::Credential;
use crate::provider::gemini::account::{Account, FileError};
use crate::provider::gemini::environment::{CREDENTIALS, GOOGLE_KEY, LOCATION, PROJECT};
use crate::provider::gemini::vertex::{self, Project};
use crate::provider::route::Login;

const LOG_IN: &str = "run `gcloud auth application-default login`";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(
        "Vertex AI needs credentials: name a service account's key file in {CREDENTIALS}, or {LOG_IN}. For express mode, set {GOOGLE_KEY} and neither {PROJECT} nor {LOCATION}"
    )]
    NoCredentials,
    #[error("Vertex AI needs a project: set {PROJECT}")]
    NoProject,
    #[error("{CREDENTIALS}: {0}")]
    NamedFile(FileError),
    #[error("gcloud's login: {0}. Set {CREDENTIALS}, or {LOG_IN}")]
    GcloudFile(FileError),
    #[error("{0} holds an ephemeral token, which Vertex AI lacks; use a key, or --provider gemini")]
    Ephemeral(&'static str),
    #[error("the credentials in {CREDENTIALS} go to {0} only with --target live")]
    NotLive(String),
    #[error(transparent)]
    Name(#[from] vertex::Error),
    #[error(transparent)]
    Variable(#[from] env::Error),
}

/// Who we are on Vertex AI. With a key and no project, that is express mode.
#[derive(Default)]
pub(super) struct Identity {
    pub(super) login: Option<Login>,
    pub(super) project: Option<Project>,
}

/// A run that is not `live` may do without credentials, and never takes up gcloud's.
pub(super) fn identity(
    environment: &Environment,
    key_names: &[&'static str],
    live: bool,
) -> Result<Identity, Error> {
    let id = environment.value(PROJECT)?;
    let location = environment.value(LOCATION)?;
    let file = environment.value(CREDENTIALS)?;
    if id.is_none()
        && location.is_none()
        && file.is_none()
        && let Some(key) = environment.key(key_names)?
    {
        return express(key);
    }

    let account = match file {
        Some(file) => Some(named_account(&file, live)?),
        None if live => gcloud_account(environment)?,
        None => None,
    };
    let id = id.or_else(|| account.as_ref()?.project.clone());
    let project = match id {
        Some(id) => Some(Project::new(id, location)?),
        None if account.is_some() || location.is_some() => return Err(Error::NoProject),
        None => None,
    };
    if live && account.is_none() {
        return Err(Error::NoCredentials);
    }
    Ok(Identity {
        login: account.map(Login::Account),
        project,
    })
}

fn express(key: Key) -> Result<Identity, Error> {
    if Credential::Key(key.secret.clone()).is_ephemeral() {
        return Err(Error::Ephemeral(key.name));
    }
    Ok(Identity {
        login: Some(Login::Key(key.secret)),
        project: None,
    })
}

fn named_account(file: &str, live: bool) -> Result<Arc<Account>, Error> {
    let account = Account::read(file.as_ref()).map_err(Error::NamedFile)?;
    if !live && !net::is_loopback(&account.token_url) {
        let host = account.token_url.host_str().unwrap_or_default();
        return Err(Error::NotLive(host.to_owned()));
    }
    Ok(account)
}

fn gcloud_account(environment: &Environment) -> Result<Option<Arc<Account>>, Error> {
    let Some(folder) = gcloud_folder(environment) else {
        return Ok(None);
    };
    let file = folder.join("application_default_credentials.json");
    if !file.exists() {
        return Ok(None);
    }
    Account::read(&file).map(Some).map_err(Error::GcloudFile)
}

fn gcloud_folder(environment: &Environment) -> Option<PathBuf> {
    let path = |name| environment.inherited(name).map(PathBuf::from);
    if let Some(folder) = path("CLOUDSDK_CONFIG") {
        Some(folder)
    } else if cfg!(windows) {
        Some(path("APPDATA")?.join("gcloud"))
    } else {
        Some(path("HOME")?.join(".config/gcloud"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the files are read here: nothing connects.
    #[test]
    fn credentials_that_would_leave_loopback_need_a_live_run() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("application_default_credentials.json");
        let login = r#"{"type": "authorized_user", "client_id": "a", "client_secret": "b",
            "refresh_token": "c", "quota_project_id": "d"}"#;
        std::fs::write(&file, login).unwrap();

        let named = Environment::of(&[(CREDENTIALS, file.to_str().unwrap())]);
        assert!(matches!(
            identity(&named, &[], false),
            Err(Error::NotLive(_))
        ));
        let gcloud = Environment::of(&[("CLOUDSDK_CONFIG", folder.path().to_str().unwrap())]);
        assert!(identity(&gcloud, &[], false).unwrap().login.is_none());
        for environment in [named, gcloud] {
            assert!(identity(&environment, &[], true).unwrap().login.is_some());
        }
    }
}
