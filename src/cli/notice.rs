//! What a user should hear before a run that goes ahead, and the words for it.

use super::output;
use crate::conversation::Provider;
use crate::provider::{Loss, keys};
use crate::scenario;
use crate::timeline::start::Walls;

#[derive(PartialEq)]
pub(super) enum Notice {
    Scenario(scenario::Notice),
    /// `--target auto` chose the emulator, to spend no quota on an agent.
    AgentOnEmulator,
    /// `--target auto` chose the emulator, for want of a key.
    NoKey(Provider),
    /// `--target auto` chose the emulator, though there is a key that `live` would take.
    GoogleKeyUnused,
    /// `--target auto` chose the emulator, as it always does for Vertex AI.
    VertexOnEmulator,
    /// Some lines have no clip, and there is no `--tts`.
    StandIns,
    /// The tool's schema says more than the model can be told.
    SchemaLosses {
        tool: String,
        losses: Vec<Loss>,
    },
    Sandbox {
        walls: Walls,
        allowed: Vec<String>,
    },
    /// The limit on open files allows fewer sessions at once than `--parallel` asks for.
    FewOpenFiles {
        sessions: usize,
    },
}

impl Notice {
    pub(super) fn print(&self) {
        output::note(match self {
            Self::Scenario(notice) => notice.to_string(),
            Self::AgentOnEmulator => {
                "the agent talks to the emulator; add --target live to put it in front of the real model"
                    .into()
            }
            Self::NoKey(provider) => format!(
                "no key was found, so this run uses the built-in emulator, not {}. To go live, {}",
                provider.title(),
                keys::of(*provider).how_to_get()
            ),
            Self::GoogleKeyUnused => "this run uses the built-in emulator, not Gemini. To go live with GOOGLE_API_KEY, add --target live".into(),
            Self::VertexOnEmulator => "this run uses the built-in emulator, not Vertex AI. To go live, add --target live".into(),
            Self::StandIns => "lines with no clip get a stand-in sound, which only the emulator understands. --tts makes real speech".into(),
            Self::SchemaLosses { tool, losses } => about_schema(tool, losses),
            Self::Sandbox { walls: Walls::None, .. } => "the agent runs with no sandbox, so all that it does is real".into(),
            Self::Sandbox { allowed, .. } if allowed.is_empty() => "the agent runs in a sandbox, and touches nothing real".into(),
            Self::Sandbox { allowed, .. } => format!("the agent runs in a sandbox. What it does to these is real: {}", allowed.join(", ")),
            Self::FewOpenFiles { sessions } => format!(
                "the limit on open files allows {sessions} sessions at once; \
                 raise it with `ulimit -n` for more"
            ),
        });
    }
}

fn about_schema(tool: &str, losses: &[Loss]) -> String {
    const MOST_NAMED: usize = 12;
    let mut named: Vec<String> = losses
        .iter()
        .take(MOST_NAMED)
        .map(Loss::to_string)
        .collect();
    if losses.len() > MOST_NAMED {
        named.push(format!("and {} more", losses.len() - MOST_NAMED));
    }
    format!(
        "the Live API has no place for this in the schema of `{tool}`: {}",
        named.join("; ")
    )
}
