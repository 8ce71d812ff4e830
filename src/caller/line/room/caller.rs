//! What a worker learns of a call: `[room]` in the project file, over a phone call's usual.

use std::collections::BTreeMap;

use crate::caller::line::twilio::TO;

#[derive(Clone, Default)]
pub(crate) struct Caller {
    /// The job's.
    pub(crate) metadata: String,
    pub(crate) identity: String,
    pub(crate) attributes: BTreeMap<String, String>,
}

impl Caller {
    /// It has no `sip.ruleID`, with which LiveKit would be deaf for its first 3 s of speech.
    pub(in crate::caller::line) fn with_number(&self, number: &str) -> Self {
        let mut caller = self.clone();
        if caller.identity.is_empty() {
            caller.identity = format!("sip_{number}");
        }
        for (name, value) in [
            ("sip.phoneNumber", number),
            ("sip.trunkPhoneNumber", TO),
            (
                "sip.callID",
                &format!("SCL_{}", number.trim_start_matches('+')),
            ),
            ("sip.callStatus", "active"),
        ] {
            caller
                .attributes
                .entry(name.into())
                .or_insert_with(|| value.into());
        }
        caller
    }
}
