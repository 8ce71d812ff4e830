//! The agent's processes that are kept for many sessions. There is one, unless the agent declares
//! its tools as its variables ask.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Mutex;

use crate::agent::host::{Agent, Host, Starting, Tenure, Turn};
use crate::caller::line::{Calling, Number};
use crate::scenario::Scenario;

/// Each takes the calls that it had with it, so after so many no process is shared.
const MOST_DEATHS: usize = 3;
const MOST_KEPT: usize = 4;

/// A process, and where it is called.
#[derive(Clone)]
pub(super) struct Deployed {
    pub(super) host: Arc<Host>,
    pub(super) number: Option<Number>,
}

impl Deployed {
    async fn open(
        agent: &Arc<Agent>,
        calling: Option<&Calling>,
        scenario: &Scenario,
        tenure: Tenure,
    ) -> io::Result<Self> {
        let mut starting = Starting::new(agent.clone()).await?;
        let number = calling
            .map(|calling| Number::new(calling.clone(), starting.network().clone()))
            .transpose()?;
        if let Some(number) = &number {
            (starting.variables, starting.port) = (number.variables(), Some(number.port));
        }
        Ok(Self {
            host: Arc::new(starting.open(scenario, tenure).await?),
            number,
        })
    }
}

#[derive(Default)]
pub(super) struct Fleet {
    kept: Mutex<Vec<Deployed>>,
    deaths: AtomicUsize,
}

impl Fleet {
    pub(super) fn shares(&self) -> bool {
        self.deaths.load(Ordering::Relaxed) < MOST_DEATHS
    }

    /// A process for `scenario`, once it is that session's turn there.
    pub(super) async fn turn(
        &self,
        agent: &Arc<Agent>,
        calling: Option<&Calling>,
        scenario: &Scenario,
        tenure: Tenure,
    ) -> io::Result<(Deployed, Turn)> {
        while tenure == Tenure::Shared
            && let Some(deployed) = self.kept_for(agent, calling, scenario).await?
        {
            let turn = deployed.host.turn().await;
            let host = &deployed.host;
            if !host.has_died() && !host.takes_one_call() {
                return Ok((deployed, turn));
            }
        }
        let deployed = Deployed::open(agent, calling, scenario, Tenure::Own).await?;
        let turn = deployed.host.turn().await;
        Ok((deployed, turn))
    }

    async fn kept_for(
        &self,
        agent: &Arc<Agent>,
        calling: Option<&Calling>,
        scenario: &Scenario,
    ) -> io::Result<Option<Deployed>> {
        let mut kept = self.kept.lock().await;
        for Deployed { host, .. } in
            kept.extract_if(.., |it| it.host.has_died() || it.host.takes_one_call())
        {
            self.deaths.fetch_add(
                if host.takes_one_call() {
                    MOST_DEATHS
                } else {
                    1
                },
                Ordering::Relaxed,
            );
        }
        if let Some(deployed) = kept
            .iter()
            .find(|it| self.shares() && it.host.suits(scenario))
        {
            return Ok(Some(deployed.clone()));
        }
        if !self.shares() || kept.len() == MOST_KEPT {
            return Ok(None);
        }
        let deployed = Deployed::open(agent, calling, scenario, Tenure::Shared).await?;
        Ok(Some(kept.push_mut(deployed).clone()))
    }

    pub(super) async fn end(&self) {
        for Deployed { host, .. } in self.kept.lock().await.drain(..) {
            host.end().await;
        }
    }
}
