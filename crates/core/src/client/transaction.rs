//! Publishes and settlements that take effect together, or not at all.

use std::time::Duration;

use super::{ChannelId, Client, Selection, Verdict};
use crate::{Draft, Error, MemoryLevel, Message, Timestamp};

/// End each with [`Client::commit`] or [`Client::rollback`]. It can then be used again.
#[derive(Default)]
pub struct Transaction {
    /// Each with its token, and the time by which it expires however late the commit comes.
    messages: Vec<(Message, Option<u64>, Timestamp)>,
    settlements: Vec<(ChannelId, u64, Verdict)>,
    bytes: usize,
}

impl Transaction {
    /// Gives the newest message a fixed time of expiry, which the commit does not put off.
    pub fn expire_newest_by(&mut self, deadline: Timestamp) {
        if let Some(newest) = self.messages.last_mut() {
            newest.2 = deadline;
        }
    }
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
        let earlier = self.publishing.get().transaction_bytes;
        let total = earlier + message.size();
        let limits = &self.settings().limits;
        Error::check_size("size of the open transactions", total, limits.transaction_bytes)?;
        // A pause would keep it from the commit, which alone gives the memory back.
        if self.vhost.node.pressure().memory == MemoryLevel::Alarm {
            let what = "the broker is low on memory, and the size of the open transactions";
            Error::check_size(what, earlier, limits.message_bytes)?;
        }
        self.publishing.get().transaction_bytes = total;
        transaction.bytes += message.size();
        transaction.messages.push((message, token, Timestamp::NEVER));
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
        self.publishing.get().transaction_bytes -= bytes;
        for (channel, tag, verdict) in settlements {
            if self.set_reserved(channel, tag, false) {
                self.settle_one(channel, tag, verdict);
            }
        }
        for (message, token, deadline) in messages {
            self.stage(redated(message, self.now, deadline), token);
        }
    }

    /// Its deliveries stay unsettled.
    pub fn rollback(&mut self, transaction: &mut Transaction) {
        let Transaction { settlements, bytes, .. } = std::mem::take(transaction);
        self.publishing.get().transaction_bytes -= bytes;
        settlements.into_iter().for_each(|(channel, tag, _)| _ = self.set_reserved(channel, tag, false));
    }

    /// Tells whether it was reserved before.
    fn set_reserved(&mut self, channel: ChannelId, tag: u64, reserved: bool) -> bool {
        let holding =
            self.channels.get_mut(channel.0 as usize).and_then(|channel| channel.holding.peek_mut());
        holding.is_some_and(|holding| holding.set_reserved(tag, reserved))
    }
}

/// Time to live counts from the commit, but ends at the deadline.
fn redated(message: Message, now: Timestamp, deadline: Timestamp) -> Message {
    if deadline == Timestamp::NEVER {
        return if message.published_at() == now { message } else { Message::new(&message.draft(), now) };
    }
    // One that is overdue is dated back beyond its millisecond, so that no waiting consumer gets it.
    let date = if deadline > now { now } else { Timestamp(now.0.saturating_sub(2)) };
    let left = deadline.since(now).max(Duration::from_millis(1));
    let ttl = Some(message.ttl().map_or(left, |ttl| ttl.min(left)));
    Message::new(&Draft { ttl, ..message.draft() }, date)
}
