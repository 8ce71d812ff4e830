//! Reads a webhook's TwiML for the stream that it connects the call to.

use hyper::Method;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Map, Value};
use url::Url;

#[derive(Debug, PartialEq)]
pub(super) struct Stream {
    /// As it is written, since that is what gets signed.
    pub(super) written: String,
    pub(super) url: Url,
    pub(super) parameters: Map<String, Value>,
}

/// What a webhook has the call do.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Connect(Stream),
    /// Ask this URL, which may be relative.
    Redirect(Method, String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum TwimlError {
    #[error("it is no XML with a <Response>")]
    NotTwiml,
    #[error("its XML is malformed ({0})")]
    Malformed(String),
    #[error("it has no <Connect><Stream>")]
    NoStream,
    #[error("its <Stream> is not inside <Connect>, so no audio could come back")]
    OneWay,
    #[error("the `url` of its <Stream> is no wss:// URL with a host")]
    BadUrl,
    #[error("the `url` of its <Stream> begins with ws://, and Twilio takes only wss://")]
    NotSecure,
    #[error("the `url` of its <Stream> has a query, which Twilio does not take. Use <Parameter>")]
    HasQuery,
    #[error("its <Redirect> leads nowhere, or round in a circle")]
    BadRedirect,
}

impl From<quick_xml::Error> for TwimlError {
    fn from(error: quick_xml::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

pub(super) fn read(body: &str) -> Result<Next, TwimlError> {
    if !body.contains("<Response") {
        return Err(TwimlError::NotTwiml);
    }
    let mut reader = Reader::from_str(body);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<String> = Vec::new();
    let mut stream: Result<Stream, _> = Err(TwimlError::NoStream);
    loop {
        let tag = match reader.read_event()? {
            Event::Start(tag) => tag,
            Event::End(_) => {
                open.pop();
                continue;
            }
            Event::Eof if open.is_empty() => return stream.map(Next::Connect),
            Event::Eof => return Err(TwimlError::Malformed("a tag is never closed".into())),
            _ => continue,
        };
        open.push(String::from_utf8_lossy(tag.name().as_ref()).into_owned());
        match (open.join("/").as_str(), &mut stream) {
            ("Response/Connect/Stream", Err(_)) => stream = Ok(Stream::of(&tag)?),
            ("Response/Connect/Stream/Parameter", Ok(stream)) => {
                let (name, value) = (attribute(&tag, "name")?, attribute(&tag, "value")?);
                stream.parameters.insert(name, value.into());
            }
            ("Response/Redirect", Err(_)) => {
                let by_get = attribute(&tag, "method")?.eq_ignore_ascii_case("get");
                let method = if by_get { Method::GET } else { Method::POST };
                let written = String::from_utf8_lossy(&reader.read_text(tag.name())?).into_owned();
                let url = unescape(written.trim()).map_err(|_| TwimlError::BadRedirect)?;
                return Ok(Next::Redirect(method, url.into_owned()));
            }
            ("Response/Start/Stream" | "Response/Stream", Err(why)) => *why = TwimlError::OneWay,
            _ => {}
        }
    }
}

impl Stream {
    fn of(tag: &BytesStart) -> Result<Self, TwimlError> {
        let written = attribute(tag, "url")?.trim().to_owned();
        let url = Url::parse(&written).map_err(|_| TwimlError::BadUrl)?;
        match url.scheme() {
            "wss" if url.query().is_some() => return Err(TwimlError::HasQuery),
            "wss" => {}
            "ws" => return Err(TwimlError::NotSecure),
            _ => return Err(TwimlError::BadUrl),
        }
        Ok(Self {
            written,
            url,
            parameters: Map::new(),
        })
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Result<String, quick_xml::Error> {
    match tag.try_get_attribute(name)? {
        Some(found) => Ok(found
            .normalized_value(XmlVersion::Implicit1_0)?
            .into_owned()),
        None => Ok(String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_found_behind_other_verbs_with_its_parameters() {
        let twiml = r#"<?xml version="1.0"?><Response><Say>Hi</Say><Connect>
            <Stream url='wss://a.test/a&amp;b'><Parameter name="n" value="R&amp;D"/></Stream>
            </Connect></Response>"#;
        let Ok(Next::Connect(stream)) = read(twiml) else {
            panic!()
        };
        assert_eq!(stream.written, "wss://a.test/a&b");
        assert_eq!(stream.parameters["n"], "R&D");
    }

    #[test]
    fn each_mistake_is_named() {
        for (twiml, error) in [
            ("ok", TwimlError::NotTwiml),
            ("<Response><Say>Hi</Say></Response>", TwimlError::NoStream),
            (
                "<Response><Start><Stream url='wss://a/b'/></Start></Response>",
                TwimlError::OneWay,
            ),
            (
                "<Response><Connect><Stream url='/ws'/></Connect></Response>",
                TwimlError::BadUrl,
            ),
            (
                "<Response><Connect><Stream url='ws://a/b'/></Connect></Response>",
                TwimlError::NotSecure,
            ),
            (
                "<Response><Connect><Stream url='wss://a/b?c=1'/></Connect></Response>",
                TwimlError::HasQuery,
            ),
        ] {
            assert_eq!(read(twiml), Err(error), "{twiml}");
        }
        let unclosed = read("<Response><Connect></Response>");
        assert!(matches!(unclosed, Err(TwimlError::Malformed(_))));
    }
}
