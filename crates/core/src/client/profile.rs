//! What a client shows of itself to whoever inspects the broker.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::consume::Source;
use super::presence::Presence;
use super::{ChannelId, Client, ConsumerId};
use crate::queue::Window;
use crate::traffic::Tally;
use crate::{OnDemand, TableBuf, Timestamp, Traffic};

#[derive(Clone, Debug, Default)]
pub struct ConnectionDetails {
    /// The protocol and its version, such as `MQTT 3-1-1`.
    pub protocol: &'static str,
    pub heartbeat_seconds: u32,
    /// What the client says of itself.
    pub properties: Option<TableBuf>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ChannelDetails {
    pub number: u16,
    /// Of each new consumer; zero for none.
    pub prefetch: u16,
    pub confirms: bool,
    pub transactional: bool,
}

pub(crate) struct Profile {
    pub(crate) connected_at: Timestamp,
    pub(crate) traffic: Tally,
    facts: Mutex<Facts>,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) protocol: &'static str,
    heartbeat_seconds: u32,
    /// By channel id.
    channels: SmallVec<[Option<Arc<Window>>; 1]>,
    pub(crate) blocked: bool,
    pub(super) presence: Presence,
    extras: OnDemand<Extras>,
}

/// What a device that only listens has none of.
#[derive(Default)]
struct Extras {
    properties: Option<TableBuf>,
    exchanges: SmallVec<[Arc<str>; 1]>,
}

impl Facts {
    pub(crate) fn channels(&self) -> impl Iterator<Item = &Arc<Window>> {
        self.channels.iter().flatten()
    }

    pub(super) fn set_channel(&mut self, id: usize, window: Option<Arc<Window>>) {
        self.channels.resize(self.channels.len().max(id + 1), None);
        self.channels[id] = window;
    }

    pub(crate) fn details(&self) -> ConnectionDetails {
        let properties = self.extras.peek().and_then(|extras| extras.properties.clone());
        ConnectionDetails { protocol: self.protocol, heartbeat_seconds: self.heartbeat_seconds, properties }
    }

    /// Those that it has published to lately.
    pub(crate) fn exchanges(&self) -> &[Arc<str>] {
        self.extras.peek().map_or(&[], |extras| &extras.exchanges)
    }
}

impl Profile {
    pub(super) fn new() -> Self {
        Self { connected_at: Timestamp::now(), traffic: Tally::default(), facts: Mutex::default() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock()
    }

    pub(super) fn note_exchange(&self, name: &Arc<str>) {
        const MOST_SHOWN: usize = 16;
        let mut facts = self.lock();
        let exchanges = &mut facts.extras.get().exchanges;
        if !exchanges.contains(name) {
            exchanges.insert(0, name.clone());
            exchanges.truncate(MOST_SHOWN);
        }
    }
}

impl Client {
    /// An adapter calls it once, when it has admitted its peer. From then on the client counts as online.
    pub fn describe(&self, details: ConnectionDetails) {
        let mut facts = self.mailbox.profile.lock();
        (facts.protocol, facts.heartbeat_seconds) = (details.protocol, details.heartbeat_seconds);
        if details.properties.is_some() {
            facts.extras.get().properties = details.properties;
        }
        drop(facts);
        self.announce_arrival();
    }

    /// A channel starts with a number that counts from 1.
    pub fn describe_channel(&self, channel: ChannelId, change: impl FnOnce(&mut ChannelDetails)) {
        if let Some(channel) = self.channels.get(channel.0 as usize) {
            change(&mut channel.window.details.lock());
        }
    }

    /// Gives a consumer the name by which its peer knows it.
    pub fn name_consumer(&self, consumer: ConsumerId, tag: &[u8]) {
        if let Some(Source { queue, seat: Some(seat), .. }) = self.sources.get(consumer.0 as usize) {
            queue.name_consumer(*seat, String::from_utf8_lossy(tag).into());
        }
    }

    #[inline]
    pub(super) fn report_traffic(&mut self) {
        let traffic = std::mem::take(&mut self.pending.get().unreported);
        if traffic != Traffic::default() {
            self.mailbox.profile.traffic.add(traffic);
            self.vhost.node.traffic.add(self.mailbox.info.protocol, traffic);
        }
    }
}
