//! Serves HTTP on the connections of a port, whatever its transport.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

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
use tokio::task::AbortHandle;
use tracing::warn;

/// Of one port.
const MAX_CONNECTIONS: usize = 512;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

/// A connection that brings no whole request head for `patience` is closed.
pub(crate) async fn serve(mut port: Port, routes: Router, patience: Duration) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    let (mut open, mut next_warning) = (Open::default(), Instant::now());
    loop {
        let (stream, peer) = port.accept().await;
        if !open.make_room() {
            if Instant::now() >= next_warning {
                next_warning = Instant::now() + BETWEEN_WARNINGS;
                warn!(peer = %peer.address, "refusing HTTP connections: {MAX_CONNECTIONS} have logged in");
            }
            continue;
        }
        let has_logged_in = Arc::<AtomicBool>::default();
        let transport = port.transport().clone();
        let caller = Caller { address: peer.address, transport, has_logged_in: has_logged_in.clone() };
        let routes = TowerToHyperService::new(routes.clone());
        let answer = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(ConnectInfo(caller.clone()));
            routes.call(request)
        });
        let task = tokio::spawn(http.serve_connection(TokioIo::new(stream), answer));
        open.0.push_back((task.abort_handle(), has_logged_in));
    }
}

/// A port's connections, oldest first, each with whether it has logged in. Some may have ended.
#[derive(Default)]
struct Open(VecDeque<(AbortHandle, Arc<AtomicBool>)>);

impl Open {
    /// The oldest without a login gives way, so that idle strangers keep out no health check and no user.
    fn make_room(&mut self) -> bool {
        self.0.retain(|(task, _)| !task.is_finished());
        if self.0.len() == MAX_CONNECTIONS
            && let Some(oldest) = self.0.iter().position(|(_, login)| !login.load(Ordering::Relaxed))
            && let Some((task, _)) = self.0.remove(oldest)
        {
            task.abort();
        }
        self.0.len() < MAX_CONNECTIONS
    }
}

/// The other end of one connection.
#[derive(Clone)]
pub(crate) struct Caller {
    address: SocketAddr,
    transport: Arc<Transport>,
    has_logged_in: Arc<AtomicBool>,
}

impl Caller {
    pub(crate) fn note_login(&self) {
        self.has_logged_in.store(true, Ordering::Relaxed);
    }

    /// A browser uses one connection for the requests of many pages.
    pub(crate) fn peer(&self, headers: &HeaderMap) -> Peer {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // No browser leaves the host out.
        let foreign_origin = self.transport.is_foreign(header(ORIGIN), header(HOST).unwrap_or("localhost"));
        Peer { foreign_origin, ..Peer::new(self.address) }
    }
}
