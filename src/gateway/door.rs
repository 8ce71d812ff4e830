//! Takes each of an agent's connections, and decides where it goes.
//!
//! | It dials | It gets |
//! |---|---|
//! | A model that we serve | That, whatever else is allowed |
//! | A LiveKit server | Rooms of our own |
//! | What is allowed | That service. HTTP is watched on the way |
//! | A recogniser, a chat model or a voice that we serve | That |
//! | A model or speech service that we do not speak | A refusal |
//! | Any other host, over HTTP or HTTPS | A stand-in answer |
//! | Anything else | A refusal |

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{future, io};

use axum::body::Body;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, header};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::arrival::{Arrival, ForARoom};
use super::policy::Policy;
use crate::backend::relay::{Relay, Relayed, StandIn};
use crate::net::address::Address;
use crate::net::dialler::{Dialler, ProcessId};
use crate::net::inbound::{self, Opening, is_an_upgrade};
use crate::net::link::Io;
use crate::net::{self, connect, listen};
use crate::provider::accept::{self, Keys};
use crate::provider::livekit::{self, Purpose};
use crate::provider::{self, Denial, Service, cascade};
use crate::timeline::dialled::{Dialled, Got};

/// A client that has been silent for so long may be waiting for its server's greeting.
const GREETING_DUE: Duration = Duration::from_millis(50);
const GIVE_UP_ON_SILENCE: Duration = Duration::from_secs(2);
const CONNECTION: &str = "a connection to";

pub(super) struct Door {
    pub(super) policy: Arc<Policy>,
    pub(super) token: String,
    /// The one on which the agent waits for our call.
    pub(super) agents_port: Option<u16>,
    pub(super) rooms: Option<mpsc::Sender<ForARoom>>,
    /// The process that has registered with them.
    pub(super) worker: OnceLock<ProcessId>,
    pub(super) stand_in: Arc<StandIn>,
    pub(super) arrivals: mpsc::Sender<Arrival>,
    pub(super) session: mpsc::Sender<Relayed>,
}

impl Door {
    /// `dialled` gives none for the port that the agent was told of.
    pub(super) async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        dialled: impl Fn(&TcpStream) -> Option<Address>,
    ) {
        listen::serve_each(listener, |tcp| {
            let (door, to) = (self.clone(), dialled(&tcp));
            // A connection that breaks is the agent's affair.
            async move { drop(door.take(tcp, to).await) }
        })
        .await;
    }

    async fn take(&self, mut tcp: TcpStream, mut to: Option<Address>) -> io::Result<()> {
        let dialler = Dialler::of(&tcp);
        loop {
            let opening = tokio::select! {
                opening = Opening::of(&tcp) => opening?,
                greeting = self.greeting_from(to.as_ref()) => {
                    return self.pass_on_or_refuse(tcp, to, greeting.transpose()?).await;
                }
            };
            let real = to.as_ref().and_then(|to| self.policy.real(to));
            return match opening {
                Opening::Connect => {
                    to = Some(self.open_tunnel(&mut tcp).await?);
                    continue;
                }
                Opening::Http => self.serve_http(Box::new(tcp), dialler, to, false).await,
                Opening::Tls {
                    server_name,
                    offers_http,
                } if can_be_watched(real.as_ref(), offers_http).await => {
                    self.serve_https(tcp, dialler, to, server_name).await
                }
                Opening::Tls { .. } | Opening::Other => self.pass_on_or_refuse(tcp, to, None).await,
            };
        }
    }

    /// Ends once a silent client is surely waiting for its server: with that server, if it is allowed.
    async fn greeting_from(&self, to: Option<&Address>) -> Option<io::Result<TcpStream>> {
        let Some(to) = to.filter(|to| !to.is_on_the_web()) else {
            return future::pending().await;
        };
        let Some(real) = self.policy.real(to) else {
            tokio::time::sleep(GIVE_UP_ON_SILENCE).await;
            return None;
        };
        tokio::time::sleep(GREETING_DUE).await;
        let greeted = async {
            let server = net::tcp_to(&real).await?;
            server.peek(&mut [0]).await.map(|_| server)
        };
        Some(greeted.await)
    }

    async fn open_tunnel(&self, tcp: &mut TcpStream) -> io::Result<Address> {
        let is_open = |to: &Address| self.policy.is_sandboxed || provider::is_a_fixed_host(to);
        let opened = inbound::open_tunnel(tcp, is_open).await?;
        if opened.is_none() {
            self.turned_away(Denial::Host.into()).await;
        }
        opened.ok_or(io::ErrorKind::PermissionDenied.into())
    }

    /// For what is not HTTP, and so cannot be watched or stood in for.
    async fn pass_on_or_refuse(
        &self,
        mut tcp: TcpStream,
        to: Option<Address>,
        server: Option<TcpStream>,
    ) -> io::Result<()> {
        let Some(to) = to else { return Ok(()) };
        let Some(real) = self.policy.real(&to) else {
            self.tell(&to, Got::Refused, CONNECTION).await;
            return Ok(());
        };
        self.tell(&to, Got::Allowed, "").await;
        let mut server = match server {
            Some(server) => server,
            None => net::tcp_to(&real).await?,
        };
        tokio::io::copy_bidirectional(&mut tcp, &mut server)
            .await
            .map(drop)
    }

    async fn serve_https(
        &self,
        tcp: TcpStream,
        dialler: Option<Dialler>,
        to: Option<Address>,
        server_name: Option<String>,
    ) -> io::Result<()> {
        let name = server_name.or(to.as_ref().map(|to| to.host.clone()));
        match (self.policy.authority.accept(tcp, name.as_deref()).await, to) {
            (Ok(stream), to) => return self.serve_http(stream, dialler, to, true).await,
            (Err(_), Some(to)) => self.tell(&to, Got::Distrusted, "").await,
            (Err(error), None) => self.turned_away(accept::Error::Tls(error)).await,
        }
        Ok(())
    }

    async fn serve_http(
        &self,
        stream: Box<dyn Io>,
        dialler: Option<Dialler>,
        to: Option<Address>,
        is_secure: bool,
    ) -> io::Result<()> {
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(dialler);
            let host = host_of(&request, to.as_ref()).map(|host| host.or_usual_port(is_secure));
            async move { Ok::<_, Infallible>(self.answer(request, host, is_secure).await) }
        });
        let served = listen::serve_one(stream, service).await;
        if let (Err(error), Some(to)) = (served, &to)
            && error.is_parse()
        {
            self.tell(to, Got::Refused, "a connection that is not HTTP/1.1 to")
                .await;
        }
        Ok(())
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        host: Option<Address>,
        is_secure: bool,
    ) -> Response<Body> {
        let name = host.as_ref().map_or("", |it| &it.host);
        let service = provider::service_of(name, &request);
        if let Some(Service::Room(purpose)) = service {
            let host = host.unwrap_or_else(|| Address::new("LIVEKIT_URL", None));
            return self.pass_to_rooms(purpose, request, &host).await;
        }
        let real = host.as_ref().and_then(|host| self.policy.real(host));
        if real.is_none() && service == Some(Service::WarmUp) {
            return StatusCode::NOT_FOUND.into_response();
        }
        if let Some(vendor) = cascade::vendor_of(name, &request).filter(|_| real.is_none()) {
            let host = host.map_or("OPENAI_BASE_URL".into(), |host| host.short());
            let (port, response) = cascade::serve(vendor, request, host);
            let _ = self.arrivals.send(Arrival::Part(port)).await;
            return response.await;
        }
        let is_for_the_model = match &service {
            Some(service) => *service == Service::Live,
            None => host.is_none() || !self.policy.is_sandboxed,
        };
        if is_for_the_model {
            return self.admit(request, host).await;
        }
        let host = host.unwrap_or_else(|| Address::new("OPENAI_BASE_URL", None));
        // A proxy is given the whole URL, and a server only its path.
        if let Some(path) = request.uri().path_and_query() {
            *request.uri_mut() = path.clone().into();
        }
        let session = self.session.clone();
        match (real.and_then(|real| url_of(&real, is_secure)), service) {
            (Some(url), _) => {
                self.tell(&host, Got::Allowed, "").await;
                Relay::to_real(host, url, session).answer(request).await
            }
            (None, Some(Service::Unspoken(what))) => self.refuse(&host, Got::Unspoken, what).await,
            _ if !self.policy.has_a_stand_in(&host) => {
                self.refuse(&host, Got::Refused, CONNECTION).await
            }
            _ if is_an_upgrade(&request) => {
                self.refuse(&host, Got::Refused, "a WebSocket to").await
            }
            _ => {
                Relay::to_stand_in(host, self.stand_in.clone(), session)
                    .answer(request)
                    .await
            }
        }
    }

    async fn admit(&self, request: Request<Incoming>, host: Option<Address>) -> Response<Body> {
        if let Some(host) = &host {
            self.tell(host, Got::Model, "").await;
        }
        // With no sandbox, any program of this machine can come here, and spend the run's key.
        let keys = if self.policy.is_sandboxed {
            Keys::AnyAnd(&self.token)
        } else {
            Keys::Only(&self.token)
        };
        let job = self.job_behind(dialler_of(&request)).await;
        let (response, outcome) = accept::answer(request, keys).await;
        let arrivals = self.arrivals.clone();
        tokio::spawn(async move {
            let arrival = match outcome.await {
                Ok(caller) => Arrival::Caller(caller, job),
                Err(why) => Arrival::TurnedAway(Arc::new(why)),
            };
            arrivals.send(arrival).await.ok()
        });
        response
    }

    /// A worker runs each job in a process of its own, unless it is told to use threads.
    async fn job_behind(&self, dialler: Option<Dialler>) -> Option<ProcessId> {
        let worker = self.worker.get()?;
        dialler?.process().await.filter(|own| own != worker)
    }

    async fn pass_to_rooms(
        &self,
        purpose: Purpose,
        request: Request<Incoming>,
        host: &Address,
    ) -> Response<Body> {
        let rooms = match (purpose, &self.rooms) {
            (Purpose::EndOfTurn, _) => {
                return listen::json(StatusCode::OK, &livekit::end_of_turn());
            }
            (Purpose::Optional, _) => return StatusCode::NOT_FOUND.into_response(),
            (_, Some(rooms)) => rooms,
            (Purpose::Register, None) => return self.refuse(host, Got::NoRoom, "").await,
            (_, None) => {
                let what = "a room that was given to no worker";
                return self.refuse(host, Got::Unspoken, what).await;
            }
        };
        if purpose == Purpose::Register {
            if let Some(dialler) = dialler_of(&request)
                && let Some(process) = dialler.process().await
            {
                self.worker.get_or_init(|| process);
            }
            let livekit = Address::new("livekit", None);
            self.tell(&livekit, Got::Room, "").await;
        }
        let (reply, response) = oneshot::channel();
        let asked = ForARoom {
            purpose,
            request,
            reply,
        };
        let _ = rooms.send(asked).await;
        response
            .await
            .unwrap_or_else(|_| StatusCode::NOT_FOUND.into_response())
    }

    async fn refuse(&self, host: &Address, got: Got, what: &str) -> Response<Body> {
        let why = Dialled::new(host.short(), got, what).to_string();
        self.tell(host, got, what).await;
        listen::json(StatusCode::FORBIDDEN, &json!({"error": {"message": why}}))
    }

    #[cfg(target_os = "linux")]
    pub(super) async fn found_closed(&self, to: &Address) {
        // We ourselves dial the agent until it listens.
        let is_expected = to.is_loopback() && to.port == self.agents_port;
        if !is_expected {
            self.tell(to, Got::Refused, CONNECTION).await;
        }
    }

    async fn tell(&self, to: &Address, got: Got, what: &str) {
        let dialled = Dialled::new(to.short(), got, what);
        let _ = self.session.send(Relayed::Dialled(dialled)).await;
    }

    async fn turned_away(&self, why: accept::Error) {
        let _ = self.arrivals.send(Arrival::TurnedAway(Arc::new(why))).await;
    }
}

fn dialler_of(request: &Request<Incoming>) -> Option<Dialler> {
    *request.extensions().get()?
}

/// TLS to a `real` service is opened only if it carries HTTP, and we trust that service ourselves.
async fn can_be_watched(real: Option<&Address>, offers_http: Option<bool>) -> bool {
    let Some(real) = real else { return true };
    match url_of(real, true).filter(|_| offers_http.unwrap_or(real.is_on_the_web())) {
        Some(url) => !matches!(connect::stream(&url).await, Err(connect::Error::Tls(_))),
        None => false,
    }
}

/// The host that a request is for. With none, it is for the port that the agent was told of.
fn host_of<B>(request: &Request<B>, dialled: Option<&Address>) -> Option<Address> {
    let of_a_proxy = request
        .uri()
        .authority()
        .and_then(|it| Address::parse(it.as_str()));
    let named = request
        .headers()
        .get(header::HOST)
        .and_then(|it| it.to_str().ok());
    let named = named
        .and_then(Address::parse)
        .filter(|it| !it.is_loopback() && it.host.contains('.'));
    of_a_proxy.or(dialled.cloned()).or(named)
}

fn url_of(service: &Address, is_secure: bool) -> Option<Url> {
    let scheme = if is_secure { "https" } else { "http" };
    format!("{scheme}://{service}").parse().ok()
}
