//! Listening on loopback.

use std::io;
use std::net::Ipv4Addr;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// Listens on loopback only. Port 0 picks a free one.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(1024)
}

/// The next caller. An error here passes, as when descriptors run out, so it only makes us wait.
pub(crate) async fn next_caller(listener: &TcpListener) -> TcpStream {
    loop {
        match listener
            .accept()
            .await
            .and_then(|(tcp, _)| tcp.set_nodelay(true).map(|()| tcp))
        {
            Ok(tcp) => return tcp,
            Err(_) => tokio::time::sleep(crate::clock::ms(50)).await,
        }
    }
}
