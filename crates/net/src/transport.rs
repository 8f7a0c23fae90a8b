//! What lies between a socket and its protocol: a PROXY header, TLS and WebSocket, in that order.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crossmq_core::session::Peer;
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::origin::is_foreign;
use crate::read_ahead::ReadAhead;
use crate::websocket::{self, Framing};
use crate::{Origin, Tls, proxy};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// The layers of one port. The default is plain TCP.
#[derive(Clone, Default)]
pub struct Transport {
    /// Connections from these networks must start with a PROXY header, and no others can.
    pub proxies: Vec<IpNet>,
    pub tls: Option<Arc<Tls>>,
    pub websocket: Option<Framing>,
    pub allowed_origins: Vec<Origin>,
    /// For all handshakes of one connection together.
    pub handshake_time: Duration,
}

impl Transport {
    /// Whether a request on this port, with these `Origin` and `Host` headers, may be another site's page.
    pub fn is_foreign(&self, origin: Option<&str>, host: &str) -> bool {
        is_foreign(origin, host, self.tls.is_some(), &self.allowed_origins)
    }

    pub(crate) fn is_plain_for(&self, address: SocketAddr) -> bool {
        self.tls.is_none() && self.websocket.is_none() && !self.is_proxy(address)
    }

    fn is_proxy(&self, address: SocketAddr) -> bool {
        self.proxies.iter().any(|network| network.contains(&address.ip()))
    }

    /// Does the handshakes, and notes in `peer` what they tell.
    pub(crate) async fn open(&self, socket: TcpStream, peer: &mut Peer) -> io::Result<Box<dyn Stream>> {
        timeout(self.handshake_time, self.shake_hands(socket, peer))
            .await
            .map_err(|_| io::Error::other("its handshake took longer than broker.limits.login_timeout"))?
    }

    async fn shake_hands(&self, mut socket: TcpStream, peer: &mut Peer) -> io::Result<Box<dyn Stream>> {
        if self.is_proxy(peer.address) {
            peer.address = proxy::client_address(peer.address, proxy::read_header(&mut socket).await?);
        }
        match &self.tls {
            Some(tls) => {
                let (stream, name) = tls.accept(socket).await?;
                peer.certificate_name = name;
                self.upgrade(ReadAhead::new(stream), peer).await
            }
            None if self.websocket.is_some() => self.upgrade(ReadAhead::new(socket), peer).await,
            None => Ok(Box::new(socket)),
        }
    }

    async fn upgrade(&self, stream: ReadAhead<impl Stream>, peer: &mut Peer) -> io::Result<Box<dyn Stream>> {
        let Some(framing) = self.websocket else { return Ok(Box::new(stream)) };
        let (stream, page) = websocket::accept(stream, framing).await?;
        peer.foreign_origin = page.is_some_and(|page| self.is_foreign(Some(&page.origin), &page.host));
        Ok(Box::new(stream))
    }
}
