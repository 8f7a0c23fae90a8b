//! Opens ports and gives each accepted connection a task.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crossmq_core::Timestamp;
use crossmq_core::session::{Adapter, Peer};
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tracing::{debug, info, warn};

use crate::connection::Connection;
use crate::roster::Seat;
use crate::{Roster, Stream, Transport};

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
    if address.ip().is_loopback() {
        // There is no network to measure, and an algorithm that paces, such as BBR, costs a third of the rate.
        // Every kernel has this one; one that forbids it only runs slower.
        _ = socket.set_tcp_congestion(b"reno");
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// A listener with its transport. Dropping it ends the handshakes that are under way.
pub struct Port {
    listener: TcpListener,
    transport: Arc<Transport>,
    roster: Arc<Roster>,
    handshakes: JoinSet<Option<Accepted>>,
    next_warning: Timestamp,
}

enum Accepted {
    /// It needs no handshake, and has no seat yet.
    Plain(TcpStream, SocketAddr),
    Layered(Box<dyn Stream>, Peer, Seat),
}

impl Port {
    pub fn new(listener: TcpListener, transport: Transport, roster: Arc<Roster>) -> Self {
        let (transport, handshakes) = (Arc::new(transport), JoinSet::new());
        Self { listener, transport, roster, handshakes, next_warning: Timestamp(0) }
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn transport(&self) -> &Arc<Transport> {
        &self.transport
    }

    /// Accepts connections until it is dropped. Those that it has accepted live on until [`Roster::stop`].
    pub async fn serve<A: Adapter>(mut self, adapter: Arc<A>) {
        loop {
            match self.next().await {
                Accepted::Plain(socket, address) => {
                    if let Some(seat) = self.admit(address) {
                        tokio::spawn(Connection::new(socket, Peer::new(address), Arc::clone(&adapter), seat));
                    }
                }
                Accepted::Layered(stream, peer, seat) => {
                    tokio::spawn(Connection::new(stream, peer, Arc::clone(&adapter), seat));
                }
            }
        }
    }

    /// The next connection, for a server that drives it by itself. Only its handshake counts as a connection.
    pub async fn accept(&mut self) -> (Box<dyn Stream>, Peer) {
        match self.next().await {
            Accepted::Plain(socket, address) => (Box::new(socket), Peer::new(address)),
            Accepted::Layered(stream, peer, _) => (stream, peer),
        }
    }

    async fn next(&mut self) -> Accepted {
        loop {
            let accepted = tokio::select! {
                Some(handshake) = self.handshakes.join_next() => match handshake {
                    Ok(Some(accepted)) => return accepted,
                    _ => continue,
                },
                accepted = self.listener.accept() => accepted,
            };
            match accepted {
                Ok((socket, address)) if self.transport.is_plain_for(address) => {
                    return Accepted::Plain(socket, address);
                }
                Ok((socket, address)) => {
                    if let Some(seat) = self.admit(address) {
                        self.handshakes.spawn(shake_hands(self.transport.clone(), socket, address, seat));
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of descriptors or memory. Clients wait in the backlog until some are free.
                Err(error) => {
                    if self.may_warn() {
                        warn!(%error, "cannot accept connections for now");
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    fn admit(&mut self, address: SocketAddr) -> Option<Seat> {
        let seat = self.roster.admit();
        if seat.is_none() && self.may_warn() {
            let limit = self.roster.limit();
            warn!(peer = %address, limit, "refusing connections: max_connections is reached");
        }
        seat
    }

    fn may_warn(&mut self) -> bool {
        let now = Timestamp::now();
        let may = now >= self.next_warning;
        if may {
            self.next_warning = now + BETWEEN_WARNINGS;
        }
        may
    }
}

async fn shake_hands(
    transport: Arc<Transport>,
    socket: TcpStream,
    address: SocketAddr,
    seat: Seat,
) -> Option<Accepted> {
    let mut peer = Peer::new(address);
    match transport.open(socket, &mut peer).await {
        Ok(stream) => return Some(Accepted::Layered(stream, peer, seat)),
        // A load balancer's health check does that all day.
        Err(error)
            if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) =>
        {
            debug!(peer = %peer.address, "a client left during its handshake");
        }
        Err(error) => info!(peer = %peer.address, "refusing a connection: {error}"),
    }
    None
}
