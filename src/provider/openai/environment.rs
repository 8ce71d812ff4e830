//! OpenAI's variables: where a user keeps the key, and how an unchanged SDK is pointed at us.

use std::io;
use std::path::Path;

use crate::provider::Variables;

pub(crate) const OPENAI_KEY: &str = "OPENAI_API_KEY";

/// Writes the file that these name into `folder`.
pub(in crate::provider) fn variables(port: u16, key: &str, folder: &Path) -> io::Result<Variables> {
    let shim = folder.join(format!("{port}.cjs"));
    std::fs::write(&shim, include_str!("redirect.cjs"))?;
    // Node reads a quoted option as it does a JSON string.
    let shim = serde_json::Value::from(shim.display().to_string());
    let own_options = std::env::var("NODE_OPTIONS").unwrap_or_default();
    let node_options = format!("{own_options} --require {shim}");
    let proxy = format!("http://127.0.0.1:{port}");
    Ok(vec![
        (OPENAI_KEY, key.to_owned()),
        ("OPENAI_BASE_URL", format!("https://127.0.0.1:{port}/v1")),
        // For the SDKs whose URL is a constant: Python's take a proxy, and Node's the shim.
        ("WSS_PROXY", proxy.clone()),
        ("wss_proxy", proxy),
        ("NODE_OPTIONS", node_options.trim_start().to_owned()),
        // Traces would go to OpenAI.
        ("OPENAI_AGENTS_DISABLE_TRACING", "1".to_owned()),
    ])
}
