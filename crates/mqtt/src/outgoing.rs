//! Writes any message as a PUBLISH.

use crossmq_core::{Message, Qos, Timestamp};

use crate::alias::{Alias, Outbound};
use crate::codec::property;
use crate::codec::write::{self, Dialect, Length};
use crate::{properties, topic};

#[derive(Clone, Copy)]
pub(crate) struct Outgoing<'a> {
    pub(crate) message: &'a Message,
    /// The topic is this, followed by the topic of `key`.
    pub(crate) prefix: &'a [u8],
    pub(crate) key: &'a [u8],
    pub(crate) qos: Qos,
    pub(crate) retain: bool,
    pub(crate) dup: bool,
    pub(crate) id: u16,
    pub(crate) subscription_ids: &'a [u32],
}

#[derive(Debug, PartialEq)]
pub(crate) enum Written {
    Sent {
        headers_left_out: u32,
    },
    /// Over the client's Maximum Packet Size. Nothing was written.
    TooLarge,
}

impl Outgoing<'_> {
    #[inline(always)]
    pub(crate) fn write(
        &self,
        out: &mut Vec<u8>,
        dialect: Dialect,
        aliases: Option<&mut Outbound>,
        now: Timestamp,
    ) -> Written {
        let (start, body) = (out.len(), self.message.body());
        out.push(0x30 | u8::from(self.dup) << 3 | (self.qos as u8) << 1 | u8::from(self.retain));
        let length =
            Length::reserve(out, self.key.len() + self.message.properties().encoded_len() + body.len() + 3);
        let topic_start = out.len() + 2;
        write::text_with(
            out,
            #[inline(always)]
            |out| {
                if !self.prefix.is_empty() {
                    out.extend_from_slice(self.prefix);
                }
                topic::push_topic(out, self.key);
            },
        );
        let alias = aliases.as_ref().and_then(|aliases| aliases.find(&out[topic_start..]));
        if let Some(Alias::Known(_)) = alias {
            out.truncate(topic_start - 2);
            write::binary(out, b"");
        }
        if self.qos != Qos::AtMostOnce {
            out.extend_from_slice(&self.id.to_be_bytes());
        }
        let headers_left_out =
            if dialect.is_v5() { self.write_properties(out, alias.as_ref(), now) } else { 0 };
        length.fill(out, body.len());
        if out.len() - start + body.len() > dialect.max_packet_bytes as usize {
            out.truncate(start);
            return if alias.is_some() {
                self.write_without_alias(out, dialect, now)
            } else {
                Written::TooLarge
            };
        }
        out.extend_from_slice(body);
        if let (Some(aliases), Some(Alias::New(alias, topic))) = (aliases, alias) {
            aliases.keep(alias, topic);
        }
        Written::Sent { headers_left_out }
    }

    #[cold]
    #[inline(never)]
    fn write_without_alias(&self, out: &mut Vec<u8>, dialect: Dialect, now: Timestamp) -> Written {
        self.write(out, dialect, None, now)
    }

    #[inline]
    fn write_properties(&self, out: &mut Vec<u8>, alias: Option<&Alias>, now: Timestamp) -> u32 {
        let length = Length::reserve(out, self.message.properties().encoded_len());
        for &id in self.subscription_ids {
            out.push(property::SUBSCRIPTION_ID);
            write::varint(out, id as usize);
        }
        let left_out = properties::write(out, self.message, now);
        if let Some(Alias::Known(alias) | Alias::New(alias, _)) = alias {
            out.push(property::TOPIC_ALIAS);
            out.extend_from_slice(&alias.to_be_bytes());
        }
        length.fill(out, 0);
        left_out
    }
}
