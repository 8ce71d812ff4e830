//! Sockets of ours in the places of the machine's Unix sockets. The view refuses those anyway, and a
//! decoy tells us which one an agent wanted.

use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use tokio::net::UnixListener;
use tokio::sync::{mpsc, oneshot};

use super::network_of;
use crate::clock::ClockKind;

const MOST: usize = 128;
/// The flag of a socket that listens, in `/proc/net/unix`.
const LISTENS: &str = "00010000";
/// The C library tries these by itself, and does without them.
const THE_SYSTEMS: [&str; 6] = ["systemd", "nscd", "dbus", "avahi", "sss", "pulse"];
/// A decoy is bound by its folder's descriptor, since an address holds only 107 bytes. That also
/// tells it from the machine's sockets: with decoys for each other's, runs that overlap would soon
/// have no room for a real one.
const BY_DESCRIPTOR: &str = "/proc/self/fd";

/// Each session's network, and who is told of it.
type Sessions = Arc<Mutex<Vec<(u64, mpsc::Sender<PathBuf>)>>>;

pub(super) struct Decoys {
    /// Each decoy, and the socket that it covers.
    places: Vec<(PathBuf, PathBuf)>,
    sessions: Sessions,
    /// Dropping this ends their thread.
    _stay: oneshot::Sender<()>,
}

impl Decoys {
    pub(super) fn listen(ours: &Path, real: &[PathBuf]) -> io::Result<Self> {
        let runtime = ClockKind::Real.runtime()?;
        let (mut places, sessions) = (Vec::new(), Sessions::default());
        let is_real = |socket: &PathBuf| real.iter().any(|path| socket.starts_with(path));
        let wanted = |socket: &PathBuf| !is_real(socket) && !is_the_systems(socket);
        let folder = fs::File::open(ours)?;
        for socket in machines_sockets().into_iter().filter(wanted).take(MOST) {
            let _inside = runtime.enter();
            let name = format!("{}.sock", places.len());
            let address = format!("{BY_DESCRIPTOR}/{}/{name}", folder.as_raw_fd());
            if let Ok(listener) = UnixListener::bind(address) {
                runtime.spawn(refuse(listener, socket.clone(), sessions.clone()));
                places.push((ours.join(name), socket));
            }
        }
        let (_stay, dropped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(dropped));
        Ok(Self {
            places,
            sessions,
            _stay,
        })
    }

    pub(super) fn places(&self) -> &[(PathBuf, PathBuf)] {
        &self.places
    }

    pub(super) fn report_to(&self, network: u64, session: mpsc::Sender<PathBuf>) {
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|(own, session)| *own != network && !session.is_closed());
        sessions.push((network, session));
    }
}

async fn refuse(listener: UnixListener, socket: PathBuf, sessions: Sessions) {
    while let Ok((caller, _)) = listener.accept().await {
        let pid = caller.peer_cred().ok().and_then(|peer| peer.pid());
        let network = pid.and_then(|pid| network_of(pid).ok());
        let sessions = sessions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, session)) = sessions.iter().find(|(own, _)| Some(*own) == network) {
            let _ = session.try_send(socket.clone());
        }
    }
}

fn is_the_systems(socket: &Path) -> bool {
    let mut folders = socket.iter().map(|name| name.to_string_lossy());
    folders.any(|name| THE_SYSTEMS.iter().any(|own| name.starts_with(own)))
}

fn machines_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut sockets = Vec::new();
    for line in String::from_utf8_lossy(&table).lines() {
        if let Some(at) = line.find(" /")
            && line.split_whitespace().nth(3) == Some(LISTENS)
            && !line.contains(BY_DESCRIPTOR)
            && let Ok(path) = Path::new(&line[at + 1..]).canonicalize()
            && path.metadata().is_ok_and(|it| it.file_type().is_socket())
            && !sockets.contains(&path)
        {
            sockets.push(path);
        }
    }
    sockets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_has_a_decoy_in_a_folder_of_any_depth_and_a_decoy_has_none() {
        let place = tempfile::tempdir().unwrap();
        let root = place.path().canonicalize().unwrap();
        let _real = std::os::unix::net::UnixListener::bind(root.join("db.sock")).unwrap();
        let runs = ["first".into(), "second".repeat(20)].map(|name: String| {
            fs::create_dir(root.join(&name)).unwrap();
            Decoys::listen(&root.join(name), &[]).unwrap()
        });
        for run in &runs {
            let covered = run.places().iter().map(|(_, socket)| socket);
            let here = Vec::from_iter(covered.filter(|socket| socket.starts_with(&root)));
            assert_eq!(here, [&root.join("db.sock")]);
        }
    }
}
