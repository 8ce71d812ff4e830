//! Which wire a caller asks for, and whether it may have it.

use serde_json::Value;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};

use super::{ANY_KEY, Wire, gemini, openai};
use crate::conversation::failure::Close;

/// Why a caller is turned away. Each fits in a close frame.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Denial {
    #[error(
        "API key not valid: it is not this session's token. Read it from GEMINI_API_KEY or GOOGLE_API_KEY"
    )]
    Key,
    #[error(
        "the credential is not this session's token. Use GOOGLE_APPLICATION_CREDENTIALS and GOOGLE_VERTEX_BASE_URL"
    )]
    VertexCredential,
    #[error("invalid_api_key: it is not this session's token. Read it from OPENAI_API_KEY")]
    OpenAiKey,
    #[error(
        "only BidiGenerateContent, of the Gemini API or Vertex AI, and OpenAI's /v1/realtime are served here"
    )]
    Path,
    #[error("WSS_PROXY serves only OpenAI's host. Name any other that the app needs in NO_PROXY")]
    Host,
}

impl Denial {
    /// With the code that the provider gives for the like.
    pub(super) fn close(self) -> Close {
        let code = match self {
            Self::Key => 1007,
            Self::OpenAiKey => openai::close::BAD_KEY,
            Self::VertexCredential | Self::Path | Self::Host => 1008,
        };
        Close::new(code, self.to_string())
    }
}

/// With a `token`, the caller must show that.
pub(super) fn admit(
    request: &Request,
    response: &mut Response,
    token: Option<&str>,
) -> Result<Wire, Denial> {
    let Some(model) = openai::handshake::model_of(request) else {
        return gemini::admit::admit(request, token);
    };
    openai::handshake::select_protocol(request, response);
    check_openai_key(request, token)?;
    Ok(Wire::OpenAi { model })
}

/// The answer to a POST for a token.
pub(super) fn grant(request: &Request, body: &[u8], token: Option<&str>) -> Result<Value, Denial> {
    match openai::handshake::grant(request, token.unwrap_or(ANY_KEY)) {
        Some(granted) => check_openai_key(request, token).map(|()| granted),
        None => gemini::admit::grant(request, body, token),
    }
}

fn check_openai_key(request: &Request, token: Option<&str>) -> Result<(), Denial> {
    if token.is_none_or(|token| openai::handshake::shows(request, token)) {
        Ok(())
    } else {
        Err(Denial::OpenAiKey)
    }
}
