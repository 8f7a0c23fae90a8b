//! Hands axum the connections of a port, whatever its transport.

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::serve::{IncomingStream, Listener};
use crossmq_core::session::Peer;
use crossmq_net::{Port, Stream, Transport};

pub(crate) struct Connections(pub(crate) Port);

/// The other end of one connection.
#[derive(Clone)]
pub(crate) struct Caller {
    address: SocketAddr,
    transport: Arc<Transport>,
}

impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

impl Connections {
    fn caller(&self, address: SocketAddr) -> Caller {
        Caller { address, transport: self.0.transport().clone() }
    }
}

impl Listener for Connections {
    type Io = Box<dyn Stream>;
    type Addr = Caller;

    async fn accept(&mut self) -> (Self::Io, Caller) {
        let (stream, peer) = self.0.accept().await;
        (stream, self.caller(peer.address))
    }

    fn local_addr(&self) -> io::Result<Caller> {
        Ok(self.caller(self.0.address()?))
    }
}

impl Connected<IncomingStream<'_, Connections>> for Caller {
    fn connect_info(stream: IncomingStream<'_, Connections>) -> Self {
        stream.remote_addr().clone()
    }
}

impl Caller {
    /// A browser uses one connection for the requests of many pages.
    pub(crate) fn peer(&self, headers: &HeaderMap) -> Peer {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // No browser leaves the host out.
        let foreign_origin = self.transport.is_foreign(header(ORIGIN), header(HOST).unwrap_or("localhost"));
        Peer { foreign_origin, ..Peer::new(self.address) }
    }
}
