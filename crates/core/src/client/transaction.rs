//! Publishes and settlements that take effect together, or not at all.

use super::{ChannelId, Client, Selection, Verdict};
use crate::{Draft, Error, MemoryLevel, Message};

/// End each with [`Client::commit`] or [`Client::rollback`]. It can then be used again.
#[derive(Default)]
pub struct Transaction {
    messages: Vec<(Message, Option<u64>)>,
    settlements: Vec<(ChannelId, u64, Verdict)>,
    bytes: usize,
}

impl Client {
    /// Checks now, as [`Client::publish`] does, and publishes at the commit.
    pub fn publish_in(
        &mut self,
        transaction: &mut Transaction,
        draft: &Draft<'_>,
        token: Option<u64>,
    ) -> Result<(), Error> {
        let message = self.prepare(draft)?;
        let total = self.publishing.transaction_bytes + message.size();
        let limits = &self.settings().limits;
        Error::check_size("size of the open transactions", total, limits.transaction_bytes)?;
        // A pause would keep it from the commit, which alone gives the memory back.
        if self.vhost.node.pressure().memory == MemoryLevel::Alarm {
            let what = "the broker is low on memory, and the size of the open transactions";
            Error::check_size(what, self.publishing.transaction_bytes, limits.message_bytes)?;
        }
        self.publishing.transaction_bytes = total;
        transaction.bytes += message.size();
        transaction.messages.push((message, token));
        Ok(())
    }

    /// Checks the tags now, and settles at the commit.
    pub fn settle_in(
        &mut self,
        transaction: &mut Transaction,
        channel: ChannelId,
        selection: Selection,
        verdict: Verdict,
    ) -> Result<(), Error> {
        self.select(channel, selection, |client, tag| {
            client.set_reserved(channel, tag, true);
            transaction.settlements.push((channel, tag, verdict));
        })
    }

    /// All of it goes into one append. Wait for [`Scope::Everything`](super::Scope) before telling the peer.
    pub fn commit(&mut self, transaction: &mut Transaction) {
        let Transaction { messages, settlements, bytes } = std::mem::take(transaction);
        self.publishing.transaction_bytes -= bytes;
        for (channel, tag, verdict) in settlements {
            if self.set_reserved(channel, tag, false) {
                self.settle_one(channel, tag, verdict);
            }
        }
        for (message, token) in messages {
            // Time to live counts from the commit.
            let is_stale = message.published_at() != self.now;
            self.stage(if is_stale { Message::new(&message.draft(), self.now) } else { message }, token);
        }
    }

    /// Its deliveries stay unsettled.
    pub fn rollback(&mut self, transaction: &mut Transaction) {
        let Transaction { settlements, bytes, .. } = std::mem::take(transaction);
        self.publishing.transaction_bytes -= bytes;
        settlements.into_iter().for_each(|(channel, tag, _)| _ = self.set_reserved(channel, tag, false));
    }

    /// Tells whether it was reserved before.
    fn set_reserved(&mut self, channel: ChannelId, tag: u64, reserved: bool) -> bool {
        let held = self.channels.get_mut(channel.0 as usize).and_then(|channel| channel.held.get_mut(tag));
        held.is_some_and(|held| std::mem::replace(&mut held.reserved, reserved))
    }
}
