//! Which of the processes that we started has made a connection. Only Linux tells us.

use std::fs;
use std::path::{Path, PathBuf};

use tokio::net::TcpStream;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ProcessId(pub(crate) u32);

/// The ports of a connection that we have accepted.
#[derive(Clone, Copy)]
pub(crate) struct Dialler {
    from: u16,
    to: u16,
}

impl Dialler {
    pub(crate) fn of(tcp: &TcpStream) -> Option<Self> {
        Some(Self {
            from: tcp.peer_addr().ok()?.port(),
            to: tcp.local_addr().ok()?.port(),
        })
    }

    pub(crate) async fn process(self) -> Option<ProcessId> {
        let search = move || {
            let mut left = children_of(ProcessId(std::process::id()));
            while let Some(process) = left.pop() {
                if self.is_held_by(process) {
                    return Some(process);
                }
                left.extend(children_of(process));
            }
            None
        };
        tokio::task::spawn_blocking(search).await.ok()?
    }

    fn is_held_by(self, process: ProcessId) -> bool {
        let folder = folder_of(process);
        let table = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
        let tables = table("net/tcp") + &table("net/tcp6");
        let Some(inode) = tables.lines().find_map(|row| self.inode_in(row)) else {
            return false;
        };
        let socket = PathBuf::from(format!("socket:[{inode}]"));
        entries(&folder.join("fd")).any(|fd| fs::read_link(fd).is_ok_and(|it| it == socket))
    }

    fn inode_in(self, row: &str) -> Option<&str> {
        let mut columns = row.split_whitespace().skip(1);
        let mut has_port = |port: u16| {
            let address = columns.next().unwrap_or_default();
            address.ends_with(&format!(":{port:04X}"))
        };
        let is_it = has_port(self.from) && has_port(self.to);
        columns.nth(6).filter(|_| is_it)
    }
}

fn folder_of(ProcessId(id): ProcessId) -> PathBuf {
    Path::new("/proc").join(id.to_string())
}

fn children_of(process: ProcessId) -> Vec<ProcessId> {
    let lists: String = entries(&folder_of(process).join("task"))
        .filter_map(|thread| fs::read_to_string(thread.join("children")).ok())
        .collect();
    let ids = lists.split_whitespace().filter_map(|id| id.parse().ok());
    ids.map(ProcessId).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.map(|entry| entry.path())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::fd::OwnedFd;

    use super::*;

    #[tokio::test]
    async fn it_is_the_child_that_holds_the_other_end() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut calls = Vec::new();
        for _ in 0..2 {
            let its_end = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let mut cat = tokio::process::Command::new("cat");
            let child = cat.stdin(OwnedFd::from(its_end)).spawn().unwrap();
            calls.push((child, listener.accept().await.unwrap().0));
        }
        for (child, tcp) in &calls {
            let found = Dialler::of(tcp).unwrap().process().await;
            assert_eq!(found, child.id().map(ProcessId));
        }
    }
}
