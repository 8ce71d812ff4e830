//! This program, started again to work inside the namespaces.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::process::WaitOptions;
use rustix::thread::{self, CapabilitySet, UnshareFlags, move_into_link_name_space};
use socket2::Socket;
use tokio::signal::unix::{SignalKind, signal};

use super::channel::{Channel, Request};
use super::{netlink, view};
use crate::clock::ClockKind;
use crate::named::named;

/// It names this very program, even once its file has been replaced.
const PROGRAM: &str = "/proc/self/exe";
const REST: Duration = Duration::from_millis(10);
/// What root may still do inside: what it takes to read, to own files, and to be another user.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

named! {
    enum Role {
        /// Keeps the namespaces, and serves the channel on its input.
        Hold = "__sandbox-hold",
        /// Is the first process inside. All the others end with it.
        Init = "__sandbox-init",
        /// Runs a command inside, on the network that is its input.
        Enter = "__sandbox-enter",
    }
}

impl Role {
    pub(super) fn words(self) -> Vec<OsString> {
        vec![PROGRAM.into(), self.name().into()]
    }

    pub(super) fn command(self) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg0("stoptest").arg(self.name());
        command
    }
}

pub(in crate::agent::sandbox) fn run(words: &[OsString]) -> Option<io::Result<ExitCode>> {
    Some(
        match (words.first()?.to_str()?.parse().ok()?, &words[1..]) {
            (Role::Hold, []) => hold(),
            (Role::Init, [root]) => init(root.as_ref()),
            (Role::Enter, [holder, folder, program, args @ ..]) => {
                let mut command = Command::new(program);
                enter(holder, command.args(args).current_dir(folder))
            }
            _ => return None,
        },
    )
}

fn hold() -> io::Result<ExitCode> {
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?);
    let mut init = None;
    while let Ok((request, namespace)) = channel.receive() {
        let outcome = serve(request, namespace, &mut init);
        if channel.answer(&outcome).is_err() {
            break;
        }
    }
    if let Some(init) = init {
        end(init);
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(
    request: Request,
    namespace: Option<OwnedFd>,
    init: &mut Option<Child>,
) -> io::Result<Option<OwnedFd>> {
    match request {
        Request::Unshare => {
            let own = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
            unshare(UnshareFlags::NEWUSER | own).map(|()| None)
        }
        Request::Build(plan) => {
            *init = Some(start_init(&plan.build()?)?);
            Ok(None)
        }
        Request::Network => {
            unshare(UnshareFlags::NEWNET)?;
            netlink::lead_everything_to_loopback()?;
            namespace_of_this_process().map(Some)
        }
        Request::Socket(domain, kind, protocol) => {
            let namespace = namespace.ok_or(io::ErrorKind::InvalidInput)?;
            move_into_link_name_space(namespace.as_fd(), None)?;
            let socket = Socket::new(domain.into(), kind.into(), protocol.map(Into::into))?;
            Ok(Some(socket.into()))
        }
    }
}

// Deprecated for the sake of one flag, `FILES`, which is unsound and which we never pass.
#[allow(deprecated)]
fn unshare(flags: UnshareFlags) -> io::Result<()> {
    thread::unshare(flags).map_err(|error| io::Error::other(format!("unshare: {error}")))
}

/// Its network. The view's `/proc` does not show the holder, so the machine's is kept open.
fn namespace_of_this_process() -> io::Result<OwnedFd> {
    use rustix::fs::{Mode, OFlags, openat};
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    Ok(openat(own_folder()?, "ns/net", flags, Mode::empty())?)
}

fn own_folder() -> io::Result<&'static File> {
    static FOLDER: std::sync::OnceLock<File> = std::sync::OnceLock::new();
    if let Some(folder) = FOLDER.get() {
        return Ok(folder);
    }
    let folder = File::open("/proc/self")?;
    Ok(FOLDER.get_or_init(|| folder))
}

/// Returns once the view at `root` has become the root.
fn start_init(root: &Path) -> io::Result<Child> {
    own_folder()?;
    // A program that is not root's starts with no capabilities but the ambient ones.
    let mut sets = thread::capabilities(None)?;
    sets.inheritable = CapabilitySet::SYS_ADMIN;
    thread::set_capabilities(None, sets)?;
    thread::configure_capability_in_ambient_set(CapabilitySet::SYS_ADMIN, true)?;
    let mut command = Role::Init.command();
    command
        .arg(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut init = command.spawn()?;
    let mut output = init.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    output.read_exact(&mut [0])?;
    Ok(init)
}

/// It is gone once all inside are, which may hang on a parent outside that is not ours.
fn end(mut init: Child) {
    let _ = init.kill();
    for _ in 0..100 {
        if !matches!(init.try_wait(), Ok(None)) {
            return;
        }
        std::thread::sleep(REST);
    }
}

fn init(root: &Path) -> io::Result<ExitCode> {
    view::move_in(root)?;
    io::stdout().write_all(b"\n")?;
    std::thread::spawn(|| {
        // Orphans become its children.
        loop {
            if rustix::process::wait(WaitOptions::empty()).is_err() {
                std::thread::sleep(10 * REST);
            }
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(ExitCode::SUCCESS)
}

fn enter(holder: &OsString, command: &mut Command) -> io::Result<ExitCode> {
    // Its group is asked to end, and it has to outlive the command to reap it.
    let runtime = ClockKind::Real.runtime()?;
    let _ignored = runtime.block_on(async { signal(SignalKind::terminate()) })?;

    let namespaces = Path::new("/proc").join(holder).join("ns");
    let open = |name| File::open(namespaces.join(name));
    for namespace in [
        open("user")?,
        open("ipc")?,
        open("pid_for_children")?,
        open("mnt")?,
    ] {
        move_into_link_name_space(namespace.as_fd(), None)?;
    }
    move_into_link_name_space(io::stdin().as_fd(), None)?;
    for capability in CapabilitySet::all().difference(KEPT).iter() {
        // The kernel may be older than the list.
        let _ = thread::remove_capability_from_bounding_set(capability);
    }
    if thread::capability_is_in_bounding_set(CapabilitySet::SYS_ADMIN)? {
        return Err(io::Error::other("the sandbox could not be locked"));
    }
    let status = command.stdin(Stdio::null()).status()?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}
