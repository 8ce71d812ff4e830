//! The agent's process: its group, and its end.
//!
//! The agent never sees the real key, and nothing in its group outlives the [`Process`].

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::output::{Output, Stopped};
use super::spec::Agent;
use crate::agent::sandbox::{Sandbox, WayIn};
use crate::provider;
use crate::secret::Secrets;
use crate::shell::{self, Group};

/// From asking the group to end to killing it.
const GRACE: Duration = Duration::from_secs(1);
/// Nothing tells us when the last of a group has gone.
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// How it ended, or why we had to stop it.
pub(crate) type Exit = Result<ExitStatus, Stopped>;

pub(super) struct Process {
    /// Dropping it ends the group.
    stop: oneshot::Sender<()>,
    keeper: JoinHandle<()>,
}

impl Process {
    /// Runs its command in the system's shell, in a process group of its own.
    pub(super) fn spawn(
        agent: &Agent,
        way_in: WayIn,
        output: &Output,
        secrets: Secrets,
        exit: watch::Sender<Option<Exit>>,
    ) -> io::Result<Self> {
        // One pipe for both streams keeps their lines in order.
        let (reader, writer) = io::pipe()?;
        let mut shell = shell::command(&way_in.words, &agent.command);
        withhold_variables(&mut shell, &agent.sandbox, &secrets.only_ours());
        let mut child = shell
            .envs(way_in.variables)
            .env("PYTHONUNBUFFERED", "1")
            .stdin(way_in.stdin)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .kill_on_drop(true)
            .spawn()?;
        let group = Group::of(&child)?;
        let logged = output.follow(reader, secrets);
        let (stop, mut stopped) = oneshot::channel();
        let keeper = tokio::spawn(async move {
            tokio::select! {
                status = child.wait() => {
                    exit.send_replace(Some(status.map_err(|error| Stopped::Wait(error.to_string()))));
                    let _ = stopped.await;
                }
                _ = &mut stopped => {}
            }
            end(child, group).await;
            // A process that left the group may hold the pipe open for ever.
            let _ = tokio::time::timeout(GRACE, logged).await;
        });
        Ok(Self { stop, keeper })
    }

    /// Ends the whole group, and waits for the last of its output.
    pub(super) async fn end(self) {
        drop(self.stop);
        let _ = self.keeper.await;
    }
}

async fn end(mut child: Child, group: Group) {
    group.ask_to_end();
    // A shell may end at once, while what it started is still cleaning up.
    let has_ended = async {
        let _ = child.wait().await;
        while group.has_members() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    let _ = tokio::time::timeout(GRACE, has_ended).await;
    drop(group);
    let _ = child.kill().await;
}

/// The agent must not inherit a real key, or a choice of provider that the run has not made.
fn withhold_variables(shell: &mut Command, sandbox: &Sandbox, keys: &Secrets) {
    for (name, value) in std::env::vars_os() {
        let text = value.to_string_lossy();
        let has_a_key = keys.hide(&text) != text;
        if has_a_key
            || provider::selects_a_provider(&name)
            || sandbox.withholds(&name.to_string_lossy())
        {
            shell.env_remove(name);
        }
    }
}
