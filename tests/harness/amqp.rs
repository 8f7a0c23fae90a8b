//! AMQP through lapin.

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, BasicGetOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection, Consumer};

use super::{Daemon, soon};

/// A connection with one channel, in confirm mode.
pub(crate) struct Amqp {
    pub(crate) connection: Connection,
    pub(crate) channel: Channel,
}

impl Amqp {
    pub(crate) async fn connect(daemon: &Daemon) -> Self {
        super::users::amqp(daemon, "guest", "guest").await.unwrap()
    }

    /// Declares a durable queue, and gives the number of messages that wait in it.
    pub(crate) async fn declare(&self, queue: &str) -> u32 {
        let declare =
            self.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), Default::default());
        soon(declare).await.unwrap().message_count()
    }

    pub(crate) async fn bind(&self, queue: &str, exchange: &str, key: &str) {
        let (options, arguments) = Default::default();
        soon(self.channel.queue_bind(queue.into(), exchange.into(), key.into(), options, arguments))
            .await
            .unwrap();
    }

    /// Publishes a persistent message, and waits for its confirm.
    pub(crate) async fn publish(&self, exchange: &str, key: &str, body: &[u8]) {
        self.publish_with(exchange, key, body, persistent()).await;
    }

    pub(crate) async fn publish_with(
        &self,
        exchange: &str,
        key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) {
        let publish =
            self.channel.basic_publish(exchange.into(), key.into(), Default::default(), body, properties);
        assert!(soon(soon(publish).await.unwrap()).await.unwrap().is_ack());
    }

    /// Takes one message, which is still to be acknowledged.
    pub(crate) async fn get(&self, queue: &str) -> Option<Delivery> {
        let message = soon(self.channel.basic_get(queue.into(), BasicGetOptions::default())).await.unwrap();
        message.map(|message| message.delivery)
    }

    /// Starts a consumer whose messages need no acknowledgement.
    pub(crate) async fn consume(&self, queue: &str) -> Consumer {
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        soon(self.channel.basic_consume(queue.into(), "".into(), options, Default::default())).await.unwrap()
    }
}

pub(crate) fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(2)
}

pub(crate) async fn next(consumer: &mut Consumer) -> Delivery {
    soon(consumer.next()).await.expect("the consumer was cancelled").unwrap()
}
