//! The sandbox on Linux: user, mount, process and IPC namespaces for the run, and a network
//! namespace for each session.
//!
//! A process with threads cannot enter those, so this program is started again as a [`helper`].
//! One of them, the holder, keeps the namespaces and makes our sockets inside them. Everything in
//! them ends when our end of its [`channel`] closes, however we end.

mod channel;
mod decoys;
pub(super) mod helper;
mod netlink;
mod view;

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use rustix::process::{getegid, geteuid};
use tokio::sync::mpsc;

use crate::net::network::Network;
use channel::{Channel, Request};
use decoys::Decoys;
use helper::Role;

pub(crate) struct Holder {
    process: Child,
    channel: Arc<Mutex<Channel>>,
    decoys: Decoys,
}

/// What a helper needs to put a command into one session's namespaces.
pub(super) struct Entrance {
    holder: u32,
    network: Arc<OwnedFd>,
}

impl Holder {
    pub(super) fn start(real: &[PathBuf], ours: &Path) -> io::Result<Self> {
        let decoys = Decoys::listen(ours, real)?;
        let plan = view::Plan::new(ours, real, decoys.places())?;
        let (channel, its_end) = Channel::pair()?;
        let process = Role::Hold
            .command()
            .env_clear()
            .process_group(0)
            .stdin(its_end)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut holder = Self {
            process,
            channel: Arc::new(Mutex::new(channel)),
            decoys,
        };
        match holder.set_up(plan) {
            Ok(()) => Ok(holder),
            Err(error) => Err(holder.last_words().unwrap_or(error)),
        }
    }

    fn set_up(&self, plan: view::Plan) -> io::Result<()> {
        ask(&self.channel, &Request::Unshare, None)?;
        let own = PathBuf::from(format!("/proc/{}", self.process.id()));
        if !geteuid().is_root() {
            fs::write(own.join("setgroups"), "deny")?;
        }
        fs::write(
            own.join("uid_map"),
            same_ids("uid_map", geteuid().as_raw())?,
        )?;
        fs::write(
            own.join("gid_map"),
            same_ids("gid_map", getegid().as_raw())?,
        )?;
        ask(&self.channel, &Request::Build(plan), None)?;
        // So that a machine with no network namespaces says so now.
        ask(&self.channel, &Request::Network, None).map(drop)
    }

    /// What a helper printed, if it failed before it could answer.
    fn last_words(&mut self) -> Option<io::Error> {
        self.close();
        let mut said = String::new();
        self.process.stderr.take()?.read_to_string(&mut said).ok()?;
        let said = said.lines().next()?.trim_start_matches("error: ");
        Some(io::Error::other(said.to_owned()))
    }

    fn close(&mut self) {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        channel.close();
        let _ = self.process.wait();
    }

    pub(super) async fn new_network(
        &self,
        refused: mpsc::Sender<PathBuf>,
    ) -> io::Result<(Network, Entrance)> {
        let channel = self.channel.clone();
        let made = tokio::task::spawn_blocking(move || ask(&channel, &Request::Network, None));
        let namespace = Arc::new(made.await??.ok_or(io::ErrorKind::InvalidData)?);
        self.decoys
            .report_to(rustix::fs::fstat(&namespace)?.st_ino, refused);
        let entrance = Entrance {
            holder: self.process.id(),
            network: namespace.clone(),
        };
        let channel = self.channel.clone();
        let network = Network::Own(Arc::new(move |domain, kind, protocol| {
            let request = Request::Socket(domain.into(), kind.into(), protocol.map(i32::from));
            let socket = ask(&channel, &request, Some(&namespace))?;
            Ok(socket.ok_or(io::ErrorKind::InvalidData)?.into())
        }));
        Ok((network, entrance))
    }

    pub(super) async fn changed(&self, since: SystemTime) -> Vec<PathBuf> {
        // The holder stays in the folder of the view's layers, which no path leads to any more.
        let layers = PathBuf::from(format!("/proc/{}/cwd", self.process.id()));
        let listing = tokio::task::spawn_blocking(move || view::changed(&layers, since));
        listing.await.unwrap_or_default()
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.close();
    }
}

impl Entrance {
    pub(super) fn words_and_stdin(&self) -> io::Result<(Vec<OsString>, Stdio)> {
        let mut words = Role::Enter.words();
        words.extend([self.holder.to_string().into(), env::current_dir()?.into()]);
        Ok((words, self.network.try_clone()?.into()))
    }
}

fn ask(
    channel: &Mutex<Channel>,
    request: &Request,
    namespace: Option<&OwnedFd>,
) -> io::Result<Option<OwnedFd>> {
    let channel = channel.lock().unwrap_or_else(PoisonError::into_inner);
    channel.ask(request, namespace.map(AsFd::as_fd))
}

/// A map under which the agent is the user that it would have been. Root reads everyone's files,
/// and so keeps everyone's ids.
fn same_ids(map: &str, own: u32) -> io::Result<String> {
    if !geteuid().is_root() {
        return Ok(format!("{own} {own} 1"));
    }
    let ours = fs::read_to_string(Path::new("/proc/self").join(map))?;
    let same = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, _, count] => format!("{first} {first} {count}\n"),
        _ => String::new(),
    };
    Ok(ours.lines().map(same).collect())
}

/// The number by which the kernel knows the network of the process `pid`.
fn network_of(pid: i32) -> io::Result<u64> {
    Ok(fs::metadata(format!("/proc/{pid}/ns/net"))?.ino())
}
