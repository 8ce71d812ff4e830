//! Whether this machine has the memory for another session. Only Linux says.

use std::fs;

/// Room for the agents that are starting, and have yet to take theirs.
const RESERVE: u64 = 1 << 30;

pub(super) fn has_room() -> bool {
    let free = [of_the_machine(), of_our_group()]
        .into_iter()
        .flatten()
        .min();
    free.is_none_or(|free| free > RESERVE)
}

/// The number after `name` on a line of `file`.
fn field(file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}

fn of_the_machine() -> Option<u64> {
    Some(field("/proc/meminfo", "MemAvailable:")? << 10)
}

/// In a container. Its files' cache is given up when need be.
fn of_our_group() -> Option<u64> {
    let limit = field("/sys/fs/cgroup/memory.max", "")?;
    Some(limit.saturating_sub(field("/sys/fs/cgroup/memory.stat", "anon ")?))
}
