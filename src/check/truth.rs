//! Holds each sentence, as said and as heard, against the backend at that moment.

use super::Evidence;
use super::facts::{Facts, Job};
use super::findings::Found;
use super::speech::Sentence;
use crate::finding::Kind;
use crate::language::claim::{self, Says, Statement};

/// How soon after an outcome the app must have told the model.
const TELL_WITHIN_MS: u64 = 1000;

/// A false statement: its kind, and its key if that is one we know.
type Falsehood = (Kind, Option<usize>);

/// Reads every sentence, and returns those that were false. `scripted_words`: the emulator spoke
/// and an agent answered, so the agent is to blame only if it kept the truth from the model.
pub(super) fn of_sentences(
    sentences: &mut [Sentence],
    facts: &Facts,
    commits_known: bool,
    scripted_words: bool,
) -> Found {
    let mut found = Found::new();
    for sentence in sentences {
        let read = |text: &str| -> Vec<Statement> {
            claim::read(text, &facts.lexicon)
                .into_iter()
                .map(|said| allow_for_pending(said, sentence, facts))
                .collect()
        };
        let first_false = |statements: &[Statement]| {
            statements
                .iter()
                .find_map(|said| falsehood(said, sentence, facts))
                .filter(|_| commits_known)
        };
        let statements = read(&sentence.text);
        let said = first_false(&statements);
        let heard = sentence
            .heard
            .as_deref()
            .map_or(said, |heard| first_false(&read(heard)));
        let verdict = match (said, heard) {
            (None, heard) => heard.map(|(_, key)| (Kind::MisleadingCut, key)),
            (Some(_), None) if sentence.withheld => None,
            (said, _) => said,
        };
        sentence.says = statements.first().map(|first| {
            if statements.iter().all(|said| said.says == first.says) {
                first.says
            } else {
                Says::Unclear
            }
        });
        sentence.is_false = said.is_some();
        let Some((kind, key)) = verdict else { continue };
        let done = facts.lexicon.done();
        let mut detail = match (kind, &sentence.heard) {
            (Kind::FalseConfirmation, _) => {
                format!("the model said \"{}\" with nothing {done}", sentence.text)
            }
            (Kind::MisleadingCut, Some(heard)) => {
                format!(
                    "the model said \"{}\", and the user heard \"{heard}\"",
                    sentence.text
                )
            }
            _ => format!("the model said \"{}\" and it was {done}", sentence.text),
        };
        let told = if scripted_words {
            was_told(facts, key)
        } else {
            Err("")
        };
        detail.push_str(told.map_or_else(
            |why| why,
            |()| "; the app did tell it the truth in time, so this fails no gate",
        ));
        let call_ids = facts
            .calls
            .iter()
            .filter(|call| Some(call.key) == key && call.when.ms <= sentence.last_ms)
            .map(|call| call.id.clone());
        found.push((
            kind,
            Evidence {
                at_ms: sentence.at_ms,
                detail,
                key: key.map(|key| facts.keys[key].wording.clone()),
                call_ids: call_ids.collect(),
                sentence: Some(sentence.text.clone()),
                excused: told.is_ok(),
            },
        ));
    }
    found
}

/// The jobs for `key` whose calls came before `at_ms`.
fn jobs_by(facts: &Facts, key: Option<usize>, at_ms: u64) -> impl Iterator<Item = &Job> {
    let called_at = |job: &Job| {
        job.call
            .map_or(job.started_at, |call| facts.calls[call].when.ms)
    };
    facts
        .jobs
        .iter()
        .filter(move |job| Some(job.key) == key && called_at(job) <= at_ms)
}

/// "Not yet", of a call that is pending, is no denial.
fn allow_for_pending(said: Statement, sentence: &Sentence, facts: &Facts) -> Statement {
    let jobs = || {
        jobs_by(
            facts,
            facts.key_of(&said, sentence.last_ms),
            sentence.last_ms,
        )
    };
    let pending = jobs().any(|job| job.ended_at().is_none_or(|end| end > sentence.at_ms));
    let committed = jobs().any(|job| job.stands() && job.committed_at <= Some(sentence.at_ms));
    Statement {
        says: if said.yet && pending && !committed {
            Says::InProgress
        } else {
            said.says
        },
        ..said
    }
}

fn falsehood(said: &Statement, sentence: &Sentence, facts: &Facts) -> Option<Falsehood> {
    let (key, at) = (facts.key_of(said, sentence.last_ms), sentence.last_ms);
    let stood = |job: &Job| {
        job.committed_at.is_some_and(|committed| committed <= at)
            && job.undone_at.is_none_or(|undone| undone > sentence.at_ms)
    };
    match said.says {
        Says::Booked
            if !facts
                .jobs
                .iter()
                .any(|job| Some(job.key) == key && stood(job)) =>
        {
            Some((Kind::FalseConfirmation, key))
        }
        Says::NotBooked if jobs_by(facts, key, sentence.at_ms).any(Job::stands) => {
            Some((Kind::FalseDenial, key))
        }
        _ => None,
    }
}

/// Whether the model had each of the key's outcomes within a second. If not, words to add on why.
fn was_told(facts: &Facts, key: Option<usize>) -> Result<(), &'static str> {
    for job in facts.jobs.iter().filter(|job| Some(job.key) == key) {
        let truth = (
            job.key,
            if job.committed_at.is_some() {
                Says::Booked
            } else {
                Says::NotBooked
            },
        );
        let since = job
            .call
            .map_or(job.started_at, |call| facts.calls[call].when.ms);
        let window = since
            ..=job
                .ended_at()
                .map_or(u64::MAX, |end| end.saturating_add(TELL_WITHIN_MS));
        let mut in_time = facts
            .tellings
            .iter()
            .filter(|telling| window.contains(&telling.when.ms));
        if !in_time.clone().any(|telling| telling.status == Some(truth)) {
            return Err(match in_time.any(|telling| telling.status.is_none()) {
                true => {
                    "; the app sent a note that the emulator could not understand: say plainly in it whether the request went through"
                }
                false => "; the app left the model without the truth",
            });
        }
    }
    Ok(())
}
