//! The broker as the daemon and the adapters see it: vhosts, logins, the clock and the alarms.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::RwLock;

use crate::definition::Definition;
use crate::exchange::BUILT_IN;
use crate::inspect::VhostView;
use crate::node::Node;
use crate::queue::Queue;
use crate::storage::{MemoryStorage, Recovered, Storage, StorageError};
use crate::vhost::{Chore, Edit, Vhost, Work};
use crate::{
    Client, ClientInfo, Counter, Error, ExchangeOptions, Login, LoginRequest, MemoryLevel, Pressure,
    QueueHandle, Settings, Timestamp, User, recovery,
};

pub const DEFAULT_VHOST: &str = "/";

#[derive(Clone)]
pub struct Broker(Arc<Inner>);

struct Inner {
    node: Arc<Node>,
    vhosts: RwLock<BTreeMap<Arc<str>, Arc<Vhost>>>,
}

impl Broker {
    /// Fails if a stored record makes no sense.
    pub fn new(
        settings: Settings,
        storage: Arc<dyn Storage>,
        recovered: Recovered,
        now: Timestamp,
    ) -> Result<Self, StorageError> {
        let (node, vhosts) = recovery::recover(settings, storage, recovered, now)?;
        let broker = Self(Arc::new(Inner { node, vhosts: vhosts.into() }));
        let names: Vec<_> = broker.0.vhosts.read().keys().cloned().chain([DEFAULT_VHOST.into()]).collect();
        for name in names {
            broker.declare_vhost(&name, now).map_err(|error| StorageError(error.to_string().into()))?;
        }
        Ok(broker)
    }

    /// A new broker that keeps nothing, for tests.
    pub fn in_memory(settings: Settings) -> (Self, Arc<MemoryStorage>) {
        let storage = Arc::new(MemoryStorage::default());
        let broker = Self::new(settings, storage.clone(), Recovered::default(), Timestamp(0));
        (broker.expect("an empty storage holds no bad record"), storage)
    }

    pub fn settings(&self) -> &Settings {
        &self.0.node.settings
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.0.node
    }

    pub(crate) fn all_vhosts(&self) -> Vec<Arc<Vhost>> {
        self.0.vhosts.read().values().cloned().collect()
    }

    /// Makes the vhost and its built-in exchanges, as far as they are missing.
    pub fn declare_vhost(&self, name: &str, now: Timestamp) -> Result<(), Error> {
        let node = &self.0.node;
        let mut vhosts = self.0.vhosts.write();
        let is_new = !vhosts.contains_key(name);
        let vhost =
            vhosts.entry(name.into()).or_insert_with(|| Vhost::new(node.new_id(), name.into(), node.clone()));
        let topics = node.settings.topic_exchange.as_str();
        Work::run(vhost, now, |work| {
            work.edit(|topology, work| {
                if is_new {
                    topology.define(
                        Definition::Vhost { id: work.vhost.id, name: name.into() },
                        None,
                        work,
                    )?;
                }
                for (name, kind, internal) in BUILT_IN.into_iter().chain([(topics, "topic", false)]) {
                    if topology.exchange(name).is_none() {
                        let options = ExchangeOptions {
                            kind: kind.into(),
                            durable: true,
                            internal,
                            ..Default::default()
                        };
                        topology.define(
                            Definition::Exchange { id: node.new_id(), name: name.into(), options },
                            None,
                            work,
                        )?;
                    }
                }
                match topology.existing_exchange(topics, work.vhost)?.is_topic() {
                    true => Ok(()),
                    false => Err(Error::Precondition(format!(
                        "topic_exchange {topics:?} is not of the type topic"
                    ))),
                }
            })
        })
    }

    /// Deletes all that is in it and disconnects its clients.
    pub fn delete_vhost(&self, name: &str, now: Timestamp) -> Result<(), Error> {
        let vhost = self.0.vhosts.write().remove(name).ok_or_else(|| Error::NoVhost(name.to_owned()))?;
        let reason = Error::Disconnected(format!("vhost '{name}' was deleted"));
        vhost.clients.lock().values().for_each(|client| client.dismiss(reason.clone()));
        Work::run(&vhost, now, |work| work.edit(|topology, work| topology.remove(Edit::DeleteVhost, work)));
        self.forget_vhost(name, now);
        Ok(())
    }

    pub fn has_vhost(&self, name: &str) -> bool {
        self.0.vhosts.read().contains_key(name)
    }

    pub fn login(&self, request: LoginRequest) -> Login {
        Login::start(self.0.node.clone(), request)
    }

    /// A user by name alone, to act for a client that has gone, as its will does.
    pub fn user(&self, name: &str) -> Option<Arc<User>> {
        self.0.node.directory.user(name)
    }

    /// `waker` is woken whenever the client has an event or a delivery.
    pub fn connect(
        &self,
        user: Arc<User>,
        vhost: &str,
        info: ClientInfo,
        waker: Waker,
    ) -> Result<Client, Error> {
        let user = self.0.node.directory.successor(&user).ok_or(Error::LoginRefused)?;
        let vhost =
            self.0.vhosts.read().get(vhost).cloned().ok_or_else(|| Error::NoVhost(vhost.to_owned()))?;
        vhost.check_entry(&user)?;
        Client::new(vhost, Some(user), info, waker)
    }

    /// A client for the broker's own housekeeping, which may do anything.
    pub fn connect_internally(&self, vhost: &str) -> Result<Client, Error> {
        let vhost =
            self.0.vhosts.read().get(vhost).cloned().ok_or_else(|| Error::NoVhost(vhost.to_owned()))?;
        Client::new(vhost, None, ClientInfo::default(), Waker::noop().clone())
    }

    /// The subscriptions whose names start with `prefix`, each with the name of its vhost.
    pub fn subscriptions(&self, prefix: &str) -> Vec<(Arc<str>, QueueHandle)> {
        let found = self.queues(|queue| queue.is_subscription() && queue.name.starts_with(prefix));
        found.into_iter().map(|(vhost, queue)| (vhost.name.clone(), QueueHandle(queue))).collect()
    }

    fn queues(&self, wanted: impl Fn(&Queue) -> bool) -> Vec<(Arc<Vhost>, Arc<Queue>)> {
        let mut found = Vec::new();
        for vhost in self.0.vhosts.read().values() {
            let topology = vhost.topology();
            let queues = topology.queues.iter().map(|(_, bound)| &bound.queue).filter(|queue| wanted(queue));
            found.extend(queues.map(|queue| (vhost.clone(), queue.clone())));
        }
        found
    }

    /// Expires and releases what is due. Call it again at the time that it gives, or when `waker` is woken.
    pub fn tick(&self, now: Timestamp, waker: &Waker) -> Timestamp {
        self.0.node.timers.tick(now, waker)
    }

    /// Report the machine's state several times a second. While memory is tight, each call pages queues out.
    pub fn set_pressure(&self, pressure: Pressure, now: Timestamp) {
        let before = self.0.node.pressure();
        self.0.node.set_pressure(pressure);
        let is_alarm = |pressure: Pressure| pressure.memory == MemoryLevel::Alarm;
        for (resource, was, is) in [
            ("memory", is_alarm(before), is_alarm(pressure)),
            ("disk", before.disk_alarm, pressure.disk_alarm),
        ] {
            if is && !was {
                tracing::warn!(largest_queues = ?self.largest_queues(), "{resource} alarm: pausing the publishers that add to it");
            } else if was && !is {
                tracing::info!("{resource} alarm cleared");
            }
        }
        if pressure.memory >= MemoryLevel::Tight && !pressure.disk_alarm {
            for (vhost, queue) in self.queues(Queue::can_spill) {
                Work::run(&vhost, now, |work| work.chores.push((queue, Chore::Spill)));
            }
        }
    }

    pub fn pressure(&self) -> Pressure {
        self.0.node.pressure()
    }

    /// Names and waiting bytes.
    fn largest_queues(&self) -> Vec<(Arc<str>, u64)> {
        let sized = |(_, queue): (_, Arc<Queue>)| (queue.name.clone(), queue.counts().ready_bytes);
        let mut queues: Vec<_> =
            self.queues(|queue| queue.counts().ready > 0).into_iter().map(sized).collect();
        queues.sort_unstable_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        queues.truncate(5);
        queues
    }

    /// By name.
    pub fn vhosts(&self) -> Vec<VhostView> {
        self.0.vhosts.read().values().cloned().map(VhostView).collect()
    }

    pub fn vhost(&self, name: &str) -> Option<VhostView> {
        self.0.vhosts.read().get(name).cloned().map(VhostView)
    }

    /// Of all its clients since the start.
    pub fn traffic(&self, protocol: crate::Protocol) -> crate::Traffic {
        self.0.node.traffic.get(protocol)
    }

    pub fn counter(&self, counter: Counter) -> u64 {
        self.0.node.counters.get(counter)
    }

    pub fn count(&self, counter: Counter, count: u64) {
        self.0.node.counters.add(counter, count);
    }
}
