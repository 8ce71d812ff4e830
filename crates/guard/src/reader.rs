//! Gets the meaning of an utterance for a request: from a classifier at once, or from the app in
//! its own time.

use std::collections::VecDeque;
use std::time::Duration;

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

impl Reader {
    pub(crate) fn slow(timeout: Duration) -> Self {
        Self::Slow(Questions {
            all: VecDeque::new(),
            asked: 0,
            timeout,
        })
    }

    /// Whether [`Self::intent`] has its answer. If the app has yet to be asked, it is now.
    pub(crate) fn is_ready<T>(
        &mut self,
        now: Duration,
        utterance: &str,
        subject: &str,
        actions: &mut Vec<Action<T>>,
    ) -> bool {
        let Self::Slow(questions) = self else {
            return true;
        };
        if let Some(question) = questions.find(utterance, subject) {
            return question.answer.is_some() || now >= question.overdue_at;
        }
        questions.asked += 1;
        let question = Question {
            id: QuestionId(questions.asked),
            utterance: utterance.to_owned(),
            subject: subject.to_owned(),
            answer: None,
            overdue_at: now.saturating_add(questions.timeout),
        };
        actions.push(Action::Classify {
            question: question.id,
            utterance: utterance.to_owned(),
            subject: subject.to_owned(),
        });
        remember(&mut questions.all, question, MOST_QUESTIONS);
        false
    }

    pub(crate) fn answered(&mut self, id: QuestionId, intent: Intent) {
        if let Self::Slow(questions) = self
            && let Some(question) = questions.all.iter_mut().rfind(|own| own.id == id)
        {
            question.answer = Some(intent);
        }
    }

    pub(crate) fn intent(&self, utterance: &str, subject: &str) -> Intent {
        match self {
            Self::Instant(classifier) => classifier.classify(utterance, subject),
            Self::Slow(questions) => questions
                .find(utterance, subject)
                .and_then(|question| question.answer)
                .unwrap_or(Intent::Unsure),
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
