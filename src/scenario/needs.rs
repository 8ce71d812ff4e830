//! What a scenario needs of its run, and the run may lack.

use super::Scenario;

/// Why a scenario cannot be played.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Lack {
    #[error("scenario {scenario} has a caller who hangs up, which needs --app and --call")]
    Call { scenario: String },
}

impl Scenario {
    pub(crate) fn hangs_up(&self) -> bool {
        self.user.iter().any(|step| step.hang_up)
    }

    pub(crate) fn lack(&self, is_a_call: bool) -> Option<Lack> {
        let scenario = self.name.clone();
        (self.hangs_up() && !is_a_call).then_some(Lack::Call { scenario })
    }
}
