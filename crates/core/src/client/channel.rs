//! Channels: groups of consumers that share a series of delivery tags and a prefetch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use slab::Slab;
use smallvec::SmallVec;

use super::consume::Source;
use super::held::{Held, Holding};
use super::{Client, Selection, Verdict};
use crate::queue::Window;
use crate::vhost::Work;
use crate::{Error, OnDemand};

/// It is reused after its channel closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChannelId(pub u32);

#[derive(Default)]
pub(super) struct Channel {
    pub(super) last_tag: u64,
    pub(super) holding: OnDemand<Holding>,
    pub(super) window: Arc<Window>,
    pub(super) consumers: SmallVec<[u32; 4]>,
    /// Whether a consumer was passed over because the channel holds too much.
    pub(super) stalled: bool,
}

impl Client {
    pub fn open_channel(&mut self) -> ChannelId {
        let (channel, key) = (Channel::default(), self.channels.vacant_key());
        channel.window.details.lock().number = (key + 1) as u16;
        self.mailbox.profile.lock().set_channel(key, Some(channel.window.clone()));
        ChannelId(self.channels.insert(channel) as u32)
    }

    /// Cancels its consumers and requeues what they had not settled. Roll its transaction back first.
    pub fn close_channel(&mut self, channel: ChannelId) {
        let Some(found) = self.channels.get_mut(channel.0 as usize) else { return };
        // Until the channel is gone no consumer of it may be dealt anything, and what comes back must keep its place.
        let consumers = std::mem::take(&mut found.consumers);
        found.holding.peek_mut().into_iter().for_each(Holding::unreserve_all);
        self.flush();
        // An open channel has no tag that `All` could miss.
        _ = self.settle(channel, Selection::All, Verdict::Requeue);
        consumers.into_iter().for_each(|consumer| self.leave_queue(consumer));
        self.flush();
        self.channels.remove(channel.0 as usize);
        self.mailbox.profile.lock().set_channel(channel.0 as usize, None);
    }

    /// The most unsettled deliveries of all the channel's consumers together; zero for no limit.
    pub fn set_channel_prefetch(&mut self, channel: ChannelId, prefetch: u32) {
        self.flush();
        let Some(found) = self.channels.get(channel.0 as usize) else { return };
        if found.window.limit.swap(prefetch, Ordering::Relaxed) != prefetch {
            self.work_now(|work| found.resume(&self.sources, work));
        }
    }

    #[inline]
    pub(super) fn channel(&mut self, channel: ChannelId) -> Result<&mut Channel, Error> {
        self.channels
            .get_mut(channel.0 as usize)
            .ok_or_else(|| Error::Precondition("the channel is closed".into()))
    }
}

impl Channel {
    #[inline]
    pub(super) fn held_mut(&mut self, tag: u64) -> Option<&mut Held> {
        self.holding.peek_mut()?.get_mut(tag)
    }

    pub(super) fn end_stall(&mut self, due: &mut VecDeque<u32>) {
        if std::mem::take(&mut self.stalled) {
            due.extend(&self.consumers);
        }
    }

    /// Gives credit back to the window, and wakes the consumers that it had held up.
    pub(super) fn release(&self, credits: u32, sources: &Slab<Source>, work: &mut Work<'_>) {
        if self.window.release(credits) {
            self.resume(sources, work);
        }
    }

    fn resume(&self, sources: &Slab<Source>, work: &mut Work<'_>) {
        self.consumers.iter().for_each(|id| sources[*id as usize].resume(work));
    }
}
