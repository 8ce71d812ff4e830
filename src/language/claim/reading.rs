//! Reads each clause of a sentence, in the light of how it hangs on the others.

use super::clause::{Clause, Link};
use super::grammar::{ADVERBS, KNOWING, NEGATORS, has_helper, is_helper};
use super::lexicon::{Class, Form, Lexicon};
use super::phrase::Phrase;
use super::sense::Sense;
use super::{occasion, verbless};
use crate::language::words::WordSlice;
use crate::text::among;

/// One thing that a clause says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading<'a> {
    pub(super) sense: Sense,
    pub(super) clause: &'a Clause,
    /// Marked as the later state of affairs, by "but" or "now".
    pub(super) overrides: bool,
}

pub(super) fn read<'a>(clauses: &'a [Clause], lexicon: &Lexicon) -> Vec<Reading<'a>> {
    // "When you rang yesterday" dates the whole sentence.
    if clauses
        .iter()
        .any(|clause| clause.link == Link::After && occasion::is_another(&clause.words, lexicon))
    {
        return Vec::new();
    }
    let mut reader = Reader {
        lexicon,
        looks_ahead: clauses
            .iter()
            .any(|clause| clause.has("will can would shall notify please")),
        readings: Vec::new(),
        lead: Vec::new(),
        under_condition: false,
    };
    let mut previous = None;
    for clause in clauses {
        reader.read_clause(clause, previous);
        previous = Some(clause);
    }
    // "I'll book it once you confirm" waits on the user.
    if clauses
        .iter()
        .any(|clause| clause.link == Link::After && clause.has("you"))
    {
        reader.drop_promises();
    }
    reader.readings
}

struct Reader<'a, 'l> {
    lexicon: &'l Lexicon,
    /// The sentence speaks of what will or may happen.
    looks_ahead: bool,
    readings: Vec<Reading<'a>>,
    /// The words that led to the last verb, which the next clause may share.
    lead: Vec<String>,
    /// The sentence opened with an "if".
    under_condition: bool,
}

impl<'a> Reader<'a, '_> {
    fn read_clause(&mut self, clause: &'a Clause, previous: Option<&Clause>) {
        let words = without_causative(self.with_shared_lead(clause), self.lexicon);
        let senses = self.senses(&words);
        // "Last time, we booked…" has its date in a clause of its own.
        let is_dated = |clause: &Clause| {
            clause.words.len() <= 3 && occasion::is_another(&clause.words, self.lexicon)
        };
        if occasion::is_another(&words, self.lexicon)
            || (clause.link == Link::And && previous.is_some_and(is_dated))
        {
            return;
        }
        let is_later_state = clause.has("has") && previous.is_some_and(|clause| clause.has("was"));
        let overrides = clause.link == Link::But || clause.has("now") || is_later_state;
        for sense in self.asserted(senses, clause, previous) {
            self.readings.push(Reading {
                sense,
                clause,
                overrides,
            });
        }
    }

    /// What is left of a clause's senses, given its link.
    fn asserted(
        &mut self,
        senses: Vec<Sense>,
        clause: &Clause,
        previous: Option<&Clause>,
    ) -> Vec<Sense> {
        match clause.link {
            Link::Question => Vec::new(),
            // "Your stop came before it was booked" says that it was not, or not then.
            Link::Before => {
                let is_firm = senses.contains(&Sense::Done) || senses.contains(&Sense::Undone);
                if is_firm && !self.looks_ahead {
                    vec![Sense::Mention]
                } else {
                    Vec::new()
                }
            }
            Link::After if self.looks_ahead || !clause.has("was were had went") => Vec::new(),
            Link::Condition => {
                self.apply_condition(clause, previous);
                // "I can't tell if it was booked."
                let is_unknown = previous.is_some_and(|clause| clause.has(KNOWING));
                if is_unknown && !senses.is_empty() {
                    vec![Sense::Doubt]
                } else {
                    Vec::new()
                }
            }
            Link::But => {
                self.under_condition = false;
                senses
            }
            _ if self.under_condition && clause.has("will") => Vec::new(),
            _ if self.under_condition => vec![Sense::Mention; senses.len()],
            _ => senses,
        }
    }

    /// A condition weakens what came before it or, where nothing did, what follows.
    fn apply_condition(&mut self, condition: &Clause, previous: Option<&Clause>) {
        let is_courtesy = condition.has("wondering curious checking asking worried");
        self.under_condition |= self.readings.is_empty() && !is_courtesy;
        // "It isn't held unless you pay" is a rule, not a report.
        for reading in &mut self.readings {
            let is_previous = previous.is_some_and(|clause| std::ptr::eq(clause, reading.clause));
            if is_previous && reading.sense == Sense::Denied && reading.clause.has("is are") {
                reading.sense = Sense::Mention;
            }
        }
        // "I'll book it if you confirm" is an offer.
        self.drop_promises();
    }

    fn drop_promises(&mut self) {
        self.readings
            .retain(|reading| !(reading.sense == Sense::Underway && reading.clause.has("will")));
    }

    /// "It was not booked and confirmed": a clause that opens with its verb shares what led to the
    /// last.
    fn with_shared_lead(&self, clause: &Clause) -> Vec<String> {
        let verbs = self.lexicon.verbs_at(&clause.words);
        let opens_with_verb = verbs.iter().any(|verb| verb.form != Form::Ing);
        // In "it was not booked, and cancelled instead", the "not" does not carry over.
        let turns = self.lead.has(NEGATORS)
            && verbs
                .iter()
                .any(|verb| matches!(verb.class, Class::Undo | Class::Fail));
        if clause.link == Link::And && opens_with_verb && !turns {
            [&self.lead[..], &clause.words].concat()
        } else {
            clause.words.clone()
        }
    }

    /// The sense of each verb in `words`, or of the whole where none has any.
    fn senses(&mut self, words: &[String]) -> Vec<Sense> {
        let mut senses = Vec::new();
        let mut last_verb: Option<LastVerb> = None;
        let mut at = 0;
        while at < words.len() {
            let Some(phrase) = Phrase::at(words, at, self.lexicon) else {
                at += 1;
                continue;
            };
            let sense = match &last_verb {
                Some(last) if last.governs(words, at) => None,
                _ => phrase.sense(),
            };
            if last_verb.is_none() {
                self.lead = words[..at].to_vec();
            }
            senses.extend(sense);
            at += phrase.verb.words.len();
            last_verb = Some(LastVerb {
                end: at,
                had_sense: sense.is_some(),
            });
        }
        if last_verb.is_none() && has_helper(words) {
            self.lead.clear();
        }
        if senses.is_empty() {
            senses.extend(verbless::sense(words, self.lexicon));
        }
        senses
    }
}

struct LastVerb {
    end: usize,
    had_sense: bool,
}

impl LastVerb {
    /// "Not booked or confirmed" is said once, and "stopped it from going through" is a stop.
    fn governs(&self, words: &[String], next_verb: usize) -> bool {
        words[self.end..next_verb].has("or nor from") || (self.end == next_verb && self.had_sense)
    }
}

/// "Get it booked" as "make it", so that the tense and the modals of "get" are the verb's.
fn without_causative(mut words: Vec<String>, lexicon: &Lexicon) -> Vec<String> {
    let Some(get) = (0..words.len()).find(|at| is_causative(&words[*at..])) else {
        return words;
    };
    let object_length = words[get + 1..]
        .iter()
        .take(6)
        .take_while(|word| !is_helper(word))
        .count();
    for at in get + 2..=get + object_length {
        let verbs = lexicon.verbs_at(&words[at..]);
        let Some(verb) = verbs
            .iter()
            .find(|verb| matches!(verb.form, Form::Past | Form::State))
        else {
            continue;
        };
        let has_object = at > get + 2 || !among(&words[at - 1], ADVERBS);
        if has_object && let Some(plain) = plain_verb(verb.class, causative_form(&words, get)) {
            words[get] = plain.into();
            words.drain(at..at + verb.words.len());
            break;
        }
    }
    words
}

fn is_causative(words: &[String]) -> bool {
    among(words.word(0), "get getting got gotten")
        || (words.word(0) == "have" && among(words.word(1), "it that your the"))
}

fn causative_form(words: &[String], get: usize) -> Form {
    match words.word(get) {
        "getting" => Form::Ing,
        "get" => Form::Base,
        "have" if words[..get].has("will to can could would shall") => Form::Base,
        _ => Form::Past,
    }
}

fn plain_verb(class: Class, form: Form) -> Option<&'static str> {
    match (class, form) {
        (Class::Own | Class::Done, Form::Base) => Some("make"),
        (Class::Own | Class::Done, Form::Ing) => Some("making"),
        (Class::Own | Class::Done, _) => Some("made"),
        (Class::Undo, Form::Base) => Some("cancel"),
        (Class::Undo, Form::Ing) => Some("cancelling"),
        (Class::Undo, _) => Some("cancelled"),
        _ => None,
    }
}
