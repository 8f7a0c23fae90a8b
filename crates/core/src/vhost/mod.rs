//! A vhost: one namespace of exchanges and queues, and the ways in which work is done on it.

mod changes;
mod explain;
mod inbound;
mod named;
mod parameters;
mod publish;
mod retention;
mod routing;
mod tap;
mod topology;
mod work;

use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, PoisonError};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use foldhash::HashMap;
use parking_lot::Mutex;

pub(crate) use self::changes::Changes;
pub use self::explain::Explanation;
pub(crate) use self::inbound::Inbound;
pub(crate) use self::publish::{Fate, Report, without_blind_copies};
pub(crate) use self::routing::{Publisher, copy_keys};
pub use self::tap::Tap;
pub(crate) use self::topology::{Edit, Topology};
pub(crate) use self::work::{Chore, Work};
use crate::client::Mailbox;
use crate::node::Node;
use crate::storage::ListId;
use crate::timers::Timer;
use crate::{Error, Resource, User};

pub(crate) struct Vhost {
    pub(crate) id: u64,
    pub(crate) name: Arc<str>,
    pub(crate) node: Arc<Node>,
    /// Rises when an exchange goes, which voids what clients remember of exchanges.
    pub(crate) epoch: AtomicU64,
    /// Its limit on each client's messages a second; zero for none.
    pub(crate) publish_rate: AtomicU32,
    /// The clients that have logged in, by id.
    pub(crate) clients: CachePadded<Mutex<HashMap<u64, Arc<Mailbox>>>>,
    /// For its retained messages that expire.
    sweep: Mutex<Timer>,
    /// Sharded by thread, so that publishers share no cache line.
    topology: ShardedLock<Topology>,
}

impl Vhost {
    pub(crate) fn new(id: u64, name: Arc<str>, node: Arc<Node>) -> Arc<Self> {
        Arc::new(Self {
            id,
            publish_rate: node.directory.vhost_limits(&name).max_publish_rate.map_or(0, u32::from).into(),
            name,
            node,
            epoch: AtomicU64::new(0),
            clients: CachePadded::default(),
            sweep: Mutex::default(),
            topology: ShardedLock::default(),
        })
    }

    pub(crate) fn topology(&self) -> ShardedLockReadGuard<'_, Topology> {
        self.topology.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn topology_mut(&self) -> ShardedLockWriteGuard<'_, Topology> {
        self.topology.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn check_entry(&self, user: &User) -> Result<(), Error> {
        if user.may_enter(&self.name) {
            return Ok(());
        }
        Err(Error::AccessRefused(format!("access to vhost '{}' refused for user '{}'", self.name, user.name)))
    }

    pub(crate) fn queue_resource(&self, name: &str) -> Resource {
        Resource { kind: "queue", name: name.to_owned(), vhost: self.name.clone() }
    }

    pub(crate) fn exchange_resource(&self, name: &str) -> Resource {
        Resource { kind: "exchange", name: name.to_owned(), vhost: self.name.clone() }
    }
}

/// A queue has one stored list for each of its lanes, and a delayed exchange has one.
#[inline]
pub(crate) fn list_id(owner: u64, lane: u16) -> ListId {
    ListId(owner << 16 | u64::from(lane))
}

pub(crate) fn list_owner(list: ListId) -> (u64, u16) {
    (list.0 >> 16, list.0 as u16)
}

/// `prefix` and 128 bits that nobody can guess.
pub fn random_name(prefix: &str) -> String {
    let mut random = [0; 16];
    getrandom::fill(&mut random).expect("the operating system gives random bytes");
    let mut name = prefix.to_owned();
    BASE64_URL_SAFE_NO_PAD.encode_string(random, &mut name);
    name
}
