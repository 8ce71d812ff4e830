//! The sandbox: an agent in it reaches nothing but the gateway, and changes no file.

#[cfg(target_os = "linux")]
mod linux;
mod macos;
mod variables;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::SystemTime;

use tokio::sync::mpsc;

use crate::gateway::Policy;
use crate::net::network::Network;
use crate::timeline::start::Walls;

/// Each says how to get a sandbox.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoSandbox {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    #[error(
        "this machine gives no sandbox ({0}). It needs Linux 5.11, and user namespaces.\n\
         On Ubuntu from 24.04: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n\
         In Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n\
         Elsewhere: sudo sysctl -w user.max_user_namespaces=10000\n{WITHOUT}"
    )]
    Namespaces(io::Error),
    #[error("this Mac gives no sandbox ({0}). It cannot be had inside another.\n{WITHOUT}")]
    SandboxExec(io::Error),
    #[error("there is no sandbox for this system. On Windows, run stoptest in WSL 2.\n{WITHOUT}")]
    System,
}

const WITHOUT: &str = "Or pass --no-sandbox, and all that the agent does is real";

/// For a whole run.
pub(crate) enum Sandbox {
    Off,
    #[cfg(target_os = "linux")]
    Namespaces(linux::Holder),
    Mac(macos::Profile),
}

/// One session's place in the sandbox.
#[derive(Default)]
pub(crate) struct Cell {
    pub(crate) network: Network,
    #[cfg(target_os = "linux")]
    entrance: Option<linux::Entrance>,
}

/// How a command gets into its cell.
pub(crate) struct WayIn {
    /// These go ahead of its own words.
    pub(crate) words: Vec<OsString>,
    pub(crate) stdin: Stdio,
    pub(crate) variables: Vec<(String, String)>,
}

impl Sandbox {
    /// The `real` paths stay so. Our own files are in `ours`.
    pub(crate) fn start(policy: &Policy, real: &[PathBuf]) -> Result<Self, NoSandbox> {
        let ours = policy.authority.folder();
        #[cfg(target_os = "linux")]
        if cfg!(target_os = "linux") {
            let holder =
                variables::write_modules(ours).and_then(|()| linux::Holder::start(real, ours));
            return holder.map(Self::Namespaces).map_err(NoSandbox::Namespaces);
        }
        if !cfg!(target_os = "macos") {
            return Err(NoSandbox::System);
        }
        let profile =
            variables::write_modules(ours).and_then(|()| macos::Profile::new(policy, real));
        profile.map(Self::Mac).map_err(NoSandbox::SandboxExec)
    }

    pub(crate) fn walls(&self) -> Walls {
        match self {
            Self::Off => Walls::None,
            #[cfg(target_os = "linux")]
            Self::Namespaces(_) => Walls::Namespaces,
            Self::Mac(_) => Walls::SandboxExec,
        }
    }

    /// Each Unix socket that the agent then dials in vain goes to `refused`.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(crate) async fn cell(&self, refused: mpsc::Sender<PathBuf>) -> io::Result<Cell> {
        #[cfg(target_os = "linux")]
        if let Self::Namespaces(holder) = self {
            let (network, entrance) = holder.new_network(refused).await?;
            let entrance = Some(entrance);
            return Ok(Cell { network, entrance });
        }
        Ok(Cell::default())
    }

    /// `ports` are ours, with the gateway's first.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(crate) fn way_in(&self, cell: &Cell, policy: &Policy, ports: &[u16]) -> io::Result<WayIn> {
        let mut way = WayIn {
            words: Vec::new(),
            stdin: Stdio::null(),
            variables: Vec::new(),
        };
        if !matches!(self, Self::Off) {
            way.variables = variables::for_trust(&policy.authority);
        }
        #[cfg(target_os = "linux")]
        if let Some(entrance) = &cell.entrance {
            (way.words, way.stdin) = entrance.words_and_stdin()?;
        }
        if let Self::Mac(profile) = self {
            way.words = profile.words(ports);
            way.variables.extend(profile.variables(ports[0]));
        }
        Ok(way)
    }

    /// Whether the agent is kept from inheriting `variable`. A proxy would lead it past the gateway.
    pub(crate) fn withholds(&self, variable: &str) -> bool {
        !matches!(self, Self::Off) && variable.to_lowercase().ends_with("_proxy")
    }

    /// The files that have changed in its view since then.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(crate) async fn changed(&self, since: SystemTime) -> Vec<PathBuf> {
        #[cfg(target_os = "linux")]
        if let Self::Namespaces(holder) = self {
            return holder.changed(since).await;
        }
        Vec::new()
    }
}

/// Does a helper's work, if that is what this process was started for with these `words`.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn as_a_helper(words: &[OsString]) -> Option<io::Result<ExitCode>> {
    #[cfg(target_os = "linux")]
    return linux::helper::run(words);
    #[cfg(not(target_os = "linux"))]
    None
}

/// A SQLite database whose commits go to files beside it would lose them, if it alone were real.
pub(crate) fn needs_its_folder(path: &Path) -> bool {
    use std::io::Read;
    const WRITE_AHEAD: u8 = 2;
    let mut head = [0; 19];
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|mut file| file.read_exact(&mut head).is_ok())
        && head.starts_with(b"SQLite format 3\0")
        && head[18] == WRITE_AHEAD
}
