//! A subscription to a topic or an exchange: the queue that holds what it matches, and the binding that feeds it.
//!
//! One that fails leaves nothing behind that collects messages, and discards none.

use crossmq_core::{
    BindTarget, BindingOptions, Client, QueueHandle, QueueOptions, Retained, SubscriptionOptions, TableBuf,
    Value,
};

use super::subscribe::Request;
use super::subscription::Tenure;
use super::{Connection, arguments, durable};
use crate::codec::Frame;
use crate::error::Error;

struct Feed<'a> {
    exchange: &'a str,
    key: &'a [u8],
    conditions: TableBuf,
}

impl Feed<'_> {
    /// Tells whether the binding is new.
    fn bind(&self, client: &mut Client, queue: &QueueHandle, retained: Retained) -> Result<bool, Error> {
        let (target, conditions) = (BindTarget::Queue(queue), self.conditions.as_table());
        Ok(client.bind(self.exchange, target, self.key, conditions, BindingOptions::default(), retained)?)
    }

    /// As a durable subscription remembers it. It is part of the data format.
    fn source(&self) -> TableBuf {
        let conditions = Value::Table(self.conditions.as_table());
        [(self.exchange.as_bytes(), Value::Null), (self.key, conditions)].into_iter().collect()
    }
}

impl Connection {
    pub(super) fn subscribe_to_exchange(
        &mut self,
        frame: &Frame<'_>,
        request: &Request<'_>,
        exchange: &str,
        key: &[u8],
    ) -> Result<(), Error> {
        let conditions = match &*self.client.exchange_type(exchange)? {
            "headers" | "x-delayed-message" => arguments::conditions(frame),
            _ => TableBuf::default(),
        };
        let feed = Feed { exchange, key, conditions };
        let (is_durable, name) = (durable::is_wanted(frame, &self.client)?, frame.text("x-queue-name")?);
        let retained = match arguments::wants_retained(frame)? {
            // A durable subscription that is resumed has missed nothing.
            true if is_durable => Retained::IfNew,
            true => Retained::Always,
            false => Retained::Never,
        };
        let ((queue, existed), tenure) = if let Some(name) = name {
            let existed = self.client.has_queue(name.as_bytes());
            let queue = self.client.declare_queue(name, arguments::queue_options(frame, is_durable)?)?;
            ((queue, existed), Tenure::Lasting)
        } else if is_durable {
            (self.open_durable(frame, request, &feed)?, Tenure::Lasting)
        } else {
            ((self.open_unnamed(frame, false)?, false), Tenure::Transient)
        };
        let (target, conditions) = (BindTarget::Queue(&queue), feed.conditions.as_table());
        let subscribed = feed.bind(&mut self.client, &queue, retained).and_then(|is_new| {
            let consumed = self.consume(request, queue.clone(), tenure);
            if consumed.is_err() && is_new {
                _ = self.client.unbind(exchange, target, key, conditions);
            }
            consumed
        });
        if subscribed.is_err() && !existed {
            // Other clients can reach a queue that has a name, so that one stays if it holds a message.
            _ = self.client.delete_queue(&queue, true, name.is_some());
        }
        subscribed
    }

    /// As in JMS, a subscription that is opened for another source than before starts afresh. Tells whether it
    /// goes on instead.
    fn open_durable(
        &mut self,
        frame: &Frame<'_>,
        request: &Request<'_>,
        feed: &Feed<'_>,
    ) -> Result<(QueueHandle, bool), Error> {
        let (name, source) = (durable::queue_name(frame, &self.client)?, feed.source());
        if let Some(old) = self.client.find_subscription(&name)?
            && durable::has_other_source(&old, &source)
        {
            self.rehearse(frame, request, feed)?;
            self.client.delete_queue(&old, true, false)?;
        }
        durable::open(&mut self.client, &name, &source, arguments::queue_arguments(frame))
    }

    /// Makes the subscription on a spare queue and drops it again. What the core would refuse is then known
    /// before a backlog is discarded for it.
    fn rehearse(&mut self, frame: &Frame<'_>, request: &Request<'_>, feed: &Feed<'_>) -> Result<(), Error> {
        // A quorum queue must be durable.
        let spare = self.open_unnamed(frame, frame.get("x-queue-type").is_some())?;
        let outcome = self.start_consumer(request, &spare).and_then(|(channel, _)| {
            self.client.close_channel(channel);
            feed.bind(&mut self.client, &spare, Retained::Never)
        });
        self.client.delete_queue(&spare, false, false)?;
        outcome.map(drop)
    }

    fn open_unnamed(&mut self, frame: &Frame<'_>, durable: bool) -> Result<QueueHandle, Error> {
        let name = format!("amq.stomp.transient:{}", self.shared.unique_name());
        let arguments = arguments::queue_arguments(frame);
        let queue = QueueOptions { durable, exclusive: !durable, auto_delete: false, arguments };
        Ok(self.client.open_subscription(&name, SubscriptionOptions { queue, shared: false })?.0)
    }
}
