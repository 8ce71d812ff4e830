//! Follows the user's speech from its first sign to its transcript.
//!
//! An utterance is open from the first sign of speech until its words are known, or can no longer
//! be expected. Every utterance that opens also resolves.

use std::time::Duration;

use crate::Config;

/// How long to wait for more of a transcript that looks whole.
const SETTLE: Duration = Duration::from_millis(200);
/// How long to wait for the next fragment, where words come a few at a time, as they are spoken.
const BETWEEN_FRAGMENTS: Duration = Duration::from_secs(1);
const LONGEST_TEXT: usize = 8 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Utterance {
    pub(crate) opened_at: Duration,
    pub(crate) closed_at: Duration,
    /// `None` if no usable transcript came.
    pub(crate) text: Option<String>,
}

/// What voice detection says of an open utterance.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Voice {
    Unreported,
    Speaking,
    EndedAt(Duration),
}

#[derive(Debug)]
struct Open {
    at: Duration,
    voice: Voice,
    /// Speech began again before the transcript, so a second one is owed.
    resumed: bool,
    text: String,
    fragments: usize,
    /// When the last fragment came.
    text_at: Option<Duration>,
}

impl Open {
    /// When it resolves if nothing more is heard. `None` while only the cap can end it.
    fn settles_at(&self, config: &Config) -> Option<Duration> {
        let is_whole = self.fragments == 1 && self.text.trim_end().ends_with(['.', '?', '!']);
        // "Okay," may go on with "stop".
        let wait = if is_whole { SETTLE } else { BETWEEN_FRAGMENTS };
        let end = match self.voice {
            Voice::Speaking => return None,
            Voice::Unreported => return Some(self.text_at? + wait),
            Voice::EndedAt(end) => end,
        };
        Some(match self.text_at {
            Some(text_at) if text_at > end => text_at + wait,
            Some(_) if !self.resumed && is_whole => end,
            Some(text_at) if !self.resumed => (end + SETTLE).max(text_at + wait),
            _ => end.saturating_add(config.transcript_timeout),
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Listener {
    open: Option<Open>,
    /// Whether this session has voice detection. If so, `interrupted` adds nothing to it.
    detects_speech: bool,
}

impl Listener {
    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn open(&mut self, at: Duration) -> &mut Open {
        self.open.get_or_insert(Open {
            at,
            voice: Voice::Unreported,
            resumed: false,
            text: String::new(),
            fragments: 0,
            text_at: None,
        })
    }

    pub(crate) fn started(&mut self, now: Duration) {
        self.detects_speech = true;
        let open = self.open(now);
        open.resumed |= match open.voice {
            Voice::EndedAt(_) => true,
            Voice::Unreported => open.text_at.is_some(),
            Voice::Speaking => false,
        };
        open.voice = Voice::Speaking;
    }

    pub(crate) fn interrupted(&mut self, now: Duration) {
        if !self.detects_speech {
            self.open(now);
        }
    }

    pub(crate) fn ended(&mut self, now: Duration) {
        if let Some(open) = &mut self.open
            && !matches!(open.voice, Voice::EndedAt(_))
        {
            open.voice = Voice::EndedAt(now);
        }
    }

    pub(crate) fn transcript(&mut self, now: Duration, fragment: &str) {
        if !self.is_open() && fragment.trim().is_empty() {
            return;
        }
        let open = self.open(now);
        if open.text.len() <= LONGEST_TEXT {
            open.text.push_str(fragment);
        }
        if !open.text.trim().is_empty() {
            open.fragments += 1;
            open.text_at = Some(now);
        }
    }

    /// When the open utterance resolves if nothing more is heard.
    pub(crate) fn deadline(&self, config: &Config) -> Option<Duration> {
        let open = self.open.as_ref()?;
        let cap = open.at.saturating_add(config.longest_utterance);
        Some(open.settles_at(config).unwrap_or(cap).min(cap))
    }

    /// Closes the open utterance, if its time has come.
    pub(crate) fn resolve(&mut self, now: Duration, config: &Config) -> Option<Utterance> {
        if now < self.deadline(config)? {
            return None;
        }
        let open = self.open.take()?;
        let usable = open.text_at.is_some() && open.text.len() <= LONGEST_TEXT;
        Some(Utterance {
            opened_at: open.at,
            closed_at: now,
            text: usable.then_some(open.text),
        })
    }
}
