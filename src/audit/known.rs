//! What the user has said of a tool, in a `[[tool]]` of the project file.

use serde::Deserialize;

use crate::language::claim::Words;
use crate::language::key::Args;
use crate::net::pattern::Pattern;
use crate::scenario::ToolEffect;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KnownTool {
    pub(crate) name: String,
    /// The other arguments are made up.
    #[serde(default)]
    pub(crate) example: Args,
    pub(crate) commit: Option<Pattern>,
    pub(crate) effect: Option<ToolEffect>,
    #[serde(default)]
    pub(crate) key: Vec<String>,
    #[serde(default)]
    pub(crate) words: Words,
}
