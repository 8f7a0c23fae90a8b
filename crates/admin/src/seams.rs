//! What the API needs from beyond the core. The daemon supplies it, since this crate knows no adapter.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use crossmq_core::inspect::QueueView;
use crossmq_core::{Error, Qos};

/// The process and its machine.
pub trait Host: Send + Sync {
    /// False once the storage has failed.
    fn is_healthy(&self) -> bool;

    /// It may block.
    fn resources(&self) -> Option<Resources>;

    fn storage(&self) -> StorageFigures;
}

#[derive(Clone, Debug)]
pub struct StorageFigures {
    pub disk_bytes: u64,
    /// Whether publishers are held back because a write found no space.
    pub is_full: bool,
    pub syncs: u64,
    /// Of all syncs together.
    pub sync_time: Duration,
    /// Rising bounds, each with the number of syncs that took no longer than it.
    pub sync_buckets: Vec<(Duration, u64)>,
}

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub memory_used: u64,
    pub memory_limit: u64,
    pub disk_free: u64,
    pub disk_free_limit: u64,
}

/// How one protocol spells an exchange and a routing key.
pub trait Naming: Send + Sync {
    /// The exchange and key of a message that is sent to `name`, or why none can be.
    fn route(&self, name: &str) -> Result<(Vec<u8>, Vec<u8>), String>;

    fn name(&self, exchange: &[u8], routing_key: &[u8]) -> Option<String>;
}

/// MQTT's sessions, online and offline.
pub trait Sessions: Send + Sync {
    /// Only each one's client id and queue, so that a long list stays cheap.
    fn list(&self, vhost: &str) -> Vec<(Arc<str>, Option<QueueView>)>;

    fn get(&self, vhost: &str, client_id: &str) -> Option<Session>;

    /// Disconnects its client and discards it. Pending until the client has gone.
    fn poll_delete(&self, vhost: &str, client_id: &str, waker: &Waker) -> Poll<Result<(), Error>>;
}

#[derive(Clone, Debug)]
pub struct Session {
    pub user: Arc<str>,
    pub online: bool,
    /// The name of its queue, if it has one yet.
    pub queue: Option<Arc<str>>,
    pub expiry_seconds: u32,
    pub subscriptions: Vec<(String, Qos)>,
}
