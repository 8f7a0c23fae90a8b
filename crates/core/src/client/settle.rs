//! Acknowledges, rejects and requeues deliveries. Queues hear of it in bulk, at the next flush.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use slab::Slab;

use super::channel::Channel;
use super::consume::Source;
use super::held::Holding;
use super::{ChannelId, Client, DeliveryTag, Pending};
use crate::Error;
use crate::queue::{Queue, Reason, Settlement};
use crate::vhost::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    One(DeliveryTag),
    /// That one, which must be unsettled, and all unsettled ones before it.
    UpTo(DeliveryTag),
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    /// Back to the place that it had.
    Requeue,
    /// To the dead-letter exchange, if its queue has one.
    Reject,
    /// The same by the broker's own decision, which does not let a dead letter go round a loop again.
    Undeliverable,
}

impl Client {
    #[inline]
    pub fn settle(
        &mut self,
        channel: ChannelId,
        selection: Selection,
        verdict: Verdict,
    ) -> Result<(), Error> {
        self.select(channel, selection, |client, tag| client.settle_one(channel, tag, verdict))
    }

    /// Whether any delivery of the channel awaits its settlement, or the commit of one.
    pub fn has_unsettled(&self, channel: ChannelId) -> bool {
        self.channels
            .get(channel.0 as usize)
            .is_some_and(|channel| channel.holding.peek().is_some_and(|held| !held.is_empty()))
    }

    /// Calls `each` for the selected deliveries that no transaction has claimed. It must settle or claim them.
    #[inline(always)]
    pub(super) fn select(
        &mut self,
        channel: ChannelId,
        selection: Selection,
        mut each: impl FnMut(&mut Self, u64),
    ) -> Result<(), Error> {
        let holding = self.channel(channel)?.holding.peek_mut();
        let last = match selection {
            Selection::All => u64::MAX,
            Selection::One(DeliveryTag(tag)) | Selection::UpTo(DeliveryTag(tag)) => holding
                .is_some_and(|holding| holding.is_free(tag))
                .then_some(tag)
                .ok_or(Error::UnknownTag(tag))?,
        };
        if let Selection::One(_) = selection {
            each(self, last);
            return Ok(());
        }
        while let Some(tag) = self.channel(channel)?.holding.peek_mut().and_then(Holding::first_free)
            && tag <= last
        {
            each(self, tag);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn settle_one(&mut self, channel: ChannelId, tag: u64, verdict: Verdict) {
        let Some(channel) = self.channels.get_mut(channel.0 as usize) else { return };
        let Some(held) = channel.holding.get().remove(tag) else { return };
        let Source { settlement, queue, .. } = &mut self.sources[held.source as usize];
        let Pending { settled, changes, unreported, .. } = self.pending.get();
        if settlement.count == 0 {
            settled.push(held.source);
        }
        settlement.count += 1;
        unreported.acknowledged += u64::from(verdict == Verdict::Ack);
        match verdict {
            Verdict::Ack => held.entry.forget(queue.id, changes),
            Verdict::Requeue => settlement.returned.get().requeued.push(held.entry),
            Verdict::Reject => settlement.returned.get().rejected.push((held.entry, Reason::Rejected)),
            Verdict::Undeliverable => {
                settlement.returned.get().rejected.push((held.entry, Reason::Undeliverable))
            }
        }
    }
}

/// Windows open last, so that what was requeued is dealt again before what waited behind it.
pub(super) fn tell_queues(
    settled: Vec<u32>,
    sources: &mut Slab<Source>,
    channels: &mut Slab<Channel>,
    due: &mut VecDeque<u32>,
    work: &mut Work<'_>,
) {
    let mut credits = smallvec::SmallVec::<[(u32, u32); 4]>::new();
    // Each `get` is a source of its own. Told one by one, a queue would sort all that is back each time.
    let mut unseated = BTreeMap::<u64, (Arc<Queue>, Settlement)>::new();
    // And they go first: a consumer's own settlement makes room for what waits behind them.
    let mut seated = smallvec::SmallVec::<[(u32, Settlement); 2]>::new();
    for id in settled {
        let Some(source) = sources.get_mut(id as usize) else { continue };
        let settlement = source.take_settlement();
        if settlement.count > 0 {
            credits.push((source.channel, if source.uses_window { settlement.count } else { 0 }));
            if source.seat.is_none() {
                let new = || (source.queue.clone(), Settlement::default());
                unseated.entry(source.queue.id).or_insert_with(new).1.absorb(settlement);
            } else {
                seated.push((id, settlement));
            }
        }
        if source.seat.is_none() && source.unsettled == 0 {
            sources.remove(id as usize);
        }
    }
    unseated.into_values().for_each(|(queue, settlement)| queue.lock(work).settle(None, settlement));
    for (id, settlement) in seated {
        let source = &sources[id as usize];
        source.queue.lock(work).settle(source.seat, settlement);
    }
    for (channel, credits) in credits {
        let channel = &mut channels[channel as usize];
        channel.release(credits, sources, work);
        channel.holding.release_if(Holding::is_empty);
        channel.end_stall(due);
    }
}
