//! Users' recordings: WAV, FLAC, MP3 and M4A in, a [`Clip`] out.

mod headers;

use std::io::Cursor;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use symphonia::core::errors::Error as CodecError;
use symphonia::core::formats::{TrackType, probe::Hint};
use symphonia::core::io::MediaSourceStream;

use super::{Clip, MIC_RATE, length, resample};
use crate::text::{self, ReadError};

const MOST_BYTES: u64 = 256 << 20;
pub(crate) const LONGEST: Duration = Duration::from_secs(120);
/// A peak under -60 dBFS is no speech.
const SILENT_PEAK: u16 = 33;

/// Why some bytes give no clip.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("the file is empty; record it again")]
    Empty,
    #[error("its header is damaged: it gives no sample rate, or over 18 channels")]
    DamagedHeader,
    #[error("not a readable WAV, FLAC, MP3 or M4A file ({0}); convert it to WAV")]
    Unreadable(CodecError),
    /// One of the decoder's own limits.
    #[error("{0}")]
    Limit(&'static str),
    #[error("its sample rate is outside 4 to 384 kHz")]
    OddRate,
    #[error("it is longer than the limit of {} s; cut it", LONGEST.as_secs())]
    TooLong,
    #[error("it holds no audio; record it again")]
    NoAudio,
    #[error("it is silent; check the microphone and record it again")]
    Silent,
    #[error(transparent)]
    Resampling(Box<dyn std::error::Error + Send + Sync>),
}

impl From<CodecError> for DecodeError {
    fn from(error: CodecError) -> Self {
        match error {
            CodecError::LimitError(why) => Self::Limit(why),
            error => Self::Unreadable(error),
        }
    }
}

/// Why a file gives no clip.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{}: {error}", path.display())]
    Decode { path: PathBuf, error: DecodeError },
}

/// How a file holds its sound.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{rate} Hz, {}{}", bits.map_or(String::new(), |bits| format!("{bits}-bit, ")), text::count(*channels, "channel"))]
pub(crate) struct SoundFormat {
    pub(crate) rate: u32,
    pub(crate) channels: usize,
    /// A lossy format has no depth.
    pub(crate) bits: Option<u32>,
}

/// What the microphone sends.
const MIC_FORMAT: SoundFormat = SoundFormat {
    rate: MIC_RATE,
    channels: 1,
    bits: Some(16),
};

#[derive(Debug)]
pub(crate) struct Decoded {
    pub(crate) clip: Clip,
    /// What the file held, unless it was a WAV in the microphone's own format.
    pub(crate) converted_from: Option<SoundFormat>,
}

pub(crate) fn load(path: &Path) -> Result<Decoded, LoadError> {
    let bytes = text::read_bytes(path, MOST_BYTES)?;
    decode(bytes).map_err(|error| LoadError::Decode {
        path: path.to_owned(),
        error,
    })
}

pub(crate) fn decode(mut bytes: Vec<u8>) -> Result<Decoded, DecodeError> {
    if bytes.is_empty() {
        return Err(DecodeError::Empty);
    }
    let is_wav = bytes.starts_with(b"RIFF");
    if is_wav {
        headers::mend_wav(&mut bytes)?;
    }
    let priming = headers::mp4_priming(&bytes).unwrap_or(0);
    // The decoders are not ours, and a damaged file has been seen to make one panic.
    let sound = match std::panic::catch_unwind(|| read_mono(bytes)) {
        Ok(sound) => sound?,
        Err(_) => return Err(CodecError::DecodeError("damaged").into()),
    };
    let mono = sound.mono.get(priming..).unwrap_or_default();
    if mono.is_empty() {
        return Err(DecodeError::NoAudio);
    }
    let samples = resample::whole(mono, sound.format.rate, MIC_RATE)
        .map_err(|error| DecodeError::Resampling(error.into()))?;
    let whole = |sample: &f32| (sample * 32768.0).round() as i16;
    let clip = Clip(samples.iter().map(whole).collect());
    if peak(&clip) < SILENT_PEAK {
        return Err(DecodeError::Silent);
    }
    let converted = !is_wav || sound.format != MIC_FORMAT;
    Ok(Decoded {
        clip,
        converted_from: converted.then_some(sound.format),
    })
}

fn peak(clip: &Clip) -> u16 {
    let sizes = clip.0.iter().map(|sample| sample.unsigned_abs());
    sizes.max().unwrap_or(0)
}

/// The samples from where the clip first comes within 32 dB of its peak, to where it last does.
fn audible(clip: &Clip) -> Range<usize> {
    let least = peak(clip) / 40;
    let is_audible = |sample: &i16| sample.unsigned_abs() >= least;
    let last = clip.0.iter().rposition(is_audible);
    clip.0.iter().position(is_audible).unwrap_or(0)..last.map_or(0, |last| last + 1)
}

pub(crate) fn leading_silence(clip: &Clip) -> Duration {
    length(audible(clip).start, MIC_RATE)
}

pub(super) fn trim(clip: &Clip) -> Clip {
    Clip(clip.0[audible(clip)].into())
}

/// A file's sound with its channels mixed, still at its own rate.
struct Sound {
    mono: Vec<f32>,
    format: SoundFormat,
}

fn read_mono(bytes: Vec<u8>) -> Result<Sound, DecodeError> {
    let source = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let probe = symphonia::default::get_probe();
    let mut container = probe.probe(&Hint::new(), source, <_>::default(), <_>::default())?;
    let no_track = || CodecError::Unsupported("no audio track");
    let track = container
        .default_track(TrackType::Audio)
        .ok_or_else(no_track)?;
    let track_id = track.id;
    let codec = track.codec_params.as_ref().and_then(|codec| codec.audio());
    let codec = codec.ok_or_else(no_track)?;
    let mut decoder =
        symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?;
    let mut sound = Sound {
        mono: Vec::new(),
        format: SoundFormat {
            bits: codec.bits_per_sample,
            ..MIC_FORMAT
        },
    };
    let mut interleaved: Vec<f32> = Vec::new();
    loop {
        let packet = match container.next_packet() {
            Ok(Some(packet)) if packet.track_id != track_id => continue,
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(sound),
            // A pipe leaves the length open, and the end of the file is then the only end.
            Err(CodecError::IoError(_)) if !sound.mono.is_empty() => return Ok(sound),
            Err(error) => return Err(error.into()),
        };
        let decoded = decoder.decode(&packet)?;
        sound.format.rate = decoded.spec().rate();
        sound.format.channels = decoded.spec().channels().count().max(1);
        if !(4_000..=384_000).contains(&sound.format.rate) {
            return Err(DecodeError::OddRate);
        }
        decoded.copy_to_vec_interleaved(&mut interleaved);
        sound
            .mono
            .extend(interleaved.chunks(sound.format.channels).map(mix_down));
        if length(sound.mono.len(), sound.format.rate) > LONGEST {
            return Err(DecodeError::TooLong);
        }
    }
}

/// The mean of one frame's channels. A float file can hold anything, so each is bounded first.
fn mix_down(frame: &[f32]) -> f32 {
    let finite = frame.iter().filter(|sample| sample.is_finite());
    let sum: f32 = finite.map(|sample| sample.clamp(-1.0, 1.0)).sum();
    sum / frame.len() as f32
}
