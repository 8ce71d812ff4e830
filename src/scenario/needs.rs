//! What a scenario needs of its run, and the run may lack.

use super::{Scenario, SendMethod};
use crate::conversation::{Behavior, Feature, Provider, Scheduling};

/// Who answers the calls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answerer {
    OwnApp,
    Agent,
    /// An agent that we call.
    CalledAgent,
}

/// Why a scenario cannot be played.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Lack {
    #[error(
        "scenario {scenario} has a second caller or one who hangs up, which needs --app and --call"
    )]
    Call { scenario: String },
    #[error("scenario {scenario} is for a cascade, which needs --app")]
    Agent { scenario: String },
    #[error("scenario {scenario} has {setting}, and {} has no {feature}", provider.title())]
    Feature {
        scenario: String,
        setting: String,
        provider: Provider,
        feature: Feature,
    },
}

impl Scenario {
    pub(crate) fn hangs_up(&self) -> bool {
        self.user.iter().any(|step| step.hang_up)
    }

    pub(crate) fn lack(&self, answerer: Answerer) -> Option<Lack> {
        let scenario = self.name.clone();
        if (self.hangs_up() || !self.second_caller.is_empty()) && answerer != Answerer::CalledAgent
        {
            return Some(Lack::Call { scenario });
        }
        if self.provider == Provider::Cascade && answerer == Answerer::OwnApp {
            return Some(Lack::Agent { scenario });
        }
        let mut needs = self.needs(answerer).into_iter();
        let (setting, feature) = needs.find(|(_, feature)| !self.provider.rules().has(*feature))?;
        Some(Lack::Feature {
            scenario,
            setting,
            provider: self.provider,
            feature,
        })
    }

    /// Each feature that it needs, and the setting that asks for it.
    fn needs(&self, answerer: Answerer) -> Vec<(String, Feature)> {
        let blocks = self
            .tool
            .iter()
            .any(|tool| tool.behavior == Behavior::Blocking);
        // An agent comes back from a loss in its own way.
        let resumes = self.reconnect && answerer == Answerer::OwnApp;
        let is_scheduled = matches!(
            self.scheduling,
            Scheduling::Interrupt | Scheduling::WhenIdle
        );
        let sends_content = self.send_method == SendMethod::ClientContent;
        let settings = [
            (blocks, "behavior = blocking", Feature::Blocking),
            (resumes, "reconnect", Feature::Resumption),
            (is_scheduled, "a scheduling", Feature::Scheduling),
            (self.vad.start.is_some(), "vad-start", Feature::Sensitivity),
            (self.vad.end.is_some(), "vad-end", Feature::Sensitivity),
            (
                sends_content,
                "send-method = client-content",
                Feature::ClientContent,
            ),
        ];
        let mut needs = Vec::new();
        for (is_set, name, feature) in settings {
            needs.extend(is_set.then(|| (name.to_owned(), feature)));
        }
        let cued = self.disturbance.iter().map(|disturbance| disturbance.kind);
        for kind in self.faults.lower().kinds().chain(cued) {
            let named = |feature| (format!("the disturbance {kind}"), feature);
            needs.extend(kind.row().needs.map(named));
        }
        needs
    }
}
