//! Turns a PUBLISH or a will into the core's message.

use crossmq_core::{Draft, PropertiesBuf, Protocol, Qos, SYSTEM_EXCHANGE};

use crate::address::{self, Address};
use crate::codec::{Fault, Publish};
use crate::failure::Failure;
use crate::{properties, topic};

/// The parts of a message that are not in the packet as they are. One serves all messages of a turn.
#[derive(Default)]
pub(crate) struct Parts {
    exchange: Vec<u8>,
    key: Vec<u8>,
    properties: PropertiesBuf,
}

impl Parts {
    /// `topic` is the packet's own, or what its alias stands for.
    #[inline(always)]
    pub(crate) fn draft<'a>(
        &'a mut self,
        publish: &Publish<'a>,
        topic: &[u8],
        topic_exchange: &'a str,
        login: &str,
    ) -> Result<Draft<'a>, Failure> {
        self.key.clear();
        self.properties.clear();
        let is_plain = !matches!(topic, [] | [b'$', ..]);
        if is_plain {
            topic::push_key(&mut self.key, topic)?;
        } else {
            self.resolve(topic, topic_exchange)?;
        }
        let exchange = if is_plain { topic_exchange.as_bytes() } else { &self.exchange };
        let ttl = match publish.properties {
            list if list.is_empty() => None,
            list => properties::read(list, login.as_bytes(), &mut self.properties),
        };
        Ok(Draft {
            origin: Protocol::Mqtt,
            exchange,
            routing_key: &self.key,
            properties: self.properties.as_properties(),
            body: publish.payload,
            qos: publish.qos,
            persistent: publish.qos != Qos::AtMostOnce,
            // Nobody can bind to the default exchange, so what it retained could never be read.
            retain: publish.retain && !exchange.is_empty(),
            ttl,
        })
    }

    fn resolve(&mut self, topic: &[u8], topic_exchange: &str) -> Result<(), Failure> {
        // [MQTT-4.7.3-1]
        Fault::protocol("the topic is empty").unless(!topic.is_empty())?;
        topic::check_name(topic)?;
        self.exchange.clear();
        let address = Address::of(topic);
        let (exchange, key) = match &address {
            Address::Topic => (topic_exchange.as_bytes(), topic),
            Address::System => (SYSTEM_EXCHANGE.as_bytes(), topic),
            Address::Exchange { name, key } => (&name[..], key.unwrap_or_default()),
            Address::Queue(name) => {
                self.key.extend_from_slice(name);
                return Ok(());
            }
            Address::Invalid => return Err(address::invalid()),
        };
        self.exchange.extend_from_slice(exchange);
        Ok(topic::push_key(&mut self.key, key)?)
    }
}
