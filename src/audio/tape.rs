//! Keeps a session's sound, for the echo and for `--save-audio`.

use std::time::Duration;

use super::playback::{Control, Playback, Played};
use super::{MIC_RATE, MODEL_RATE, length, resample, samples_in};

/// Past this much, audio is no longer kept, so that an endless reply cannot fill memory.
const LONGEST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Tape {
    playback: Playback,
    resampler: resample::Stream,
    /// The model's audio as it came, and each chunk's arrival and size in samples.
    model: Vec<i16>,
    arrivals: Vec<(Duration, usize)>,
    /// The same at the microphone's rate.
    speaker: Vec<i16>,
    /// The microphone, from the session's start.
    user: Vec<i16>,
}

impl Tape {
    pub(crate) fn model_said(&mut self, now: Duration, samples: Vec<i16>) {
        if self.playback.received() < LONGEST {
            self.playback.push(now, length(samples.len(), MODEL_RATE));
            self.arrivals.push((now, samples.len()));
            self.model.extend(&samples);
            self.speaker
                .extend(self.resampler.convert(samples, MODEL_RATE));
        }
    }

    pub(crate) fn user_said(&mut self, at: Duration, samples: &[i16]) {
        if at < LONGEST {
            self.user
                .resize(samples_in(at, MIC_RATE).max(self.user.len()), 0);
            self.user.extend(samples);
        }
    }

    pub(crate) fn control(&mut self, now: Duration, control: Control) {
        self.playback.control(now, control);
    }

    /// Fills `out` with what the speaker plays from sample `start` of the session on.
    pub(crate) fn played(&self, start: usize, out: &mut [i16]) {
        for Played { at, stretch } in self.playback.schedule(length(start, MIC_RATE)) {
            let [from, to] = [stretch.from, stretch.end()].map(|time| samples_in(time, MIC_RATE));
            // From the offset between the two clocks, so that adjoining stretches join exactly.
            let at = from + samples_in(at.saturating_sub(stretch.from), MIC_RATE)
                - samples_in(stretch.from.saturating_sub(at), MIC_RATE).min(from);
            let Some(target) = out.get_mut(at.saturating_sub(start)..) else {
                return;
            };
            let source = self
                .speaker
                .get(from + start.saturating_sub(at)..to.min(self.speaker.len()));
            target
                .iter_mut()
                .zip(source.unwrap_or_default())
                .for_each(|(out, sample)| *out = *sample);
        }
    }

    /// The files of `--save-audio`, by the ending of their names.
    pub(crate) fn files(&self) -> hound::Result<[(&'static str, Vec<u8>); 3]> {
        let ends = self.playback.schedule(Duration::ZERO).map(Played::until);
        let end = samples_in(ends.last().unwrap_or_default().min(LONGEST), MIC_RATE);
        let mut heard = vec![0; end.max(self.user.len())];
        self.played(0, &mut heard);
        let user = self.user.iter().copied().chain(std::iter::repeat(0));
        let stereo = user.zip(heard).flat_map(|(left, right)| [left, right]);
        let mut offset = 0;
        let chunks = self.arrivals.iter().map(|(at, samples)| {
            offset += samples;
            serde_json::json!({"t_ms": at.as_millis() as u64, "first_sample": offset - samples, "samples": samples})
        });
        let sidecar =
            serde_json::json!({"sample_rate": MODEL_RATE, "chunks": chunks.collect::<Vec<_>>()});
        Ok([
            ("model.wav", wav(1, MODEL_RATE, self.model.iter().copied())?),
            ("model.json", sidecar.to_string().into_bytes()),
            (HEARD, wav(2, MIC_RATE, stereo)?),
        ])
    }
}

/// The ending of the stereo mix: the user on the left, the speaker on the right.
pub(crate) const HEARD: &str = "heard.wav";

pub(crate) fn wav(
    channels: u16,
    sample_rate: u32,
    mut samples: impl Iterator<Item = i16>,
) -> hound::Result<Vec<u8>> {
    let spec = hound::WavSpec {
        channels,
        sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec)?;
    samples.try_for_each(|sample| writer.write_sample(sample))?;
    writer.finalize()?;
    Ok(bytes.into_inner())
}
