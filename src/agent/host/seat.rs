//! One session's place at a process: what it tells the board, and what it learns of the process.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, watch};

use super::board::{Inbox, SeatCall};
use super::connections::Expects;
use super::output::{Log, Stopped};
use super::process::Exit;
use super::{Host, LOOK_EVERY, Tenure, Turn};
use crate::conversation::Setup;
use crate::secret::Secrets;

/// A process that is this late has no time for what it is judged on.
const TOO_LATE: Duration = Duration::from_secs(1);
/// Through a framework that keeps up, none took longer.
const USUAL_ONSET: Duration = Duration::from_millis(600);
/// From a connection until the model's first call on it.
const BORNE_OUT_WITHIN: Duration = Duration::from_secs(10);

pub(crate) struct Seat {
    pub(crate) host: Arc<Host>,
    /// Counts the process's sessions, from 0.
    pub(crate) number: usize,
    pub(crate) log: Arc<Log>,
    ringing: Option<OwnedSemaphorePermit>,
    exit: watch::Receiver<Option<Exit>>,
    log_trouble: watch::Receiver<Option<Stopped>>,
}

impl Turn {
    /// Starts the process if this is its first session, and adds its tokens to `secrets`.
    pub(crate) fn take_seat(
        self,
        log: PathBuf,
        secrets: &mut Secrets,
    ) -> io::Result<(Seat, Inbox)> {
        let Self { host, permit } = self;
        host.tokens.iter().for_each(|token| secrets.add(token));
        let log = host.output.log_to(log)?;
        host.start(secrets)?;
        let (number, inbox) = host.board().join();
        let seat = Seat {
            number,
            ringing: permit,
            exit: host.exit.subscribe(),
            log_trouble: log.trouble(),
            log,
            host,
        };
        Ok((seat, inbox))
    }
}

impl Seat {
    /// Whether the process takes other sessions' calls, or has done.
    pub(crate) fn has_company(&self) -> bool {
        self.is_shared() && self.host.board().joined > 1
    }

    fn is_shared(&self) -> bool {
        self.host.tenure == Tenure::Shared
    }

    /// The next call may ring.
    pub(crate) fn has_rung(&mut self) {
        self.ringing = None;
    }

    pub(crate) fn expect(&self, expects: Expects) {
        self.host.board().connections.expect(self.number, expects);
    }

    pub(crate) fn expect_nothing(&self) {
        self.host.board().connections.forget(self.number);
    }

    pub(crate) fn on_handle(&self, handle: &str) {
        self.host
            .board()
            .connections
            .add_handle(self.number, handle);
    }

    /// Its connection has proved to be its own.
    pub(crate) fn bear_out(&self) {
        self.host.board().connections.bear_out(self.number);
    }

    pub(crate) fn on_setup(&self, setup: &Setup) {
        let behaviors = setup
            .tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.behavior));
        self.host.board().behaviors.extend(behaviors);
    }

    /// The model calls only for a line that it knows, which is this session's.
    pub(crate) fn on_call(&self, call: SeatCall) {
        self.bear_out();
        self.host.board().add_call(self.number, call);
    }

    pub(crate) fn on_response(&self, id: &str) {
        self.host.board().close_call(self.number, id);
    }

    pub(crate) fn on_pong(&self, took: Duration) {
        self.host.board().add_lag(took);
        if took > TOO_LATE {
            self.blame_company("it ran late");
        }
    }

    /// So long after a line began, the model noticed it.
    pub(crate) fn on_onset(&self, took: Duration) {
        if took > USUAL_ONSET {
            self.host.board().note_lateness();
        }
        if took > USUAL_ONSET + TOO_LATE {
            self.blame_company("it ran late");
        }
    }

    pub(crate) fn is_a_cascade(&self) {
        self.host.board().is_a_cascade = true;
    }

    pub(crate) fn takes_one_call(&self) {
        self.host.board().takes_one_call = true;
    }

    /// What has befallen the process may be another session's doing.
    pub(crate) fn blame_company(&self, why: &str) {
        if self.has_company() {
            self.host.board().add_doubt(&[self.number], why);
        }
    }

    /// Waits for the process to exit, or for its output to go wrong. Safe to cancel.
    pub(crate) async fn trouble(&mut self) -> Exit {
        let trouble = tokio::select! {
            biased;
            Ok(stopped) = self.log_trouble.wait_for(Option::is_some) => stopped.clone().map(Err),
            Ok(exit) = self.exit.wait_for(Option::is_some) => exit.clone(),
        };
        trouble.expect("it was waited for")
    }

    /// Ends the process, unless it is kept or has another session.
    pub(crate) async fn leave(&mut self) {
        self.has_rung();
        self.expect_nothing();
        let host = &self.host;
        if !host.is_kept() && host.board().seated() == 1 {
            host.end().await;
        }
        host.flush().await;
    }

    /// Why what the process did cannot be tied to this session, if it cannot.
    pub(crate) async fn doubt(&self) -> Option<String> {
        let is_settled = async {
            while self.host.board().connections.awaits_others(self.number) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let _ = tokio::time::timeout(BORNE_OUT_WITHIN, is_settled).await;
        self.host.board().doubt(self.number)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut board = self.host.board();
        board.leave(self.number);
        if !self.is_shared() {
            board.start_afresh();
        }
    }
}
