//! MESSAGE.

use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{Counter, Delivery, Protocol};

use super::Connection;
use super::subscription::Subscription;
use crate::codec::{Version, Writer};
use crate::destination::{Destination, escape, has_escape};
use crate::mapping;

/// How a subscription's messages name their destination: in the form that the client subscribed with.
pub(super) struct Heading {
    /// The frame from its start to where a routing key would follow, in wire form.
    start: Box<[u8]>,
    key: KeyPlace,
    escapes_slashes: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum KeyPlace {
    Nowhere,
    AtEnd,
    BehindSlash,
}

impl Heading {
    pub(super) fn new(
        id: Option<&[u8]>,
        text: &[u8],
        destination: &Destination<'_>,
        version: Version,
    ) -> Self {
        let segments = |count| {
            text.split(|&byte| byte == b'/').take(count).map(|segment| segment.len() + 1).sum::<usize>()
        };
        let (stem, key) = match destination {
            Destination::Topic(_) => (segments(2), KeyPlace::AtEnd),
            Destination::Exchange { .. } => (segments(3) - 1, KeyPlace::BehindSlash),
            _ => (text.len(), KeyPlace::Nowhere),
        };
        let (stem, pattern) = text.split_at(stem);
        let mut start = Vec::new();
        let mut writer = Writer::new(&mut start, version);
        writer.raw("MESSAGE\n");
        if let Some(id) = id {
            writer.header("subscription", id);
        }
        writer.raw("destination:").address(stem);
        Self { start: start.into(), key, escapes_slashes: has_escape(pattern) }
    }

    #[inline]
    fn write(&self, key: &[u8], writer: &mut Writer<'_>) {
        writer.raw(&self.start);
        if self.key == KeyPlace::Nowhere || key.is_empty() {
            return;
        }
        if self.key == KeyPlace::BehindSlash {
            writer.raw("/");
        }
        writer.address(&escape(key, self.escapes_slashes));
    }
}

impl Connection {
    pub(super) fn deliver(&mut self, output: &mut Vec<u8>) {
        let (version, mut left_out) = (self.version(), 0);
        while output.len() < OUTPUT_BATCH_BYTES
            && let Some(delivery) = self.client.next_delivery()
        {
            if let Some(subscription) = self.subscriptions.get(delivery.channel) {
                left_out += u64::from(write_message(&delivery, subscription, output, version));
            }
        }
        if left_out > 0 {
            self.client.count(Counter::HeaderLeftOut, left_out);
        }
    }
}

/// Returns how many headers were left out.
#[inline]
fn write_message(
    delivery: &Delivery<'_>,
    subscription: &Subscription,
    output: &mut Vec<u8>,
    version: Version,
) -> u32 {
    let message = delivery.message;
    let writer = &mut Writer::new(output, version).relaying(message.origin() == Protocol::Stomp);
    let mut tag = itoa::Buffer::new();
    let tag = tag.format(delivery.tag.0);
    subscription.heading.write(message.routing_key(), writer);
    writer.raw("\nmessage-id:").raw(&*subscription.id_prefix).raw(tag);
    if delivery.awaits_ack && version == Version::V1_2 {
        writer.raw("\nack:").raw(&*subscription.id_prefix).raw(tag);
    }
    if delivery.redelivered {
        writer.raw("\nredelivered:true\n");
    } else {
        writer.raw("\nredelivered:false\n");
    }
    let left_out = mapping::write_properties(message, writer);
    writer.body(message.body());
    left_out
}
