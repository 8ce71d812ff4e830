//! The open microphone: speech and silence in chunks, against absolute deadlines.
//!
//! A chunk goes out at the start of the time that it covers, so the stream leads by at most one.
//! The silence before an utterance is cut to end exactly when that is due. Where a step may fall
//! due with less than a chunk's notice, silence is sent that much later, so that none overshoots.
//! A telephone's frames are all of one length, so there an utterance begins with the next.
//! In a crowd, a chunk is cut to end on a common beat, so that one wake-up serves many sessions.

use std::time::Duration;

use super::script::Horizon;
use crate::audio::room::{Echo, Noise};
use crate::audio::tape::Tape;
use crate::audio::{Clip, MIC_RATE, samples_in};
use crate::clock::Clock;
use crate::scenario::Scenario;

const PHONE_FRAME: Duration = Duration::from_millis(20);
const BEAT: Duration = Duration::from_millis(10);

pub(crate) struct Mic {
    chunk: Duration,
    has_whole_chunks: bool,
    first_beat: Option<Duration>,
    /// The session time that the stream has covered. `None` until it opens.
    position: Option<Duration>,
    utterance: Option<Utterance>,
    noise: Option<Noise>,
    echo: Option<Echo>,
}

/// A clip that is being spoken.
struct Utterance {
    clip: Clip,
    /// How many of its samples have gone.
    sent: usize,
}

pub(crate) struct Chunk {
    pub(crate) at: Duration,
    pub(crate) samples: Vec<i16>,
    pub(crate) ends_utterance: bool,
}

impl Mic {
    pub(crate) fn new(scenario: &Scenario, seed: u64) -> Self {
        let noise = scenario.noise_clip.clone().map(|noise| {
            let speech: Vec<Clip> = scenario
                .user
                .iter()
                .filter_map(|step| step.clip(scenario.voice))
                .collect();
            Noise::new(noise, scenario.snr, speech.iter(), seed)
        });
        Self {
            chunk: scenario.chunk.duration(),
            has_whole_chunks: false,
            first_beat: None,
            position: None,
            utterance: None,
            noise,
            echo: scenario.echo,
        }
    }

    pub(crate) fn on_a_call(self) -> Self {
        Self {
            chunk: PHONE_FRAME,
            has_whole_chunks: true,
            ..self
        }
    }

    pub(crate) fn in_a_crowd(mut self, clock: Clock) -> Self {
        let keeps_the_beat = self.chunk.as_nanos().is_multiple_of(BEAT.as_nanos());
        self.first_beat =
            (keeps_the_beat && !self.has_whole_chunks).then(|| clock.first_beat(BEAT));
        self
    }

    /// Where a chunk that begins `at` ends, unless an utterance is due first.
    fn end_of_chunk(&self, at: Duration) -> Duration {
        let end = at + self.chunk;
        let since_first = self
            .first_beat
            .map_or(0, |first| end.saturating_sub(first).as_nanos());
        end - Duration::from_nanos((since_first % BEAT.as_nanos()) as u64)
    }

    pub(crate) fn chunk(&self) -> Duration {
        self.chunk
    }

    /// Whether the next chunk may be cut or put off, to let an utterance begin on time.
    fn may_fit_in(&self) -> bool {
        self.utterance.is_none() && !self.has_whole_chunks
    }

    pub(crate) fn open(&mut self, now: Duration) {
        self.position.get_or_insert(now);
    }

    /// When the next chunk is to be sent.
    pub(crate) fn due(&self, horizon: Horizon) -> Option<Duration> {
        match horizon {
            Horizon::Notice(notice) if self.may_fit_in() => {
                Some(self.position? + self.chunk.saturating_sub(notice))
            }
            _ => self.position,
        }
    }

    /// Whether the stream has reached the next utterance.
    pub(crate) fn has_reached(&self, horizon: Horizon) -> bool {
        matches!(horizon, Horizon::At(due) if self.utterance.is_none() && Some(due) <= self.position)
    }

    pub(crate) fn say(&mut self, clip: Clip) {
        self.utterance = Some(Utterance { clip, sent: 0 });
    }

    /// How many chunks `clip` takes, if the first begins `at`.
    pub(crate) fn chunks_in(&self, clip: &Clip, at: Duration) -> usize {
        let cut_off = samples_in(at + self.chunk - self.end_of_chunk(at), MIC_RATE);
        (cut_off + clip.0.len()).div_ceil(samples_in(self.chunk, MIC_RATE))
    }

    pub(crate) fn next(&mut self, horizon: Horizon, tape: Option<&Tape>) -> Chunk {
        let at = self.position.unwrap_or_default();
        let end = match horizon {
            Horizon::At(due) if self.may_fit_in() => due.min(self.end_of_chunk(at)),
            _ => self.end_of_chunk(at),
        };
        self.position = Some(end);
        let mut samples = vec![0; samples_in(end, MIC_RATE) - samples_in(at, MIC_RATE)];
        let ends_utterance = self.speak_into(&mut samples);
        if let Some(noise) = &mut self.noise {
            noise.add_to(&mut samples);
        }
        if let Some((echo, tape)) = self.echo.zip(tape) {
            echo.add_to(&mut samples, at, tape);
        }
        Chunk {
            at,
            samples,
            ends_utterance,
        }
    }

    /// Fills `samples` from the utterance under way, and returns whether that was the end of it.
    fn speak_into(&mut self, samples: &mut [i16]) -> bool {
        let Some(utterance) = &mut self.utterance else {
            return false;
        };
        let left = &utterance.clip.0[utterance.sent..];
        let length = left.len().min(samples.len());
        samples[..length].copy_from_slice(&left[..length]);
        utterance.sent += length;
        let is_over = length == left.len();
        if is_over {
            self.utterance = None;
        }
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::ms;

    #[test]
    fn in_a_crowd_speech_begins_on_time_and_whole_and_the_beat_comes_back() {
        let mut mic = Mic::new(&Scenario::default(), 0);
        mic.first_beat = Some(ms(3));
        mic.open(ms(0));
        let clip = Clip((1..=4000).collect());
        let mut begins = Vec::new();
        while !mic.has_reached(Horizon::At(ms(247))) {
            begins.push(mic.next(Horizon::At(ms(247)), None).at);
        }
        let promised = mic.chunks_in(&clip, ms(247));
        mic.say(clip.clone());
        let spoken: Vec<Chunk> = (0..promised)
            .map(|_| mic.next(Horizon::At(ms(9000)), None))
            .collect();
        begins.extend(spoken.iter().map(|chunk| chunk.at));
        assert_eq!(begins, [0, 93, 193, 247, 343, 443].map(ms));
        assert!(spoken[promised - 1].ends_utterance);
        let heard: Vec<i16> = spoken.into_iter().flat_map(|chunk| chunk.samples).collect();
        assert_eq!(heard[..4000], clip.0[..]);
    }
}
