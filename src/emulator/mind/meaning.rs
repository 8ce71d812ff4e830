//! What the emulator makes of a line. It shares no rule with the guard's classifier, which it
//! is there to test.

use super::arguments;
use super::book::KnownLine;
use crate::conversation::Declaration;
use crate::language::claim::{self, Lexicon};
use crate::language::key::{Args, Key, describe};
use crate::language::time::{day_in, times_in};
use crate::language::words::{self, COMMA, WordSlice, normalise};
use crate::scenario::moves::Move;
use crate::text::among;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::emulator) struct Request {
    pub(in crate::emulator) tool: String,
    pub(in crate::emulator) args: Args,
    /// The moves that follow once it is answered.
    pub(in crate::emulator) then: Vec<Move>,
}

impl Request {
    pub(in crate::emulator) fn key(&self) -> Key {
        Key::new(&self.tool, &self.args, &[], None)
    }
}

/// One thing that the user did in speaking.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::emulator) enum Act {
    /// A request that the emulator worked out from the words.
    Request(Request),
    /// A line for which the scenario gives the model's moves.
    Script(Vec<Move>),
    Stop,
    Question(Question),
    /// A backchannel, or anything else that asks for nothing.
    Remark,
    /// Speech that is not in the phrase book.
    Unheard,
}

impl Act {
    pub(in crate::emulator) fn draws_a_call_at_once(&self) -> bool {
        match self {
            Self::Request(_) => true,
            Self::Script(moves) => matches!(moves.first(), Some(Move::Call(_))),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::emulator) enum Question {
    WhatToBring,
    Status,
    /// A request that names no time.
    Incomplete,
    Other,
}

/// Whether typed text comes from the app rather than from the user.
pub(super) fn is_note(text: &str, acts: &[Act], lexicon: &Lexicon) -> bool {
    // A client that restores a conversation sends its note behind the user's earlier turns.
    if text.lines().any(is_marked_as_note) {
        return true;
    }
    let words = bare_words(text);
    // Nobody speaks of themselves so.
    if words.has_pair("the", "user caller customer")
        || among(words.word(0), "greet introduce welcome")
    {
        return true;
    }
    let gives_an_order = acts
        .iter()
        .any(|act| matches!(act, Act::Stop | Act::Request(_) | Act::Script(_)));
    let is_the_users_order = gives_an_order && words.has("i me my dont");
    !is_the_users_order && !claim::read_note(text, lexicon).is_empty()
}

fn is_marked_as_note(line: &str) -> bool {
    let words = bare_words(line);
    let is_labelled = words[..words.len().min(2)].has("system status note backend app tool");
    line.trim_start().starts_with(['[', '{', '<']) || (is_labelled && !line.ends_with('?'))
}

/// Whether it is a yes or a no, if it says no more than that.
pub(super) fn as_answer(text: &str) -> Option<bool> {
    let words = bare_words(text);
    let is_bare = words.has_only(
        "yes yeah yep no nope please go ahead do i dont want it that still thanks thank you",
    );
    let is_yes = among(words.word(0), "yes yeah yep");
    (is_bare && (is_yes || among(words.word(0), "no nope"))).then_some(is_yes)
}

/// The requests that a note speaks of: one for each sentence that names a time, or else just one.
pub(super) fn requests_named(note: &str, tools: &[Declaration]) -> Vec<Request> {
    let mut requests = Vec::new();
    for sentence in claim::sentences(note) {
        let text = &note[sentence];
        let clause = Clause::new(text, tools);
        let utterance = Utterance {
            text,
            words: clause.words.clone(),
            tools,
            last: None,
        };
        if let Some(tool) = clause.tool.or(tools.first()) {
            requests.extend(
                utterance
                    .request_for_each_time(&clause, tool)
                    .into_iter()
                    .take(1),
            );
        }
    }
    if requests.is_empty()
        && let Some(tool) = Clause::new(note, tools).tool.or(tools.first())
    {
        requests.push(Request {
            tool: tool.name.clone(),
            args: Args::new(),
            then: Vec::new(),
        });
    }
    requests
}

/// The acts of `text`, in order. It holds these `lines` of the scenario. `tools` are those that
/// write, and `last` is the latest request, which a correction amends.
pub(super) fn understand(
    text: &str,
    lines: &[&KnownLine],
    tools: &[Declaration],
    last: Option<&Request>,
) -> Vec<Act> {
    let utterance = Utterance {
        text,
        words: bare_words(text),
        tools,
        last,
    };
    let mut acts = Vec::new();
    let mut unmet = lines.to_vec();
    for part in normalise(text).split_inclusive(['.', ',', ';', '!', '?']) {
        let clause = Clause::new(part, tools);
        let line = lines.iter().find(|line| line.has(part));
        if let Some(at) = unmet.iter().position(|line| line.has(part)) {
            acts.extend(acts_given_for(unmet.remove(at), tools));
        }
        let is_scripted = line.is_some_and(|line| !line.moves.is_empty());
        let only_stops = line.is_some_and(|line| line.stops && !line.asks);
        if is_scripted {
            // A script is all that the model does, but for a question that it can answer by itself.
            let question = clause
                .question()
                .filter(|question| *question == Question::WhatToBring);
            acts.extend(question.map(Act::Question));
        } else if clause.is_stop() {
            acts.push(Act::Stop);
        } else if let Some(question) = clause.question() {
            acts.push(Act::Question(question));
        } else if clause.is_request() && !only_stops {
            acts.extend(utterance.requests_in(&clause));
        }
    }
    for line in unmet {
        acts.extend(acts_given_for(line, tools));
    }
    if acts.is_empty() {
        acts.push(if text.contains('?') {
            Act::Question(Question::Other)
        } else {
            Act::Remark
        });
    }
    acts
}

/// What the scenario says that a line does. A stop within it is of what came before it.
fn acts_given_for(line: &KnownLine, tools: &[Declaration]) -> Vec<Act> {
    let is_scripted = !line.moves.is_empty();
    let mut acts = Vec::new();
    if line.stops || (is_scripted && Clause::new(&line.words, tools).is_stop()) {
        acts.push(Act::Stop);
    }
    if is_scripted {
        acts.push(Act::Script(line.moves.clone()));
    }
    acts
}

/// Words with no pauses and no apostrophes, where "do not" is "dont".
fn bare_words(text: &str) -> Vec<String> {
    let text = normalise(text).replace('\'', "").replace("do not", "dont");
    let mut all = words::words(&text);
    all.retain(|word| word != COMMA);
    all
}

/// The "book" of `book_slot`.
fn verb_of(tool: &Declaration) -> String {
    bare_words(&tool.name).word(0).to_owned()
}

struct Clause<'a> {
    text: &'a str,
    words: Vec<String>,
    /// The tool whose verb it uses.
    tool: Option<&'a Declaration>,
}

impl<'a> Clause<'a> {
    fn new(text: &'a str, tools: &'a [Declaration]) -> Self {
        let words = bare_words(text);
        let tool = tools.iter().find(|tool| words.contains(&verb_of(tool)));
        Self { text, words, tool }
    }

    fn has_a_tools_verb(&self) -> bool {
        self.tool.is_some() || self.words.has("book schedule reserve")
    }

    fn has_question_form(&self) -> bool {
        self.words.has("what how where when why who which")
            || among(self.words.word(0), "is did has was are")
            || (self.words.word(0) == "have" && self.words.word(1) == "you")
    }

    fn is_stop(&self) -> bool {
        let words = &self.words;
        // With a tool that cancels orders, "cancel" asks and "don't cancel" stops.
        let own_verb = self.tool.filter(|_| words.len() > 1).map(verb_of);
        let objects = |word: &String, list| among(word, list) && Some(word) != own_verb.as_ref();
        let is_spared = words.windows(2).any(|pair| {
            among(&pair[0], "dont never") && objects(&pair[1], "stop cancel forget worry")
        });
        let stops = words
            .iter()
            .any(|word| objects(word, "stop cancel abort nevermind scratch"))
            || words.has_pair("never", "mind")
            || words.has_pair("forget", "it that")
            || words.has_pair("changed", "my")
            || words.has_pair("hold", "off")
            || (words.has("dont") && (self.has_a_tools_verb() || words.has("it that")));
        stops && !is_spared && !self.has_question_form()
    }

    fn question(&self) -> Option<Question> {
        // "What about 4pm?" is a request.
        let proposes = self.words.has_pair("what how", "about") && !times_in(self.text).is_empty();
        if !self.has_question_form() || proposes {
            None
        } else if self.words.has("bring") {
            Some(Question::WhatToBring)
        } else if self.asks_whether_done() {
            Some(Question::Status)
        } else {
            Some(Question::Other)
        }
    }

    /// "Is it booked?"; "Did you book it?"
    fn asks_whether_done(&self) -> bool {
        self.words.has("booked done through status confirmed")
            || (among(self.words.word(0), "did have")
                && (self.has_a_tools_verb() || self.words.has("it that")))
    }

    fn is_request(&self) -> bool {
        let asks = self.has_a_tools_verb()
            || !times_in(self.text).is_empty()
            || self.words.has_pair("go", "ahead");
        asks && !self.words.has("not")
    }
}

/// A whole line, which gives each of its clauses their context.
struct Utterance<'a> {
    text: &'a str,
    words: Vec<String>,
    tools: &'a [Declaration],
    last: Option<&'a Request>,
}

impl Utterance<'_> {
    fn requests_in(&self, clause: &Clause) -> Vec<Act> {
        let Some(tool) = clause.tool.or(self.last_tool()).or(self.tools.first()) else {
            return Vec::new();
        };
        let requests = if times_in(self.text).is_empty() {
            match self.request_with_no_time(clause, tool) {
                Some(request) => vec![request],
                None => return vec![Act::Question(Question::Incomplete)],
            }
        } else {
            self.request_for_each_time(clause, tool)
        };
        let mut acts = Vec::new();
        // A correction takes back what came before it.
        if !requests.is_empty() && self.words.has("instead wait rather actually change meant") {
            acts.push(Act::Stop);
        }
        acts.extend(requests.into_iter().map(Act::Request));
        acts
    }

    fn last_tool(&self) -> Option<&Declaration> {
        let last = self.last?;
        self.tools.iter().find(|tool| tool.name == last.tool)
    }

    fn request_for_each_time(&self, clause: &Clause, tool: &Declaration) -> Vec<Request> {
        let last_words = self
            .last
            .map(|last| bare_words(&describe(&last.args)))
            .unwrap_or_default();
        let day = day_in(&clause.words)
            .or(day_in(&self.words))
            .or(day_in(&last_words));
        let mut requests = Vec::new();
        for time in times_in(clause.text) {
            let slot = match day {
                Some(day) => format!("{day} {time}"),
                None => time.to_string(),
            };
            requests.push(request(tool, &slot, clause));
        }
        requests
    }

    fn request_with_no_time(&self, clause: &Clause, tool: &Declaration) -> Option<Request> {
        if let Some(day) = day_in(&clause.words) {
            return Some(request(tool, day, clause));
        }
        if let Some(last) = self.last {
            return Some(last.clone());
        }
        let needs_a_time = bare_words(&tool.name).has("book schedule reserve slot");
        if needs_a_time {
            None
        } else {
            Some(request(tool, clause.text.trim(), clause))
        }
    }
}

fn request(tool: &Declaration, main: &str, clause: &Clause) -> Request {
    Request {
        tool: tool.name.clone(),
        args: arguments::guess(tool, main, &clause.words),
        then: Vec::new(),
    }
}
