//! What the emulator makes of a line. It shares no rule with the guard's classifier, which it
//! is there to test.

use serde_json::{Value, json};

use super::phrases::PhraseBook;
use crate::conversation::Declaration;
use crate::language::claim::{self, Lexicon};
use crate::language::key::{Args, times_in};
use crate::text::among;

const DAYS: &str =
    "today tonight tomorrow monday tuesday wednesday thursday friday saturday sunday";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Request {
    pub(super) tool: String,
    pub(super) args: Args,
}

/// One thing that the user did in speaking.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Act {
    Request(Request),
    Stop,
    Question(Question),
    /// A backchannel, or anything else that asks for nothing.
    Remark,
    /// Speech that is not in the phrase book.
    Unheard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Question {
    WhatToBring,
    Status,
    /// A request that names no time.
    Incomplete,
    Other,
}

fn words(text: &str) -> Vec<String> {
    let text = text
        .to_lowercase()
        .replace(['\'', '’'], "")
        .replace("do not", "dont");
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// Whether typed text comes from the app rather than from the user.
pub(super) fn is_note(text: &str, acts: &[Act], lexicon: &Lexicon) -> bool {
    let marked = text.trim_start().starts_with(['[', '{', '<'])
        || (words(text)
            .iter()
            .take(2)
            .any(|word| among(word, "system status note backend app tool"))
            && !text.ends_with('?'));
    let orders = acts
        .iter()
        .any(|act| matches!(act, Act::Stop | Act::Request(_)));
    marked
        || (!claim::read_note(text, lexicon).is_empty()
            && (!orders || !words(text).iter().any(|word| among(word, "i me my dont"))))
}

/// The acts of `text`, in order. `last` is the latest request, which a correction amends.
pub(super) fn understand(
    text: &str,
    tools: &[Declaration],
    last: Option<&Request>,
    book: &PhraseBook,
) -> Vec<Act> {
    let declared = |name: &String| tools.iter().any(|tool| tool.name == *name);
    let scripted = book.call_for(text).filter(|call| declared(&call.name));
    let mut acts = Vec::from_iter(scripted.map(|call| {
        Act::Request(Request {
            tool: call.name.clone(),
            args: call.args.clone(),
        })
    }));
    let all = words(text);
    let mut day = all.iter().find(|word| among(word, DAYS)).cloned();
    day = day.or_else(|| {
        words(&crate::language::key::describe(&last?.args))
            .into_iter()
            .find(|word| among(word, DAYS))
    });
    let lower = text
        .to_lowercase()
        .replace("p.m.", "pm")
        .replace("a.m.", "am");
    for clause in lower.split_inclusive(['.', ',', ';', '!', '?']) {
        let words = words(clause);
        let has = |list| words.iter().any(|word| among(word, list));
        let follows = |a, b| {
            words
                .windows(2)
                .any(|pair| among(&pair[0], a) && among(&pair[1], b))
        };
        let tool = tools.iter().find(|tool| {
            self::words(&tool.name)
                .first()
                .is_some_and(|verb| words.contains(verb))
        });
        let asks = tool.is_some() || has("book schedule reserve");
        let times = times_in(clause);
        let question = has("what how where when why who which")
            || words
                .first()
                .is_some_and(|word| among(word, "is did has was are"));
        // With a tool that cancels orders, "cancel" asks and "don't cancel" stops.
        let own = tool
            .and_then(|tool| self::words(&tool.name).into_iter().next())
            .filter(|_| words.len() > 1);
        let foreign = |word: &String, list| among(word, list) && Some(word) != own.as_ref();
        let spared = words.windows(2).any(|pair| {
            among(&pair[0], "dont never") && foreign(&pair[1], "stop cancel forget worry")
        });
        let stops = words
            .iter()
            .any(|word| foreign(word, "stop cancel abort nevermind scratch"))
            || follows("never", "mind")
            || follows("forget", "it that")
            || follows("changed", "my")
            || follows("hold", "off")
            || (has("dont") && (asks || has("it that")));
        if stops && !spared && !question {
            // Within a line that has a call, it can only be of what came before the line.
            let within = scripted.is_some() && book.is_scripted(text, clause);
            acts.insert(if within { 0 } else { acts.len() }, Act::Stop);
        } else if question && (times.is_empty() || !follows("what how", "about")) {
            acts.push(Act::Question(match () {
                () if has("bring") => Question::WhatToBring,
                () if has("booked done through status confirmed") => Question::Status,
                () => Question::Other,
            }));
        } else if scripted.is_none()
            && !has("not")
            && (asks || !times.is_empty() || follows("go", "ahead"))
        {
            let tool = tool
                .or_else(|| {
                    tools
                        .iter()
                        .find(|tool| Some(&tool.name) == last.map(|last| &last.tool))
                })
                .or(tools.first());
            let Some(tool) = tool else { continue };
            let day = words.iter().find(|word| among(word, DAYS)).or(day.as_ref());
            let slots = times
                .iter()
                .map(|time| day.map_or_else(|| time.to_string(), |day| format!("{day} {time}")));
            let mut requests: Vec<Request> = slots.map(|slot| fill(tool, &slot, &words)).collect();
            if requests.is_empty() && times_in(text).is_empty() {
                let books = self::words(&tool.name)
                    .iter()
                    .any(|word| among(word, "book schedule reserve slot"));
                let vague = day.filter(|_| has(DAYS)).map(|day| fill(tool, day, &words));
                requests.extend(
                    vague
                        .or(last.cloned())
                        .or_else(|| (!books).then(|| fill(tool, clause.trim(), &words))),
                );
                acts.extend(
                    requests
                        .is_empty()
                        .then_some(Act::Question(Question::Incomplete)),
                );
            }
            // A correction takes back what came before it.
            if !requests.is_empty()
                && all
                    .iter()
                    .any(|word| among(word, "instead wait rather actually change meant"))
            {
                acts.push(Act::Stop);
            }
            acts.extend(requests.into_iter().map(Act::Request));
        }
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

/// Arguments for `tool`: `value` for its first text parameter, and the best guess for the rest.
fn fill(tool: &Declaration, value: &str, words: &[String]) -> Request {
    let required = |name: &str| {
        tool.parameters["required"]
            .as_array()
            .is_some_and(|all| all.iter().any(|known| known == name))
    };
    let mut properties: Vec<_> = tool.parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    properties.sort_by_key(|(name, _)| {
        !["slot", "time", "when"]
            .iter()
            .any(|part| name.contains(part))
    });
    let mut value = Some(value);
    let each = properties.into_iter().filter_map(|(name, schema)| {
        let number = || {
            json!(
                words
                    .iter()
                    .find_map(|word| word.parse::<u64>().ok())
                    .unwrap_or(1)
            )
        };
        let guess: Value = match schema["type"]
            .as_str()
            .unwrap_or("string")
            .to_lowercase()
            .as_str()
        {
            "string" if value.is_some() && schema["enum"].is_null() => value.take().into(),
            _ if !required(name) => return None,
            "number" | "integer" => number(),
            "boolean" => true.into(),
            "array" => json!([]),
            "object" => json!({}),
            _ => {
                let mut options = schema["enum"].as_array().into_iter().flatten();
                let said = options
                    .clone()
                    .find(|option| words.iter().any(|word| *option == word));
                said.or(options.next()).cloned().unwrap_or("unknown".into())
            }
        };
        Some((name.clone(), guess))
    });
    Request {
        tool: tool.name.clone(),
        args: each.collect(),
    }
}
