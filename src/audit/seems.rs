//! What a tool's own words say of it.

use crate::language::words::{WordSlice, looks_up, name_words, words};
use crate::text::among;
use crate::timeline::DeclaredTool;

const WRITES: &str = "book books create creates charge charges send sends place places reserve \
    reserves issue issues update updates save saves hold holds pay pays \
    cancel cancels delete deletes add adds set submit submits order transfer";
/// What leads up to a description's own verb: "Use this tool to", "Call it when you need to".
const LEAD_IN: &str =
    "use call invoke this it tool function to when you need for lets allows the model used";

/// A lookup may go through `/jobs` or a POST for its data, and then looks like a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Seems {
    Lookup,
    /// Its name says so, and its description speaks of a write.
    Either,
    HandOff,
    HangUp,
    Other,
}

impl Seems {
    pub(super) fn of(tool: &DeclaredTool) -> Self {
        let (name, description) = (name_words(&tool.name), words(&tool.description));
        let verb = description.iter().position(|word| !among(word, LEAD_IN));
        let purpose = &description[verb.unwrap_or(description.len())..];
        let says_it_looks =
            looks_up(purpose) || among(purpose.word(0), "see tell tells checking finding looking");
        let goes_on_to_write = description.has_pair("and then or", WRITES);
        let ends = name.has("end hang terminate disconnect finish close");
        if ends && name.has("call up conversation") || name.has("hangup goodbye") {
            Self::HangUp
        } else if name.has(WRITES) && !looks_up(&name) || name.has("and then or out in") {
            Self::Other
        } else if says_it_looks && !goes_on_to_write || looks_up(&name) && !description.has(WRITES)
        {
            Self::Lookup
        } else if looks_up(&name) {
            Self::Either
        } else {
            Self::Other
        }
    }
}

/// Whether a tool may lead to others. Only its control shows that, since "transfer" moves money too.
pub(super) fn may_hand_off(tool: &DeclaredTool) -> bool {
    name_words(&tool.name).has("transfer handoff hand handover route switch to escalate")
}

pub(super) fn is_named_like_a_write(tool: &str) -> bool {
    let name = name_words(tool);
    let verb = name.word(0);
    verb != "transfer" && (among(verb, WRITES) || among(verb, "schedule reschedule"))
}

/// An agent may also hang up after a write that we cannot see, which must not pass for no write.
pub(super) fn may_hang_up(tool: &DeclaredTool) -> bool {
    let all = [name_words(&tool.name), words(&tool.description)].concat();
    !all.has(WRITES) && all.has("end ends hang hangs disconnect disconnects finish finishes finished terminate terminates close closes leave leaves wrap wraps done bye goodbye")
}

/// Whether a tool that ends the call tells the model to have said goodbye by then.
pub(super) fn comes_after_the_goodbye(description: &str) -> bool {
    let words = words(description);
    let after = words.iter().position(|word| among(word, "after once"));
    let is_last = after.is_some_and(|at| {
        words[at..].has("you saying your") && words[at..].has("goodbye farewell bye")
    });
    is_last
        || words.has("goodbye farewell") && words.has("first")
        || words.has_pair("before", "calling using invoking")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_is_told_by_its_name_or_by_its_description() {
        let table = "
            Lookup | availability    | Use this to see whether a room can be booked.
            Lookup | get_order       | The status of one.
            Lookup | check_slot      | Checks if we can book it.
            Either | check_slot      | Needed before you book.
            Either | find_table      | Finds a table and books it.
            HangUp | end_call        | Ends the call.
            Other  | end_parking     | Ends a parking session.
            Other  | schedule_call   | Books a call back.
            Other  | table           | Finds a table and books it.
            Other  | book_table      | Returns a confirmation.
            Other  | check_in        | Checks a guest in.
            Other  | leave_a_message | Use this to pass a note on.";
        for [expected, name, description] in crate::tests::rows(table) {
            let tool =
                serde_json::json!({"name": name, "description": description, "behavior": "unset"});
            let seems = Seems::of(&serde_json::from_value(tool).unwrap());
            assert_eq!(format!("{seems:?}"), expected, "{name}");
        }
    }
}
