//! Users' recordings: WAV, FLAC, MP3 and M4A in, a [`Clip`] out.

use std::path::Path;
use std::time::Duration;

use symphonia::core::errors::Error;
use symphonia::core::formats::{TrackType, probe::Hint};
use symphonia::core::io::MediaSourceStream;

use super::{Clip, MIC_RATE, length, resample};
use crate::text;

const MOST_BYTES: u64 = 256 << 20;
pub(crate) const LONGEST: Duration = Duration::from_secs(120);
/// A peak under -60 dBFS is no speech.
const SILENT_PEAK: u16 = 33;

/// Reads a recording, and says in `notices` how it was converted.
pub(crate) fn load(path: &Path, notices: &mut Vec<String>) -> Result<Clip, String> {
    let bytes = text::read_bytes(path, MOST_BYTES)?;
    let (clip, conversion) = decode(bytes).map_err(|why| format!("{}: {why}", path.display()))?;
    notices.extend(conversion.map(|from| {
        format!(
            "{}: converted from {from} to 16 kHz 16-bit mono",
            path.display()
        )
    }));
    Ok(clip)
}

/// The clip, and what it was converted from, if it had to be.
pub(crate) fn decode(mut bytes: Vec<u8>) -> Result<(Clip, Option<String>), String> {
    if bytes.is_empty() {
        return Err("the file is empty; record it again".into());
    }
    let is_wav = bytes.starts_with(b"RIFF");
    if is_wav {
        mend_wav(&mut bytes)?;
    }
    let priming = mp4_priming(&bytes).unwrap_or(0);
    // The decoders are not ours, and a damaged file has been seen to make one panic.
    let sound =
        std::panic::catch_unwind(|| read_mono(bytes)).unwrap_or(Err(Error::DecodeError("damaged")));
    let sound = sound.map_err(|error| match error {
        Error::LimitError(why) => why.to_owned(),
        error => format!("not a readable WAV, FLAC, MP3 or M4A file ({error}); convert it to WAV"),
    })?;
    let mono = sound.mono.get(priming..).unwrap_or_default();
    if mono.is_empty() {
        return Err("it holds no audio; record it again".into());
    }
    let samples = resample::whole(mono, sound.rate, MIC_RATE)?;
    let clip = Clip(
        samples
            .iter()
            .map(|sample| (sample * 32768.0).round() as i16)
            .collect(),
    );
    if peak(&clip) < SILENT_PEAK {
        return Err("it is silent; check the microphone and record it again".into());
    }
    let ready = is_wav && (sound.rate, sound.channels, sound.bits) == (MIC_RATE, 1, Some(16));
    let bits = sound
        .bits
        .map_or_else(String::new, |bits| format!(", {bits}-bit"));
    Ok((
        clip,
        (!ready).then(|| {
            format!(
                "{} Hz{bits}, {}",
                sound.rate,
                text::count(sound.channels, "channel")
            )
        }),
    ))
}

fn peak(clip: &Clip) -> u16 {
    clip.0
        .iter()
        .map(|sample| sample.unsigned_abs())
        .max()
        .unwrap_or(0)
}

/// The time before the clip first comes within 32 dB of its peak.
pub(crate) fn leading_silence(clip: &Clip) -> Duration {
    let audible = peak(clip) / 40;
    length(
        clip.0
            .iter()
            .take_while(|sample| sample.unsigned_abs() < audible)
            .count(),
        MIC_RATE,
    )
}

struct Sound {
    mono: Vec<f32>,
    rate: u32,
    channels: usize,
    bits: Option<u32>,
}

fn read_mono(bytes: Vec<u8>) -> Result<Sound, Error> {
    let source = MediaSourceStream::new(Box::new(std::io::Cursor::new(bytes)), Default::default());
    let mut format = symphonia::default::get_probe().probe(
        &Hint::new(),
        source,
        Default::default(),
        Default::default(),
    )?;
    let track = format.default_track(TrackType::Audio);
    let found = track.and_then(|track| Some((track.id, track.codec_params.as_ref()?.audio()?)));
    let (track_id, params) = found.ok_or(Error::Unsupported("no audio track"))?;
    let mut decoder =
        symphonia::default::get_codecs().make_audio_decoder(params, &Default::default())?;
    let mut sound = Sound {
        mono: Vec::new(),
        rate: MIC_RATE,
        channels: 1,
        bits: params.bits_per_sample,
    };
    let mut frames: Vec<f32> = Vec::new();
    loop {
        let packet = match format.next_packet() {
            Ok(Some(packet)) if packet.track_id != track_id => continue,
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(sound),
            // A pipe leaves the length open, and the end of the file is then the only end.
            Err(Error::IoError(_)) if !sound.mono.is_empty() => return Ok(sound),
            Err(error) => return Err(error),
        };
        let decoded = decoder.decode(&packet)?;
        (sound.rate, sound.channels) = (
            decoded.spec().rate(),
            decoded.spec().channels().count().max(1),
        );
        if !(4_000..=384_000).contains(&sound.rate) {
            return Err(Error::LimitError("its sample rate is outside 4 to 384 kHz"));
        }
        decoded.copy_to_vec_interleaved(&mut frames);
        let mix = |frame: &[f32]| {
            frame
                .iter()
                .filter(|x| x.is_finite())
                .map(|x| x.clamp(-1.0, 1.0))
                .sum::<f32>()
                / frame.len() as f32
        };
        sound.mono.extend(frames.chunks(sound.channels).map(mix));
        if length(sound.mono.len(), sound.rate) > LONGEST {
            return Err(Error::LimitError(
                "it is longer than the limit of 120 s; cut it",
            ));
        }
    }
}

fn u32_at(bytes: &[u8], at: usize, read: fn([u8; 4]) -> u32) -> Option<usize> {
    Some(read(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// Fills in the lengths that a program writing to a pipe could not know.
fn mend_wav(bytes: &mut [u8]) -> Result<(), String> {
    let mut at = 12;
    while let Some(size) = u32_at(bytes, at + 4, u32::from_le_bytes) {
        let rest = bytes.len() - at - 8;
        let channels = u32_at(bytes, at + 8, u32::from_le_bytes)
            .map(|format_and_channels| format_and_channels >> 16);
        if &bytes[at..at + 4] == b"fmt "
            && (channels > Some(18) || u32_at(bytes, at + 12, u32::from_le_bytes) == Some(0))
        {
            return Err(
                "its header is damaged: it gives no sample rate, or over 18 channels".into(),
            );
        }
        if &bytes[at..at + 4] == b"data" {
            if size == 0 || size > rest {
                bytes[at + 4..at + 8].copy_from_slice(&(rest as u32).to_le_bytes());
            }
            let whole = bytes.len() as u32 - 8;
            bytes[4..8].copy_from_slice(&whole.to_le_bytes());
            break;
        }
        at = at.saturating_add(8 + size + size % 2).min(bytes.len());
    }
    Ok(())
}

/// The samples that an AAC encoder put before the sound. The decoder does not drop them, and they
/// would make the clip up to 64 ms late.
fn mp4_priming(bytes: &[u8]) -> Option<usize> {
    fn child<'a>(mut boxes: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
        loop {
            let size = match u32_at(boxes, 0, u32::from_be_bytes)? {
                1 => u32_at(boxes, 12, u32::from_be_bytes)?,
                size => size,
            };
            let (this, rest) = boxes.split_at_checked(size).filter(|_| size >= 8)?;
            if &this[4..8] == name {
                return Some(&this[8..]);
            }
            boxes = rest;
        }
    }
    let movie = child(bytes, b"moov")?;
    let edits = || {
        let list = [b"trak", b"edts", b"elst"]
            .iter()
            .try_fold(movie, |boxes, name| child(boxes, *name))?;
        // The first edit's start, or in a version 1 list its lower half. -1 marks an empty edit.
        let start = u32_at(
            list,
            if *list.first()? == 1 { 20 } else { 12 },
            u32::from_be_bytes,
        )?;
        (start != u32::MAX as usize).then_some(start)
    };
    // Apple's encoders write it as the second hexadecimal field of a tag.
    let tag = || {
        let at = movie.windows(8).position(|name| name == b"iTunSMPB")?;
        let fields = String::from_utf8_lossy(movie.get(at + 24..at + 43)?);
        usize::from_str_radix(fields.split_whitespace().nth(1)?, 16).ok()
    };
    edits().filter(|start| *start > 0).or_else(tag)
}
