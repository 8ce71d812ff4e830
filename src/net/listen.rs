//! Listening on loopback.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// Room for hundreds of sessions that connect at once.
const BACKLOG: u32 = 1024;
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// Listens on loopback only. Port 0 picks a free one.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

/// The next caller. An error here passes, as when descriptors run out, so it only makes us wait.
pub(crate) async fn next_caller(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((tcp, _)) = listener.accept().await
            && tcp.set_nodelay(true).is_ok()
        {
            return tcp;
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}
