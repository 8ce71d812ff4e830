//! Gets the meaning of an utterance for a request: from a classifier at once, or from the app in
//! its own time.

use std::collections::VecDeque;
use std::time::Duration;

use crate::history::Heard;
use crate::{Action, Classifier, Intent, QuestionId, remember};

/// Enough for every remembered utterance against every running job.
const MOST_QUESTIONS: usize = 2048;

pub(crate) enum Reader {
    Instant(Box<dyn Classifier + Send + Sync>),
    Slow(Questions),
}

pub(crate) struct Questions {
    all: VecDeque<Question>,
    asked: u64,
    /// How many of those the app has been given.
    put: u64,
    timeout: Duration,
}

struct Question {
    id: QuestionId,
    utterance: String,
    subject: String,
    answer: Option<Intent>,
    overdue_at: Duration,
}

impl Questions {
    fn find(&self, utterance: &str, subject: &str) -> Option<&Question> {
        self.all
            .iter()
            .rfind(|question| question.utterance == utterance && question.subject == subject)
    }
}

/// Words that matter have yet to come, or to be read.
pub(crate) struct Unread;

impl Reader {
    pub(crate) fn slow(timeout: Duration) -> Self {
        Self::Slow(Questions {
            all: VecDeque::new(),
            asked: 0,
            put: 0,
            timeout,
        })
    }

    /// What was `heard` means for `subject`. If the app has yet to be asked, it is about to be.
    pub(crate) fn meaning(
        &mut self,
        now: Duration,
        heard: &Heard,
        subject: &str,
    ) -> Result<Intent, Unread> {
        let Some(utterance) = &heard.utterance.text else {
            return Ok(Intent::Unsure);
        };
        let questions = match self {
            Self::Instant(classifier) => return Ok(classifier.classify(utterance, subject)),
            Self::Slow(questions) => questions,
        };
        if let Some(question) = questions.find(utterance, subject) {
            let given_up = (now >= question.overdue_at).then_some(Intent::Unsure);
            return question.answer.or(given_up).ok_or(Unread);
        }
        questions.asked += 1;
        let question = Question {
            id: QuestionId(questions.asked),
            utterance: utterance.to_owned(),
            subject: subject.to_owned(),
            answer: None,
            overdue_at: now.saturating_add(questions.timeout),
        };
        remember(&mut questions.all, question, MOST_QUESTIONS);
        Err(Unread)
    }

    /// Puts the new questions to the app.
    pub(crate) fn ask<T>(&mut self, actions: &mut Vec<Action<T>>) {
        let Self::Slow(questions) = self else { return };
        let put = std::mem::replace(&mut questions.put, questions.asked);
        let first_new = questions.all.partition_point(|own| own.id.0 <= put);
        actions.extend(
            questions
                .all
                .range(first_new..)
                .map(|new| Action::Classify {
                    question: new.id,
                    utterance: new.utterance.clone(),
                    subject: new.subject.clone(),
                }),
        );
    }

    pub(crate) fn answered(&mut self, id: QuestionId, intent: Intent) {
        if let Self::Slow(questions) = self
            && let Some(question) = questions.all.iter_mut().rfind(|own| own.id == id)
        {
            question.answer = Some(intent);
        }
    }

    /// When the next answer is given up on.
    pub(crate) fn deadline(&self, now: Duration) -> Option<Duration> {
        let Self::Slow(questions) = self else {
            return None;
        };
        let latest_first = questions.all.iter().rev();
        latest_first
            .take_while(|question| question.overdue_at > now)
            .filter(|question| question.answer.is_none())
            .map(|question| question.overdue_at)
            .min()
    }
}
