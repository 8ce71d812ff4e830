//! What a command needs from the operating system: signals, open files and a seed.

use std::io;

use tokio::sync::watch;

use super::{Error, Exit};
use crate::clock::ClockKind;
use crate::shell::kill_every_group;

/// Closing takes a second or two. Whoever asks this often will not wait.
const IMPATIENT: usize = 3;

/// Turns true on Ctrl-C, a hangup or a request to terminate. It listens from the moment that it returns.
pub(super) fn interrupts() -> Result<watch::Receiver<bool>, Error> {
    listen_for_signals().map_err(Error::Signals)
}

fn listen_for_signals() -> io::Result<watch::Receiver<bool>> {
    #[cfg(unix)]
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = ClockKind::Real.runtime()?;
    let _inside = runtime.enter();
    #[cfg(unix)]
    let mut interrupt = signal(SignalKind::interrupt())?;
    #[cfg(unix)]
    let mut terminate = signal(SignalKind::terminate())?;
    #[cfg(windows)]
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_break()?;

    let (sender, receiver) = watch::channel(false);
    #[cfg(unix)]
    if !ignores_hangups() {
        let mut hangup = signal(SignalKind::hangup())?;
        let sender = sender.clone();
        runtime.spawn(async move {
            hangup.recv().await;
            sender.send_replace(true);
        });
    }
    let listen = async move {
        for _ in 0..IMPATIENT {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            sender.send_replace(true);
        }
        kill_every_group();
        std::process::exit(Exit::Interrupted.code().into())
    };
    std::thread::spawn(move || runtime.block_on(listen));
    Ok(receiver)
}

/// Under `nohup` a run is meant to go on, and listening would undo that. Safe Rust cannot ask how a
/// signal is handled, but a child inherits it.
#[cfg(unix)]
fn ignores_hangups() -> bool {
    let child = std::process::Command::new("sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    child.is_ok_and(|child| child.status.success())
}

/// How many sessions at once the limit on open files allows, once that is raised.
pub(super) fn room_for_sessions() -> usize {
    /// What a session and its emulator hold: sockets, timers and files.
    const A_SESSION: usize = 10;
    /// What the process needs besides.
    const RESERVED: usize = 32;
    (raise_open_files().saturating_sub(RESERVED) / A_SESSION).max(1)
}

/// A session with an agent holds the gateway's sockets too.
pub(super) fn room_for_agents() -> usize {
    (room_for_sessions() / 3).max(1)
}

/// Raises the limit on open files as far as it goes, and returns it.
#[cfg(unix)]
pub(super) fn raise_open_files() -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(mut limit) = current else {
        return usize::MAX;
    };
    // macOS has no hard limit, and refuses more than 10,240 all the same.
    for most in [65_536, 10_240] {
        let wanted = maximum.unwrap_or(most).min(most).max(limit);
        let raised = Rlimit {
            current: Some(wanted),
            maximum,
        };
        if setrlimit(Resource::Nofile, raised).is_ok() {
            limit = wanted;
            break;
        }
    }
    limit.try_into().unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
pub(super) fn raise_open_files() -> usize {
    usize::MAX
}

/// Short enough to type again.
pub(super) fn random_seed() -> u64 {
    u64::from(getrandom::u32().unwrap_or_else(|_| std::process::id()))
}
