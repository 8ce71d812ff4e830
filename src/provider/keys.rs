//! The variables in which users keep each provider's key.

use super::gemini::environment::{GEMINI_KEY, GOOGLE_KEY};
use super::openai::environment::OPENAI_KEY;
use crate::conversation::Provider;

pub(crate) const ALL: [&str; 3] = [GEMINI_KEY, GOOGLE_KEY, OPENAI_KEY];

pub(crate) struct Keys {
    /// To find it set is a sign that the user means to spend money here.
    pub(crate) own: &'static str,
    /// Many tools set this one, so it is taken only when asked for. It is then preferred.
    pub(crate) shared: Option<&'static str>,
    /// Where one is made.
    pub(crate) page: &'static str,
}

pub(crate) fn of(provider: Provider) -> Keys {
    match provider {
        Provider::Gemini | Provider::Vertex => Keys {
            own: GEMINI_KEY,
            shared: Some(GOOGLE_KEY),
            page: "https://aistudio.google.com/apikey",
        },
        Provider::OpenAi | Provider::Cascade => Keys {
            own: OPENAI_KEY,
            shared: None,
            page: "https://platform.openai.com/api-keys",
        },
    }
}

impl Keys {
    pub(crate) fn how_to_get(&self) -> String {
        let Self { own, page, .. } = self;
        format!("set {own} in the environment or in .env (keys: {page})")
    }
}
