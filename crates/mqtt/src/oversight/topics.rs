//! Topics to exchanges and routing keys and back, for an operator who asks where a message would go.

use crossmq_core::SYSTEM_EXCHANGE;

use crate::address::{Address, EXCHANGE_PREFIX, QUEUE_PREFIX};
use crate::{Mqtt, topic};

impl Mqtt {
    /// The exchange and routing key of a message with this topic.
    pub fn route(&self, topic: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
        let topic = topic.as_bytes();
        if topic.is_empty() || topic::check_name(topic).is_err() {
            return Err("a topic is not empty, and has no wildcard or control character".into());
        }
        Ok(match Address::of(topic) {
            Address::Topic => (self.0.broker.settings().topic_exchange.clone().into(), topic::pattern(topic)),
            Address::System => (SYSTEM_EXCHANGE.into(), topic::pattern(topic)),
            Address::Exchange { name, key } => (name.into(), topic::pattern(key.unwrap_or_default())),
            Address::Queue(name) => (Vec::new(), name.into()),
            Address::Invalid => return Err("a $queue topic has no levels behind the queue's name".into()),
        })
    }

    /// The topic under which a client reaches that exchange and routing key.
    pub fn topic(&self, exchange: &[u8], key: &[u8]) -> String {
        let mut name = Vec::new();
        topic::push_topic(&mut name, key);
        let home = match Address::of(&name) {
            Address::Topic if !key.is_empty() => Some(self.0.broker.settings().topic_exchange.as_str()),
            Address::System => Some(SYSTEM_EXCHANGE),
            _ => None,
        };
        if exchange.is_empty() {
            name = QUEUE_PREFIX.into();
            topic::push_level(&mut name, key);
        } else if home.is_none_or(|home| home.as_bytes() != exchange) {
            let mut prefix = EXCHANGE_PREFIX.to_vec();
            topic::push_level(&mut prefix, exchange);
            prefix.extend((!key.is_empty()).then_some(b'/'));
            name.splice(..0, prefix);
        }
        String::from_utf8_lossy(&name).into_owned()
    }
}
