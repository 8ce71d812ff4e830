//! Follows the user's speech from its first sign to its transcript.

use std::time::Duration;

use super::Config;

/// How long to wait for another fragment of a transcript that may not be whole.
const SETTLE: Duration = Duration::from_millis(200);
const LONGEST_TEXT: usize = 8 << 10;

#[derive(Clone, Debug)]
pub(super) struct Utterance {
    pub(super) opened_at: Duration,
    pub(super) closed_at: Duration,
    /// `None` if no usable transcript came.
    pub(super) text: Option<String>,
}

#[derive(Debug)]
struct Open {
    at: Duration,
    /// Voice detection says that the user is speaking now.
    speaking: bool,
    ended_at: Option<Duration>,
    /// Speech began again before the transcript, so a second one is owed.
    resumed: bool,
    text: String,
    text_at: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Listener {
    open: Option<Open>,
    /// Whether this session has voice detection. If so, `interrupted` adds nothing to it.
    detects_speech: bool,
}

impl Listener {
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn open(&mut self, at: Duration) -> &mut Open {
        let fresh = Open {
            at,
            speaking: false,
            ended_at: None,
            resumed: false,
            text: String::new(),
            text_at: None,
        };
        self.open.get_or_insert(fresh)
    }

    pub(super) fn started(&mut self, now: Duration) {
        self.detects_speech = true;
        let open = self.open(now);
        open.resumed |=
            open.ended_at.take().is_some() || (!open.speaking && open.text_at.is_some());
        open.speaking = true;
    }

    pub(super) fn interrupted(&mut self, now: Duration) {
        if !self.detects_speech {
            self.open(now);
        }
    }

    pub(super) fn ended(&mut self, now: Duration) {
        if let Some(open) = &mut self.open {
            open.speaking = false;
            open.ended_at.get_or_insert(now);
        }
    }

    pub(super) fn transcript(&mut self, now: Duration, fragment: &str) {
        if self.is_open() || !fragment.trim().is_empty() {
            let open = self.open(now);
            if open.text.len() <= LONGEST_TEXT {
                open.text.push_str(fragment);
            }
            if !open.text.trim().is_empty() {
                open.text_at = Some(now);
            }
        }
    }

    /// When the open utterance resolves if nothing more is heard.
    pub(super) fn deadline(&self, config: &Config) -> Option<Duration> {
        let open = self.open.as_ref()?;
        let cap = open.at.saturating_add(config.longest_utterance);
        Some(cap.min(match (open.ended_at, open.text_at) {
            _ if open.speaking => cap,
            (Some(end), Some(text)) if text > end => text + SETTLE,
            (Some(end), Some(_))
                if !open.resumed && open.text.trim_end().ends_with(['.', '?', '!']) =>
            {
                end
            }
            // "Okay," may go on with "stop".
            (Some(end), Some(_)) if !open.resumed => end + SETTLE,
            (Some(end), _) => end.saturating_add(config.transcript_timeout),
            (None, Some(text)) => text + SETTLE,
            (None, None) => cap,
        }))
    }

    pub(super) fn resolve(&mut self, now: Duration, config: &Config) -> Option<Utterance> {
        self.deadline(config).filter(|deadline| *deadline <= now)?;
        let open = self.open.take()?;
        let usable = open.text_at.is_some() && open.text.len() <= LONGEST_TEXT;
        Some(Utterance {
            opened_at: open.at,
            closed_at: now,
            text: usable.then_some(open.text),
        })
    }
}
