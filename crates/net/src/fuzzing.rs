//! The layers between a socket and its protocol, on any stream.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::read_ahead::ReadAhead;
use crate::{Framing, proxy, websocket};

pub async fn read_proxy_header(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<SocketAddr>> {
    proxy::read_header(stream).await
}

/// Also gives the `Origin` and `Host` of a browser's request.
pub async fn accept_websocket(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    framing: Framing,
) -> io::Result<(impl AsyncRead + AsyncWrite + Unpin, Option<(String, String)>)> {
    let (stream, page) = websocket::accept(ReadAhead::new(stream), framing).await?;
    Ok((stream, page.map(|page| (page.origin, page.host))))
}
