//! A broker in memory with all three adapters, a clock, and a bystander of each protocol.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossmq_amqp::Amqp;
use crossmq_core::session::Flow;
use crossmq_core::storage::{MemoryStorage, Recovered, StorageError};
use crossmq_core::{Broker, Pressure, Protocol, Settings, Timestamp};
use crossmq_mqtt::Mqtt;
use crossmq_stomp::Stomp;

use crate::client::{self, Client, PROTOCOLS};
use crate::link::{AnyAdapter, Link};

pub struct World {
    pub broker: Broker,
    pub storage: Arc<MemoryStorage>,
    pub(crate) links: Vec<Link>,
    /// Reads from the storage stay unanswered.
    pub(crate) is_disk_busy: bool,
    clock: Rc<Cell<Timestamp>>,
    mqtt: Mqtt,
    /// In the order of [`PROTOCOLS`].
    adapters: [AnyAdapter; 3],
    bystanders: Vec<Link>,
}

impl World {
    pub const DAWN: Timestamp = Timestamp(1_000_000);

    pub fn start(
        settings: Settings,
        (storage, recovered): (MemoryStorage, Recovered),
        now: Timestamp,
    ) -> Result<Self, StorageError> {
        let storage = Arc::new(storage);
        let broker = Broker::new(settings, storage.clone(), recovered, now)?;
        let (mqtt, clock) = (Mqtt::new(broker.clone(), Default::default(), now), Rc::new(now.into()));
        let adapters = [
            AnyAdapter::new(Amqp::new(broker.clone(), Default::default())),
            AnyAdapter::new(mqtt.clone()),
            AnyAdapter::new(Stomp::new(broker.clone(), Default::default())),
        ];
        let (links, bystanders) = Default::default();
        let mut world =
            Self { broker, storage, links, is_disk_busy: false, clock, mqtt, adapters, bystanders };
        for protocol in PROTOCOLS {
            let mut link = world.accept(protocol, client::new(protocol));
            link.send(&link.client.stand_by(), usize::MAX);
            world.bystanders.push(link);
        }
        world.settle();
        Ok(world)
    }

    pub(crate) fn accept(&self, protocol: Protocol, client: Box<dyn Client>) -> Link {
        let at = PROTOCOLS.iter().position(|&known| known == protocol).unwrap();
        Link::new(&self.adapters[at], client, self.clock.clone())
    }

    pub fn now(&self) -> Timestamp {
        self.clock.get()
    }

    /// Opens a connection that sends these bytes, and stays.
    pub fn connect(&mut self, protocol: Protocol, bytes: &[u8]) {
        let mut link = self.accept(protocol, client::new(protocol));
        link.send(bytes, usize::MAX);
        self.links.push(link);
        self.settle();
    }

    pub(crate) fn all_links(&mut self) -> impl Iterator<Item = &mut Link> {
        self.links.iter_mut().chain(&mut self.bystanders)
    }

    pub fn pass(&mut self, time: Duration) {
        self.clock.set(self.now() + time);
        self.mqtt.tick(self.now());
        self.settle();
    }

    /// Does all that is due. With the clock standing still, that must come to an end.
    pub(crate) fn settle(&mut self) {
        let now = self.now();
        for _ in 0..1000 {
            let is_timer_due = self.broker.tick(now, Waker::noop()) <= now;
            if !self.is_disk_busy {
                self.storage.finish_reads();
            }
            if !self.all_links().fold(is_timer_due, |busy, link| link.turn_if_due() | busy) {
                return;
            }
        }
        panic!("the broker never comes to rest");
    }

    /// Lifts every hindrance, after which no session may be left waiting.
    pub(crate) fn relieve(&mut self) {
        self.is_disk_busy = false;
        self.storage.finish_syncs(Ok(()));
        self.broker.set_pressure(Pressure::default(), self.now());
        self.settle();
        // A paused publisher is not woken, but looks again a little later.
        self.pass(Duration::from_millis(250));
        for at in 0..self.links.len() {
            self.links[at].assert_idle();
            self.settle();
        }
    }

    /// Each bystander publishes, and must hear all three.
    pub(crate) fn assert_bystanders_work(&mut self) {
        for speaker in 0..self.bystanders.len() {
            let body = format!("bystander {speaker}");
            let link = &mut self.bystanders[speaker];
            link.send(&link.client.announce(&body), usize::MAX);
            self.settle();
            for (protocol, link) in PROTOCOLS.iter().zip(&mut self.bystanders) {
                assert_eq!(link.flow(), Flow::Read, "the {protocol:?} bystander is held or closed");
                let has_heard = link.client.take_bodies().contains(&body.clone().into());
                assert!(has_heard, "the {protocol:?} bystander has not heard {body}");
            }
        }
    }

    /// Ends all connections, which must leave nothing behind. Deleting the vhost then frees the memory.
    pub fn stop(mut self) {
        let now = self.now();
        self.all_links().for_each(Link::shut_down);
        self.relieve();
        let census = self.broker.census();
        assert_eq!(PROTOCOLS.map(|protocol| census.connections(protocol)), [0; 3], "connections are left");
        assert_eq!((census.counts.consumers, census.counts.unacknowledged), (0, 0), "consumers are left");
        for vhost in self.broker.vhosts() {
            self.broker.delete_vhost(vhost.name(), now).unwrap();
        }
        self.storage.finish_reads();
    }
}
