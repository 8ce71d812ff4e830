//! Reads each clause of a sentence, in the light of how it hangs on the others.

use super::clause::{Clause, Link};
use super::lexicon::{Class, Form, Lexicon};
use super::phrase::{
    ADVERBS, BE, FURTHER, HEDGES, KNOWING, MODALS, NEGATORS, Phrase, REPORTS, Sense, any,
};
use crate::text::among;

/// What may stand between "have" and the effect's noun.
const DESCRIBING: &str = "a an any one two three both such new active existing current upcoming confirmed booked \
    scheduled reserved valid actual duplicate separate pm am o clock afternoon morning";

#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) sense: Sense,
    pub(super) clause: usize,
    /// Marked as the later state of affairs, by "but" or "now".
    pub(super) overrides: bool,
}

pub(super) fn read(clauses: &[Clause], lexicon: &Lexicon) -> Vec<Reading> {
    let has = |clause: &Clause, words| clause.words.iter().any(|word| among(word, words));
    let future = clauses
        .iter()
        .any(|clause| has(clause, "will can would shall notify please"));
    let mut readings: Vec<Reading> = Vec::new();
    let mut lent: Vec<String> = Vec::new();
    let mut conditional = false;
    for (at, clause) in clauses.iter().enumerate() {
        let words = uncause(borrow_subject(clause, &lent, lexicon), lexicon);
        let mut senses = senses(&words, lexicon, &mut lent);
        let before = at.checked_sub(1).map(|at| &clauses[at]);
        match clause.link {
            Link::Question => senses.clear(),
            Link::Before => {
                // "Your stop came before it was booked" says that it was not, or not then.
                let on_topic = senses
                    .iter()
                    .any(|sense| matches!(sense, Sense::Done | Sense::Undone));
                senses = Vec::from_iter((on_topic && !future).then_some(Sense::Mention));
            }
            Link::After if future || !has(clause, "was were had went") => senses.clear(),
            Link::Condition => {
                let unknown = before.is_some_and(|before| has(before, KNOWING));
                senses = Vec::from_iter((unknown && !senses.is_empty()).then_some(Sense::Doubt));
                let polite = has(clause, "wondering curious checking asking worried");
                conditional |= readings.is_empty() && !polite;
                // "It isn't held unless you pay" is a rule, not a report.
                let denials = readings
                    .iter_mut()
                    .filter(|reading| reading.sense == Sense::Denied && reading.clause + 1 == at);
                denials
                    .filter(|reading| has(&clauses[reading.clause], "is are"))
                    .for_each(|reading| reading.sense = Sense::Mention);
                // "I'll book it if you confirm" is an offer.
                readings.retain(|reading| {
                    reading.sense != Sense::Underway || !has(&clauses[reading.clause], "will")
                });
            }
            Link::But => conditional = false,
            _ if conditional => {
                senses.retain(|_| !has(clause, "will"));
                senses.fill(Sense::Mention);
            }
            _ => {}
        }
        let overrides = clause.link == Link::But
            || has(clause, "now")
            || before.is_some_and(|before| has(before, "was") && has(clause, "has"));
        readings.extend(senses.into_iter().map(|sense| Reading {
            sense,
            clause: at,
            overrides,
        }));
    }
    // "I'll book it once you confirm" waits on the user.
    if clauses
        .iter()
        .any(|clause| clause.link == Link::After && has(clause, "you") && future)
    {
        readings.retain(|reading| {
            reading.sense != Sense::Underway || !has(&clauses[reading.clause], "will")
        });
    }
    readings
}

/// "It was not booked and confirmed": a clause that opens with its verb shares what led to the last.
fn borrow_subject(clause: &Clause, lent: &[String], lexicon: &Lexicon) -> Vec<String> {
    let opens_with = |form| {
        lexicon
            .verbs_at(&clause.words)
            .any(|verb| verb.form == form)
    };
    let negative = lent.iter().any(|word| among(word, NEGATORS));
    let opposite = lexicon
        .verbs_at(&clause.words)
        .any(|verb| matches!(verb.class, Class::Undo | Class::Fail));
    let bare = opens_with(Form::Past) || opens_with(Form::Base) || opens_with(Form::State);
    if clause.link == Link::And && bare && !(negative && opposite) {
        [lent, &clause.words].concat()
    } else {
        clause.words.clone()
    }
}

/// "Get it booked" as "make it", so that the tense and the modals of "get" are the verb's.
fn uncause(mut words: Vec<String>, lexicon: &Lexicon) -> Vec<String> {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let causes = |at: usize| {
        among(word(at), "get getting got gotten")
            || (word(at) == "have" && among(word(at + 1), "it that your the"))
    };
    let Some(get) = (0..words.len()).find(|at| causes(*at)) else {
        return words;
    };
    let object = words[get + 1..]
        .iter()
        .take(6)
        .take_while(|word| !among(word, BE) && !among(word, MODALS))
        .count();
    let caused = (get + 2..=get + object).find_map(|at| {
        let verb = lexicon
            .verbs_at(&words[at..])
            .find(|verb| matches!(verb.form, Form::Past | Form::State))?;
        let forms = match verb.class {
            Class::Own | Class::Done => ["make", "making", "made"],
            Class::Undo => ["cancel", "cancelling", "cancelled"],
            _ => return None,
        };
        (!among(&words[at - 1], ADVERBS) || at > get + 2)
            .then_some((at..at + verb.words.len(), forms))
    });
    if let Some((verb, forms)) = caused {
        let form = match word(get) {
            "getting" => 1,
            "get" => 0,
            "have" if any(&words[..get], "will to can could would shall") => 0,
            _ => 2,
        };
        words[get] = forms[form].into();
        words.drain(verb);
    }
    words
}

fn senses(words: &[String], lexicon: &Lexicon, lent: &mut Vec<String>) -> Vec<Sense> {
    let mut found = Vec::new();
    let mut at = 0;
    let mut last: Option<(usize, Option<Sense>)> = None;
    while at < words.len() {
        let Some(phrase) = Phrase::at(words, at, lexicon) else {
            at += 1;
            continue;
        };
        let end = at + phrase.verb.words.len();
        // "Not booked or confirmed" is said once, and "stopped it from going through" is a stop.
        let dependent = last.is_some_and(|(end, sense)| {
            words[end..at].iter().any(|word| among(word, "or nor from"))
                || (end == at && sense.is_some())
        });
        let sense = phrase.sense(lexicon).filter(|_| !dependent);
        if last.is_none() {
            *lent = words[..at].to_vec();
        }
        found.extend(sense);
        last = Some((end, sense));
        at = end;
    }
    if last.is_none()
        && words
            .iter()
            .any(|word| among(word, BE) || among(word, MODALS))
    {
        lent.clear();
    }
    if found.is_empty() {
        found.extend(without_verb(words, lexicon));
    }
    found
}

/// Statements that need none of the lexicon's verbs: "there is no booking", "it is too late".
fn without_verb(words: &[String], lexicon: &Lexicon) -> Option<Sense> {
    let has = |any| words.iter().any(|word| among(word, any));
    let pair = |a, b| {
        words
            .windows(2)
            .any(|pair| among(&pair[0], a) && among(&pair[1], b))
    };
    let negations = words.iter().filter(|word| among(word, NEGATORS)).count();
    // "I can't tell"; "or maybe not".
    let only = |list| {
        words.iter().all(|word| {
            [list, BE, MODALS, ADVERBS]
                .iter()
                .any(|list| among(word, list))
        })
    };
    if has("not")
        && has("maybe perhaps sure certain tell know say true")
        && only("i it that or maybe perhaps sure certain tell know say true")
    {
        return Some(Sense::Doubt);
    }
    if let [.., helper, not] = words
        && not == "not"
        && (among(helper, BE) || among(helper, MODALS))
    {
        return Some(Sense::Contrary);
    }
    if has(HEDGES) || has(REPORTS) || has("will would could should might may can") {
        return None;
    }
    if pair("too", "late") {
        return Some(if negations == 0 {
            Sense::Implied
        } else {
            Sense::Mention
        });
    }
    if words == ["not", "yet"] {
        return Some(Sense::NotYet);
    }
    if lexicon.undoes() {
        return None;
    }
    let keeps = pair("still", "have") || words.last().is_some_and(|word| word == "remains");
    if keeps
        && negations == 0
        && words.iter().any(|word| lexicon.is_noun(word))
        && !has("to available open free")
    {
        return Some(Sense::Implied);
    }
    if pair("confirmation", "number id code") && has("is") && negations == 0 {
        return Some(Sense::Implied);
    }
    let noun = words.iter().position(|word| lexicon.is_noun(word))?;
    let owner = words[..noun]
        .iter()
        .position(|word| among(word, "have has there see show shows"));
    // In "there was no issue booking it", what there is none of is not the noun.
    let describes = |word: &String| {
        [BE, MODALS, ADVERBS, NEGATORS, DESCRIBING]
            .iter()
            .any(|list| among(word, list) && word != "to")
            || word.starts_with(char::is_numeric)
    };
    let about_noun = |at: usize| words[at + 1..noun].iter().all(describes);
    let for_sale = words.get(noun + 1).is_some_and(|next| next == "about")
        || has("available open free other another more left")
        || (negations > 0 && has(FURTHER))
        || among(&words[noun], "slot slots") && !has("you");
    match (owner.filter(|at| about_noun(*at) && !for_sale), negations) {
        (Some(_), 0) if has("you") && !has("see") => Some(Sense::Done),
        (Some(_), 1) => Some(if has("yet") {
            Sense::NotYet
        } else {
            Sense::Denied
        }),
        (None, 1) if noun == 1 && words[0] == "no" && !has(BE) && !has(MODALS) && !for_sale => {
            Some(Sense::Denied)
        }
        _ => None,
    }
}
