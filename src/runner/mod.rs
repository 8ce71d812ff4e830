//! Many sessions. One [`pool`] plays them on a [`rig`], fed by a [`run`]'s [`plan`] or by the audit.

mod fleet;
pub(crate) mod folder;
mod memory;
pub(crate) mod plan;
pub(crate) mod pool;
pub(crate) mod rig;
pub(crate) mod run;
#[cfg(test)]
mod tests;
mod throttle;
