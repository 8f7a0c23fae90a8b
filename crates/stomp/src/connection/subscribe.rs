//! SUBSCRIBE and UNSUBSCRIBE, and the subscription that a temporary reply queue brings with it.

use crossmq_core::{
    AckMode, BindTarget, BindingOptions, ConsumeOptions, QueueHandle, QueueOptions, Retained,
    SubscriptionOptions, TableBuf, Value,
};

use super::deliver::Heading;
use super::send::utf8_name;
use super::subscription::{Ack, Subscription, Tenure};
use super::{Connection, arguments, durable};
use crate::codec::{Frame, Version};
use crate::destination::{Destination, topic_pattern};
use crate::error::Error;
use crate::unsupported;

/// Each subscription keeps its id and destination in memory.
const MAX_NAMES_BYTES: usize = 128 << 10;

/// The parts of a SUBSCRIBE that concern the consumer.
#[derive(Default)]
struct Request<'a> {
    id: Option<&'a [u8]>,
    destination: &'a [u8],
    ack: Ack,
    prefetch: u32,
    arguments: TableBuf,
}

impl Connection {
    pub(super) fn subscribe(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let request = self.read_subscribe(frame)?;
        let destination = Destination::parse(request.destination)?;
        unsupported::check_subscribe(frame)?;
        unsupported::check_routing_type(frame, "subscription-type", &destination)?;
        // A temporary queue that was a reply address first has a consumer already, which this one replaces.
        let replaced =
            self.subscriptions.temp_queue(request.destination).map(|old| (old.channel, old.queue.clone()));
        let id = request.id.unwrap_or(request.destination);
        if self
            .subscriptions
            .named(id)
            .is_some_and(|old| replaced.as_ref().is_none_or(|(channel, _)| *channel != old.channel))
        {
            return Err(Error::Duplicate("subscription", id.into()));
        }
        let retained = frame.flag("retained")?.or(frame.flag("activemq.retroactive")?) == Some(true);
        let retained = if retained { Retained::Always } else { Retained::Never };
        let (queue, tenure) = match &destination {
            Destination::Topic(key) => {
                let exchange = self.client.settings().topic_exchange.clone();
                self.bound_queue(frame, &exchange, &topic_pattern(key), retained)?
            }
            Destination::Exchange { name, key } => {
                self.bound_queue(frame, utf8_name(name)?, key.as_deref().unwrap_or_default(), retained)?
            }
            _ if retained != Retained::Never => {
                return Err(Error::bad_header(
                    "retained",
                    b"true",
                    "false for a queue, which retains nothing",
                ));
            }
            Destination::Queue(name) | Destination::ExistingQueue(name) => {
                if let Destination::Queue(_) = destination {
                    self.ensure_queue(name, frame)?;
                }
                (self.client.queue(utf8_name(name)?)?, Tenure::Borrowed)
            }
            Destination::TempQueue => match &replaced {
                Some((_, queue)) => (queue.clone(), Tenure::Borrowed),
                None => (self.new_reply_queue()?, Tenure::Borrowed),
            },
        };
        self.consume(&request, &destination, queue, tenure)?;
        replaced.into_iter().for_each(|(channel, _)| self.subscriptions.end(channel, &mut self.client));
        Ok(())
    }

    fn read_subscribe<'a>(&self, frame: &'a Frame<'_>) -> Result<Request<'a>, Error> {
        Ok(Request {
            destination: frame.require("destination")?,
            id: if self.version() == Version::V1_0 { frame.get("id") } else { Some(frame.require("id")?) },
            ack: match frame.get("ack") {
                None | Some(b"auto") => Ack::Auto,
                Some(b"client") => Ack::Cumulative,
                Some(b"client-individual") => Ack::Individual,
                Some(other) => {
                    return Err(Error::bad_header("ack", other, "auto, client or client-individual"));
                }
            },
            prefetch: arguments::prefetch(frame)?.unwrap_or(self.shared.settings.default_prefetch),
            arguments: arguments::consumer_arguments(frame),
        })
    }

    /// The queue that holds what a subscription to an exchange matches.
    fn bound_queue(
        &mut self,
        frame: &Frame<'_>,
        exchange: &str,
        key: &[u8],
        retained: Retained,
    ) -> Result<(QueueHandle, Tenure), Error> {
        let client = &mut self.client;
        let conditions = match &*client.exchange_type(exchange)? {
            "headers" | "x-delayed-message" => arguments::conditions(frame),
            _ => TableBuf::default(),
        };
        let (is_durable, arguments) = (durable::is_wanted(frame, client)?, arguments::queue_arguments(frame));
        let (queue, tenure) = if let Some(name) = frame.text("x-queue-name")? {
            (client.declare_queue(name, arguments::queue_options(frame, is_durable)?)?, Tenure::Lasting)
        } else if is_durable {
            let source: TableBuf =
                [(exchange.as_bytes(), Value::Null), (key, Value::Table(conditions.as_table()))]
                    .into_iter()
                    .collect();
            let name = durable::queue_name(frame, client)?;
            (durable::open(client, &name, source.as_table().as_encoded(), arguments)?, Tenure::Lasting)
        } else {
            let name = format!("amq.stomp.transient:{}", self.shared.unique_name());
            let queue = QueueOptions { exclusive: true, arguments, ..QueueOptions::default() };
            (
                client.open_subscription(&name, SubscriptionOptions { queue, shared: false })?.0,
                Tenure::Transient,
            )
        };
        // A durable subscription that is resumed has missed nothing.
        let retained = if is_durable && retained == Retained::Always { Retained::IfNew } else { retained };
        client.bind(
            exchange,
            BindTarget::Queue(&queue),
            key,
            conditions.as_table(),
            BindingOptions::default(),
            retained,
        )?;
        Ok((queue, tenure))
    }

    fn consume(
        &mut self,
        request: &Request<'_>,
        destination: &Destination<'_>,
        queue: QueueHandle,
        tenure: Tenure,
    ) -> Result<(), Error> {
        let Request { id, destination: text, ack, prefetch, .. } = *request;
        let (size, limit) =
            (id.unwrap_or_default().len() + text.len(), self.client.settings().limits.subscriptions);
        if size > MAX_NAMES_BYTES {
            let what = "length of the subscription's id and destination";
            return Err(crossmq_core::Error::TooLarge { what, size, limit: MAX_NAMES_BYTES }.into());
        } else if self.subscriptions.len() >= limit {
            return Err(crossmq_core::Error::TooMany { what: "subscriptions", limit }.into());
        }
        let options = ConsumeOptions {
            ack: if ack == Ack::Auto { AckMode::Never } else { AckMode::Always },
            prefetch,
            exclusive: false,
            arguments: request.arguments.as_table(),
        };
        let channel = self.client.open_channel();
        let consumer = self.client.consume(channel, &queue, options)?;
        self.client.name_consumer(consumer, id.unwrap_or(text));
        self.subscriptions.insert(Subscription {
            id: id.unwrap_or(text).into(),
            destination: text.into(),
            channel,
            consumer: Some(consumer),
            queue,
            tenure,
            ack,
            heading: Heading::new(id, text, destination, self.version()),
            id_prefix: format!("{}-{}-", channel.0, self.shared.unique_name()).into(),
        });
        Ok(())
    }

    /// The queue behind `/temp-queue/X`. The first use makes it, and subscribes under that name.
    pub(super) fn temp_queue(&mut self, name: &[u8]) -> Result<&QueueHandle, Error> {
        if self.subscriptions.temp_queue(name).is_none() {
            if self.subscriptions.named(name).is_some() {
                return Err(Error::Duplicate("subscription", name.into()));
            }
            let (destination, queue) = (Destination::parse(name)?, self.new_reply_queue()?);
            let request = Request { id: Some(name), destination: name, ..Request::default() };
            self.consume(&request, &destination, queue, Tenure::Borrowed)?;
        }
        let subscription = self.subscriptions.temp_queue(name);
        Ok(&subscription.ok_or_else(|| Error::Unknown("temporary queue", name.into()))?.queue)
    }

    fn new_reply_queue(&mut self) -> Result<QueueHandle, Error> {
        Ok(self.client.declare_reply_queue("amq.gen-")?)
    }

    pub(super) fn unsubscribe(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let (id, destination) = (frame.get("id"), frame.get("destination"));
        let ends_durable = durable::is_mentioned(frame)?;
        let mut found: Vec<_> =
            id.or(destination).and_then(|id| self.subscriptions.named(id)).into_iter().collect();
        if found.is_empty() && id.is_none() {
            found
                .extend(self.subscriptions.active().filter(|other| Some(&*other.destination) == destination));
        }
        let found: Vec<_> =
            found.into_iter().map(|found| (found.channel, found.queue.clone(), found.tenure)).collect();
        if found.is_empty() && ends_durable {
            return self.delete_durable(frame);
        } else if found.is_empty() {
            return Err(id
                .or(destination)
                .map_or(Error::MissingHeader("id"), |id| Error::Unknown("subscription", id.into())));
        }
        for (channel, queue, tenure) in found {
            self.subscriptions.end(channel, &mut self.client);
            if tenure == Tenure::Transient || (tenure == Tenure::Lasting && ends_durable) {
                self.client.delete_queue(&queue, false, false)?;
            }
        }
        Ok(())
    }

    /// Ends a durable subscription that the frame's `id` does not lead to.
    fn delete_durable(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let name = durable::queue_name(frame, &self.client)?;
        let unknown = || Error::Unknown("durable subscription", name.as_bytes().into());
        let queue = self.client.find_subscription(&name)?.ok_or_else(unknown)?;
        let own: Vec<_> =
            self.subscriptions.active().filter(|own| own.queue == queue).map(|own| own.channel).collect();
        own.into_iter().for_each(|channel| self.subscriptions.end(channel, &mut self.client));
        self.client.delete_queue(&queue, false, false)?;
        Ok(())
    }
}
