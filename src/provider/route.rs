//! The way to one provider's server: where it is, and who we are there.

use std::sync::Arc;

use secrecy::SecretString;

use super::connect::{self, Dialer};
use super::credential::Credential;
use super::endpoint::Endpoint;
use super::gemini::account::Account;
use super::gemini::vertex::Project;
use crate::conversation::Provider;
use crate::conversation::failure::{Cause, Failure};
use crate::secret::Secrets;

/// What a user has given us to get in with.
#[derive(Clone)]
pub(crate) enum Login {
    Key(SecretString),
    Account(Arc<Account>),
}

#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) provider: Provider,
    pub(crate) endpoint: Endpoint,
    pub(crate) login: Option<Login>,
    /// On Vertex, unless in express mode.
    pub(crate) project: Option<Project>,
}

impl Route {
    /// A dialer for one session, which never shows this provider's credential to another.
    ///
    /// A token is fetched now, and not on the session's clock, and is added to `secrets`. If there
    /// is none to be had, each dial fails with the reason.
    pub(crate) async fn dialer(&self, secrets: &mut Secrets) -> Dialer {
        let credential = match &self.login {
            None => Ok(None),
            Some(Login::Key(key)) if self.provider == Provider::OpenAi => {
                Ok(Some(Credential::Bearer {
                    token: key.clone(),
                    quota_project: None,
                }))
            }
            Some(Login::Key(key)) => Ok(Some(Credential::Key(key.clone()))),
            Some(Login::Account(account)) => account.credential(secrets).await.map(Some),
        };
        connect::prepare(&self.endpoint);
        let endpoint = self.endpoint.clone();
        let provider = self.provider;
        let dialer = Dialer::new(move |wire| {
            let endpoint = endpoint.clone();
            let credential = credential.clone();
            Box::pin(async move {
                if wire.provider() != provider {
                    return Err(other_provider(wire.provider(), provider));
                }
                connect::open(endpoint, wire, credential?).await
            })
        });
        dialer.in_project(self.project.clone())
    }
}

fn other_provider(spoken: Provider, ours: Provider) -> Failure {
    let message = format!(
        "the app speaks {spoken}, and this run is set up for {ours}. Run with --provider {spoken}"
    );
    Failure::new(Cause::Key, message)
}
