//! Answers as LiveKit's server: keeps the worker's socket, and passes all else on to its room.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Body;
use hyper::Request;
use hyper::body::Incoming;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::clock::ClockKind;
use crate::gateway::ForARoom;
use crate::net::inbound;
use crate::net::link::{Frame, Link, Socket};
use crate::provider::livekit::api::Asked;
use crate::provider::livekit::worker::{self, FromWorker, JobNews};
use crate::provider::livekit::{self, Purpose};

const QUEUE: usize = 64;
const LARGEST_REQUEST: usize = 1 << 20;

pub(super) enum ToRoom {
    Job(JobNews),
    Joined(Box<Socket>),
    Asked(Asked),
}

struct Worker {
    name: String,
    outbox: mpsc::Sender<Frame>,
}

#[derive(Default)]
pub(super) struct Server {
    /// The latest to register.
    worker: watch::Sender<Option<Worker>>,
    rooms: Mutex<HashMap<String, mpsc::Sender<ToRoom>>>,
}

/// To drop it ends its job.
pub(super) struct Room {
    pub(super) name: String,
    inbox: mpsc::Receiver<ToRoom>,
    server: Arc<Server>,
}

impl Room {
    /// Safe to cancel.
    pub(super) async fn next(&mut self) -> ToRoom {
        self.inbox
            .recv()
            .await
            .expect("the server keeps its sender")
    }

    pub(super) fn end_the_job(&self) {
        self.server.tell_worker(worker::terminate(&self.name));
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.end_the_job();
        self.server.rooms().remove(&self.name);
    }
}

impl Server {
    fn rooms(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<ToRoom>>> {
        self.rooms.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn new_room(self: &Arc<Self>) -> io::Result<Room> {
        let name = format!("call-{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let (sender, inbox) = mpsc::channel(QUEUE);
        self.rooms().insert(name.clone(), sender);
        Ok(Room {
            name,
            inbox,
            server: self.clone(),
        })
    }

    pub(super) fn has_a_worker(&self) -> bool {
        self.worker.borrow().is_some()
    }

    /// Waits for one to register.
    pub(super) async fn workers_name(&self) -> String {
        let mut watching = self.worker.subscribe();
        let worker = watching.wait_for(Option::is_some).await.ok();
        worker
            .and_then(|it| Some(it.as_ref()?.name.clone()))
            .unwrap_or_default()
    }

    pub(super) fn tell_worker(&self, frame: Frame) {
        if let Some(worker) = &*self.worker.borrow() {
            let _ = worker.outbox.try_send(frame);
        }
    }

    fn tell_room(&self, room: &str, news: ToRoom) {
        if let Some(room) = self.rooms().get(room) {
            let _ = room.try_send(news);
        }
    }

    pub(super) async fn serve(self: Arc<Self>, mut requests: mpsc::Receiver<ForARoom>) {
        let mut tasks = JoinSet::new();
        while let Some(request) = requests.recv().await {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(self.clone().answer(request));
        }
    }

    /// With no reply, the gateway answers 404.
    async fn answer(
        self: Arc<Self>,
        ForARoom {
            purpose,
            mut request,
            reply,
        }: ForARoom,
    ) -> Option<()> {
        if purpose == Purpose::Api {
            let asked = read(request).await?;
            let room = self
                .rooms()
                .keys()
                .find(|room| asked.names(room))
                .cloned()
                .unwrap_or_default();
            let _ = reply.send(asked.answer(&room));
            self.tell_room(&room, ToRoom::Asked(asked));
            return Some(());
        }
        let room = match purpose {
            Purpose::Join => {
                Some(livekit::room_to_join(&request).filter(|it| self.rooms().contains_key(it))?)
            }
            _ => None,
        };
        let (response, upgrade) = inbound::grant(&mut request)?;
        reply.send(response).ok()?;
        let socket = inbound::socket(upgrade).await.ok()?;
        match room {
            Some(room) => self.tell_room(&room, ToRoom::Joined(socket.into())),
            None => {
                self.keep_worker(Link::accepted(socket, ClockKind::Real.start()))
                    .await
            }
        }
        Some(())
    }

    async fn keep_worker(&self, mut link: Link) {
        let (outbox, mut to_send) = mpsc::channel(QUEUE);
        loop {
            let frame = tokio::select! {
                Some(frame) = to_send.recv() => {
                    link.send(frame);
                    continue;
                }
                frame = link.next() => frame,
            };
            let Ok(frame) = frame else { return };
            match frame.as_ref().and_then(worker::read) {
                Some(FromWorker::Register(name, answer)) => {
                    link.send(answer);
                    self.worker.send_replace(Some(Worker {
                        name,
                        outbox: outbox.clone(),
                    }));
                }
                Some(FromWorker::Job(room, news)) => self.tell_room(&room, ToRoom::Job(news)),
                Some(FromWorker::Ping(pong)) => link.send(pong),
                None => {}
            }
        }
    }
}

async fn read(request: Request<Incoming>) -> Option<Asked> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(Body::new(body), LARGEST_REQUEST)
        .await
        .ok()?;
    Some(Asked::new(head.uri.path(), body))
}
