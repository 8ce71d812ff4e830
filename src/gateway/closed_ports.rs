//! Names the ports that an agent dials in vain. The kernel refuses them, and we overhear its reset.

use std::io;
use std::sync::Arc;

use socket2::{Domain, Protocol, SockFilter, Type};
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use super::door::Door;
use super::names::Names;
use crate::net::network::Network;

/// A raw socket gives IPv4's header, and not IPv6's.
const HEADERS: [(Domain, u32); 2] = [(Domain::IPV4, 20), (Domain::IPV6, 0)];

pub(super) async fn watch(
    network: &Network,
    names: &Names,
    door: &Arc<Door>,
    tasks: &mut JoinSet<()>,
) -> io::Result<()> {
    for (domain, header) in HEADERS {
        let Ok(socket) = network.socket(domain, Type::RAW, Some(Protocol::TCP)).await else {
            continue;
        };
        socket.attach_filter(&only_refusals(header))?;
        // It too is read a datagram at a time.
        let socket = UdpSocket::from_std(socket.into())?;
        let (names, door) = (names.clone(), door.clone());
        tasks.spawn(async move {
            let mut packet = [0; 24];
            while let Ok((_, from)) = socket.recv_from(&mut packet).await {
                let at = header as usize;
                let port = u16::from_be_bytes([packet[at], packet[at + 1]]);
                door.found_closed(&names.address(from.ip(), port)).await;
            }
        });
    }
    Ok(())
}

/// In classic BPF: a reset with the sequence number 0, which only answers a SYN.
fn only_refusals(header: u32) -> [SockFilter; 6] {
    const RESET_AND_ACK: u32 = 0x14;
    let (load_word, load_byte, jump_if_equal, accept) = (0x20, 0x30, 0x15, 0x06);
    [
        SockFilter::new(load_byte, 0, 0, header + 13),
        SockFilter::new(jump_if_equal, 0, 3, RESET_AND_ACK),
        SockFilter::new(load_word, 0, 0, header + 4),
        SockFilter::new(jump_if_equal, 0, 1, 0),
        SockFilter::new(accept, 0, 0, u32::MAX),
        SockFilter::new(accept, 0, 0, 0),
    ]
}
