//! Requests to the holder, and its answers. Either may carry a descriptor.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::view::Plan;

const LARGEST_MESSAGE: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Unshare,
    Build(Plan),
    /// Is answered with a new network namespace.
    Network,
    /// Comes with a network namespace, and is answered with a socket of this domain, type and protocol.
    Socket(i32, i32, Option<i32>),
}

type Answer = Result<(), String>;

pub(super) struct Channel(pub(super) OwnedFd);

impl Channel {
    pub(super) fn pair() -> io::Result<(Self, OwnedFd)> {
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (ours, its) = rustix::net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
        Ok((Self(ours), its))
    }

    pub(super) fn ask(
        &self,
        request: &Request,
        fd: Option<BorrowedFd>,
    ) -> io::Result<Option<OwnedFd>> {
        self.send(request, fd)?;
        let (answer, fd) = self.receive::<Answer>()?;
        answer.map(|()| fd).map_err(io::Error::other)
    }

    pub(super) fn answer(&self, outcome: &io::Result<Option<OwnedFd>>) -> io::Result<()> {
        use std::os::fd::AsFd;
        match outcome {
            Ok(fd) => self.send(&Answer::Ok(()), fd.as_ref().map(AsFd::as_fd)),
            Err(error) => self.send(&Answer::Err(error.to_string()), None),
        }
    }

    pub(super) fn close(&self) {
        let _ = rustix::net::shutdown(&self.0, Shutdown::Both);
    }

    fn send(&self, message: &impl Serialize, fd: Option<BorrowedFd>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if fd.is_some() {
            control.push(SendAncillaryMessage::ScmRights(fd.as_slice()));
        }
        let bytes = serde_json::to_vec(message)?;
        rustix::net::sendmsg(
            &self.0,
            &[IoSlice::new(&bytes)],
            &mut control,
            SendFlags::NOSIGNAL,
        )?;
        Ok(())
    }

    pub(super) fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Option<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut bytes = vec![0; LARGEST_MESSAGE];
        let received = rustix::io::retry_on_intr(|| {
            let mut into = [IoSliceMut::new(&mut bytes)];
            rustix::net::recvmsg(&self.0, &mut into, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        if received.bytes == 0 {
            return Err(io::Error::other("the sandbox has ended"));
        }
        let fd = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        Ok((serde_json::from_slice(&bytes[..received.bytes])?, fd))
    }
}
