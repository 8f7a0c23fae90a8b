//! A client's will: checked at CONNECT, and published when it has gone.

use crossmq_core::{Client, Message, Timestamp};

use crate::codec::{Connect, property};
use crate::failure::Failure;
use crate::incoming::Parts;
use crate::session_id::SessionId;

/// A Mosquitto bridge leaves a will here by default, and could never connect if that were refused.
const BRIDGE_STATE_PREFIX: &[u8] = b"$SYS/broker/connection/";

#[derive(Clone)]
pub(crate) struct Will {
    pub(crate) message: Message,
    pub(crate) delay_seconds: u32,
}

impl Will {
    /// Fails if the client could not publish it now.
    pub(crate) fn of(
        connect: &Connect<'_>,
        client: &mut Client,
        now: Timestamp,
    ) -> Result<Option<Self>, Failure> {
        let Some(will) = connect.will.filter(|will| !will.topic.starts_with(BRIDGE_STATE_PREFIX)) else {
            return Ok(None);
        };
        let (mut parts, topic_exchange) = (Parts::default(), client.settings().topic_exchange.clone());
        let draft = parts.draft(&will, will.topic, &topic_exchange, client.login())?;
        client.check_publish(&draft)?;
        let delay_seconds = will.properties.number(property::WILL_DELAY).unwrap_or(0);
        Ok(Some(Self { message: Message::new(&draft, now), delay_seconds }))
    }

    pub(crate) fn publish(&self, client: &mut Client, session: &SessionId) {
        session.report("cannot publish an MQTT will", client.publish(&self.message.draft(), None));
    }
}
