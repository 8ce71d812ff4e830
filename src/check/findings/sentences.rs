//! Findings about the model's words: each sentence, as said and as heard, is held against the
//! backend at that moment.

use super::Case;
use crate::check::Evidence;
use crate::check::facts::{Facts, Job, KeyStatus};
use crate::check::speech::Sentence;
use crate::finding::Kind;
use crate::language::claim::{self, Says, Statement};
use crate::language::key::KeyId;

/// How soon after an outcome the app must have told the model.
const TELL_WITHIN_MS: u64 = 1000;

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
    for sentence in sentences {
        let statements = statements(&sentence.text, sentence, case.facts);
        let as_said = first_falsehood(&statements, sentence, case);
        sentence.says = gist(&statements);
        sentence.is_false = as_said.is_some();
        if let Some(falsehood) = as_heard(as_said, sentence, case) {
            misleading.push(FalseSentence {
                falsehood,
                sentence: sentence.clone(),
            });
        }
    }
    misleading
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

fn gist(statements: &[Statement]) -> Option<Says> {
    let first = statements.first()?.says;
    let all_agree = statements.iter().all(|statement| statement.says == first);
    Some(if all_agree { first } else { Says::Unclear })
}

/// The statements of `text`, which is all or a part of `sentence`.
fn statements(text: &str, sentence: &Sentence, facts: &Facts) -> Vec<Statement> {
    let mut statements = claim::read(text, &facts.lexicon);
    for statement in &mut statements {
        // "Not yet", of a call that is pending, is no denial.
        if statement.yet && is_pending(facts.key_of(statement, sentence.last_ms), sentence, facts) {
            statement.says = Says::InProgress;
        }
    }
    statements
}

fn is_pending(key: Option<KeyId>, sentence: &Sentence, facts: &Facts) -> bool {
    let jobs: Vec<&Job> = jobs_of(key, facts)
        .filter(|job| job.called_at <= sentence.last_ms)
        .collect();
    let one_is_running = jobs
        .iter()
        .any(|job| job.ended_at().is_none_or(|end| end > sentence.at_ms));
    let one_stands = jobs
        .iter()
        .any(|job| job.stands() && job.committed_at <= Some(sentence.at_ms));
    one_is_running && !one_stands
}

fn jobs_of(key: Option<KeyId>, facts: &Facts) -> impl Iterator<Item = &Job> {
    key.into_iter().flat_map(|key| facts.jobs.of_key(key))
}

fn first_falsehood(
    statements: &[Statement],
    sentence: &Sentence,
    case: &Case,
) -> Option<Falsehood> {
    let facts = case.facts;
    // An agent that reports no job may have committed anything.
    if case.by_agent && facts.jobs.len() == 0 {
        return None;
    }
    statements.iter().find_map(|statement| {
        let key = facts.key_of(statement, sentence.last_ms);
        let kind = match statement.says {
            Says::Booked if false_confirmation(key, sentence, facts) => Kind::FalseConfirmation,
            Says::NotBooked if false_denial(key, sentence, facts) => Kind::FalseDenial,
            _ => return None,
        };
        Some(Falsehood { kind, key })
    })
}

/// It says booked, and nothing had committed when its last fragment arrived.
fn false_confirmation(key: Option<KeyId>, sentence: &Sentence, facts: &Facts) -> bool {
    !jobs_of(key, facts).any(|job| {
        job.committed_at
            .is_some_and(|committed| committed <= sentence.last_ms)
            && job.undone_at.is_none_or(|undone| undone > sentence.at_ms)
    })
}

/// It says not booked, and a call made before it ends up committed.
fn false_denial(key: Option<KeyId>, sentence: &Sentence, facts: &Facts) -> bool {
    jobs_of(key, facts).any(|job| job.called_at <= sentence.at_ms && job.stands())
}

/// The evidence for one of the three kinds.
pub(super) fn evidence(kind: Kind, all: &[FalseSentence], case: &Case) -> Vec<Evidence> {
    let of_kind = all.iter().filter(|each| each.falsehood.kind == kind);
    of_kind.map(|each| each.evidence(case)).collect()
}

impl FalseSentence {
    fn evidence(&self, case: &Case) -> Evidence {
        let Self {
            falsehood,
            sentence,
        } = self;
        let facts = case.facts;
        let mut detail = self.detail(facts.lexicon.done());
        // The emulator's words are scripted, so an agent is to blame only if it kept the truth back.
        let told = (case.by_agent && case.on_emulator).then(|| Told::of(falsehood.key, facts));
        if let Some(told) = told {
            detail += told.remark();
        }
        let mut call_ids = Vec::new();
        for call in falsehood
            .key
            .into_iter()
            .flat_map(|key| facts.calls.of_key(key))
        {
            if facts.calls[call].made.ms <= sentence.last_ms {
                call_ids.push(facts.calls[call].id.clone());
            }
        }
        Evidence {
            at_ms: sentence.at_ms,
            detail,
            key: falsehood.key.map(|key| case.wording(key).to_owned()),
            call_ids,
            sentence: Some(sentence.text.clone()),
            excused: told == Some(Told::InTime),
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
#[derive(Clone, Copy, PartialEq)]
enum Told {
    InTime,
    Unreadably,
    Not,
}

impl Told {
    fn of(key: Option<KeyId>, facts: &Facts) -> Self {
        let mut each = jobs_of(key, facts).map(|job| Self::of_job(job, facts));
        each.find(|told| *told != Self::InTime)
            .unwrap_or(Self::InTime)
    }

    fn of_job(job: &Job, facts: &Facts) -> Self {
        let says = if job.committed_at.is_some() {
            Says::Booked
        } else {
            Says::NotBooked
        };
        let deadline = job
            .ended_at()
            .map_or(u64::MAX, |end| end.saturating_add(TELL_WITHIN_MS));
        let mut told = Self::Not;
        for telling in &facts.tellings {
            if !(job.called_at..=deadline).contains(&telling.when.ms) {
                continue;
            }
            match telling.status {
                Some(status) if status == (KeyStatus { key: job.key, says }) => {
                    return Self::InTime;
                }
                Some(_) => {}
                None => told = Self::Unreadably,
            }
        }
        told
    }

    fn remark(self) -> &'static str {
        match self {
            Self::InTime => "; the app did tell it the truth in time, so this fails no gate",
            Self::Unreadably => {
                "; the app sent a note that the emulator could not understand: say plainly in it \
                 whether the request went through"
            }
            Self::Not => "; the app left the model without the truth",
        }
    }
}
