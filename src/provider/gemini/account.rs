//! OAuth tokens for Vertex AI, from a service account's key or a user's gcloud login.
//!
//! Only the token URL of the one file is ever asked, and never a metadata server. `gcp_auth` is not
//! used because it ignores `HTTPS_PROXY`, reads a user's login only from gcloud's own path, and
//! drops the reason for a refusal.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::Signer;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::environment::CREDENTIALS;
use crate::conversation::failure::{Cause, Failure};
use crate::net::{self, post, tls};
use crate::provider::connect::CONNECT_WITHIN;
use crate::provider::credential::Credential;
use crate::secret::Secrets;
use crate::text::{self, ReadError};

const GOOGLES_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LIFETIME_SECONDS: u64 = 3600;

/// What is wrong with a file of credentials. None quotes it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    /// The path is left out, because a common mistake is to give the JSON itself for it.
    #[error("it cannot be read ({0}); give the path of a JSON file")]
    Unreadable(std::io::ErrorKind),
    #[error("it is not a JSON file")]
    NotJson,
    #[error("its `type` is neither service_account nor authorized_user")]
    Type,
    #[error("it has no `{0}`")]
    Missing(&'static str),
    #[error("its `private_key` is not an RSA key")]
    PrivateKey,
    #[error("its `token_uri` is not an https URL")]
    TokenUrl,
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error("{0}. Check the network and HTTPS_PROXY")]
    Network(#[from] post::Error),
    #[error("no answer came in time. Check the network and HTTPS_PROXY")]
    TimedOut,
    #[error("HTTP {0}. Try again later")]
    Busy(u16),
    #[error(
        "HTTP {status}{why}. Check {CREDENTIALS}, or run `gcloud auth application-default login`"
    )]
    Refused { status: u16, why: String },
    #[error("the key cannot sign ({0}). Check {CREDENTIALS}")]
    Signing(#[from] rustls::Error),
}

/// What proves who we are.
enum Proof {
    ServiceAccount {
        email: String,
        key: Box<dyn Signer>,
    },
    User {
        client_id: String,
        client_secret: SecretString,
        refresh_token: SecretString,
    },
}

struct Token {
    value: SecretString,
    renew_at: Instant,
}

pub(crate) struct Account {
    proof: Proof,
    pub(crate) token_url: Url,
    /// The project that the file names, if it does.
    pub(crate) project: Option<String>,
    quota_project: Option<String>,
    /// Locked while one is fetched, so that sessions share it.
    token: Mutex<Option<Token>>,
}

impl Account {
    pub(crate) fn read(path: &Path) -> Result<Arc<Self>, FileError> {
        let file: Value = match text::read(path) {
            Ok(text) => serde_json::from_str(&text).map_err(|_| FileError::NotJson)?,
            Err(ReadError::Io { error, .. }) => return Err(FileError::Unreadable(error.kind())),
            Err(_) => return Err(FileError::NotJson),
        };
        let optional = |name| file[name].as_str().map(String::from);
        let quota_project = optional("quota_project_id");
        Ok(Arc::new(Self {
            proof: Proof::of(&file)?,
            token_url: token_url(&file)?,
            project: optional("project_id").or(quota_project.clone()),
            quota_project,
            token: Mutex::new(None),
        }))
    }

    /// A token with at least half of its life left. It is added to `secrets`.
    pub(in crate::provider) async fn credential(
        &self,
        secrets: &mut Secrets,
    ) -> Result<Credential, Failure> {
        let mut held = self.token.lock().await;
        let token = match held.take() {
            Some(token) if Instant::now() < token.renew_at => token,
            _ => self.fetch().await.map_err(|error| self.explain(&error))?,
        };
        secrets.add(token.value.expose_secret());
        Ok(Credential::Bearer {
            token: held.insert(token).value.clone(),
            quota_project: self.quota_project.clone(),
        })
    }

    async fn fetch(&self) -> Result<Token, TokenError> {
        let fields = self.proof.fields(&self.token_url)?;
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&fields)
            .finish();
        let reply = tokio::time::timeout(CONNECT_WITHIN, post::form(&self.token_url, form))
            .await
            .map_err(|_| TokenError::TimedOut)??;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match (reply.status, body["access_token"].as_str()) {
            (200, Some(token)) => {
                let lifetime = body["expires_in"]
                    .as_u64()
                    .unwrap_or(0)
                    .min(LIFETIME_SECONDS);
                Ok(Token {
                    value: token.into(),
                    renew_at: Instant::now() + Duration::from_secs(lifetime / 2),
                })
            }
            (status @ (408 | 429 | 500..), _) => Err(TokenError::Busy(status)),
            (status, _) => Err(TokenError::Refused {
                status,
                why: reason(&body, &fields),
            }),
        }
    }

    fn explain(&self, error: &TokenError) -> Failure {
        let cause = match error {
            TokenError::Refused { .. } | TokenError::Signing(_) => Cause::Key,
            _ => Cause::Passing,
        };
        let server = self.token_url.host_str().unwrap_or_default();
        Failure::new(
            cause,
            format!("{server} gave no token for Vertex AI: {error}"),
        )
    }
}

/// The server's words for a refusal, each after a colon, less anything that we `sent` it.
fn reason(body: &Value, sent: &[(&str, String)]) -> String {
    let mut secrets = Secrets::default();
    for (name, value) in sent {
        if *name != "grant_type" {
            secrets.add(value);
        }
    }
    let mut reason = String::new();
    for field in ["error", "error_description"] {
        if let Some(words) = body[field].as_str() {
            reason += ": ";
            reason += &text::shorten(&secrets.hide(words), 200);
        }
    }
    reason
}

fn token_url(file: &Value) -> Result<Url, FileError> {
    match Url::parse(file["token_uri"].as_str().unwrap_or(GOOGLES_TOKEN_URL)) {
        Ok(url) if url.scheme() == "https" || net::is_loopback(&url) => Ok(url),
        _ => Err(FileError::TokenUrl),
    }
}

impl Proof {
    fn of(file: &Value) -> Result<Self, FileError> {
        let field = |name| file[name].as_str().ok_or(FileError::Missing(name));
        match field("type")? {
            "service_account" => Ok(Self::ServiceAccount {
                email: field("client_email")?.into(),
                key: rs256_signer(field("private_key")?).ok_or(FileError::PrivateKey)?,
            }),
            "authorized_user" => Ok(Self::User {
                client_id: field("client_id")?.into(),
                client_secret: field("client_secret")?.into(),
                refresh_token: field("refresh_token")?.into(),
            }),
            _ => Err(FileError::Type),
        }
    }

    /// The fields of the form that asks for a token.
    fn fields(&self, token_url: &Url) -> Result<Vec<(&'static str, String)>, rustls::Error> {
        Ok(match self {
            Self::ServiceAccount { email, key } => vec![
                (
                    "grant_type",
                    "urn:ietf:params:oauth:grant-type:jwt-bearer".into(),
                ),
                ("assertion", assertion(email, key.as_ref(), token_url)?),
            ],
            Self::User {
                client_id,
                client_secret,
                refresh_token,
            } => vec![
                ("grant_type", "refresh_token".into()),
                ("client_id", client_id.clone()),
                ("client_secret", client_secret.expose_secret().into()),
                ("refresh_token", refresh_token.expose_secret().into()),
            ],
        })
    }
}

fn rs256_signer(pem: &str) -> Option<Box<dyn Signer>> {
    let der = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
    let keys = tls::crypto(tls::Groups::Quick).key_provider;
    let key = keys.load_private_key(der).ok()?;
    key.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256])
}

/// The signed JWT of RFC 7523.
fn assertion(email: &str, key: &dyn Signer, token_url: &Url) -> Result<String, rustls::Error> {
    let now = jiff::Timestamp::now().as_second();
    let header = json!({"alg": "RS256", "typ": "JWT"});
    let claims = json!({
        "iss": email,
        "scope": SCOPE,
        "aud": token_url.as_str(),
        "iat": now,
        "exp": now.saturating_add_unsigned(LIFETIME_SECONDS),
    });
    let parts = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let signed = parts.join(".");
    let signature = BASE64_URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes())?);
    Ok(format!("{signed}.{signature}"))
}
