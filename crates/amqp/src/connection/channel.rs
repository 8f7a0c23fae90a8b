//! A connection's channels, and what each is waiting for.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use amq_protocol::protocol::AMQPClass;
use crossmq_core::{ChannelId, Client, ConsumerId, DeliveryTag, Scope, Selection, Transaction};

use super::confirms::{Confirms, Tickets};
use crate::exception::Result;
use crate::wire::content::Assembly;
use crate::wire::method::{Settle, write_control};

pub(crate) struct Channel {
    pub(crate) number: u16,
    pub(crate) id: ChannelId,
    pub(crate) mode: Mode,
    /// For consumers that start from now on; zero for no limit.
    pub(crate) prefetch: u16,
    /// By consumer tag.
    pub(crate) consumers: BTreeMap<Arc<str>, ConsumerId>,
    /// What an empty queue name stands for.
    pub(crate) last_queue: Option<Arc<str>>,
    /// The consumer of direct replies, and its queue.
    pub(crate) direct_reply: Option<(ConsumerId, Arc<str>)>,
    pub(super) tickets: Tickets,
    pub(super) assembly: Option<Box<Assembly>>,
    pub(super) waiting: Option<Box<Waiting>>,
}

/// How the publisher learns that its messages were accepted.
pub(crate) enum Mode {
    Plain,
    Confirm(Confirms),
    Transaction(Box<Uncommitted>),
}

pub(crate) struct Uncommitted {
    pub(crate) work: Transaction,
    pub(crate) messages: usize,
    /// How many messages had tickets before `tx.select`.
    earlier: u64,
}

impl Uncommitted {
    pub(super) fn covers(&self, message: u64) -> bool {
        message > self.earlier
    }
}

/// A reply that is sent when the core has given this many more answers.
pub(super) struct Waiting {
    /// The reply, and any notice that must follow it.
    pub(super) frames: Vec<u8>,
    pub(super) answers: usize,
}

impl Channel {
    pub(crate) fn start_confirms(&mut self) {
        self.mode = Mode::Confirm(Confirms::new(self.tickets.issued()));
    }

    pub(crate) fn start_transactions(&mut self) {
        let (work, earlier) = (Transaction::default(), self.tickets.issued());
        self.mode = Mode::Transaction(Box::new(Uncommitted { work, messages: 0, earlier }));
    }

    #[inline]
    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// With [`Scope::Everything`] it also waits to hear of each message of the transaction just committed.
    pub(super) fn reply_when_synced(&mut self, client: &mut Client, scope: Scope, reply: &AMQPClass) {
        let messages = match &mut self.mode {
            Mode::Transaction(transaction) if scope == Scope::Everything => {
                mem::take(&mut transaction.messages)
            }
            _ => 0,
        };
        client.barrier(self.tickets.for_barrier(self.number), scope);
        let mut frames = Vec::new();
        write_control(&mut frames, self.number, reply);
        self.waiting = Some(Box::new(Waiting { frames, answers: messages + 1 }));
    }

    #[inline]
    pub(super) fn settle(&mut self, client: &mut Client, settle: Settle) -> Result {
        let selection = match settle {
            Settle { multiple: false, tag, .. } => Selection::One(DeliveryTag(tag)),
            Settle { tag: 0, .. } => Selection::All,
            Settle { tag, .. } => Selection::UpTo(DeliveryTag(tag)),
        };
        Ok(match &mut self.mode {
            Mode::Transaction(open) => client.settle_in(&mut open.work, self.id, selection, settle.verdict),
            _ => client.settle(self.id, selection, settle.verdict),
        }?)
    }

    /// Forgets a consumer, and gives its id if there was one of that tag.
    pub(crate) fn remove_consumer(&mut self, tag: &str) -> Option<ConsumerId> {
        let consumer = self.consumers.remove(tag)?;
        self.direct_reply.take_if(|(replies, _)| *replies == consumer);
        Some(consumer)
    }
}

pub(super) enum Slot {
    Free,
    Open(Box<Channel>),
    /// We have sent `channel.close`, and ignore all but the answer.
    Closing,
}

#[derive(Default)]
pub(super) struct Channels {
    /// By channel number.
    slots: Vec<Slot>,
    /// Where a new channel's tickets start.
    fresh: Tickets,
}

impl Channels {
    #[inline]
    pub(super) fn open(&mut self, number: u16) -> Option<&mut Channel> {
        match self.slots.get_mut(usize::from(number))? {
            Slot::Open(channel) => Some(channel),
            _ => None,
        }
    }

    pub(super) fn slot(&mut self, number: u16) -> &mut Slot {
        let index = usize::from(number);
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || Slot::Free);
        }
        &mut self.slots[index]
    }

    pub(super) fn number_of(&self, id: ChannelId) -> Option<u16> {
        self.slots.iter().find_map(|slot| match slot {
            Slot::Open(channel) if channel.id == id => Some(channel.number),
            _ => None,
        })
    }

    pub(super) fn insert(&mut self, number: u16, id: ChannelId) {
        *self.slot(number) = Slot::Open(Box::new(Channel {
            number,
            id,
            mode: Mode::Plain,
            prefetch: 0,
            consumers: BTreeMap::new(),
            last_queue: None,
            direct_reply: None,
            tickets: self.fresh,
            assembly: None,
            waiting: None,
        }));
    }

    pub(super) fn remove(&mut self, number: u16, leaving: Slot) -> Option<Box<Channel>> {
        let Slot::Open(channel) = mem::replace(self.slot(number), leaving) else { return None };
        self.fresh.start_after(channel.tickets);
        Some(channel)
    }
}
