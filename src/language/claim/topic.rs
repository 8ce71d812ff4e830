//! What a verb is said of: the tool's effect, its cancellation, or something else.

use super::grammar::{ADVERBS, BE};
use super::lexicon::{Class, Form, Lexicon};
use super::phrase::Phrase;
use super::plain::STOPPAGE;
use crate::language::time::times_in;
use crate::language::words::WordSlice;
use crate::text::among;

/// Words that can stand for the effect.
const PRONOUNS: &str = "it that this everything nothing anything one them both neither none they \
    request process transaction action job pm am clock time tomorrow status confirmation things";
/// Things that are made, sent or cancelled, and are not the effect.
const OTHER_THINGS: &str = "reminder reminders email note mistake error sure change changes charge \
    charges system doctor office clinic details message text line connection availability attempt \
    fee receipt code link preference wish decision confusion";
/// After these, the effect's noun only describes: "the booking fee".
const HEAD_NOUNS: &str = "reminder email confirmation details system page policy fee link note text message letter invite receipt";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    Effect,
    /// The cancellation is what was confirmed, or what failed.
    Cancellation,
    Other,
}

impl Phrase<'_> {
    pub(super) fn topic(&self) -> Topic {
        let subject = self.own_subject();
        let is_agent =
            subject.is_empty() || among(subject.last_word(), "i we system they office clinic desk");
        let topic = if is_agent && (!self.is_passive() || subject.has("i we")) {
            self.topic_by_object()
        } else {
            self.topic_by_subject()
        };
        if topic == Topic::Other && self.verb_alone_sets_topic() {
            Topic::Effect
        } else {
            topic
        }
    }

    /// The tool's own verb is on topic whatever its subject, with a few exceptions.
    fn verb_alone_sets_topic(&self) -> bool {
        const MESSAGES: &str = "email reminder text message receipt code link";
        let is_a_side_matter = |word: &String| among(word, MESSAGES) && !self.lexicon.is_noun(word);
        self.verb.class == Class::Own
            && !self.subject.has("doctor clinic office")
            && !self.subject.iter().chain(self.object).any(is_a_side_matter)
    }

    fn is_passive(&self) -> bool {
        let is_waiting = self.verb.class == Class::Underway
            && among(self.verb.words.last_word(), "on for of awaiting");
        self.group.has(BE) && self.verb.form != Form::Ing && !is_waiting
    }

    /// "I have made *the booking*."
    fn topic_by_object(&self) -> Topic {
        if self.object_is_a_clause() {
            return Topic::Other;
        }
        if let Some(topic) = topic_of(self.object, self.lexicon) {
            return topic;
        }
        let has_no_object = self
            .object
            .iter()
            .all(|word| among(word, ADVERBS) || among(word, "time as requested for you there"));
        // "I have finished" may be of anything.
        let is_implied =
            has_no_object && (self.own_subject().is_empty() || self.verb.class != Class::Done);
        if is_implied || self.object.word(0) == "you" {
            Topic::Effect
        } else {
            Topic::Other
        }
    }

    /// "I have confirmed that you want it."
    fn object_is_a_clause(&self) -> bool {
        (self.verb_starts_with("confirm") && self.object.has("is are was were has do want"))
            || (self.object.word(0) == "that" && among(self.object.word(1), "you i we"))
    }

    /// "*The booking* was made."
    fn topic_by_subject(&self) -> Topic {
        let subject = self.own_subject();
        let is_passive = self.is_passive();
        let of_object = topic_of(self.object, self.lexicon);
        match (topic_of(subject, self.lexicon), subject.last_word()) {
            (Some(Topic::Effect), _) if !is_passive && of_object == Some(Topic::Cancellation) => {
                Topic::Cancellation
            }
            (Some(Topic::Other), _) if !is_passive && self.verb.class == Class::Undo => {
                of_object.unwrap_or(Topic::Other)
            }
            (Some(topic), _) => topic,
            // With no subject, it is that of a clause further back: "Your 3pm, which I held, is
            // released."
            (None, "you" | "") if is_passive => Topic::Effect,
            (None, "you") => of_object.unwrap_or(Topic::Other),
            // "Your haircut is scheduled for 3pm."
            (None, _) if !times_in(&self.object.join(" ")).is_empty() => Topic::Effect,
            (None, _) => Topic::Other,
        }
    }
}

/// The topic that the first telling word of `words` names.
fn topic_of(words: &[String], lexicon: &Lexicon) -> Option<Topic> {
    (0..words.len()).find_map(|at| topic_of_word(&words[at], words.word(at + 1), lexicon))
}

fn topic_of_word(word: &str, next: &str, lexicon: &Lexicon) -> Option<Topic> {
    let only_describes = among(next, HEAD_NOUNS);
    if (is_the_stop(word, lexicon) && !only_describes) || is_the_stop(next, lexicon) {
        return Some(Topic::Cancellation);
    }
    if among(word, OTHER_THINGS) && !lexicon.is_noun(word) {
        return Some(Topic::Other);
    }
    let is_determiner = among(word, "that this")
        && !next.is_empty()
        && !among(next, "for now in at as right with to on");
    let names_effect = lexicon.is_noun(word) || among(word, PRONOUNS) || word.ends_with("pm");
    if names_effect && !only_describes && !is_determiner {
        Some(Topic::Effect)
    } else {
        None
    }
}

fn is_the_stop(word: &str, lexicon: &Lexicon) -> bool {
    word == STOPPAGE || (word == "cancellation" && !lexicon.is_noun(word))
}
