//! Starts the parts of a daemon in order, and stops them in reverse.

use std::net::SocketAddr;

use anyhow::Result;
use tokio::task::JoinSet;
use tracing::info;

use crate::{Config, listen};

/// A running broker with its listeners.
pub struct Daemon {
    addresses: Vec<(&'static str, SocketAddr)>,
    listeners: JoinSet<()>,
}

impl Daemon {
    /// Returns when clients can connect. Its tasks run on the current tokio runtime.
    pub async fn start(config: Config) -> Result<Self> {
        let mut daemon = Self { addresses: Vec::new(), listeners: JoinSet::new() };
        for listener in listen::open("http", &config.http)? {
            info!("listening for HTTP on {}", listener.local_addr()?);
            daemon.addresses.push(("HTTP", listener.local_addr()?));
            daemon.listeners.spawn(crossmq_admin::serve(listener));
        }
        Ok(daemon)
    }

    /// Each protocol's name with an address that it listens on.
    pub fn addresses(&self) -> &[(&'static str, SocketAddr)] {
        &self.addresses
    }

    pub async fn stop(mut self) -> Result<()> {
        self.listeners.shutdown().await;
        Ok(())
    }
}
