//! What the decoders get wrong about WAV and MP4 headers.

use super::DecodeError;

/// A WAV chunk and an MP4 box both begin with four bytes of name and four of size.
const HEADER: usize = 8;
const MOST_CHANNELS: usize = 18;

fn little_endian(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn big_endian(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// Fills in the lengths that a program writing to a pipe could not know.
pub(super) fn mend_wav(bytes: &mut [u8]) -> Result<(), DecodeError> {
    // The first chunk follows `RIFF`, the file's size and `WAVE`.
    let mut at = 12;
    while let Some(size) = little_endian(bytes, at + 4) {
        match &bytes[at..at + 4] {
            b"fmt " => check_wav_format(&bytes[at + HEADER..])?,
            b"data" => {
                let rest = bytes.len() - at - HEADER;
                if size == 0 || size > rest {
                    set_chunk_size(bytes, at, rest);
                }
                set_chunk_size(bytes, 0, bytes.len() - HEADER);
                break;
            }
            _ => {}
        }
        let padded = size + size % 2;
        at = at.saturating_add(HEADER + padded).min(bytes.len());
    }
    Ok(())
}

fn set_chunk_size(bytes: &mut [u8], chunk: usize, size: usize) {
    bytes[chunk + 4..chunk + HEADER].copy_from_slice(&(size as u32).to_le_bytes());
}

fn check_wav_format(format: &[u8]) -> Result<(), DecodeError> {
    let channels = little_endian(format, 0).map(|codec_and_channels| codec_and_channels >> 16);
    let rate = little_endian(format, 4);
    if channels > Some(MOST_CHANNELS) || rate == Some(0) {
        return Err(DecodeError::DamagedHeader);
    }
    Ok(())
}

/// The samples that an AAC encoder put before the sound. The decoder does not drop them, and they
/// would make the clip up to 64 ms late.
pub(super) fn mp4_priming(bytes: &[u8]) -> Option<usize> {
    let movie = mp4_box(bytes, b"moov")?;
    priming_in_edit_list(movie).or_else(|| priming_in_apple_tag(movie))
}

/// The contents of the first of `boxes` that has this name.
fn mp4_box<'a>(mut boxes: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    loop {
        let size = match big_endian(boxes, 0)? {
            // A 64-bit size follows the name. Its lower half will do.
            1 => big_endian(boxes, 12)?,
            size => size,
        };
        if size < HEADER {
            return None;
        }
        let (first, rest) = boxes.split_at_checked(size)?;
        if &first[4..HEADER] == name {
            return Some(&first[HEADER..]);
        }
        boxes = rest;
    }
}

/// Where the first edit starts.
fn priming_in_edit_list(movie: &[u8]) -> Option<usize> {
    const EMPTY_EDIT: usize = u32::MAX as usize;
    let track = mp4_box(movie, b"trak")?;
    let edits = mp4_box(track, b"edts")?;
    let list = mp4_box(edits, b"elst")?;
    // A version 1 list has 64-bit times, of which we read the lower half.
    let version = *list.first()?;
    let offset = if version == 1 { 20 } else { 12 };
    match big_endian(list, offset)? {
        0 | EMPTY_EDIT => None,
        start => Some(start),
    }
}

/// Apple's encoders write it as the second hexadecimal field of a tag.
fn priming_in_apple_tag(movie: &[u8]) -> Option<usize> {
    let at = movie.windows(8).position(|name| name == b"iTunSMPB")?;
    let fields = String::from_utf8_lossy(movie.get(at + 24..at + 43)?);
    usize::from_str_radix(fields.split_whitespace().nth(1)?, 16).ok()
}
