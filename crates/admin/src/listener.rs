//! Serves HTTP on the connections of a port, whatever its transport.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, Request};
use crossmq_core::session::Peer;
use crossmq_net::{Port, Transport};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;

/// A connection that brings no whole request head for `patience` is closed. Anybody could otherwise keep all of
/// the daemon's descriptors, without a login.
pub(crate) async fn serve(mut port: Port, routes: Router, patience: Duration) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    loop {
        let (stream, peer) = port.accept().await;
        let caller = Caller { address: peer.address, transport: port.transport().clone() };
        let routes = TowerToHyperService::new(routes.clone());
        let answer = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(ConnectInfo(caller.clone()));
            routes.call(request)
        });
        tokio::spawn(http.serve_connection(TokioIo::new(stream), answer));
    }
}

/// The other end of one connection.
#[derive(Clone)]
pub(crate) struct Caller {
    address: SocketAddr,
    transport: Arc<Transport>,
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
