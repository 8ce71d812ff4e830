//! Places a call: waits for the agent's port, asks its webhook if it has one, and opens its socket.
//! Or it has a WebRTC call placed.
//!
//! Whatever host the agent names, only its port on loopback is ever dialled.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::header::HeaderMap;
use tokio::sync::mpsc;
use url::Url;

use super::room::{Caller, Rooms};
use super::twilio::{self, Account, OwnAccounts};
use super::twiml::TwimlError;
use super::unanswered::DialError;
use super::webhook::{NoStream, Webhook, signed};
use super::wire::{Carrier, Rates, Wire};
use super::{offer, rtc};
use crate::clock::Span;
use crate::gateway::ForARoom;
use crate::net::link::{Io, Socket};
use crate::net::network::Network;
use crate::net::{connect, listen};

const TRY_EVERY: Duration = Duration::from_millis(50);

/// How the agent is to be called.
#[derive(Clone)]
pub(crate) struct Calling {
    pub(crate) carrier: Carrier,
    pub(crate) path: Path,
    /// Its own. With none, it is given a free one.
    pub(crate) port: Option<u16>,
    pub(crate) rates: Rates,
    pub(crate) own_accounts: OwnAccounts,
    /// Who calls a worker.
    pub(crate) in_a_room: Caller,
    /// How long it may take over each step of answering.
    pub(crate) timeout: Span,
}

/// A path on the agent's server, or the whole URL under which the agent believes itself to be.
#[derive(Clone, Debug)]
pub(crate) struct Path(String);

impl Path {
    pub(crate) fn usual_for(carrier: Carrier) -> Self {
        Self(
            if carrier == Carrier::WebRtc {
                "/api/offer"
            } else {
                "/ws"
            }
            .into(),
        )
    }
}

impl FromStr for Path {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let path = Self(given.trim().to_owned());
        match path.url(1) {
            Some(url) if url.has_host() => Ok(path),
            _ => Err("write a path like /ws, or a URL like https://agent.example/incoming-call"),
        }
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Path {
    fn url(&self, port: u16) -> Option<Url> {
        let base = Url::parse(&format!("http://127.0.0.1:{port}")).ok()?;
        let url = base.join(&self.0).ok()?;
        matches!(url.scheme(), "http" | "https" | "ws" | "wss").then_some(url)
    }
}

pub(super) enum Answered {
    Socket(Box<(Socket, Wire)>),
    WebRtc(rtc::Call),
}

/// An agent's process, as a caller knows it.
#[derive(Clone)]
pub(crate) struct Number {
    calling: Calling,
    network: Network,
    pub(crate) port: u16,
    account: Account,
    /// How many have called it before, each from a number of their own.
    pub(crate) callers_before: usize,
    has_listened: Arc<AtomicBool>,
    /// Of a worker.
    rooms: Option<Arc<Rooms>>,
}

impl Number {
    pub(crate) fn new(calling: Calling, network: Network) -> io::Result<Self> {
        let port = match calling.port {
            Some(port) if network.is_its_own() || listen::is_free(port) => port,
            // We would be calling somebody else.
            Some(port) => {
                let why = format!("its port {port} is in use already. Stop what listens there");
                return Err(io::Error::new(io::ErrorKind::AddrInUse, why));
            }
            None => listen::free_port()?,
        };
        Ok(Self {
            rooms: (calling.carrier == Carrier::LiveKit).then(Rooms::open),
            calling,
            network,
            port,
            account: Account::make_up()?,
            callers_before: 0,
            has_listened: Arc::default(),
        })
    }

    /// What the agent must know, to be reached here.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let mut all = vec![("PORT".into(), self.port.to_string())];
        if self.calling.carrier == Carrier::Twilio {
            let account = self
                .account
                .variables(&self.calling.own_accounts)
                .into_iter();
            all.extend(account.map(|(name, value)| (name.into(), value)));
        }
        all
    }

    /// Where its requests to a LiveKit server are answered.
    pub(crate) fn rooms(&self) -> Option<mpsc::Sender<ForARoom>> {
        self.rooms.as_ref().map(|rooms| rooms.door.clone())
    }

    pub(super) fn has_listened(&self) -> bool {
        self.has_listened.load(Ordering::Relaxed) || self.has_registered()
    }

    /// From then on a call has limits of its own, since a worker that is busy is not at fault.
    pub(super) fn has_registered(&self) -> bool {
        self.rooms
            .as_ref()
            .is_some_and(|rooms| rooms.has_a_worker())
    }

    pub(super) fn no_answer(&self) -> DialError {
        if self.rooms.is_some() {
            DialError::NeverRegistered
        } else if self.has_listened() {
            DialError::NeverAnswered(self.port)
        } else {
            DialError::NeverListened(self.port)
        }
    }

    /// Goes on until the agent listens.
    pub(super) async fn dial(self) -> Result<Answered, DialError> {
        let url = self.calling.path.url(self.port).expect("it was parsed");
        let (calling, network) = (&self.calling, self.network.clone());
        match (&self.rooms, calling.carrier) {
            (Some(rooms), _) => {
                let caller = calling.in_a_room.with_number(&self.callers_number());
                rooms
                    .call(caller, network, calling.timeout)
                    .await
                    .map(Answered::WebRtc)
            }
            (_, Carrier::WebRtc) => offer::call(self.connect().await, url, network)
                .await
                .map(Answered::WebRtc),
            (_, Carrier::Twilio) => self.dial_twilio(&url).await,
            _ => {
                let socket = self
                    .open(&url, HeaderMap::new())
                    .await
                    .map_err(no_socket(&url))?;
                Ok(Answered::Socket((socket, Wire::pcm(calling.rates)).into()))
            }
        }
    }

    /// From the ranges that are kept for fiction.
    fn callers_number(&self) -> String {
        let area = if self.callers_before == 0 { 202 } else { 212 };
        format!("+1{area}55501{:02}", (42 + self.callers_before) % 100)
    }

    /// An agent that refuses our signature may have its own token back, from its `.env`.
    async fn dial_twilio(&self, url: &Url) -> Result<Answered, DialError> {
        let mut outcome = Err(self.no_answer());
        for account in self.calling.own_accounts.after(&self.account) {
            outcome = self.dial_as(&account, url).await;
            if !outcome.as_ref().is_err_and(DialError::may_be_the_signature) {
                break;
            }
        }
        outcome
    }

    /// The path is the webhook if it answers with TwiML, and otherwise the socket.
    async fn dial_as(&self, account: &Account, url: &Url) -> Result<Answered, DialError> {
        let mut stream = twilio::Stream::new(account)?;
        let path = url.path().to_owned();
        let webhook = Webhook {
            account,
            form: stream.form(&self.callers_number()),
            connect: || self.connect(),
        };
        let socket = match webhook.stream(&with_scheme(url, "http", "https")).await {
            Ok(named) => {
                stream.parameters = named.parameters;
                let opened = self.open_signed(account, &named.url, &named.written).await;
                let path = named.url.path().to_owned();
                opened.map_err(|error| DialError::StreamUpgrade { path, error })?
            }
            Err(NoStream::Twiml(error)) if error != TwimlError::NotTwiml => {
                return Err(DialError::Twiml { path, error });
            }
            Err(NoStream::Status(status @ 500)) => return Err(DialError::Webhook { path, status }),
            Err(why) => {
                let as_socket = with_scheme(url, "ws", "wss");
                let opened = self.open_signed(account, url, as_socket.as_str()).await;
                opened.map_err(|error| why.or_else(error, url))?
            }
        };
        Ok(Answered::Socket((socket, Wire::Twilio(stream)).into()))
    }

    /// Twilio signs some sockets' URLs with a slash at the end, so agents check for either.
    async fn open_signed(
        &self,
        account: &Account,
        url: &Url,
        public: &str,
    ) -> Result<Socket, connect::Error> {
        let sign = |public: &str| signed(&account.sign(public, &[]));
        match self.open(url, sign(public)).await {
            Err(connect::Error::Refused {
                status: 401 | 403, ..
            }) => self.open(url, sign(&format!("{public}/"))).await,
            opened => opened,
        }
    }

    async fn open(&self, url: &Url, headers: HeaderMap) -> Result<Socket, connect::Error> {
        connect::upgrade(
            self.connect().await,
            &with_scheme(url, "ws", "wss"),
            headers,
        )
        .await
    }

    /// A server on `localhost` may listen on either address.
    async fn connect(&self) -> Box<dyn Io> {
        let addresses = [
            SocketAddr::from((Ipv4Addr::LOCALHOST, self.port)),
            SocketAddr::from((Ipv6Addr::LOCALHOST, self.port)),
        ];
        loop {
            for address in addresses {
                if let Ok(tcp) = self.network.connect(address).await {
                    self.has_listened.store(true, Ordering::Relaxed);
                    return Box::new(tcp);
                }
            }
            tokio::time::sleep(TRY_EVERY).await;
        }
    }
}

impl DialError {
    fn may_be_the_signature(&self) -> bool {
        match self {
            Self::Upgrade { error, .. } | Self::StreamUpgrade { error, .. } => {
                matches!(
                    error,
                    connect::Error::Refused {
                        status: 401 | 403,
                        ..
                    }
                )
            }
            other => matches!(other, Self::Signature { .. }),
        }
    }
}

impl NoStream {
    /// The likelier cause, now that the path has proved to be no socket either.
    fn or_else(self, upgrade: connect::Error, url: &Url) -> DialError {
        let path = url.path().to_owned();
        match self {
            Self::Status(status @ (401 | 403)) => DialError::Signature {
                url: with_scheme(url, "http", "https"),
                status,
            },
            Self::Status(status @ 422) => DialError::Webhook { path, status },
            Self::Twiml(error) => DialError::Twiml { path, error },
            Self::Silent | Self::Status(_) => no_socket(url)(upgrade),
        }
    }
}

fn no_socket(url: &Url) -> impl FnOnce(connect::Error) -> DialError {
    let path = url.path().to_owned();
    |error| DialError::Upgrade { path, error }
}

fn with_scheme(url: &Url, plain: &str, secure: &str) -> Url {
    let is_secure = matches!(url.scheme(), "https" | "wss");
    let mut changed = url.clone();
    // It fails only between kinds of scheme that no `Path` has.
    let _ = changed.set_scheme(if is_secure { secure } else { plain });
    changed
}
