//! Google's variables: where a user keeps credentials, and how an unchanged SDK is pointed at us.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::conversation::Provider;
use crate::provider::Variables;

pub(crate) const GEMINI_KEY: &str = "GEMINI_API_KEY";
/// The SDKs prefer this one.
pub(crate) const GOOGLE_KEY: &str = "GOOGLE_API_KEY";
pub(crate) const PROJECT: &str = "GOOGLE_CLOUD_PROJECT";
pub(crate) const LOCATION: &str = "GOOGLE_CLOUD_LOCATION";
pub(crate) const CREDENTIALS: &str = "GOOGLE_APPLICATION_CREDENTIALS";
/// Either makes an SDK speak Vertex.
pub(crate) const VERTEX_FLAGS: [&str; 2] =
    ["GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"];

pub(super) const TOKEN_PATH: &str = "/token";

/// A server of ours on loopback, and the key that it takes.
#[derive(Clone, Copy)]
pub(in crate::provider) struct StandIn<'a> {
    pub(in crate::provider) port: u16,
    pub(in crate::provider) key: &'a str,
    /// What an SDK is to speak, unless its own code says otherwise.
    pub(in crate::provider) provider: Provider,
}

impl StandIn<'_> {
    /// Python's gateway mode takes only `wss`, and sends no credential but the URL itself.
    fn gateway_url(self) -> String {
        format!("wss://127.0.0.1:{}/{}", self.port, self.key)
    }

    pub(in crate::provider) fn gemini_variables(self) -> Variables {
        let base_url = match self.provider {
            // Agents that open their own socket take this apart.
            Provider::Gemini | Provider::OpenAi | Provider::Cascade => {
                format!("https://127.0.0.1:{}", self.port)
            }
            // When only a flag selects Vertex, Python reads this variable for it.
            Provider::Vertex => self.gateway_url(),
        };
        vec![
            ("GOOGLE_GEMINI_BASE_URL", base_url),
            (GEMINI_KEY, self.key.to_owned()),
            (GOOGLE_KEY, self.key.to_owned()),
        ]
    }

    /// Writes the files that these name into `folder`.
    pub(in crate::provider) fn vertex_variables(self, folder: &Path) -> io::Result<Variables> {
        let mut variables = Vec::new();
        if self.provider == Provider::Vertex {
            variables.extend(VERTEX_FLAGS.map(|flag| (flag, "true".to_owned())));
        }
        // Never empty: with no project, Node's auth library and ADK probe the metadata server.
        let project = std::env::var(PROJECT)
            .ok()
            .filter(|id| !id.trim().is_empty());
        let credentials = self.write_credentials(folder)?;
        variables.extend([
            ("GOOGLE_VERTEX_BASE_URL", self.gateway_url()),
            (PROJECT, project.unwrap_or_else(|| "stoptest".to_owned())),
            (CREDENTIALS, credentials.display().to_string()),
        ]);
        Ok(variables)
    }

    /// An external account is the one kind whose token URL both SDKs obey.
    fn write_credentials(self, folder: &Path) -> io::Result<PathBuf> {
        let subject = folder.join(format!("{}.token", self.port));
        std::fs::write(&subject, self.key)?;
        let account = json!({
            "type": "external_account",
            "audience": "stoptest",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("http://127.0.0.1:{}{TOKEN_PATH}", self.port),
            "credential_source": {"file": subject.display().to_string()},
        });
        let file = subject.with_extension("json");
        std::fs::write(&file, account.to_string())?;
        Ok(file)
    }
}
