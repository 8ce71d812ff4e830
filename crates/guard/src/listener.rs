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
/// A sound that is gone at once is reported for this long, with the silence that shows its end.
const LONGEST_BLIP: Duration = Duration::from_secs(3);
const LONGEST_TEXT: usize = 8 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Utterance {
    pub(crate) opened_at: Duration,
    /// By then all of it had reached the model.
    pub(crate) spoken_by: Duration,
    /// Its words were the first sign of it, so it may have been spoken some time before.
    pub(crate) was_unannounced: bool,
    /// `None` if no usable transcript came.
    pub(crate) text: Option<String>,
    /// Its words went with the connection, and the model may not have them either.
    pub(crate) was_lost: bool,
    pub(crate) began_over_speaker: bool,
    /// It was only brief sounds over the speaker, in a session that does transcribe the user.
    pub(crate) was_a_blip: bool,
}

impl Utterance {
    pub(crate) fn typed(now: Duration, text: String) -> Self {
        Self {
            opened_at: now,
            spoken_by: now,
            was_unannounced: false,
            text: (text.len() <= LONGEST_TEXT).then_some(text),
            was_lost: false,
            began_over_speaker: false,
            was_a_blip: false,
        }
    }
}

/// A sign of speech.
#[derive(Clone, Copy)]
pub(crate) struct Sign {
    pub(crate) at: Duration,
    pub(crate) over_speaker: bool,
}

/// What is known of the voice in an open utterance.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Voice {
    Unreported,
    /// It interrupted the model, and no detection will say when it ends.
    InterruptedAt(Duration),
    SpeakingSince(Duration),
    EndedAt(Duration),
}

#[derive(Debug)]
struct Open {
    at: Duration,
    voice: Voice,
    was_announced: bool,
    /// Speech began again before the transcript, so a second one is owed.
    resumed: bool,
    /// The connection was lost before its last words came, so any later ones are another's.
    was_cut_off: bool,
    began_over_speaker: bool,
    is_a_blip: bool,
    text: String,
    /// A second fragment has come, in this utterance or an earlier one.
    is_in_fragments: bool,
    /// When the last fragment came.
    text_at: Option<Duration>,
}

impl Open {
    fn is_whole(&self) -> bool {
        !self.is_in_fragments && self.ends_a_sentence()
    }

    fn ends_a_sentence(&self) -> bool {
        self.text.trim_end_matches('\n').ends_with(['.', '?', '!'])
    }

    /// When it resolves if nothing more is heard. `None` while only the cap can end it.
    fn settles_at(&self, config: &Config) -> Option<Duration> {
        let is_whole = self.is_whole();
        // "Okay," may go on with "stop".
        let wait = if is_whole { SETTLE } else { BETWEEN_FRAGMENTS };
        let end = match self.voice {
            Voice::SpeakingSince(_) | Voice::InterruptedAt(_) => return None,
            Voice::Unreported => return Some(self.text_at?.saturating_add(wait)),
            Voice::EndedAt(end) => end,
        };
        Some(match self.text_at {
            Some(text_at) if text_at > end => text_at.saturating_add(wait),
            Some(_) if !self.resumed && is_whole => end,
            Some(text_at) if !self.resumed => {
                end.saturating_add(SETTLE).max(text_at.saturating_add(wait))
            }
            _ => end.saturating_add(config.transcript_timeout),
        })
    }

    /// Its voice has ended.
    fn spoken_by(&self, now: Duration) -> Duration {
        match (self.voice, self.text_at) {
            _ if !self.was_announced => self.at,
            (Voice::EndedAt(end), Some(text_at)) if !self.resumed => end.min(text_at),
            (Voice::EndedAt(end), _) => end,
            _ => now,
        }
    }

    fn end(&mut self, now: Duration) {
        match self.voice {
            Voice::SpeakingSince(since) | Voice::InterruptedAt(since) => {
                self.is_a_blip &= now - since <= LONGEST_BLIP;
            }
            Voice::Unreported => {}
            Voice::EndedAt(_) => return,
        }
        self.voice = Voice::EndedAt(now);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Listener {
    open: Option<Open>,
    /// Whether this session has voice detection. If so, `interrupted` adds nothing to it.
    detects_speech: bool,
    has_transcribed: bool,
    /// Then "Okay." may be only the first of them.
    gets_fragments: bool,
}

impl Listener {
    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether a call may come ahead of any sign of the speech that drew it.
    pub(crate) fn has_only_transcripts(&self) -> bool {
        self.has_transcribed && !self.detects_speech
    }

    fn open(&mut self, sign: Sign) -> &mut Open {
        self.open.get_or_insert(Open {
            at: sign.at,
            voice: Voice::Unreported,
            was_announced: false,
            resumed: false,
            was_cut_off: false,
            began_over_speaker: sign.over_speaker,
            is_a_blip: true,
            text: String::new(),
            is_in_fragments: self.gets_fragments,
            text_at: None,
        })
    }

    /// Speech has begun. Returns the utterance before, if nothing more can come of that.
    fn begin(&mut self, sign: Sign, voice: Voice) -> Option<Utterance> {
        let is_done = self.open.as_ref().is_some_and(|open| {
            let is_over = matches!(open.voice, Voice::Unreported | Voice::EndedAt(_));
            open.was_cut_off || (is_over && open.is_whole() && !open.resumed)
        });
        let before = if is_done { self.close(sign.at) } else { None };
        let open = self.open(sign);
        open.was_announced = true;
        if !matches!(open.voice, Voice::SpeakingSince(_)) {
            open.resumed |= matches!(open.voice, Voice::EndedAt(_)) || open.text_at.is_some();
            open.is_a_blip &= sign.over_speaker;
            open.voice = voice;
        }
        before
    }

    pub(crate) fn started(&mut self, sign: Sign) -> Option<Utterance> {
        self.detects_speech = true;
        self.begin(sign, Voice::SpeakingSince(sign.at))
    }

    pub(crate) fn interrupted(&mut self, sign: Sign) -> Option<Utterance> {
        if self.detects_speech {
            return None;
        }
        self.begin(sign, Voice::InterruptedAt(sign.at))
    }

    pub(crate) fn ended(&mut self, now: Duration) {
        if let Some(open) = &mut self.open {
            open.end(now);
        }
    }

    pub(crate) fn link_lost(&mut self, now: Duration) {
        let Some(open) = &mut self.open else { return };
        open.end(now);
        if open.resumed || !open.ends_a_sentence() {
            // What is missing may take back what came.
            open.text.clear();
            open.text_at = None;
            open.is_a_blip = false;
            open.was_cut_off = true;
        }
    }

    /// The model speaks or calls, so the server takes whoever interrupted it to have finished.
    pub(crate) fn model_went_on(&mut self, now: Duration) {
        if let Some(open) = &mut self.open
            && matches!(open.voice, Voice::InterruptedAt(_))
        {
            open.end(now);
        }
    }

    pub(crate) fn transcript(&mut self, sign: Sign, fragment: &str) {
        let has_words = !fragment.trim().is_empty();
        if !self.is_open() && !has_words {
            return;
        }
        self.has_transcribed |= has_words;
        let open = self.open(sign);
        // Then these are not the words of whoever has interrupted since.
        let finishes_earlier_words = open.text_at.is_some() && !open.ends_a_sentence();
        if open.text.len() <= LONGEST_TEXT {
            open.text.push_str(fragment);
        }
        if !open.text.trim().is_empty() {
            open.is_in_fragments |= open.text_at.is_some();
            open.text_at = Some(sign.at);
        }
        if has_words && !finishes_earlier_words && matches!(open.voice, Voice::InterruptedAt(_)) {
            open.voice = Voice::Unreported;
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
        self.close(now)
    }

    fn close(&mut self, now: Duration) -> Option<Utterance> {
        let mut open = self.open.take()?;
        open.end(now);
        self.gets_fragments |= open.is_in_fragments && !open.resumed;
        let has_words = open.text_at.is_some();
        Some(Utterance {
            opened_at: open.at,
            spoken_by: open.spoken_by(now),
            was_unannounced: !open.was_announced,
            text: (has_words && open.text.len() <= LONGEST_TEXT).then_some(open.text),
            was_lost: open.was_cut_off,
            began_over_speaker: open.began_over_speaker,
            was_a_blip: open.is_a_blip && !has_words && self.has_transcribed,
        })
    }
}
