//! Opens ports and gives each accepted connection a task.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crossmq_core::Timestamp;
use crossmq_core::session::{Adapter, Peer};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tracing::warn;

use crate::Roster;
use crate::connection::Connection;

/// Room for a whole fleet that reconnects at once. The kernel cuts it to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;
const RETRY_AFTER: Duration = Duration::from_millis(50);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

/// Listens on exactly `address`: `[::]` leaves the IPv4 port to `0.0.0.0`.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    // Accepted sockets inherit it, which saves a system call each.
    socket.set_tcp_nodelay(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Accepts connections until it is dropped. Those that it has accepted live on until [`Roster::stop`].
pub async fn serve<A: Adapter>(listener: TcpListener, adapter: Arc<A>, roster: Arc<Roster>) {
    let mut next_warning = Timestamp(0);
    let mut may_warn = || {
        let now = Timestamp::now();
        let may = now >= next_warning;
        if may {
            next_warning = now + BETWEEN_WARNINGS;
        }
        may
    };
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                if let Some(seat) = roster.admit() {
                    tokio::spawn(Connection::new(stream, Peer::new(address), Arc::clone(&adapter), seat));
                } else if may_warn() {
                    let limit = roster.limit();
                    warn!(peer = %address, limit, "refusing connections: max_connections is reached");
                }
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // Out of descriptors or memory. Clients wait in the backlog until some are free.
            Err(error) => {
                if may_warn() {
                    warn!(%error, "cannot accept connections for now");
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }
}
