//! Asks an agent's webhook what to do with a call, as Twilio does.

use hyper::Method;
use hyper::header::{HeaderMap, HeaderValue};
use url::{Url, form_urlencoded};

use super::twilio::{Account, SIGNATURE};
use super::twiml::{self, Next, TwimlError};
use crate::net::link::Io;
use crate::net::post;

const MOST_REDIRECTS: usize = 10;

/// Why the path named no stream.
pub(super) enum NoStream {
    Silent,
    Status(u16),
    Twiml(TwimlError),
}

pub(super) struct Webhook<'a, Connect> {
    pub(super) account: &'a Account,
    pub(super) form: Vec<(&'static str, String)>,
    pub(super) connect: Connect,
}

impl<Connect: Fn() -> F, F: Future<Output = Box<dyn Io>>> Webhook<'_, Connect> {
    pub(super) async fn stream(&self, url: &Url) -> Result<twiml::Stream, NoStream> {
        let plainly = self.follow(url).await;
        // An agent may take its socket's scheme from the request's, which in production is https.
        let mut secure = url.clone();
        match plainly {
            Err(NoStream::Twiml(TwimlError::NotSecure)) if secure.set_scheme("https").is_ok() => {
                self.follow(&secure).await.or(plainly)
            }
            _ => plainly,
        }
    }

    async fn follow(&self, url: &Url) -> Result<twiml::Stream, NoStream> {
        // Twilio is told the method in its console, and we are not.
        let mut next = match self.ask(Method::POST, url).await {
            Err(refusal @ NoStream::Status(404 | 405 | 501)) => {
                match self.ask(Method::GET, url).await {
                    Err(
                        NoStream::Silent
                        | NoStream::Status(400 | 404..)
                        | NoStream::Twiml(TwimlError::NotTwiml),
                    ) => {
                        return Err(refusal);
                    }
                    by_get => by_get?,
                }
            }
            by_post => by_post?,
        };
        let mut url = url.clone();
        for _ in 0..MOST_REDIRECTS {
            let (method, target) = match next {
                Next::Connect(stream) => return Ok(stream),
                Next::Redirect(method, target) => (method, target),
            };
            let Ok(target) = url.join(&target) else { break };
            url = target;
            next = match self.ask(method, &url).await {
                Err(NoStream::Status(404 | 405)) => break,
                answer => answer?,
            };
        }
        Err(NoStream::Twiml(TwimlError::BadRedirect))
    }

    async fn ask(&self, method: Method, url: &Url) -> Result<Next, NoStream> {
        let mut url = url.clone();
        let mut form = &self.form[..];
        if method == Method::GET {
            url.query_pairs_mut()
                .extend_pairs(std::mem::take(&mut form));
        }
        let mut headers = signed(&self.account.sign(url.as_str(), form));
        if url.scheme() == "https" {
            headers.insert("x-forwarded-proto", HeaderValue::from_static("https"));
        }
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        let reply = post::form_over((self.connect)().await, method, &url, headers, body).await;
        match reply.map_err(|_| NoStream::Silent)? {
            post::Reply {
                status: 200..300,
                body,
            } => twiml::read(&String::from_utf8_lossy(&body)).map_err(NoStream::Twiml),
            reply => Err(NoStream::Status(reply.status)),
        }
    }
}

pub(super) fn signed(signature: &str) -> HeaderMap {
    let value = HeaderValue::from_str(signature).expect("base64 is fit for a header");
    HeaderMap::from_iter([(SIGNATURE.parse().expect("it is a header's name"), value)])
}
