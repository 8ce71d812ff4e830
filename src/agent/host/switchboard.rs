//! Passes each thing that a process does on to its session. A reply that is dropped here tells the
//! process that the session is over.

use std::path::PathBuf;
use std::time::Duration;

use hyper::StatusCode;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::board::{Begun, Board, Outbox, SharedBoard, Whose};
use crate::backend::relay::{Leave, Relayed, Values, Write};
use crate::backend::routes::{Change, Incoming, Reply, Request, Step, WatchedRun};
use crate::conversation::{ClientMessage, Feature, Resumption};
use crate::gateway::Arrival;
use crate::language::key::{Args, values_of};
use crate::net::link::{self, Socket};
use crate::provider::accept::Caller;
use crate::provider::{Reader, Wire};
use crate::timeline::dialled::{Dialled, Got};

const SETUP_WITHIN: Duration = Duration::from_secs(15);

pub(super) struct Sources {
    pub(super) arrivals: mpsc::Receiver<Arrival>,
    pub(super) relayed: mpsc::Receiver<Relayed>,
    pub(super) requests: mpsc::Receiver<Incoming>,
    pub(super) refused_sockets: mpsc::Receiver<PathBuf>,
    /// Each is answered once all that came before it has been passed on.
    pub(super) flushes: mpsc::Receiver<oneshot::Sender<()>>,
}

pub(super) async fn run(mut from: Sources, board: SharedBoard) {
    // What has to wait for the process or for a session.
    let mut waiting = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(relayed) = from.relayed.recv() => on_relayed(relayed, &board).await,
            Some(socket) = from.refused_sockets.recv() => {
                let dialled = Dialled::new(socket.display().to_string(), Got::Refused, "the Unix socket");
                on_relayed(Relayed::Dialled(dialled), &board).await;
            }
            Some(arrival) = from.arrivals.recv() => {
                waiting.spawn(on_arrival(arrival, board.clone()));
            }
            Some(incoming) = from.requests.recv() => match incoming {
                Incoming::Request(Request::List, reply) => drop(waiting.spawn(list_jobs(board.get().outboxes(), reply))),
                incoming => on_request(incoming, &board).await,
            },
            Some(_) = waiting.join_next() => {}
            Some(flushed) = from.flushes.recv() => drop(flushed.send(())),
            else => return,
        }
    }
}

async fn on_arrival(arrival: Arrival, board: SharedBoard) {
    let (seat, arrival) = match arrival {
        Arrival::Caller(_, Some(job)) if board.get().connections.is_over(job) => return,
        _ if board.get().has_one_session() => {
            if let Arrival::Caller(Caller::Socket(..), job) = arrival {
                board.get().connections.arrived(0, job);
            }
            (0, arrival)
        }
        Arrival::Caller(Caller::Socket(socket, wire), job) => {
            let Some((handle, arrival)) = read_handle(socket, wire).await else {
                return;
            };
            let mut board = board.get();
            let last_active = board.last_active;
            board.last_active = board
                .connections
                .seat_for(handle.as_deref(), job, last_active);
            (board.last_active, arrival)
        }
        // A token and a second socket are asked for as a call begins.
        _ => (board.get().joined.saturating_sub(1), arrival),
    };
    let outbox = board.get().outbox(seat);
    if let Some(outbox) = outbox {
        let _ = outbox.arrivals.send(arrival).await;
    }
}

/// Where a session can be resumed, the client speaks first, with its setup.
async fn read_handle(mut socket: Box<Socket>, wire: Wire) -> Option<(Option<String>, Arrival)> {
    if !wire.provider().rules().has(Feature::Resumption) {
        return Some((None, Arrival::Caller(Caller::Socket(socket, wire), None)));
    }
    let frame = tokio::time::timeout(SETUP_WITHIN, link::first_frame(&mut socket))
        .await
        .ok()??;
    let handle = match Reader::new(&wire).decode(frame.bytes()).pop() {
        Some(ClientMessage::Setup(setup)) => match setup.resumption {
            Resumption::From(handle) => Some(handle),
            _ => None,
        },
        _ => None,
    };
    Some((handle, Arrival::Opened(socket, wire, frame)))
}

async fn on_relayed(relayed: Relayed, board: &SharedBoard) {
    let all = board.get().outboxes();
    let write = match relayed {
        Relayed::Write(write) => *write,
        Relayed::Dialled(dialled) => {
            return tell_all(all, || Relayed::Dialled(dialled.clone())).await;
        }
        Relayed::HangUp(path) => return tell_all(all, || Relayed::HangUp(path.clone())).await,
    };
    let whose = whose_write(&write, &mut board.get());
    match (whose, write) {
        (Whose::Seat(seat), write) => {
            let outbox = board.get().outbox(seat);
            if let Some(outbox) = outbox {
                let _ = outbox.relayed.send(Relayed::Write(write.into())).await;
            }
        }
        (Whose::Nobodys, Write::Sent(_, reply)) => drop(reply.send(Leave::Pass)),
        _ => {}
    }
}

async fn tell_all(all: Vec<Outbox>, news: impl Fn() -> Relayed) {
    for outbox in all {
        let _ = outbox.relayed.send(news()).await;
    }
}

fn whose_write(write: &Write, board: &mut Board) -> Whose {
    match write {
        Write::Sent(shape, _) => {
            let whose = board.whose_request(shape);
            if let Whose::Seat(seat) = whose {
                board.begin(seat, Begun::Request(shape.number));
            }
            whose
        }
        Write::Answered(_, shape, ..) => board
            .who_began(&Begun::Request(shape.number))
            .map_or(Whose::Gone, Whose::Seat),
        Write::Failed(_) => Whose::Seat(board.last_active),
    }
}

async fn on_request(incoming: Incoming, board: &SharedBoard) {
    if let Incoming::Request(Request::Report(report), _) = &incoming
        && report.event == Change::Watched
    {
        board.get().mark(&report.tool);
        if let Incoming::Request(_, reply) = incoming {
            let _ = reply.send((StatusCode::OK, json!({"ok": true})));
        }
        return;
    }
    let Whose::Seat(seat) = whose_incoming(&incoming, &mut board.get()) else {
        return;
    };
    let outbox = board.get().outbox(seat);
    if let Some(outbox) = outbox {
        let _ = outbox.requests.send(incoming).await;
    }
}

fn whose_incoming(incoming: &Incoming, board: &mut Board) -> Whose {
    let mut whose_job = |tool: &str, args: &Args, call_id: &Option<String>| {
        board.whose_job(tool, &Values::of(values_of(args)), call_id.as_deref())
    };
    match incoming {
        Incoming::Request(Request::Start(job), _) => whose_job(&job.tool, &job.args, &job.call_id),
        Incoming::Request(Request::Report(job), _) => whose_job(&job.tool, &job.args, &job.call_id),
        Incoming::Watched(
            WatchedRun {
                run,
                step:
                    Step::Called {
                        tool,
                        args,
                        call_id,
                    },
            },
            _,
        ) => {
            let whose = whose_job(tool, args, call_id);
            if let Whose::Seat(seat) = whose {
                board.begin(seat, Begun::Run(run.clone()));
            }
            whose
        }
        _ if board.has_one_session() => Whose::Seat(0),
        Incoming::Watched(WatchedRun { run, .. }, _) => board
            .who_began(&Begun::Run(run.clone()))
            .map_or(Whose::Gone, Whose::Seat),
        Incoming::Request(Request::Commit(id) | Request::Cancel(id), _) => {
            Whose::Seat(board.whose_job_id(id))
        }
        Incoming::Request(Request::List, _) | Incoming::Refused(_) | Incoming::Mic(_) => {
            Whose::Seat(board.last_active)
        }
    }
}

/// Those of every session, as a backend that they all share would list them.
async fn list_jobs(all: Vec<Outbox>, reply: Reply) {
    let mut jobs = Vec::new();
    for outbox in all {
        let (asked, answer) = oneshot::channel();
        let _ = outbox
            .requests
            .send(Incoming::Request(Request::List, asked))
            .await;
        if let Ok((_, mut listed)) = answer.await
            && let Some(own) = listed["jobs"].as_array_mut()
        {
            jobs.append(own);
        }
    }
    let _ = reply.send((StatusCode::OK, json!({"jobs": jobs})));
}
