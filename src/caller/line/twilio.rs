//! Twilio's side of a call: a made-up account, its signatures, and the messages of a media stream.

use std::collections::HashMap;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use serde_json::{Map, Value, json};

use super::down::{Down, WireError, headerless};
use crate::audio;
use crate::audio::g711::{self, Law};
use crate::audio::resample::FromMic;
use crate::net::link::Frame;

pub(super) const SIGNATURE: &str = "x-twilio-signature";
/// From a range that is kept for fiction.
pub(super) const TO: &str = "+12025550187";

const SID: &str = "TWILIO_ACCOUNT_SID";
const TOKEN: &str = "TWILIO_AUTH_TOKEN";
const KEYS: [&str; 2] = ["TWILIO_API_KEY", "TWILIO_API_KEY_SID"];
const KEY_SECRETS: [&str; 2] = ["TWILIO_API_SECRET", "TWILIO_API_KEY_SECRET"];

/// What an agent has of Twilio's by itself.
#[derive(Clone, Default)]
pub(crate) struct OwnAccounts {
    /// It checks signatures by one of these, if it loads its `.env` over our variables.
    accounts: Vec<Account>,
    has_an_api_key: bool,
}

impl OwnAccounts {
    /// Each of `places` is a set of variables.
    pub(crate) fn among(places: &[HashMap<String, String>]) -> Self {
        let mut own = Self::default();
        for place in places {
            let get = |name| place.get(name).filter(|value| !value.is_empty()).cloned();
            own.has_an_api_key |= KEYS.into_iter().any(|name| get(name).is_some());
            let sid = get(SID).unwrap_or_default();
            own.accounts
                .extend(get(TOKEN).map(|token| Account { sid, token }));
        }
        own
    }

    /// Those to call it from, in turn.
    pub(super) fn after(&self, ours: &Account) -> Vec<Account> {
        let whole = |own: &Account| match own.sid.as_str() {
            "" => Account {
                token: own.token.clone(),
                ..ours.clone()
            },
            _ => own.clone(),
        };
        [ours.clone()]
            .into_iter()
            .chain(self.accounts.iter().map(whole))
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct Account {
    sid: String,
    token: String,
}

impl Account {
    /// Credentials that no real account has.
    pub(crate) fn make_up() -> io::Result<Self> {
        Ok(Self {
            sid: sid("AC")?,
            token: sid("")?,
        })
    }

    /// These take the place of the agent's `own`. Some agents refuse to have both a token and a key.
    pub(crate) fn variables(&self, own: &OwnAccounts) -> Vec<(&'static str, String)> {
        let mut variables = vec![(SID, self.sid.clone())];
        if own.has_an_api_key {
            variables.extend(KEYS.map(|name| (name, self.sid.replacen("AC", "SK", 1))));
            variables.extend(KEY_SECRETS.map(|name| (name, self.token.clone())));
        }
        if !own.has_an_api_key || !own.accounts.is_empty() {
            variables.push((TOKEN, self.token.clone()));
        }
        variables
    }

    /// Over the public URL, and then each name and value of the form, sorted by name.
    pub(super) fn sign(&self, url: &str, form: &[(&str, String)]) -> String {
        let mut sorted = form.to_vec();
        sorted.sort();
        let mut signed = url.to_owned();
        for (name, value) in sorted {
            signed.extend([name, &value]);
        }
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, self.token.as_bytes());
        STANDARD.encode(hmac::sign(&key, signed.as_bytes()))
    }
}

fn sid(prefix: &str) -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("{prefix}{:032x}", u128::from_le_bytes(bytes)))
}

/// One call's media stream.
pub(super) struct Stream {
    account_sid: String,
    pub(super) call_sid: String,
    sid: String,
    /// From the TwiML.
    pub(super) parameters: Map<String, Value>,
    microphone: FromMic,
    messages: u64,
    chunks: u64,
    samples: usize,
    /// The start of the agent's audio, by which its law is told.
    first_sound: Vec<u8>,
}

impl Stream {
    pub(super) fn new(account: &Account) -> io::Result<Self> {
        Ok(Self {
            account_sid: account.sid.clone(),
            call_sid: sid("CA")?,
            sid: sid("MZ")?,
            parameters: Map::new(),
            microphone: FromMic::to(g711::RATE),
            messages: 0,
            chunks: 0,
            samples: 0,
            first_sound: Vec::new(),
        })
    }

    /// What the webhook is told.
    pub(super) fn form(&self, from: &str) -> Vec<(&'static str, String)> {
        let fields = [
            ("AccountSid", self.account_sid.as_str()),
            ("ApiVersion", "2010-04-01"),
            ("CallSid", &self.call_sid),
            ("CallStatus", "ringing"),
            ("Called", TO),
            ("Caller", from),
            ("Direction", "inbound"),
            ("From", from),
            ("To", TO),
        ];
        fields.map(|(name, value)| (name, value.to_owned())).into()
    }

    pub(super) fn greeting(&mut self) -> Vec<Frame> {
        let connected = json!({"event": "connected", "protocol": "Call", "version": "1.0.0"});
        let start = json!({
            "streamSid": self.sid,
            "accountSid": self.account_sid,
            "callSid": self.call_sid,
            "tracks": ["inbound"],
            "customParameters": self.parameters,
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": g711::RATE, "channels": 1},
        });
        vec![
            Frame::text(connected.to_string()),
            self.message("start", start),
        ]
    }

    pub(super) fn media(&mut self, samples: &[i16]) -> Frame {
        let samples = self.microphone.convert(samples);
        let timestamp = audio::length(self.samples, g711::RATE).as_millis();
        self.samples += samples.len();
        self.chunks += 1;
        let (chunk, payload) = (self.chunks, STANDARD.encode(Law::Mu.encode(&samples)));
        // Fifty of these go out each second, so no value is built for them.
        let media = format!(
            r#"{{"track":"inbound","chunk":"{chunk}","timestamp":"{timestamp}","payload":"{payload}"}}"#
        );
        self.message("media", media)
    }

    pub(super) fn mark(&mut self, name: &str) -> Frame {
        self.message("mark", json!({"name": name}))
    }

    pub(super) fn stop(&mut self) -> Frame {
        let stop = json!({"accountSid": self.account_sid, "callSid": self.call_sid});
        self.message("stop", stop)
    }

    fn message(&mut self, event: &str, json: impl std::fmt::Display) -> Frame {
        self.messages += 1;
        let (number, sid) = (self.messages, &self.sid);
        Frame::text(format!(
            r#"{{"event":"{event}","sequenceNumber":"{number}","{event}":{json},"streamSid":"{sid}"}}"#
        ))
    }

    pub(super) fn read(&mut self, frame: &Frame) -> Result<Down, WireError> {
        let message: Value = match serde_json::from_slice(frame.bytes()) {
            Ok(message) if frame.is_text() => message,
            _ => return Err(WireError::NotJson),
        };
        let event = message["event"].as_str().unwrap_or_default();
        let down = match event {
            "media" => {
                let payload = message["media"]["payload"].as_str();
                let bytes = payload.and_then(|payload| STANDARD.decode(payload).ok());
                let bytes = bytes.ok_or(WireError::NotBase64)?;
                self.check_law(headerless(&bytes)?)?;
                Down::Audio(Law::Mu.decode(&bytes), g711::RATE)
            }
            "mark" => Down::Mark(message["mark"]["name"].as_str().unwrap_or_default().into()),
            "clear" => Down::Clear,
            _ => return Ok(Down::Other),
        };
        match &message["streamSid"] {
            sid if *sid == self.sid => Ok(down),
            // It may have begun to speak before it read `start`.
            Value::Null if self.chunks < EARLY_CHUNKS => Ok(Down::Other),
            _ => Err(WireError::WrongStream(event.into())),
        }
    }

    /// A-law is near enough to µ-law that the model's speech would be found in it.
    fn check_law(&mut self, bytes: &[u8]) -> Result<(), WireError> {
        const A_SECOND: usize = g711::RATE as usize;
        let is_silence = bytes.iter().all(|byte| *byte == bytes[0]);
        if is_silence || self.first_sound.len() >= A_SECOND {
            return Ok(());
        }
        self.first_sound.extend(bytes.iter().take(A_SECOND));
        if self.first_sound.len() >= A_SECOND && g711::is_a_law(&self.first_sound) {
            return Err(WireError::ALaw);
        }
        Ok(())
    }
}

/// Those of a call's first second.
const EARLY_CHUNKS: u64 = 50;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_twilios_own_library() {
        let account = Account {
            sid: String::new(),
            token: "t".into(),
        };
        let form = [("To", "+2".to_owned()), ("From", "+1".to_owned())];
        let signature = account.sign("https://a.test/v", &form);
        assert_eq!(signature, "Os9oNdvvOT4hQ9MTIY7cINrLiF4=");
    }
}
