//! The default classifier: from the cue that is in force at an utterance's end, to an intent.

mod clause;
mod cues;
mod foreign;
mod harmless;
mod reading;
pub(crate) mod specifics;
mod subject;
#[cfg(test)]
mod tests;
pub(crate) mod words;

use crate::{Classifier, Intent};
use cues::Cue;
use reading::Reading;
use specifics::{Agreement, Specific, is_specific};
use subject::Subject;
use words::{ASSENT, FUNCTION_WORDS, Words, among};

/// Reads English by rule, clause by clause, and lets the last decisive clause win.
///
/// It knows no domain: an utterance is compared with the words, times, numbers and days of the
/// request's subject. Words that it cannot place as harmless are [`Intent::Unplaced`], and other
/// languages [`Intent::Foreign`].
#[derive(Clone, Copy, Debug, Default)]
pub struct English;

impl Classifier for English {
    fn classify(&self, utterance: &str, subject: &str) -> Intent {
        let clauses = words::clauses(utterance);
        let subject = Subject::new(subject);
        intent_of(part_about(&clauses, &subject), &subject)
    }
}

/// In "Make it 4pm. And also book 11am", each request has its own part.
fn part_about<'a>(clauses: &'a [Vec<String>], subject: &Subject) -> &'a [Vec<String>] {
    let is_a_further_order = |clause: &Vec<String>| {
        let at = usize::from(clause.word(0) == "and");
        clause.word(at) == "also" && clause.word(at + 1) == subject.verb()
    };
    let Some(at @ 1..) = clauses.iter().rposition(is_a_further_order) else {
        return clauses;
    };
    let (before, order) = clauses.split_at(at);
    let names_it = specifics::read(&order.concat())
        .iter()
        .any(|specific| !specific.is_day() && subject.compare(specific) == Agreement::Agrees);
    match intent_of(order, subject) {
        Intent::Request if names_it => order,
        Intent::Neutral => before,
        _ => clauses,
    }
}

fn intent_of(clauses: &[Vec<String>], subject: &Subject) -> Intent {
    let words = clauses.concat();
    if words.has_only(ASSENT) && !words.has_only("hmm uh oh ah") {
        return Intent::Agree;
    }
    if words.is_empty() {
        return Intent::Unsure;
    }
    if let Some(intent) = foreign::intent(clauses, subject) {
        return intent;
    }
    let reading = Reading::of(clauses, subject);
    let specifics = specifics::read(&reading.wanted);
    let gist = Gist {
        words: &words,
        subject,
        reading,
        specifics,
    };
    let names_the_new_wish = gist.reading.cue == Some(Cue::Change);
    match gist.intent() {
        Intent::Request | Intent::Neutral if gist.asks_for_another() => Intent::Another,
        intent if names_the_new_wish => intent,
        Intent::Request | Intent::Neutral if !harmless::all_placed(clauses, subject) => {
            Intent::Unplaced
        }
        intent => intent,
    }
}

/// Whether `text` holds no objection, assent or other cue, whatever the request.
pub(crate) fn says_nothing_by_itself(text: &str) -> bool {
    matches!(
        English.classify(text, ""),
        Intent::Neutral | Intent::Unplaced | Intent::Foreign
    )
}

/// An utterance that has been read to its end.
struct Gist<'a> {
    words: &'a [String],
    subject: &'a Subject,
    reading: Reading<'a>,
    /// The times, numbers and days among what is wanted.
    specifics: Vec<Specific>,
}

impl Gist<'_> {
    fn intent(&self) -> Intent {
        match self.reading.cue {
            None | Some(Cue::Harmless) => self.without_cue(),
            // "Yes, go ahead with 4pm" may be about another request, and objects to none.
            Some(Cue::Go) if self.names(Agreement::Differs) && self.words.word(0) == "yes" => {
                Intent::Unsure
            }
            Some(_) if self.names(Agreement::Differs) => Intent::Replace,
            Some(Cue::Go | Cue::Approve) => Intent::Request,
            Some(Cue::Stop) => self.after_stop(),
            Some(Cue::Change) => self.after_change(),
            Some(Cue::Pause) => self.after_pause(),
            Some(Cue::Doubt) => Intent::Unsure,
        }
    }

    fn after_stop(&self) -> Intent {
        let agrees = self.names(Agreement::Agrees);
        let first = self
            .reading
            .wanted
            .iter()
            .find(|word| !among(word, FUNCTION_WORDS));
        let orders_it = first.is_some_and(|word| word == self.subject.verb());
        if agrees && self.reading.names_request && orders_it {
            // "Cancel that. Book something tomorrow" does not show that the same is meant.
            if self.names_only_days() {
                Intent::Change
            } else {
                Intent::Request
            }
        } else if agrees || self.specifics.is_empty() {
            Intent::Stop
        } else {
            Intent::Change
        }
    }

    fn after_change(&self) -> Intent {
        if self.names_just_this_request() {
            return Intent::Request;
        }
        let rules_it_out = specifics::read(&self.reading.rejected)
            .iter()
            .any(|specific| self.subject.compare(specific) == Agreement::Agrees);
        if rules_it_out && self.specifics.is_empty() && !self.has_other_words() {
            Intent::Replace
        } else {
            Intent::Change
        }
    }

    fn after_pause(&self) -> Intent {
        let asks_for_it = self.names(Agreement::Agrees) && self.reading.names_request;
        if self.reading.ends_in_question {
            Intent::Neutral
        } else if asks_for_it || self.names_just_this_request() {
            Intent::Request
        } else if self.names(Agreement::Unrelated) {
            Intent::Change
        } else {
            Intent::Unsure
        }
    }

    fn without_cue(&self) -> Intent {
        let is_besides = self.words.has("also too well another");
        if self.may_be_another_wish() {
            return if is_besides {
                Intent::Neutral
            } else {
                Intent::Unsure
            };
        }
        // "Also pay the phone bill, 40" shares its verb with this request, and does not ask for it.
        if is_besides && self.names_only_others(|_| true) {
            return Intent::Neutral;
        }
        let is_question = self.reading.ends_in_question;
        if self.reading.names_request || (self.names(Agreement::Agrees) && !is_question) {
            Intent::Request
        } else {
            Intent::Neutral
        }
    }

    /// "Another latte", "one more of those", "the same again". Not "another question".
    fn asks_for_another(&self) -> bool {
        let asks_about_one = self.reading.ends_in_question && !self.words.has("can could may");
        if asks_about_one || self.names(Agreement::Differs) {
            return false;
        }
        (0..self.words.len()).any(|at| {
            let rest = match &self.words[at..] {
                [same, again, ..] if same == "same" && again == "again" => return true,
                [another, rest @ ..] if another == "another" => rest,
                [one, more, rest @ ..] if one == "one" && more == "more" => rest,
                _ => return false,
            };
            let next = rest.word(0);
            rest.is_empty() || among(next, "one of please") || self.subject.has(next)
        })
    }

    /// Whether some specific compares so with the request.
    fn names(&self, agreement: Agreement) -> bool {
        self.specifics
            .iter()
            .any(|specific| self.subject.compare(specific) == agreement)
    }

    /// "No wait, 3pm", of a request for 3pm.
    fn names_just_this_request(&self) -> bool {
        self.names(Agreement::Agrees)
            && !self.names(Agreement::Unrelated)
            && !self.names_only_days()
            && !self.has_other_words()
    }

    fn names_only_days(&self) -> bool {
        self.specifics.iter().all(Specific::is_day)
    }

    fn has_other_words(&self) -> bool {
        self.reading.wanted.iter().any(|word| {
            let is_small = among(word, FUNCTION_WORDS) || among(word, ASSENT);
            !self.subject.has(word) && !is_specific(word) && !is_small
        })
    }

    /// "At five" or "on Wednesday", said of nothing in particular, may be a new wish.
    fn may_be_another_wish(&self) -> bool {
        let says_at = self
            .words
            .windows(2)
            .any(|pair| pair[0] == "at" && is_specific(&pair[1]));
        let at_another =
            says_at && self.names(Agreement::Differs) && !self.names(Agreement::Agrees);
        let has_unplaced_day = self.specifics.iter().any(|specific| {
            specific.is_day() && self.subject.compare(specific) == Agreement::Unrelated
        });
        let has_verb = self
            .reading
            .wanted
            .iter()
            .any(|word| word == self.subject.verb());
        self.names_only_others(Specific::is_time)
            || self.names_only_others(Specific::is_day)
            || at_another
            || (has_unplaced_day && !self.reading.ends_in_question && !has_verb)
    }

    /// Whether it names something of this kind, and none that is the request's.
    fn names_only_others(&self, is_of_kind: fn(&Specific) -> bool) -> bool {
        let of_kind = self
            .specifics
            .iter()
            .filter(|specific| is_of_kind(specific));
        of_kind.map(|specific| self.subject.compare(specific)).max() == Some(Agreement::Differs)
    }
}
