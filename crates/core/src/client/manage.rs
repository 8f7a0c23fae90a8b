//! What only the management interface asks of a client: policies, explanations, taps and retained messages.

use std::sync::Arc;

use super::Client;
use super::publish::topic_reply;
use crate::exchange::{Pattern, check_levels};
use crate::vhost::{Explanation, Tap, without_blind_copies};
use crate::{Draft, Error, Message, Policy, PolicyKind, Right, TableBuf};

impl Client {
    /// Tells whether it replaced one. The caller checks the user's tags.
    pub fn set_policy(&mut self, policy: Arc<Policy>) -> Result<bool, Error> {
        self.edit(|topology, work| {
            Ok((topology.change_policy(policy.kind, &policy.name, Some(policy.clone()), work)?, true))
        })
    }

    /// Tells whether there was one. The caller checks the user's tags.
    pub fn clear_policy(&mut self, kind: PolicyKind, name: &str) -> Result<bool, Error> {
        self.edit(|topology, work| Ok((topology.change_policy(kind, name, None, work)?, true)))
    }

    /// Stores a description of the vhost, which means nothing to the broker.
    pub fn set_vhost_metadata(&mut self, metadata: TableBuf) -> Result<(), Error> {
        self.edit(|topology, work| {
            topology.parameters.set_metadata(metadata, work);
            Ok(((), true))
        })
    }

    /// Where `draft` would go. It shows only bindings and queues, which any user of the vhost may list.
    pub fn explain(&self, draft: &Draft<'_>) -> Result<Explanation, Error> {
        let Draft { exchange, routing_key, .. } =
            topic_reply(draft, &self.settings().topic_exchange).unwrap_or(*draft);
        check_levels(routing_key, self.settings().limits.topic_levels)?;
        draft.properties.iter().try_for_each(|property| self.check_property(property))?;
        let topology = self.vhost.topology();
        topology.existing_exchange(&String::from_utf8_lossy(exchange), &self.vhost)?;
        Ok(topology.explain(&Message::new(&Draft { exchange, routing_key, ..*draft }, self.now)))
    }

    /// Watches what is published to `exchange` with a key that the topic pattern matches.
    pub fn tap(&mut self, exchange: &str, pattern: &[u8]) -> Result<Tap, Error> {
        let pattern = self.readable(exchange, pattern)?;
        Tap::new(&self.vhost, exchange, pattern)
    }

    /// What `tap` has caught that this client may read, and how many messages it had no room for.
    pub fn read_tap(&mut self, tap: &Tap) -> Result<(Vec<Message>, u64), Error> {
        self.check_watch(tap.exchange())?;
        let (caught, skipped) = tap.drain();
        Ok((self.readable_only(tap.exchange(), caught).iter().map(without_blind_copies).collect(), skipped))
    }

    /// The retained messages of `exchange` that the topic pattern matches and this client may read.
    pub fn retained(&mut self, exchange: &str, pattern: &[u8]) -> Result<Vec<Message>, Error> {
        let pattern = self.readable(exchange, pattern)?;
        let found = self
            .vhost
            .topology()
            .existing_exchange(exchange, &self.vhost)?
            .retained_matching(&pattern, self.now);
        Ok(self.readable_only(exchange, found))
    }

    /// Takes the right to publish there, but tells no subscriber. Tells whether there was such a message.
    pub fn clear_retained(&mut self, exchange: &str, routing_key: &[u8]) -> Result<bool, Error> {
        let empty =
            self.prepare(&Draft { exchange: exchange.as_bytes(), routing_key, ..Draft::default() })?;
        self.edit(|topology, work| {
            let exchange = topology.existing_exchange(exchange, work.vhost)?;
            let existed = exchange.retained.lock().get(empty.routing_key()).is_some();
            Ok((existed, existed && work.retain(exchange, &empty)))
        })
    }

    fn readable(&self, exchange: &str, pattern: &[u8]) -> Result<Pattern, Error> {
        self.check_watch(exchange)?;
        Pattern::new(pattern, self.settings().limits.topic_levels)
    }

    fn check_watch(&self, exchange: &str) -> Result<(), Error> {
        self.authorize(Right::Read, "exchange", exchange)?;
        self.vhost.topology().existing_exchange(exchange, &self.vhost).map(drop)
    }

    /// What goes through the default exchange is for those alone who could take it from its queue.
    fn readable_only(&self, exchange: &str, mut messages: Vec<Message>) -> Vec<Message> {
        let Some(rights) = self.rights() else { return messages };
        let keys = rights.keys(Right::Read, exchange);
        let may_take = |name: &str| {
            let is_open = match self.vhost.topology().queue(name) {
                Some(bound) => !bound.queue.is_private(),
                // It may have been a reply queue.
                None => !name.starts_with("amq."),
            };
            is_open && rights.may(Right::Read, name)
        };
        messages.retain(|message| {
            let key = message.routing_key();
            keys.contains(key) && (!exchange.is_empty() || may_take(&String::from_utf8_lossy(key)))
        });
        messages
    }
}
