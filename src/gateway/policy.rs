//! Where an agent's connections may go, for a whole run.

use std::sync::Arc;

use crate::backend::relay::Route;
use crate::net::address::Address;
use crate::net::tls::Authority;

pub(crate) struct Policy {
    /// Otherwise the agent comes here only for its model.
    pub(crate) is_sandboxed: bool,
    pub(crate) allowed: Vec<Address>,
    pub(crate) routes: Arc<[Route]>,
    pub(crate) authority: Authority,
}

impl Policy {
    /// The real service that `dialled` leads to, if that is allowed.
    pub(super) fn real(&self, dialled: &Address) -> Option<Address> {
        let allowed = self.allowed.iter().find(|it| it.covers(dialled))?;
        Some(Address::new(&allowed.host, dialled.port))
    }

    /// What is on this machine gets a stand-in only where a route names it.
    pub(super) fn has_a_stand_in(&self, dialled: &Address) -> bool {
        !dialled.is_loopback() || self.routed().any(|host| host.covers(dialled))
    }

    fn routed(&self) -> impl Iterator<Item = &Address> {
        self.routes
            .iter()
            .filter_map(|route| route.pattern.host.as_ref())
    }

    /// The ports of this machine that are allowed, or that have a route.
    pub(super) fn local_ports(&self) -> Vec<u16> {
        let named = self.allowed.iter().chain(self.routed());
        let local = named.filter(|address| address.is_loopback());
        let mut ports = Vec::from_iter(local.filter_map(|address| address.port));
        ports.sort_unstable();
        ports.dedup();
        ports
    }
}
