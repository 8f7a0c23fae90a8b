//! SEND.

use crossmq_core::{Draft, PropertiesBuf, Property, Scope, Timestamp};

use super::Connection;
use super::arguments::queue_options;
use super::receipts::SILENT;
use crate::codec::Frame;
use crate::destination::Destination;
use crate::error::Error;
use crate::{mapping, unsupported};

/// What the SENDs of one turn share.
#[derive(Default)]
pub(super) struct Sending {
    properties: PropertiesBuf,
    /// The name of the last queue that was seen to exist.
    queue: Vec<u8>,
}

impl Sending {
    pub(super) fn forget_queue(&mut self) {
        self.queue.clear();
    }
}

impl Connection {
    #[inline]
    pub(super) fn send(
        &mut self,
        frame: &Frame<'_>,
        sending: &mut Sending,
        now: Timestamp,
    ) -> Result<(), Error> {
        let destination = Destination::parse(frame.require("destination")?)?;
        unsupported::check_routing_type(frame, "destination-type", &destination)?;
        let sent = mapping::read_send(frame, self.version(), now, &mut sending.properties)?;
        if let Some(name) = sent.temp_queue {
            sending.properties.push(Property::ReplyTo(self.temp_queue(name)?.name().as_bytes()));
        }
        if let Destination::Queue(name) = &destination
            && **name != sending.queue
        {
            self.ensure_queue(name, frame)?;
            (**name).clone_into(&mut sending.queue);
        }
        let Self { shared, client, transactions, receipts, decoder, .. } = self;
        let route =
            destination.route(&shared.broker.settings().topic_exchange).ok_or(Error::SendToTempQueue)?;
        let draft = sent.draft(route, &sending.properties, frame.body);
        let receipt = frame.get("receipt");
        if let Some(name) = frame.get("transaction") {
            let transaction = &mut transactions.get(name)?.work;
            client.publish_in(transaction, &draft, Some(SILENT))?;
            sent.deadline.into_iter().for_each(|deadline| transaction.expire_newest_by(deadline));
            receipt.into_iter().for_each(|receipt| self.promise(receipt, Scope::Everything));
            return Ok(());
        }
        if receipt.is_some() && receipts.has_uncovered {
            client.barrier(SILENT, Scope::Everything);
        }
        receipts.has_uncovered = receipt.is_none();
        let token = receipt.map(|receipt| receipts.push(receipt, decoder.version));
        let published = if sent.deadline.is_some_and(|deadline| deadline <= now) {
            publish_overdue(client, &draft, token, now)
        } else {
            client.publish(&draft, token)
        };
        published.map_err(|error| {
            receipts.retract(token.unwrap_or(SILENT));
            error.into()
        })
    }

    /// Declares a queue that is missing. One that only the broker could have named stays missing, since
    /// its requester may have left.
    pub(super) fn ensure_queue(&mut self, name: &[u8], frame: &Frame<'_>) -> Result<(), Error> {
        if name.starts_with(b"amq.") || self.client.has_queue(name) {
            return Ok(());
        }
        match self.client.declare_queue(utf8_name(name)?, queue_options(frame, true)?) {
            // Another client may have come first, with other arguments.
            Err(error) if !self.client.has_queue(name) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Dates a message back beyond its millisecond to live, so that its queues expire and dead-letter it.
#[cold]
fn publish_overdue(
    client: &mut crossmq_core::Client,
    draft: &Draft<'_>,
    token: Option<u64>,
    now: Timestamp,
) -> Result<(), crossmq_core::Error> {
    client.begin_turn(Timestamp(now.0.saturating_sub(2)));
    let published = client.publish(draft, token);
    client.begin_turn(now);
    published
}

pub(super) fn utf8_name(name: &[u8]) -> Result<&str, Error> {
    str::from_utf8(name).map_err(|_| Error::bad_header("destination", name, "UTF-8 text"))
}
