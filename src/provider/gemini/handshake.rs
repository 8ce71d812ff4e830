//! How a Live connection begins: its URL, and the names that its credential goes by.

use url::Url;

use crate::named::named;
use crate::provider::Wire;

pub(crate) const BASE_URL: &str = "wss://generativelanguage.googleapis.com";
pub(in crate::provider) const KEY_HEADER: &str = "x-goog-api-key";
/// How an ephemeral token begins.
pub(crate) const EPHEMERAL: &str = "auth_tokens/";
/// With an ephemeral token, the method's name has this ending.
const CONSTRAINED: &str = "Constrained";

named! {
    /// Our own apps speak `v1beta`. An agent's connection is relayed in the version that it asked for.
    #[derive(Default)]
    enum Version {
        #[default]
        Beta = "v1beta",
        Alpha = "v1alpha",
        One = "v1",
    }
}

named! {
    #[derive(Default)]
    enum VertexVersion {
        #[default]
        Beta = "v1beta1",
        One = "v1",
    }
}

impl Version {
    pub(in crate::provider) fn method(self) -> String {
        format!("/ws/google.ai.generativelanguage.{self}.GenerativeService.BidiGenerateContent")
    }
}

impl VertexVersion {
    pub(in crate::provider) fn method(self) -> String {
        format!("/ws/google.cloud.aiplatform.{self}.LlmBidiService/BidiGenerateContent")
    }
}

/// The wire whose Live method `path` names, under any prefix.
pub(super) fn wire_of(path: &str) -> Option<Wire> {
    let path = path.trim_end_matches(CONSTRAINED);
    let gemini = Version::ALL.iter().find(|it| path.ends_with(&it.method()));
    let vertex = VertexVersion::ALL
        .iter()
        .find(|it| path.ends_with(&it.method()));
    gemini
        .copied()
        .map(Wire::Gemini)
        .or(vertex.copied().map(Wire::Vertex))
}

/// The URL of the Live method. A path in `base` is kept as a prefix, unless it names the method.
pub(in crate::provider) fn url(base: &Url, method: &str, is_ephemeral: bool) -> Url {
    let mut path = base.path().trim_end_matches('/').to_owned();
    if wire_of(&path).is_none() {
        if is_ephemeral {
            path += &Version::Alpha.method();
            path += CONSTRAINED;
        } else {
            path += method;
        }
    }
    let mut url = base.clone();
    url.set_path(&path);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    const METHOD: &str =
        "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";

    #[test]
    fn the_method_follows_the_base_url_once() {
        for base in [BASE_URL, "wss://[::1]:9/prefix"] {
            let whole = format!("{base}{METHOD}");
            for given in [base, &format!("{base}/"), &whole] {
                let url = url(&given.parse().unwrap(), &Version::default().method(), false);
                assert_eq!(url.as_str(), whole);
            }
        }
    }
}
