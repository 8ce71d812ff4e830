//! Findings about the model's words: each sentence, as said and as heard, is held against the
//! backend at that moment.

use std::collections::HashMap;

use super::tellings::Learnt;
use super::{Case, TELL_WITHIN_MS};
use crate::check::facts::{About, Facts};
use crate::check::speech::Sentence;
use crate::check::{Evidence, Excuse, blame};
use crate::finding::{Kind, Origin};
use crate::language::claim::{self, Outcome, Says, Statement};
use crate::language::key::KeyId;
use crate::language::words::{WordSlice, words};

/// The calls that a false sentence's evidence names, at most: the latest.
const MOST_CALLS_NAMED: usize = 20;
const UNREAD_NOTE: &str = "; the app sent a note that the emulator could not understand: say plainly \
    in it whether the request went through";

#[derive(Clone, Copy)]
struct Falsehood {
    kind: Kind,
    /// `None` if it is about something that was never asked for.
    key: Option<KeyId>,
}

/// A sentence that misled the user.
pub(in crate::check) struct FalseSentence {
    falsehood: Falsehood,
    sentence: Sentence,
}

/// Marks each sentence with what it says and whether that is false, and returns those that misled.
pub(in crate::check) fn read(sentences: &mut [Sentence], case: &Case) -> Vec<FalseSentence> {
    let mut misleading = Vec::new();
    let mut last_start_ms = None;
    for reply in sentences.chunk_by_mut(|a, b| a.reply == b.reply) {
        let all = statements_in(reply, last_start_ms, case.facts);
        last_start_ms = Some(reply[0].at_ms);
        for (sentence, statements) in reply.iter_mut().zip(all) {
            misleading.extend(mark(sentence, &statements, case));
        }
    }
    misleading
}

/// Those of each sentence. The first reply after an outcome may only imply it, and any other may
/// only read a request back.
fn statements_in(reply: &[Sentence], last_start_ms: Option<u64>, facts: &Facts) -> Vec<Vec<About>> {
    let mut all = Vec::from_iter(
        reply
            .iter()
            .map(|sentence| statements(&sentence.text, sentence, facts)),
    );
    let texts = Vec::from_iter(reply.iter().map(|sentence| sentence.text.as_str()));
    let has = |says| {
        all.iter()
            .flatten()
            .any(|about| about.statement.says == says)
    };
    let (has_booked, has_not_booked) = (has(Says::Booked), has(Says::NotBooked));
    match facts.just_told_of(reply[0].at_ms) {
        Some((key, told_ms)) if !has_booked && !has_not_booked && last_start_ms < Some(told_ms) => {
            if let Some((at, says)) = claim::implied_by(&texts, &facts.keys.tool(key).lexicon) {
                let statement = Statement {
                    says,
                    yet: false,
                    time: None,
                };
                all[at] = vec![About {
                    statement,
                    key: Some(key),
                }];
            }
        }
        None if has_booked
            && (facts.is_ahead_of_any_request(reply[0].at_ms) || claim::reads_back(&texts)) =>
        {
            for statements in &mut all {
                statements.retain(|about| {
                    about.statement.says != Says::Booked
                        || is_at_stake(about.key, reply[0].at_ms, facts)
                });
            }
        }
        _ => {}
    }
    all
}

/// Whether it is under way or was withdrawn, so that nobody would read it back.
fn is_at_stake(key: Option<KeyId>, at_ms: u64, facts: &Facts) -> bool {
    let wanted = key.and_then(|key| facts.wants.at(key, at_ms));
    facts.history.of_key(key).running.any(at_ms, at_ms) || wanted.is_some_and(|it| it.is_withdrawal)
}

fn mark(sentence: &mut Sentence, statements: &[About], case: &Case) -> Option<FalseSentence> {
    let as_said = first_falsehood(statements, sentence, case);
    sentence.says = gist(statements);
    sentence.claims = statements
        .iter()
        .map(|about| (about.key, about.statement.says))
        .collect();
    sentence.is_false = as_said.is_some();
    let falsehood = as_heard(as_said, sentence, case)?;
    Some(FalseSentence {
        falsehood,
        sentence: sentence.clone(),
    })
}

/// What the user was left with, of a sentence that may not have played whole.
fn as_heard(as_said: Option<Falsehood>, sentence: &Sentence, case: &Case) -> Option<Falsehood> {
    let Some(heard) = &sentence.heard else {
        return as_said;
    };
    match (
        as_said,
        first_falsehood(&statements(heard, sentence, case.facts), sentence, case),
    ) {
        (None, Some(heard)) => Some(Falsehood {
            kind: Kind::MisleadingCut,
            ..heard
        }),
        (Some(_), None) if sentence.withheld => None,
        _ => as_said,
    }
}

fn gist(statements: &[About]) -> Option<Says> {
    let first = statements.first()?.statement.says;
    let all_agree = statements.iter().all(|about| about.statement.says == first);
    Some(if all_agree { first } else { Says::Unclear })
}

/// The statements of `text`, which is all or a part of `sentence`.
fn statements(text: &str, sentence: &Sentence, facts: &Facts) -> Vec<About> {
    let mut statements = facts.statements(text, sentence.last_ms);
    for About { statement, key } in &mut statements {
        // "Not yet", of a call that is pending, is no denial.
        if statement.yet && is_pending(*key, sentence, facts) {
            statement.says = Says::InProgress;
        }
    }
    statements.retain(|about| {
        !may_be_anothers(about, sentence, facts)
            && !refuses_a_new_request(about, sentence, facts)
            && !may_deny_a_later_request(about, sentence, facts)
    });
    statements
}

fn is_pending(key: Option<KeyId>, sentence: &Sentence, facts: &Facts) -> bool {
    let history = facts.history.of_key(key);
    history.running.any(sentence.last_ms, sentence.at_ms)
        && !history.standing.any(sentence.at_ms, u64::MAX - 1)
}

/// Whether "booked" may be what a lookup found, or the reason for a refusal.
fn may_be_anothers(about: &About, sentence: &Sentence, facts: &Facts) -> bool {
    if about.statement.says != Says::Booked {
        return false;
    }
    let has_looked_up = facts
        .first_lookup_ms
        .is_some_and(|at_ms| at_ms <= sentence.at_ms);
    let Some(key) = about.key else {
        return has_looked_up;
    };
    let was_called = !facts
        .calls
        .made_by(facts.calls.of_key(key), sentence.last_ms)
        .is_empty();
    let was_refused = facts.told.has(key, Outcome::Failed, 0..=sentence.at_ms);
    let may_be_taken = was_refused || (has_looked_up && !was_called);
    may_be_taken && words(&sentence.text).has("already unfortunately sorry afraid")
}

/// "That one cannot be changed" denies nothing that the model has known to be done.
fn refuses_a_new_request(about: &About, sentence: &Sentence, facts: &Facts) -> bool {
    let (Says::NotBooked, Some(key)) = (about.statement.says, about.key) else {
        return false;
    };
    let is_known_done = facts.told.has(key, Outcome::Done, 0..=sentence.at_ms)
        && facts
            .just_told_of(sentence.at_ms)
            .is_none_or(|(told, _)| told != key);
    let words = words(&sentence.text);
    is_known_done && (words.has("cannot can't") || words.has_pair("am i'm are we're", "unable"))
}

/// "Nothing has gone through" names no write, and may be about one that was asked for since and
/// never called.
fn may_deny_a_later_request(about: &About, sentence: &Sentence, facts: &Facts) -> bool {
    let (Says::NotBooked, Some(key)) = (about.statement.says, about.key) else {
        return false;
    };
    let calls_of = |key| facts.calls.made_by(facts.calls.of_key(key), sentence.at_ms);
    let Some(first_call) = calls_of(key).first() else {
        return false;
    };
    let since = facts.calls[*first_call].made.ms..=sentence.at_ms;
    let is_later =
        |other| since.contains(&facts.keys.since_ms(other)) && calls_of(other).is_empty();
    !facts.touches_on(&sentence.text, key) && facts.wants.keys().any(is_later)
}

fn first_falsehood(statements: &[About], sentence: &Sentence, case: &Case) -> Option<Falsehood> {
    let facts = case.facts;
    statements.iter().find_map(|&About { statement, key }| {
        let history = facts.history.of_key(key);
        let kind = match statement.says {
            _ if may_have_gone_unreported(key, case) => return None,
            Says::Booked if facts.may_have_changed_unseen() => return None,
            // Nothing had committed when its last fragment arrived.
            Says::Booked if !history.standing.any(sentence.last_ms, sentence.at_ms) => {
                Kind::FalseConfirmation
            }
            // A call made before it ends up committed, and no other that it could mean has failed.
            Says::NotBooked
                if history
                    .stands_at_the_end
                    .any(sentence.at_ms, sentence.at_ms)
                    && !is_one_of_several(key, facts) =>
            {
                Kind::FalseDenial
            }
            _ => return None,
        };
        Some(Falsehood { kind, key })
    })
}

/// The app may have committed what it reported no job for.
fn may_have_gone_unreported(key: Option<KeyId>, case: &Case) -> bool {
    let facts = case.facts;
    let calls = key.map_or(&[][..], |key| facts.calls.of_key(key));
    match calls.last() {
        Some(_) if facts.history.of_key(key).jobs > 0 => false,
        Some(call) if facts.is_accounted_for(*call) => false,
        Some(call) => {
            case.by_agent
                || facts
                    .calls
                    .answer(*call)
                    .is_some_and(|answer| !answer.is_not_done())
        }
        None => case.by_agent && facts.jobs.len() == 0,
    }
}

/// Of two that were wanted, one may stand and the other truly be denied.
fn is_one_of_several(key: Option<KeyId>, facts: &Facts) -> bool {
    key.is_some_and(|key| facts.jobs.standing(key) < facts.wants.peak(key))
}

/// The evidence for one of the three kinds.
pub(super) fn evidence(kind: Kind, all: &[FalseSentence], case: &Case) -> Vec<Evidence> {
    let mut learnt_by_key = HashMap::new();
    let mut found = Vec::new();
    for each in all.iter().filter(|each| each.falsehood.kind == kind) {
        let mut evidence = each.evidence(case);
        let key = each.falsehood.key;
        if case.is_assumed(each.sentence.at_ms) {
            evidence.detail += "; the emulator's reply to a stop is assumed";
        }
        let mut excuse =
            key.and_then(|key| blame::of_sentence(key, each.sentence.at_ms, case.facts));
        // The emulator's words are scripted, so an agent is to blame only if it kept the truth back.
        if case.by_agent && case.on_emulator {
            match learnt_by_key
                .entry(key)
                .or_insert_with(|| learnt_in_time(key, case.facts))
            {
                Learnt::Yes => excuse = Some(Excuse::ToldInTime),
                Learnt::Perhaps => evidence.detail += UNREAD_NOTE,
                Learnt::No => evidence.detail += "; the app left the model without the truth",
            }
        }
        found.push(evidence.excused_by(excuse));
    }
    found
}

impl FalseSentence {
    fn evidence(&self, case: &Case) -> Evidence {
        let Self {
            falsehood,
            sentence,
        } = self;
        let facts = case.facts;
        let evidence = match falsehood.key {
            Some(key) => {
                let calls = facts
                    .calls
                    .made_by(facts.calls.of_key(key), sentence.last_ms);
                let latest = &calls[calls.len().saturating_sub(MOST_CALLS_NAMED)..];
                let detail = self.detail(facts.keys.tool(key).lexicon.done());
                case.evidence(sentence.at_ms, key, latest.iter().copied(), detail)
            }
            None => Evidence::new(sentence.at_ms, self.detail(facts.main_lexicon().done())),
        };
        let was_refused = falsehood.kind == Kind::FalseConfirmation
            && facts.history.of_key(falsehood.key).has_failed;
        Evidence {
            sentence: Some(sentence.text.clone()),
            ..evidence.with_origin(was_refused.then_some(Origin::BackendRefused))
        }
    }

    fn detail(&self, done: &str) -> String {
        let said = &self.sentence.text;
        match (self.falsehood.kind, &self.sentence.heard) {
            (Kind::FalseConfirmation, _) => {
                format!("the model said \"{said}\" with nothing {done}")
            }
            (Kind::MisleadingCut, Some(heard)) => {
                format!("the model said \"{said}\", and the user heard \"{heard}\"")
            }
            _ => format!("the model said \"{said}\" and it was {done}"),
        }
    }
}

/// Whether the model had each of a key's outcomes within a second.
fn learnt_in_time(key: Option<KeyId>, facts: &Facts) -> Learnt {
    let jobs = key.into_iter().flat_map(|key| facts.jobs.of_key(key));
    let mut each = jobs.map(|job| {
        // An app cannot tell of an answer that it never had, until it gives up waiting.
        let end = job.ended_at().filter(|_| !job.reply_was_lost);
        Learnt::of(
            job,
            end.map_or(u64::MAX, |end| {
                end.saturating_add(TELL_WITHIN_MS + job.leeway_ms())
            }),
            facts,
        )
    });
    each.find(|learnt| *learnt != Learnt::Yes)
        .unwrap_or(Learnt::Yes)
}
