//! Runs a vendor's wire on one socket or request, between the client and a [`Port`].

use std::io;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode, header};
use tokio::sync::mpsc;

use super::wire::{Head, Out, Vendor, Wire, invalid};
use crate::clock::ClockKind;
use crate::conversation::failure::Close;
use crate::conversation::parts::{Asked, Context, Flaw, Port, Told};
use crate::net::link::{Frame, Link};
use crate::net::{inbound, listen};

const QUEUE: usize = 1024;
/// OpenAI's limit on a file of audio.
const LARGEST_REQUEST: usize = 25 << 20;

struct Refusal {
    status: u16,
    message: String,
}

/// The client's end of a port.
struct Ends {
    asks: mpsc::Sender<(Context, Asked)>,
    tells: mpsc::Receiver<(Context, Told)>,
}

struct Exchange {
    ends: Ends,
    wire: Box<dyn Wire>,
    out: Out,
}

/// The response comes once someone serves the port.
pub(crate) fn serve(
    vendor: &'static Vendor,
    request: Request<Incoming>,
    host: String,
) -> (Port, impl Future<Output = Response<Body>>) {
    let ((to_ask, asks), (tells, told)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let head = Head {
        is_a_socket: inbound::is_an_upgrade(&request),
        path: request.uri().path().into(),
        query: query.into_owned().collect(),
    };
    let port = Port {
        part: vendor.part,
        host,
        is_a_socket: head.is_a_socket,
        asks,
        tells,
    };
    let response = async move {
        let answered = answer(
            vendor,
            &head,
            request,
            Ends {
                asks: to_ask,
                tells: told,
            },
        )
        .await;
        answered.unwrap_or_else(|Refusal { status, message }| {
            listen::json(
                StatusCode::from_u16(status).unwrap_or_default(),
                &(vendor.error)(status, &message),
            )
        })
    };
    (port, response)
}

async fn answer(
    vendor: &'static Vendor,
    head: &Head,
    mut request: Request<Incoming>,
    mut ends: Ends,
) -> Result<Response<Body>, Refusal> {
    let _ready = ends.next().await?;
    let wire = (vendor.open)(head).map_err(|flaw| ends.refuse(flaw))?;
    let exchange = Exchange {
        ends,
        wire,
        out: Out::default(),
    };
    if !head.is_a_socket {
        return exchange.respond(request).await;
    }
    let granted = inbound::grant(&mut request);
    let (response, upgrade) = granted.ok_or_else(|| {
        exchange
            .ends
            .refuse(invalid("This is no sound WebSocket handshake."))
    })?;
    tokio::spawn(async move {
        if let Ok(socket) = inbound::socket(upgrade).await {
            exchange
                .converse(vendor, Link::accepted(socket, ClockKind::Real.start()))
                .await;
        }
    });
    Ok(response)
}

impl Ends {
    /// Safe to cancel.
    async fn next(&mut self) -> Result<(Context, Told), Refusal> {
        match self.tells.recv().await {
            Some((_, Told::Refused { status, message })) => Err(Refusal { status, message }),
            Some(told) => Ok(told),
            // No client tries this status again, which would reach the next session.
            None => Err(Refusal {
                status: 410,
                message: "The call is over.".into(),
            }),
        }
    }

    fn refuse(&self, flaw: Flaw) -> Refusal {
        let message = flaw.to_string();
        let _ = self.asks.try_send((Context::new(), Asked::Flawed(flaw)));
        Refusal {
            status: 400,
            message,
        }
    }
}

impl Exchange {
    async fn read(&mut self, frame: &Frame) -> Result<(), Refusal> {
        self.wire
            .read(frame, &mut self.out)
            .map_err(|flaw| self.ends.refuse(flaw))?;
        for asked in self.out.asked.drain(..) {
            let _ = self.ends.asks.send(asked).await;
        }
        Ok(())
    }

    async fn respond(mut self, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let body = axum::body::to_bytes(Body::new(request.into_body()), LARGEST_REQUEST).await;
        self.read(&Frame::binary(
            body.map_err(|error| self.ends.refuse(invalid(error)))?,
        ))
        .await?;
        // The status waits for the first of the answer, which may be a refusal.
        let first = self.ends.next().await?;
        let (first, content_type) = (self.piece(first), self.wire.content_type());
        let rest = stream::unfold(self, |mut exchange| async move {
            if exchange.out.is_over {
                return None;
            }
            let told = exchange
                .ends
                .next()
                .await
                .unwrap_or((Context::new(), Told::Breaks));
            Some((exchange.piece(told), exchange))
        });
        let body = Body::from_stream(stream::iter([first]).chain(rest));
        Ok(([(header::CONTENT_TYPE, content_type)], body).into_response())
    }

    /// The next of a response's body. An error cuts the connection.
    fn piece(&mut self, (context, told): (Context, Told)) -> io::Result<Bytes> {
        self.out.is_over = matches!(told, Told::Done | Told::Breaks);
        if told == Told::Breaks {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        self.wire.write(&context, told, &mut self.out);
        Ok(self
            .out
            .frames
            .drain(..)
            .flat_map(|frame| frame.bytes().to_vec())
            .collect())
    }

    async fn converse(mut self, vendor: &Vendor, mut link: Link) {
        self.wire.greet(&mut self.out);
        loop {
            link.send_all(std::mem::take(&mut self.out.frames));
            if self.out.is_over {
                return link.close(Close::normal()).await;
            }
            let outcome = tokio::select! {
                told = self.ends.next() => match told {
                    Ok((_, Told::Breaks)) => return,
                    told => told.map(|(context, told)| self.wire.write(&context, told, &mut self.out)),
                },
                frame = link.next() => match frame {
                    Ok(Some(frame)) => self.read(&frame).await,
                    Ok(None) => Ok(()),
                    Err(_) => return link.close(Close::normal()).await,
                },
            };
            if let Err(Refusal { status, message }) = outcome {
                link.send(Frame::text((vendor.error)(status, &message).to_string()));
                return link
                    .close(Close::new(if status < 500 { 1008 } else { 1011 }, message))
                    .await;
            }
        }
    }
}
