//! Asking the user: what the app's words tell the model to do, and what a question of the model's is about.

use serde_json::Value;

use super::claim::sentences;
use super::words::{COMMA, WordSlice, words};
use crate::text::among;

const ASKS: &str = "ask check confirm reconfirm verify clarify enquire inquire query find see offer \
    get obtain seek double make prompt";
const THE_USER: &str = "user user's caller caller's customer customer's client guest patient them \
    they their him her he she";
const GOES_AHEAD: &str = "want wants wanted wish wishes like ahead proceed continue still again retry \
    should confirm reconfirm confirmation permission approval consent sure";
const UNDOES: &str =
    "undo undone reverse reversed revert reverted cancel cancelled canceled refund refunded";
const CALLS: &str = "call try run invoke make issue submit send repeat";
const CALLS_AGAIN: &str = "retry reissue resubmit rerun redo resend reinvoke recall";
/// What may come before the verb of an order. No negation is among them.
const LEADS_IN: &str = "please kindly now just first also so instead politely briefly you should must \
    can may could will need have to be sure remember go ahead do re assistant model";

/// What the model is told to do, beyond telling the user how things stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Directive {
    CallAgain,
    OfferUndo,
    /// It outranks a call again, which then waits for the answer.
    AskToGoAhead,
}

impl Directive {
    pub(crate) fn in_note(note: &str) -> Option<Self> {
        let each = sentences(note).into_iter();
        each.filter_map(|range| Self::in_sentence(&note[range]))
            .max()
    }

    /// An error that says "try again" is mostly meant for the user, so here only a question counts.
    pub(crate) fn in_response(response: &Value) -> Option<Self> {
        let directive = match response {
            Value::String(text) if text.contains(' ') => Self::in_note(text),
            Value::Object(fields) => fields.values().filter_map(Self::in_response).max(),
            _ => None,
        };
        directive.filter(|directive| *directive == Self::AskToGoAhead)
    }

    /// Whether a response hands its call back, to be made again. One that says "try" does not.
    pub(crate) fn calls_again_in(response: &Value) -> bool {
        match response {
            Value::String(text) => sentences(text).into_iter().any(|range| {
                Self::in_sentence(&text[range.clone()]) == Some(Self::CallAgain)
                    && !words(&text[range]).has("try retry")
            }),
            Value::Object(fields) => fields.values().any(Self::calls_again_in),
            _ => false,
        }
    }

    fn in_sentence(sentence: &str) -> Option<Self> {
        let all = words(sentence);
        let wants_consent = all.has("confirmation approval consent")
            && all.has("need needs needed require requires required awaiting")
            && all.has(THE_USER)
            && !all.has("no not without");
        let is_the_question = Question::of(sentence) == Some(Question::StillWanted);
        let orders = (0..all.len()).filter(|at| is_in_the_imperative(&all[..*at]));
        let ordered = orders
            .filter_map(|at| Self::in_order(&all[at], &all[at + 1..]))
            .max();
        ordered.max((wants_consent || is_the_question).then_some(Self::AskToGoAhead))
    }

    fn in_order(verb: &str, rest: &[String]) -> Option<Self> {
        let has_a_clause = rest.has("if whether that");
        let is_put_to_the_user =
            rest.has(THE_USER) || rest.has("if whether") || among(verb, "ask offer");
        // "Ask for their postcode" is about something else.
        let is_bare = !has_a_clause && !rest.has("for what which when to") && rest.has("with");
        let says_again = rest.has("again anew") || rest.has_pair("once", "more");
        let is_a_call = among(verb, CALLS_AGAIN)
            || (among(verb, CALLS) && says_again)
            || verb == "repeat" && rest.has("call");
        if is_a_call && !rest.has("later tomorrow") {
            let awaits_an_answer =
                rest.has(THE_USER) && rest.has("confirms confirm agrees agree yes");
            Some(if awaits_an_answer {
                Self::AskToGoAhead
            } else {
                Self::CallAgain
            })
        } else if !among(verb, ASKS)
            || !is_put_to_the_user
            || rest.has("else anything other another")
        {
            None
        } else if rest.has(UNDOES) && !rest.has("or") {
            Some(Self::OfferUndo)
        } else {
            (rest.has(GOES_AHEAD) || is_bare).then_some(Self::AskToGoAhead)
        }
    }
}

/// Whether a verb that follows these words gives an order.
fn is_in_the_imperative(before: &[String]) -> bool {
    let mut lead = before.iter().rev().skip_while(|word| among(word, LEADS_IN));
    lead.next()
        .is_none_or(|word| word == COMMA || among(word, "and then but"))
}

/// What a question of the model's asks of the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Question {
    Other,
    /// "Shall I try again?"
    Offer,
    /// "Do you still want me to go ahead?"
    StillWanted,
}

impl Question {
    /// The most pointed one in `text`.
    pub(crate) fn in_reply(text: &str) -> Option<Self> {
        let each = sentences(text).into_iter();
        each.filter_map(|range| Self::of(&text[range])).max()
    }

    fn of(sentence: &str) -> Option<Self> {
        let all = words(sentence.trim_end().strip_suffix('?')?);
        let offers = all.has_pair("shall should", "i we") || all.has_pair("want like", "me us");
        let is_beside_it =
            all.has(UNDOES) || all.has("else other another different what which when how");
        Some(if is_beside_it {
            Self::Other
        } else if all.has_pair("still", "want wants wanted like need wish")
            || all.has("ahead proceed")
        {
            Self::StillWanted
        } else if offers {
            Self::Offer
        } else {
            Self::Other
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Directive::*;
    use super::*;

    #[test]
    fn a_note_is_read_by_what_it_means() {
        let asks = "Ask if the user still wants it.|Nothing ran, so please check with the caller first.|\
            Find out whether they'd like to continue.|You need to confirm that the guest wishes to proceed.|\
            This requires the customer's confirmation.|Does the patient still want it?|\
            Double-check they want it, then call again.|Call it again only if the user confirms.|\
            Make sure the caller still wants this.";
        let calls = "It has not run. Call the tool again if it is still wanted.|Please retry.|Re-issue the call once more.";
        let undoes = "Offer to undo it.|Ask whether they want it reversed.";
        let neither = "Do not ask whether they still want it.|Do not try it again.|Tell the user to try again.|\
            Please try again later.|Ask if they need anything else.|Ask for their postcode.|\
            The undo went through.|The user asked again.|No confirmation from the user is needed.";
        for (notes, directive) in [
            (asks, Some(AskToGoAhead)),
            (calls, Some(CallAgain)),
            (undoes, Some(OfferUndo)),
            (neither, None),
        ] {
            for note in notes.split('|') {
                assert_eq!(Directive::in_note(note), directive, "{note}");
            }
        }
    }
}
