//! In a network of the agent's own, the gateway is at every address.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use socket2::{Domain, SockRef, Type};
use tokio::net::{TcpStream, UdpSocket};
use tokio::task::JoinSet;

use super::door::Door;
use super::names::Names;
use crate::net::address::Address;
use crate::net::network::Network;

/// The kernel leads TCP for any address but loopback here.
pub(crate) const REDIRECT_PORT: u16 = 1;
/// These are reached even where it cannot.
const WEB_PORTS: [u16; 2] = [80, 443];
const NAME_SERVER: u16 = 53;

pub(super) async fn listen(
    network: &Network,
    door: &Arc<Door>,
    tasks: &mut JoinSet<()>,
) -> io::Result<()> {
    let names = Names::default();
    let socket = network.socket(Domain::IPV4, Type::DGRAM, None).await?;
    socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, NAME_SERVER)).into())?;
    tasks.spawn(names.clone().serve(UdpSocket::from_std(socket.into())?));

    let mut ports = door.policy.local_ports();
    ports.retain(|port| !WEB_PORTS.contains(port) && *port != REDIRECT_PORT);
    for port in ports.into_iter().chain(WEB_PORTS).chain([REDIRECT_PORT]) {
        for ip in [
            IpAddr::from(Ipv4Addr::UNSPECIFIED),
            Ipv6Addr::UNSPECIFIED.into(),
        ] {
            let listener = match network.listen_at((ip, port).into()).await {
                // A kernel may have no IPv6.
                Err(_) if ip.is_ipv6() => continue,
                listener => listener?,
            };
            let names = names.clone();
            tasks.spawn(
                door.clone()
                    .serve(listener, move |tcp| dialled(tcp, &names)),
            );
        }
    }
    #[cfg(target_os = "linux")]
    super::closed_ports::watch(network, &names, door, tasks).await?;
    Ok(())
}

fn dialled(tcp: &TcpStream, names: &Names) -> Option<Address> {
    let local = tcp.local_addr().ok()?;
    let address = before_the_redirect(&tcp.into(), local).unwrap_or(local);
    Some(names.address(address.ip(), address.port()))
}

#[cfg(target_os = "linux")]
fn before_the_redirect(socket: &SockRef, local: SocketAddr) -> Option<SocketAddr> {
    let original = match local {
        SocketAddr::V4(_) => socket.original_dst_v4(),
        SocketAddr::V6(_) => socket.original_dst_v6(),
    };
    original.ok()?.as_socket()
}

#[cfg(not(target_os = "linux"))]
fn before_the_redirect(_: &SockRef, _: SocketAddr) -> Option<SocketAddr> {
    None
}
