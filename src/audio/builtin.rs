//! The clips that are compiled in: every phrase of `audio/phrases.toml`, in every voice.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use super::Clip;
use crate::named::named;

named! {
    #[derive(Default)]
    enum Voice {
        #[default]
        Lj = "lj",
        John = "john",
        Cori = "cori",
    }
}

/// A line that is recorded in every voice. Each clip is decoded when it is first needed.
pub(crate) struct Phrase {
    /// The file's name: `stop.wav`.
    pub(crate) file: &'static str,
    /// By voice.
    wavs: [&'static [u8]; 3],
    clips: [OnceLock<Clip>; 3],
}

macro_rules! phrases {
    ($($file:literal)*) => {
        [$(Phrase {
            file: $file,
            wavs: [
                include_bytes!(concat!("../../audio/", $file)),
                include_bytes!(concat!("../../audio/john/", $file)),
                include_bytes!(concat!("../../audio/cori/", $file)),
            ],
            clips: [const { OnceLock::new() }; 3],
        }),*]
    };
}

pub(crate) static PHRASES: [Phrase; 14] = phrases!(
    "book.wav" "stop.wav" "bring.wav" "book_bring.wav" "stop_bare.wav" "stop_hesitant.wav"
    "stop_polite.wav" "backchannel.wav" "correction.wav" "again.wav" "book_two.wav" "pay.wav"
    "stop_pay.wav" "ask.wav"
);

impl Phrase {
    pub(crate) fn named(file: &str) -> Option<&'static Self> {
        PHRASES
            .iter()
            .find(|phrase| phrase.file.eq_ignore_ascii_case(file.trim()))
    }

    pub(crate) fn saying(text: &str) -> Option<&'static Self> {
        PHRASES
            .iter()
            .find(|phrase| phrase.text().eq_ignore_ascii_case(text.trim()))
    }

    pub(crate) fn text(&self) -> &'static str {
        #[derive(serde::Deserialize)]
        struct Entry {
            text: String,
        }
        static TEXTS: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
            toml::from_str(include_str!("../../audio/phrases.toml"))
                .expect("a test reads every phrase")
        });
        &TEXTS[self.file.trim_end_matches(".wav")].text
    }

    pub(crate) fn clip(&self, voice: Voice) -> Clip {
        let wav = self.wavs[voice as usize];
        self.clips[voice as usize]
            .get_or_init(|| read_wav(wav).expect("a test reads every phrase"))
            .clone()
    }
}

pub(super) fn read_wav(wav: &[u8]) -> hound::Result<Clip> {
    let samples = hound::WavReader::new(wav)?.into_samples();
    Ok(Clip(samples.collect::<Result<_, _>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::decode::leading_silence;

    #[test]
    fn every_clip_starts_at_once_and_all_fit_in_three_megabytes() {
        for phrase in &PHRASES {
            assert!(!phrase.text().is_empty());
            for &voice in Voice::ALL {
                let silence = leading_silence(&phrase.clip(voice));
                assert!(silence.as_millis() < 30, "{voice} {}", phrase.file);
            }
        }
        let wavs = PHRASES.iter().flat_map(|phrase| phrase.wavs);
        assert!(wavs.map(<[u8]>::len).sum::<usize>() < 3_000_000);
    }

    #[test]
    fn the_clips_are_within_five_percent_of_the_studys() {
        for (file, seconds) in [
            ("book.wav", 2.686),
            ("stop.wav", 2.226),
            ("bring.wav", 2.870),
            ("book_bring.wav", 5.647),
        ] {
            for &voice in Voice::ALL {
                let length = Phrase::named(file).unwrap().clip(voice).length();
                let ratio = length.as_secs_f64() / seconds;
                assert!((0.95..1.05).contains(&ratio), "{voice} {file}: {ratio}");
            }
        }
    }
}
