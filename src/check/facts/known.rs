//! What a tool's commits are known by.

use crate::named::named;
use crate::timeline::commits::Learnt;

named! {
    /// The best first.
    enum KnownBy {
        Records = "records",
        Reports = "reports",
        Request = "request",
        Watch = "watch",
    }
}

/// What a session shows of how a tool commits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known {
    pub(crate) tool: String,
    pub(crate) known_by: Option<KnownBy>,
    /// What it would teach, as an undisturbed run.
    pub(crate) learnt: Learnt,
    /// The values of its calls that their records hold.
    pub(crate) held: Vec<String>,
    /// Only an undisturbed run can say what counts.
    pub(crate) needs_learning: bool,
    /// What was set aside, and why.
    pub(in crate::check) aside: Option<String>,
}

impl Known {
    /// With no full stop.
    pub(crate) fn sentence(&self) -> Option<String> {
        let by = match (self.known_by?, self.learnt.routes.as_deref()) {
            (KnownBy::Records, _) => "the records".into(),
            (KnownBy::Reports, _) => "its own reports".into(),
            (KnownBy::Request, Some([route])) => format!("the answers to {route}"),
            (KnownBy::Request, _) => "the answers to its requests".into(),
            (KnownBy::Watch, _) => "what it returned".into(),
        };
        let aside = self
            .aside
            .as_ref()
            .map_or(String::new(), |aside| format!(", {aside}"));
        Some(format!(
            "The commits of `{}` are known by {by}{aside}",
            self.tool
        ))
    }
}
