//! Non-blocking byte streams to a broker: TCP, with TLS and WebSocket as layers over it.

mod tls;
mod websocket;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, Result};
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use crate::address::Address;
use crate::load::Load;

pub(crate) trait Transport: Send {
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Received>;
    /// Sends what the layer still holds, then takes as much of `bytes` as it can; possibly none.
    fn send(&mut self, bytes: &[u8]) -> io::Result<usize>;
}

/// The end of the stream is the error `UnexpectedEof`.
#[derive(Clone, Copy)]
pub(crate) struct Received {
    pub(crate) len: usize,
    /// There may be more to read, which no further event will announce.
    pub(crate) more: bool,
}

impl Transport for TcpStream {
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Received> {
        match unless_blocked(self.read(buffer))? {
            Some(0) => Err(ErrorKind::UnexpectedEof.into()),
            // A short read emptied the socket, which saves the call that would block.
            Some(len) => Ok(Received { len, more: len == buffer.len() }),
            None => Ok(Received { len: 0, more: false }),
        }
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() { Ok(0) } else { Ok(unless_blocked(self.write(bytes))?.unwrap_or(0)) }
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}

/// Opens connections to one address.
pub(crate) struct Dialer<'a> {
    address: &'a Address,
    socket_address: SocketAddr,
    tls: Option<Arc<rustls::ClientConfig>>,
}

impl<'a> Dialer<'a> {
    pub(crate) fn new(address: &'a Address, load: &Load) -> Result<Self> {
        let found = (address.host.as_str(), address.port).to_socket_addrs();
        let socket_address = found
            .ok()
            .and_then(|found| found.min_by_key(SocketAddr::is_ipv6))
            .with_context(|| format!("cannot resolve {:?}", address.host))?;
        let tls = address.tls.then(|| tls::config(load.ca_file.as_deref().context("TLS needs --ca-file")?));
        Ok(Self { address, socket_address, tls: tls.transpose()? })
    }

    pub(crate) fn dial(&self, registry: &Registry, token: Token) -> Result<Box<dyn Transport>> {
        let mut socket = TcpStream::connect(self.socket_address)?;
        socket.set_nodelay(true)?;
        registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE)?;
        let stream: Box<dyn Transport> = match &self.tls {
            Some(config) => Box::new(tls::Tls::new(socket, config, &self.address.host)?),
            None => Box::new(socket),
        };
        Ok(match &self.address.websocket_path {
            Some(path) => Box::new(websocket::WebSocket::new(stream, self.address, path)),
            None => stream,
        })
    }
}
