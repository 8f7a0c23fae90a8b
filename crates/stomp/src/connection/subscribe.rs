//! SUBSCRIBE, and the subscription that a temporary reply queue brings with it.

use crossmq_core::{AckMode, ChannelId, ConsumeOptions, ConsumerId, QueueHandle, TableBuf};

use super::deliver::Heading;
use super::send::utf8_name;
use super::subscription::{Ack, Subscription, Tenure};
use super::{Connection, arguments};
use crate::codec::{Frame, Version};
use crate::destination::{Destination, topic_pattern};
use crate::error::Error;
use crate::unsupported;

/// Each subscription keeps its id and destination in memory.
const MAX_NAMES_BYTES: usize = 128 << 10;

/// The parts of a SUBSCRIBE that concern the consumer.
pub(super) struct Request<'a> {
    id: Option<&'a [u8]>,
    /// The destination as it was written.
    address: &'a [u8],
    destination: Destination<'a>,
    ack: Ack,
    prefetch: u32,
    arguments: TableBuf,
}

impl Request<'_> {
    fn name(&self) -> &[u8] {
        self.id.unwrap_or(self.address)
    }
}

impl Connection {
    pub(super) fn subscribe(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let request = self.read_subscribe(frame)?;
        unsupported::check_subscribe(frame)?;
        unsupported::check_routing_type(frame, "subscription-type", &request.destination)?;
        // A temporary queue that was a reply address first has a consumer already, which this one replaces.
        let (replaced, reply_queue) = self
            .subscriptions
            .temp_queue(request.address)
            .map(|old| (old.channel, old.queue.clone()))
            .unzip();
        self.check_room(&request, replaced)?;
        let queue = match &request.destination {
            Destination::Topic(key) => {
                let exchange = self.client.settings().topic_exchange.clone();
                return self.subscribe_to_exchange(frame, &request, &exchange, &topic_pattern(key));
            }
            Destination::Exchange { name, key } => {
                let key = key.as_deref().unwrap_or_default();
                return self.subscribe_to_exchange(frame, &request, utf8_name(name)?, key);
            }
            _ if arguments::wants_retained(frame)? => {
                let expected = "false for a queue, which retains nothing";
                return Err(Error::bad_header("retained", b"true", expected));
            }
            Destination::Queue(name) => {
                self.ensure_queue(name, frame)?;
                self.client.queue(utf8_name(name)?)?
            }
            Destination::ExistingQueue(name) => self.client.queue(utf8_name(name)?)?,
            Destination::TempQueue => reply_queue.map_or_else(|| self.new_reply_queue(), Ok)?,
        };
        self.consume(&request, queue, Tenure::Borrowed)?;
        if let Some(channel) = replaced {
            self.subscriptions.end(channel, &mut self.client);
        }
        Ok(())
    }

    fn read_subscribe<'a>(&self, frame: &'a Frame<'_>) -> Result<Request<'a>, Error> {
        let address = frame.require("destination")?;
        Ok(Request {
            id: if self.version() == Version::V1_0 { frame.get("id") } else { Some(frame.require("id")?) },
            address,
            destination: Destination::parse(address)?,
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

    /// Its id must be free, or that of the subscription that it replaces.
    fn check_room(&self, request: &Request<'_>, replaced: Option<ChannelId>) -> Result<(), Error> {
        let size = request.id.unwrap_or_default().len() + request.address.len();
        let limit = self.client.settings().limits.subscriptions;
        if self.subscriptions.named(request.name()).is_some_and(|old| Some(old.channel) != replaced) {
            Err(Error::Duplicate("subscription", request.name().into()))
        } else if size > MAX_NAMES_BYTES {
            let what = "length of the subscription's id and destination";
            Err(crossmq_core::Error::TooLarge { what, size, limit: MAX_NAMES_BYTES }.into())
        } else if self.subscriptions.len() >= limit {
            Err(crossmq_core::Error::TooMany { what: "subscriptions", limit }.into())
        } else {
            Ok(())
        }
    }

    /// On a new channel.
    pub(super) fn start_consumer(
        &mut self,
        request: &Request<'_>,
        queue: &QueueHandle,
    ) -> Result<(ChannelId, ConsumerId), Error> {
        let options = ConsumeOptions {
            ack: if request.ack == Ack::Auto { AckMode::Never } else { AckMode::Always },
            prefetch: request.prefetch,
            exclusive: false,
            arguments: request.arguments.as_table(),
        };
        let channel = self.client.open_channel();
        Ok((channel, self.client.consume(channel, queue, options)?))
    }

    pub(super) fn consume(
        &mut self,
        request: &Request<'_>,
        queue: QueueHandle,
        tenure: Tenure,
    ) -> Result<(), Error> {
        let (channel, consumer) = self.start_consumer(request, &queue)?;
        self.client.name_consumer(consumer, request.name());
        self.subscriptions.insert(Subscription {
            id: request.name().into(),
            destination: request.address.into(),
            channel,
            consumer: Some(consumer),
            queue,
            tenure,
            ack: request.ack,
            heading: Heading::new(request.id, request.address, &request.destination, self.version()),
            id_prefix: format!("{}-{}-", channel.0, self.shared.unique_name()).into(),
        });
        Ok(())
    }

    /// The queue behind `/temp-queue/X`. The first use makes it, and subscribes under that name.
    pub(super) fn temp_queue(&mut self, address: &[u8]) -> Result<&QueueHandle, Error> {
        if self.subscriptions.temp_queue(address).is_none() {
            let request = Request {
                id: Some(address),
                address,
                destination: Destination::parse(address)?,
                ack: Ack::Auto,
                prefetch: 0,
                arguments: TableBuf::default(),
            };
            self.check_room(&request, None)?;
            let queue = self.new_reply_queue()?;
            self.consume(&request, queue, Tenure::Borrowed)?;
        }
        let subscription = self.subscriptions.temp_queue(address);
        Ok(&subscription.ok_or_else(|| Error::Unknown("temporary queue", address.into()))?.queue)
    }

    fn new_reply_queue(&mut self) -> Result<QueueHandle, Error> {
        Ok(self.client.declare_reply_queue("amq.gen-")?)
    }
}
