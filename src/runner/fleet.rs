//! The agent's processes that are kept for many sessions. There is one, unless the agent declares
//! its tools as its variables ask, or one is full.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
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
            starting.rooms = number.rooms();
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
    /// Workers that one session has had to itself, and that the next may.
    idle: Mutex<Vec<Deployed>>,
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
        let is_fit = |it: &mut Deployed| it.host.is_kept() && it.host.suits(scenario);
        let idle = self.idle.lock().await.extract_if(.., is_fit).next();
        let deployed = match idle {
            Some(deployed) => deployed,
            None => Deployed::open(agent, calling, scenario, Tenure::Own).await?,
        };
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
            .find(|it| self.shares() && it.host.suits(scenario) && !it.host.is_full())
        {
            return Ok(Some(deployed.clone()));
        }
        if !self.shares() || kept.len() == MOST_KEPT {
            return Ok(None);
        }
        let deployed = Deployed::open(agent, calling, scenario, Tenure::Shared).await?;
        Ok(Some(kept.push_mut(deployed).clone()))
    }

    /// A session is done with it.
    pub(super) async fn take_back(&self, deployed: Deployed) {
        if deployed.host.tenure == Tenure::Own && deployed.host.is_kept() {
            self.idle.lock().await.push(deployed);
        }
    }

    pub(super) async fn end(&self) {
        let mut all = std::mem::take(&mut *self.kept.lock().await);
        all.append(&mut *self.idle.lock().await);
        join_all(all.iter().map(|it| it.host.end())).await;
    }
}
