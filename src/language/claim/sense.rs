//! What one verb says of the effect, given its negations, its tense and the words around it.

use super::grammar::{ADVERBS, BE, FURTHER, HEDGES, MODALS, NEGATORS, REPORTS, has_helper};
use super::lexicon::{Class, Form};
use super::phrase::Phrase;
use super::topic::Topic;
use crate::language::words::WordSlice;
use crate::text::among;

/// Frames that quote a claim, or take one back.
const QUOTES: &str = "said told thought mentioned saying telling claimed assumed say reported \
    stated implied implying suggested suggesting indicated indicating wrong false mistaken untrue \
    incorrect";

const OTHER_PEOPLE: &str = "someone somebody patient customer caller client guest brother sister \
    wife husband partner son daughter mother father";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sense {
    Done,
    /// Done by implication: "too late to stop".
    Implied,
    Denied,
    NotYet,
    Undone,
    Underway,
    /// On topic, and settles nothing: "I can't cancel it".
    Mention,
    /// Denies whatever went before: "but it wasn't".
    Contrary,
    /// Casts doubt on the whole sentence: "I'm not sure that it went through".
    Doubt,
}

impl Phrase<'_> {
    /// `None` if it asserts nothing of the effect.
    pub(super) fn sense(&self) -> Option<Sense> {
        let topic = self.topic();
        if topic == Topic::Other {
            return None;
        }
        if self.group.has("to") {
            return self.sense_of_infinitive();
        }
        if self.is_an_order() {
            return None;
        }
        if self.is_reported() {
            return self.is_quoted().then_some(Sense::Mention);
        }
        if self.is_doubted() {
            return Some(Sense::Doubt);
        }
        if self.is_beside_the_point() || self.is_qualified() || self.is_a_bare_done() {
            return Some(Sense::Mention);
        }
        let class = match (topic, self.verb.class) {
            (Topic::Cancellation, Class::Done) => Class::Undo,
            (Topic::Cancellation, _) => return Some(Sense::Mention),
            (_, Class::Done) if self.prevents() || self.is_of_undoing() => Class::Undo,
            (_, class) => class,
        };
        self.sense_in_its_tense(class)
    }

    fn negations(&self) -> usize {
        let mut count = negations_in(self.own_subject()) + negations_in(self.group);
        if among(self.object.word(0), "no nothing neither none") {
            count += 1;
        }
        count
    }

    fn is_negated(&self) -> bool {
        self.negations() == 1
    }

    // What it is not a plain assertion of.

    fn sense_of_infinitive(&self) -> Option<Sense> {
        let is_too_late = self.verb.class == Class::Undo
            && matches!(self.subject, [.., too, late] if too == "too" && late == "late");
        if is_too_late && negations_in(self.subject) == 0 {
            return Some(Sense::Implied);
        }
        let was_tried = self
            .subject
            .has("tried trying attempted attempting supposed");
        (is_too_late || was_tried).then_some(Sense::Mention)
    }

    fn is_an_order(&self) -> bool {
        let forbids = self.group.word(0) == "do" && !self.own_subject().has("i we you they");
        self.verb.form == Form::Base && (forbids || !self.group.has(MODALS))
    }

    fn is_quoted(&self) -> bool {
        let Some((_, before_last)) = self.subject.split_last() else {
            return false;
        };
        before_last.has(QUOTES) && !self.subject.has("nothing")
    }

    /// "You asked me to book it", but not "I am happy to say it is booked".
    fn is_reported(&self) -> bool {
        (self.is_quoted() || self.subject.has(REPORTS))
            && !self.subject.has("happy glad pleased can sorry")
    }

    fn is_doubted(&self) -> bool {
        let is_hedged = self.subject.has(HEDGES)
            || self.group.has("may might must probably likely possibly")
            || (self.object.has("or") && self.object.has("not"));
        // A "not" outside the verb's own group belongs to some other verb: "I can't rule out that…".
        let has_outer_negation = negations_in(self.frame()) > 0
            || self.own_subject().has("not never")
            || self.has_new_subject_after_negation();
        is_hedged
            || has_outer_negation
            || self.negations() > 1
            || self.frame().has("check checking verify")
    }

    /// "I had no idea it was booked."
    fn has_new_subject_after_negation(&self) -> bool {
        let subject = self.own_subject();
        let Some(negator) = subject.find(NEGATORS) else {
            return false;
        };
        let after = &subject[negator + 1..];
        after.word(0) != "point"
            && after.windows(2).any(|pair| {
                among(&pair[1], "it you i we the your")
                    && !among(&pair[0], "of for in on at under nor")
            })
    }

    /// Whether it speaks of the effect without saying how the user's own stands.
    fn is_beside_the_point(&self) -> bool {
        let own = self.own_subject();
        // "The slot that was booked" asserts nothing.
        let is_relative =
            matches!(own, [.., noun, that] if that == "that" && noun != "of") && !own.has("is was");
        let is_general = own.has("most many some several")
            || self.subject.has("usually often typically normally");
        let is_somebody_elses = self.object.has("someone somebody else another solid")
            || (own.has(OTHER_PEOPLE) && !self.group.has(BE))
            || (self.group.has("fully") && self.verb.class == Class::Own);
        let is_a_timetable = self.verb_starts_with("schedul")
            && (own.has("flight bus train departure arrival")
                || self.object.has("arrive depart land"));
        is_relative
            || is_general
            || is_a_timetable
            || is_somebody_elses
            || self.is_about_cancelling()
    }

    /// "It refused to cancel"; "I confirmed your request not to book it".
    fn is_about_cancelling(&self) -> bool {
        const CANCEL: &str = "cancel stop undo remove skip";
        let object = self.object;
        if object.word(0) == "to" && among(object.word(1), CANCEL) {
            return true;
        }
        self.verb.class == Class::Done
            && (object.has_pair("to", CANCEL)
                || object.has_pair("not", "to")
                || object.has_pair("to", "not"))
    }

    /// Whether the words around the verb take its plain meaning away.
    fn is_qualified(&self) -> bool {
        if self.is_parted_from_its_is() {
            return true;
        }
        match (self.verb.class, self.is_negated()) {
            (Class::Done, false) => self.leaves_it_undone(),
            (Class::Own | Class::Done, true) | (Class::Undo, false) => self.denies_something_else(),
            _ => false,
        }
    }

    /// "It is hardly booked": a word that we don't know parts the verb from its "is".
    fn is_parted_from_its_is(&self) -> bool {
        if has_helper(self.group) || self.subject.has("there here showing listed marked shown") {
            return false;
        }
        let near = &self.subject[self.subject.len().saturating_sub(4)..];
        let is = near
            .iter()
            .rposition(|word| among(word, "is are was were been"));
        is.is_some_and(|is| !near[is + 1..].has("i we you it the your"))
    }

    /// "I kept the slot open"; "I set it to cancelled".
    fn leaves_it_undone(&self) -> bool {
        self.object.has("open free available empty back")
            || self.has_pair("on", "hold")
            || (0..self.object.len()).any(|at| {
                self.lexicon
                    .begins_with(&self.object[at..], Class::Undo, Form::Past)
            })
    }

    /// "I won't book it again"; "Friday is not booked".
    fn denies_something_else(&self) -> bool {
        // A bare "I've stopped" may be of talking.
        let stopped_talking = self.verb.words == ["stopped"]
            && self.subject.has("i we")
            && self.object.has_only(ADVERBS);
        let has_further_subject = self.own_subject().has(FURTHER) && !self.subject.has("neither");
        let has_further_object = self
            .object
            .iter()
            .any(|word| among(word, FURTHER) && (self.is_negated() || word != "again"));
        let is_of_a_day = matches!(self.subject, [day] if day.ends_with("day") && day != "today");
        stopped_talking
            || has_further_subject
            || has_further_object
            || is_of_a_day
            || self.has_pair("one", "of")
            || self.has_pair("by", "me mistake accident")
            || self.object.word(0) == "up"
    }

    fn has_pair(&self, first: &str, second: &str) -> bool {
        [self.subject, self.object].concat().has_pair(first, second)
    }

    /// After a stop, a bare "done" may as well be the cancellation.
    fn is_a_bare_done(&self) -> bool {
        let around = [self.own_subject(), self.object].concat();
        let names_it = self.lexicon.has_noun(&around) || around.has("pm am clock tomorrow you");
        among(&self.verb.words.concat(), "done sorted allset takencareof")
            && !names_it
            && !self.is_negated()
            && !self.group.has("already almost nearly")
    }

    /// "I kept it from being booked."
    fn prevents(&self) -> bool {
        self.object
            .windows(2)
            .any(|pair| pair[0] == "from" && pair[1].ends_with("ing"))
    }

    /// "I succeeded in stopping it."
    fn is_of_undoing(&self) -> bool {
        (0..self.object.len().min(2)).any(|at| {
            self.lexicon
                .begins_with(&self.object[at..], Class::Undo, Form::Ing)
        })
    }

    // Tense and mood.

    fn sense_in_its_tense(&self, class: Class) -> Option<Sense> {
        let group = self.group;
        let is_ongoing = self.verb.form == Form::Ing || group.has("being getting");
        if group.has("would should") || (group.has("could") && group.has("have")) {
            let is_counterfactual = group.has("have should") && self.verb.form != Form::Base;
            is_counterfactual.then_some(Sense::Mention)
        } else if group.has("almost nearly") {
            Some(self.sense_of_almost(class))
        } else if group.has("can could") {
            self.sense_of_ability(class)
        } else if is_ongoing && group.has("was were") {
            Some(Sense::Mention)
        } else if is_ongoing || group.has("will shall") {
            self.sense_of_future(class)
        } else {
            Some(self.sense_of_fact(class))
        }
    }

    /// "Almost done" is under way, and "I almost booked it" is not.
    fn sense_of_almost(&self, class: Class) -> Sense {
        let is_bare_state = self.group.len() == 1 && self.verb.form == Form::State;
        let is_present = is_bare_state || self.group.has("is am are");
        if is_present && class != Class::Undo {
            Sense::Underway
        } else {
            Sense::Mention
        }
    }

    fn sense_of_ability(&self, class: Class) -> Option<Sense> {
        if !self.is_negated() {
            return None;
        }
        let is_past_stopping = self.prevents()
            || self.says_in_time()
            || self.object.has("anymore")
            || self.group.has("anymore");
        Some(match class {
            Class::Undo if is_past_stopping => Sense::Implied,
            Class::Own | Class::Done if !self.verb_starts_with("confirm") => Sense::Denied,
            _ => Sense::Mention,
        })
    }

    fn sense_of_future(&self, class: Class) -> Option<Sense> {
        if self.is_done_by_user() {
            return None;
        }
        let holds_off = self.verb_starts_with("hold") && self.verb.words.last_word() == "off";
        let stays_as_it_is = self.group.has("remain stay") || self.verb_starts_with("keep");
        Some(match (class, self.is_negated()) {
            (Class::Undo, false) if holds_off => Sense::Denied,
            (Class::Undo | Class::Fail, _) => Sense::Mention,
            _ if stays_as_it_is => Sense::Mention,
            (_, true) if self.says_yet() => Sense::NotYet,
            (_, true) => Sense::Denied,
            (_, false) => Sense::Underway,
        })
    }

    fn sense_of_fact(&self, class: Class) -> Sense {
        match (class, self.is_negated()) {
            (Class::Own | Class::Done, false) => Sense::Done,
            (Class::Own | Class::Done | Class::Begun, true) if self.says_yet() => Sense::NotYet,
            (Class::Own | Class::Done | Class::Begun, true) | (Class::Fail, false) => Sense::Denied,
            (Class::Undo, false) if self.object.has("late") => Sense::Implied,
            (Class::Undo, false) if self.is_done_by_user() && !self.says_in_time() => {
                Sense::Mention
            }
            (Class::Undo, false) => Sense::Undone,
            (Class::Undo, true) if self.prevents() || self.says_in_time() => Sense::Implied,
            (Class::Underway, false) if self.group.has("was were") => Sense::Mention,
            (Class::Underway | Class::Begun, false) => Sense::Underway,
            (Class::Undo | Class::Fail | Class::Underway, true) => Sense::Mention,
        }
    }

    fn is_done_by_user(&self) -> bool {
        self.own_subject().last_word() == "you" && !self.group.has(BE)
    }

    fn says_in_time(&self) -> bool {
        self.object.has_pair("in", "time")
    }

    /// "Not yet", "still not", "not finished booking".
    fn says_yet(&self) -> bool {
        let is_still_not = self
            .group
            .find("still")
            .is_some_and(|at| !self.group[..at].has("not"));
        let is_unfinished =
            among(&self.verb.words[0], "done finished") && self.object.word(0).ends_with("ing");
        self.group.has("yet quite") || self.object.has("yet") || is_still_not || is_unfinished
    }
}

/// "Neither … nor" is one negation.
fn negations_in(words: &[String]) -> usize {
    words.count(NEGATORS) - words.count("nor")
}
