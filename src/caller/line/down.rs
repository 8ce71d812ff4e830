//! What comes down a line from the agent, and what can be wrong with it.

/// What a frame from the agent says.
pub(super) enum Down {
    Audio(Vec<i16>, u32),
    Mark(String),
    Clear,
    Other,
}

/// Each reads on from "the app".
#[derive(Debug, thiserror::Error)]
pub(crate) enum WireError {
    #[error("sent a frame that is no JSON text, as Twilio needs. For plain PCM, use --call pcm")]
    NotJson,
    #[error("sent `{0}` without the `streamSid` of the start message, so Twilio would drop it")]
    WrongStream(String),
    #[error("sent a `media` whose `payload` is not base64")]
    NotBase64,
    #[error("sent audio with a WAV header. Send the samples alone")]
    WavHeader,
    #[error("sent A-law audio. Twilio takes µ-law")]
    ALaw,
    #[error("sent an odd number of bytes, so its audio is not 16-bit PCM")]
    OddLength,
    #[error("speaks Twilio's messages; use --call twilio")]
    SpeaksTwilio,
    #[error("broke its WebRTC connection: {0}")]
    WebRtc(String),
}

pub(super) fn headerless(bytes: &[u8]) -> Result<&[u8], WireError> {
    if bytes.starts_with(b"RIFF") {
        return Err(WireError::WavHeader);
    }
    Ok(bytes)
}
