//! Reads one verb with its subject, auxiliaries and negations.

use super::clause::STOPPAGE;
use super::lexicon::{Class, Form, Lexicon, Verb};
use crate::text::among;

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

pub(super) const BE: &str = "is are am was were be been being remains remain remained stays stay stayed got get gets getting";
pub(super) const MODALS: &str =
    "will shall can could would should may might must do does did have has had to";
pub(super) const ADVERBS: &str = "not never already just now still yet also successfully actually officially currently fully \
    all indeed definitely certainly simply completely properly finally really even ever anymore quite in fact \
    unfortunately both immediately safely previously therefore since probably likely almost nearly possibly \
    apparently gladly happily right ultimately absolutely technically very much accidentally busy \
    firmly securely formally duly truly correctly automatically instead sadly regrettably mistakenly";
const DETERMINERS: &str =
    "the a an your that this no any my our their its another each of for about with";
const PRONOUNS: &str = "it that this everything nothing anything one them both neither none they request process \
    transaction action job pm am clock time tomorrow status confirmation things";
pub(super) const NEGATORS: &str = "not never no nothing none neither nor nobody";
pub(super) const HEDGES: &str = "think believe possible chance probably likely possibly perhaps maybe hopefully presumably unsure uncertain unclear \
    doubt guess assume suppose hope either unlikely";
pub(super) const REPORTS: &str = "said told thought mentioned saying telling say tell claimed assumed asked ask wanted want \
    wish meant hoped hoping pretend imagine";
/// Frames that quote a claim, or take one back.
const QUOTES: &str = "said told thought mentioned saying telling claimed assumed say reported stated implied implying \
    suggested suggesting indicated indicating wrong false mistaken untrue incorrect";
/// Words that make a denial about a further booking, and not about the user's own.
pub(super) const FURTHER: &str =
    "again twice duplicate duplicates double second additional extra another other else wrong";
pub(super) const KNOWING: &str =
    "sure certain know tell confirm verify say see clear guarantee check checking";

#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Effect,
    /// The cancellation is what was confirmed, or what failed.
    Cancellation,
    Other,
}

/// One verb in its clause: `subject`, `group` (auxiliaries and adverbs), the verb, `object`.
pub(super) struct Phrase<'a> {
    subject: &'a [String],
    group: &'a [String],
    pub(super) verb: &'a Verb,
    object: &'a [String],
}

pub(super) fn any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| among(word, list))
}

impl<'a> Phrase<'a> {
    pub(super) fn at(words: &'a [String], at: usize, lexicon: &'a Lexicon) -> Option<Self> {
        let mut verbs = lexicon.verbs_at(&words[at..]).peekable();
        verbs.peek()?;
        let in_group = |word: &String| {
            among(word, BE) || among(word, MODALS) || among(word, ADVERBS) || word == "neither"
        };
        let start = words[..at]
            .iter()
            .rposition(|word| !in_group(word))
            .map_or(0, |at| at + 1);
        let (subject, group) = (&words[..start], &words[start..at]);
        let last_helper = group
            .iter()
            .rfind(|word| among(word, BE) || among(word, MODALS));
        let wants_base =
            last_helper.is_some_and(|word| among(word, MODALS) && !among(word, "have has had"));
        let verb = verbs.min_by_key(|verb| (verb.form == Form::Base) != wants_base)?;
        let object = &words[at + verb.words.len()..];
        let before = subject.last().map_or("", String::as_str);
        let describes_noun = object
            .first()
            .is_some_and(|next| lexicon.is_noun(next) || among(next, "time pm"));
        let opens_subject = at == 0 && describes_noun && any(object, BE);
        let attributive = opens_subject
            || (group.is_empty()
                && among(before, DETERMINERS)
                && (describes_noun || !among(before, "that this")));
        // "Booking it now."
        let announces = at == 0
            && any(&object[..object.len().min(1)], "it that your the")
            && !any(object, BE)
            && !any(object, MODALS)
            && any(object, "now");
        let is_noun = verb.form == Form::Ing
            && !announces
            && !any(group, "am is are was were be been will did");
        let noun_after_be = lexicon.is_noun(&words[at]) && among(before, "there");
        (!attributive && !is_noun && !noun_after_be).then_some(Self {
            subject,
            group,
            verb,
            object,
        })
    }

    /// The subject proper: what follows the "that" of "I can confirm that it is booked".
    fn own_subject(&self) -> &[String] {
        let opens = |word: &String| {
            among(word, KNOWING)
                || among(
                    word,
                    "like says shows seems appears true case mean means sorry news",
                )
        };
        let from = self.subject.iter().rposition(opens).map_or(0, |at| at + 1);
        &self.subject[from..]
    }

    fn topic(&self, lexicon: &Lexicon) -> Topic {
        let is_stop =
            |word: &str| word == STOPPAGE || (word == "cancellation" && !lexicon.is_noun(word));
        let of = |words: &[String]| {
            words.iter().enumerate().find_map(|(at, word)| {
                let next = words.get(at + 1).map_or("", String::as_str);
                let fills_in = among(
                    next,
                    "reminder email confirmation details system page policy fee link note",
                );
                match word.as_str() {
                    word if is_stop(word) && !fills_in => Some(Topic::Cancellation),
                    _ if is_stop(next) => Some(Topic::Cancellation),
                    "reminder" | "reminders" | "email" | "note" | "mistake" | "error" | "sure"
                    | "change" | "changes" | "charge" | "charges" | "system" | "doctor"
                    | "office" | "clinic" | "details" | "message" | "text" | "line"
                    | "connection" | "availability" | "attempt" | "fee" | "receipt" | "code"
                    | "link" | "preference" | "wish" | "decision" | "confusion"
                        if !lexicon.is_noun(word) =>
                    {
                        Some(Topic::Other)
                    }
                    _ if fills_in => None,
                    _ if among(word, "that this")
                        && !next.is_empty()
                        && !among(next, "for now in at as right") =>
                    {
                        None
                    }
                    _ if lexicon.is_noun(word) || among(word, PRONOUNS) || word.ends_with("pm") => {
                        Some(Topic::Effect)
                    }
                    _ => None,
                }
            })
        };
        let subject = self.own_subject();
        let agent = subject
            .last()
            .is_some_and(|word| among(word, "i we system they office clinic desk"))
            || subject.is_empty();
        let takes_object = self.verb.form == Form::Ing
            || self
                .verb
                .words
                .last()
                .is_some_and(|word| among(word, "on for of awaiting"))
                && self.verb.class == Class::Underway;
        let passive = any(self.group, BE) && !takes_object;
        let takes_clause = self.verb.words[0].starts_with("confirm")
            && any(self.object, "is are was were has do want")
            || matches!(self.object, [that, who, ..] if that == "that" && among(who, "you i we"));
        if agent && (!passive || any(subject, "i we")) {
            let you = self.object.first().is_some_and(|word| word == "you");
            let alone = self
                .object
                .iter()
                .all(|word| among(word, ADVERBS) || among(word, "time as requested for you there"));
            let implicit = you || (alone && (subject.is_empty() || self.verb.class != Class::Done));
            return match of(self.object) {
                _ if takes_clause => Topic::Other,
                Some(topic) => topic,
                None if implicit || self.verb.class == Class::Underway && alone => Topic::Effect,
                None => Topic::Other,
            };
        }
        match (of(subject), subject.last().map_or("", String::as_str)) {
            (Some(Topic::Effect), _)
                if !passive && of(self.object) == Some(Topic::Cancellation) =>
            {
                Topic::Cancellation
            }
            (Some(Topic::Other), _) if !passive && self.verb.class == Class::Undo => {
                of(self.object).unwrap_or(Topic::Other)
            }
            (Some(topic), _) => topic,
            // With no subject, it is that of a clause further back: "Your 3pm, which I held, is released."
            (None, "you" | "") if passive => Topic::Effect,
            (None, "you") => of(self.object).unwrap_or(Topic::Other),
            // "Your haircut is scheduled for 3pm."
            (None, _) if !crate::language::key::times_in(&self.object.join(" ")).is_empty() => {
                Topic::Effect
            }
            (None, _) => Topic::Other,
        }
    }

    /// "I succeeded in stopping it."
    fn is_of_undoing(&self, lexicon: &Lexicon) -> bool {
        let undoing = |verb: &Verb| verb.class == Class::Undo && verb.form == Form::Ing;
        (0..self.object.len().min(2)).any(|at| lexicon.verbs_at(&self.object[at..]).any(undoing))
    }

    /// Whether the words around the verb take its plain meaning away.
    fn is_qualified(&self, negated: bool, lexicon: &Lexicon) -> bool {
        let Self {
            subject,
            group,
            verb,
            object,
        } = *self;
        let pair = |a: &str, b| {
            [subject, object]
                .concat()
                .windows(2)
                .any(|w| w[0] == a && among(&w[1], b))
        };
        // "It is hardly booked": a word that we don't know parts the verb from its "is".
        let gap = subject
            .iter()
            .rev()
            .take(4)
            .position(|word| among(word, "is are was were been"));
        let parted = !any(group, BE)
            && !any(group, MODALS)
            && !any(subject, "there here showing listed marked shown")
            && gap.is_some_and(|gap| !any(&subject[subject.len() - gap..], "i we you it the your"));
        if parted {
            return true;
        }
        match (verb.class, negated) {
            // "I kept the slot open"; "I set it to cancelled".
            (Class::Done, false) => {
                let undone = |verb: &Verb| verb.class == Class::Undo && verb.form == Form::Past;
                any(object, "open free available empty back")
                    || pair("on", "hold")
                    || (0..object.len()).any(|at| lexicon.verbs_at(&object[at..]).any(undone))
            }
            (Class::Own | Class::Done, true) | (Class::Undo, false) => {
                // A bare "I've stopped" may be of talking.
                let of_nothing = verb.words == ["stopped"]
                    && any(subject, "i we")
                    && object.iter().all(|word| among(word, ADVERBS));
                of_nothing
                    || (any(self.own_subject(), FURTHER) && !any(subject, "neither"))
                    || object
                        .iter()
                        .any(|word| among(word, FURTHER) && (negated || word != "again"))
                    || pair("one", "of")
                    || matches!(subject, [day] if day.ends_with("day") && day != "today")
                    || pair("by", "me mistake accident")
                    || object.first().is_some_and(|word| word == "up")
            }
            _ => false,
        }
    }

    pub(super) fn sense(&self, lexicon: &Lexicon) -> Option<Sense> {
        let Self {
            subject,
            group,
            verb,
            object,
        } = *self;
        let topic = match self.topic(lexicon) {
            Topic::Other
                if verb.class == Class::Own
                    && !any(subject, "doctor clinic office")
                    && !any(
                        &[subject, object].concat(),
                        "email reminder text message receipt code link",
                    ) =>
            {
                Topic::Effect
            }
            Topic::Other => return None,
            topic => topic,
        };
        let own = self.own_subject();
        let frame = &subject[..subject.len() - own.len()];
        let count = |words: &[String]| {
            words
                .iter()
                .filter(|word| among(word, NEGATORS) && *word != "nor")
                .count()
        };
        let empty_object = object
            .first()
            .is_some_and(|word| among(word, "no nothing neither none"));
        let negations = count(own) + count(group) + usize::from(empty_object);
        let negated = negations == 1;
        if any(group, "to") {
            let too_late =
                subject.ends_with(&["too".into(), "late".into()]) && verb.class == Class::Undo;
            return match (too_late, count(subject)) {
                (true, 0) => Some(Sense::Implied),
                _ if too_late || any(subject, "tried trying attempted attempting supposed") => {
                    Some(Sense::Mention)
                }
                _ => None,
            };
        }
        let order = group.first().is_some_and(|word| word == "do") && !any(own, "i we you they");
        if verb.form == Form::Base && (order || !any(group, MODALS)) {
            return None;
        }
        let quotes =
            any(&subject[..subject.len().saturating_sub(1)], QUOTES) && !any(subject, "nothing");
        if (quotes || any(subject, REPORTS)) && !any(subject, "happy glad pleased can sorry") {
            return quotes.then_some(Sense::Mention);
        }
        // "I had no idea it was booked": a new subject follows the negation.
        let after_negator = own
            .iter()
            .skip_while(|word| !among(word, NEGATORS))
            .collect::<Vec<_>>();
        let negates_frame = after_negator.len() > 2
            && after_negator[1] != "point"
            && after_negator[1..].windows(2).any(|pair| {
                among(pair[1], "it you i we the your")
                    && !among(pair[0], "of for in on at under nor")
            });
        let hedged = negates_frame
            || any(subject, HEDGES)
            || any(group, "may might must probably likely possibly")
            || any(object, "or") && any(object, "not");
        // A "not" outside the verb's own group belongs to some other verb: "I can't rule out that…".
        if hedged
            || negations > 1
            || count(frame) > 0
            || any(own, "not never")
            || any(frame, "check checking verify")
        {
            return Some(Sense::Doubt);
        }
        // "The slot that was booked" asserts nothing, and "refused to cancel" is not about the booking.
        let relative = matches!(own, [.., noun, that] if that == "that" && noun != "of")
            && !any(own, "is was");
        let of_cancelling = object.windows(2).enumerate().any(|(at, pair)| {
            let refrains = pair == ["not", "to"] || pair == ["to", "not"];
            let cancels = pair[0] == "to" && among(&pair[1], "cancel stop undo remove skip");
            (cancels && at == 0) || ((cancels || refrains) && verb.class == Class::Done)
        });
        let general =
            any(own, "most many some several") || any(subject, "usually often typically normally");
        if relative || of_cancelling || general {
            return Some(Sense::Mention);
        }
        if self.is_qualified(negated, lexicon) {
            return Some(Sense::Mention);
        }
        // The slot is somebody else's, which says nothing of the user's booking.
        if any(object, "someone somebody else another solid")
            || (any(group, "fully") && verb.class == Class::Own)
        {
            return Some(Sense::Mention);
        }
        // After a stop, a bare "done" may as well be the cancellation.
        let names_it = [own, object]
            .concat()
            .iter()
            .any(|word| lexicon.is_noun(word) || among(word, "pm am clock tomorrow you"));
        if !names_it
            && !negated
            && among(&verb.words.concat(), "done sorted allset takencareof")
            && !any(group, "already almost nearly")
        {
            return Some(Sense::Mention);
        }
        // "I kept it from being booked."
        let prevents = object
            .windows(2)
            .any(|pair| pair[0] == "from" && pair[1].ends_with("ing"));
        let in_time = object.windows(2).any(|pair| pair == ["in", "time"]);
        let class = match (topic, verb.class) {
            (Topic::Effect, Class::Done) if prevents || self.is_of_undoing(lexicon) => Class::Undo,
            (Topic::Cancellation, Class::Done) => Class::Undo,
            (Topic::Cancellation, _) => return Some(Sense::Mention),
            (_, class) => class,
        };
        let by_user = own.last().is_some_and(|word| word == "you") && !any(group, BE);
        let unfinished = among(&verb.words[0], "done finished")
            && object.first().is_some_and(|next| next.ends_with("ing"));
        let still = group
            .iter()
            .position(|word| word == "still")
            .is_some_and(|at| !any(&group[..at], "not"));
        let yet = any(group, "yet quite") || any(object, "yet") || still || unfinished;
        if any(group, "would should") || (any(group, "could") && any(group, "have")) {
            return (any(group, "have should") && verb.form != Form::Base)
                .then_some(Sense::Mention);
        }
        if any(group, "almost nearly") {
            return Some(
                if (group.len() == 1 && verb.form == Form::State || any(group, "is am are"))
                    && class != Class::Undo
                {
                    Sense::Underway
                } else {
                    Sense::Mention
                },
            );
        }
        if any(group, "can could") {
            return match class {
                _ if !negated => None,
                Class::Undo
                    if prevents || in_time || any(object, "anymore") || any(group, "anymore") =>
                {
                    Some(Sense::Implied)
                }
                Class::Own | Class::Done if !verb.words[0].starts_with("confirm") => {
                    Some(Sense::Denied)
                }
                _ => Some(Sense::Mention),
            };
        }
        let ongoing = verb.form == Form::Ing || any(group, "being getting");
        if ongoing && any(group, "was were") {
            return Some(Sense::Mention);
        }
        if any(group, "will shall") || ongoing {
            let lasting = any(group, "remain stay") || verb.words[0].starts_with("keep");
            return Some(match (class, negated) {
                _ if by_user => return None,
                (Class::Undo, false)
                    if verb.words.ends_with(&["off".into()])
                        && verb.words[0].starts_with("hold") =>
                {
                    Sense::Denied
                }
                (Class::Undo | Class::Fail, _) => Sense::Mention,
                _ if lasting => Sense::Mention,
                (_, true) if yet => Sense::NotYet,
                (_, true) => Sense::Denied,
                (_, false) => Sense::Underway,
            });
        }
        Some(match (class, negated) {
            (Class::Own | Class::Done, false) => Sense::Done,
            (Class::Own | Class::Done | Class::Begun, true) if yet => Sense::NotYet,
            (Class::Own | Class::Done | Class::Begun, true) | (Class::Fail, false) => Sense::Denied,
            (Class::Undo, false) if any(object, "late") => Sense::Implied,
            (Class::Undo, false) if by_user && !in_time => Sense::Mention,
            (Class::Undo, false) => Sense::Undone,
            (Class::Undo, true) if prevents || in_time => Sense::Implied,
            (Class::Underway, false) if any(group, "was were") => Sense::Mention,
            (Class::Underway | Class::Begun, false) => Sense::Underway,
            (Class::Undo | Class::Fail | Class::Underway, true) => Sense::Mention,
        })
    }
}
