//! The network that an agent is on: this machine's, or one of its own that leads nowhere.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use socket2::{Domain, Protocol, Socket, Type};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::listen;

type MakeSocket = dyn Fn(Domain, Type, Option<Protocol>) -> io::Result<Socket> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) enum Network {
    #[default]
    Machines,
    /// A socket stays on the network where it was made, whoever holds it.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Own(Arc<MakeSocket>),
}

impl Network {
    pub(crate) fn is_its_own(&self) -> bool {
        matches!(self, Self::Own(_))
    }

    pub(crate) async fn socket(
        &self,
        domain: Domain,
        kind: Type,
        protocol: Option<Protocol>,
    ) -> io::Result<Socket> {
        let socket = match self.clone() {
            Self::Machines => Socket::new(domain, kind, protocol)?,
            Self::Own(make) => {
                tokio::task::spawn_blocking(move || make(domain, kind, protocol)).await??
            }
        };
        socket.set_nonblocking(true)?;
        Ok(socket)
    }

    /// Listens on a free port of loopback.
    pub(crate) async fn listen(&self) -> io::Result<TcpListener> {
        self.listen_at((Ipv4Addr::LOCALHOST, 0).into()).await
    }

    pub(crate) async fn listen_at(&self, address: SocketAddr) -> io::Result<TcpListener> {
        listen::listen_with(self.tcp(address).await?, address)
    }

    pub(crate) async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let tcp = self.tcp(address).await?.connect(address).await?;
        tcp.set_nodelay(true)?;
        Ok(tcp)
    }

    async fn tcp(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let domain = Domain::for_address(address);
        let socket = self.socket(domain, Type::STREAM, None).await?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        Ok(TcpSocket::from_std_stream(socket.into()))
    }
}
