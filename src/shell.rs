//! A user's command, run by the system's shell in a process group that never outlives us.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::process::{Child, Command};

/// The processes of one command. Dropping it kills them.
pub(crate) struct Group(u32);

#[derive(Clone, Copy)]
enum Signal {
    Terminate,
    Kill,
}

impl Group {
    /// For a `child` that [`command`] has just started.
    pub(crate) fn of(child: &Child) -> io::Result<Self> {
        let group = Self(child.id().ok_or(io::ErrorKind::NotFound)?);
        Groups::change(|all| all.extend([group.0]))?;
        Ok(group)
    }

    pub(crate) fn ask_to_end(&self) {
        signal_group(self.0, Signal::Terminate);
    }

    pub(crate) fn has_members(&self) -> bool {
        has_members(self.0)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        signal_group(self.0, Signal::Kill);
        let _ = Groups::change(|all| all.retain(|own| *own != self.0));
    }
}

/// The groups of all the commands that are running.
struct Groups {
    all: BTreeSet<u32>,
    /// A shell that is told of each change, and kills what is left when its input ends. So no command
    /// outlives us, even if we are killed.
    reaper: Option<std::process::Child>,
}

impl Groups {
    fn change(change: impl FnOnce(&mut BTreeSet<u32>)) -> io::Result<()> {
        let mut groups = groups();
        change(&mut groups.all);
        let line: String = groups
            .all
            .iter()
            .map(|group| format!(" -{group}"))
            .collect();
        if groups.reaper.is_none() {
            groups.reaper = start_reaper()?;
        }
        match groups
            .reaper
            .as_mut()
            .and_then(|reaper| reaper.stdin.as_mut())
        {
            Some(input) => input.write_all(format!("{line}\n").as_bytes()),
            None => Ok(()),
        }
    }
}

fn groups() -> MutexGuard<'static, Groups> {
    static GROUPS: Mutex<Groups> = Mutex::new(Groups {
        all: BTreeSet::new(),
        reaper: None,
    });
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn start_reaper() -> io::Result<Option<std::process::Child>> {
    const SCRIPT: &str = "while read -r line; do left=$line; done; for group in $left; do kill -s KILL -- $group; done";
    let mut reaper = command(&[], SCRIPT).into_std();
    reaper
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    reaper.spawn().map(Some)
}

#[cfg(not(unix))]
fn start_reaper() -> io::Result<Option<std::process::Child>> {
    Ok(None)
}

/// For an exit that runs no destructors.
pub(crate) fn kill_every_group() {
    for &group in &groups().all {
        signal_group(group, Signal::Kill);
    }
}

#[cfg(unix)]
fn pid(group: u32) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(group.try_into().ok()?)
}

#[cfg(unix)]
fn signal_group(group: u32, signal: Signal) {
    let signal = match signal {
        Signal::Terminate => rustix::process::Signal::TERM,
        Signal::Kill => rustix::process::Signal::KILL,
    };
    if let Some(group) = pid(group) {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}

#[cfg(unix)]
fn has_members(group: u32) -> bool {
    pid(group).is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
}

/// Windows has no polite signal for a console program, so either one kills the tree.
#[cfg(not(unix))]
fn signal_group(group: u32, _: Signal) {
    let _ = std::process::Command::new("taskkill")
        .args(["/T", "/F", "/PID", &group.to_string()])
        .output();
}

#[cfg(not(unix))]
fn has_members(_: u32) -> bool {
    false
}

/// The words of `wrapper` go ahead of the shell's.
#[cfg(unix)]
pub(crate) fn command(wrapper: &[OsString], command: &str) -> Command {
    // To look it up in `PATH`, the standard library would fork, and so stall every session.
    let words = [wrapper, &["/bin/sh".into(), "-c".into(), command.into()]].concat();
    let mut shell = Command::new(&words[0]);
    shell.args(&words[1..]).process_group(0);
    shell
}

#[cfg(windows)]
pub(crate) fn command(_: &[OsString], command: &str) -> Command {
    let mut shell = Command::new("cmd");
    // With /S it takes only the outer quotes off.
    shell.args(["/S", "/C"]).raw_arg(format!("\"{command}\""));
    shell
}
