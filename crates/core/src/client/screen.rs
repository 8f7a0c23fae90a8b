//! Drops what waited in a subscription when its user's rights shrank, as far as the user may no longer read it.
//!
//! Only those messages are judged here. A later one has passed a binding's guard, which also knew its blind copies
//! and its way through exchanges.

use std::iter::once;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Client;
use crate::access::{Names, Rights};
use crate::storage::Entry;
use crate::vhost::copy_keys;
use crate::{Message, Right};

struct Screen<'a> {
    rights: Rights<'a>,
    /// The exchanges to which the subscription is bound.
    sources: HashSet<Arc<str>>,
    readable: HashMap<Arc<str>, Names>,
}

impl Screen<'_> {
    /// A message of another exchange than the sources may have been forwarded to any of them.
    fn passes(&mut self, message: &Message) -> bool {
        let Self { rights, sources, readable } = self;
        let own = Arc::<str>::from(String::from_utf8_lossy(message.exchange()));
        let mut may_read = |exchange: &Arc<str>| {
            let keys = readable.entry(exchange.clone()).or_insert_with(|| rights.keys(Right::Read, exchange));
            once(message.routing_key()).chain(copy_keys(message.properties())).any(|key| keys.contains(key))
        };
        may_read(&own) || (!sources.contains(&own) && sources.iter().any(may_read))
    }
}

impl Client {
    /// Applies to what has been collected. An entry with a memo has been sent already, and must be completed.
    pub(super) fn screen(&mut self) {
        let pending = self.pending.get();
        let id = pending.current;
        let Some(source) = self.sources.get(id as usize) else { return };
        let Some(narrowed_at) = source.queue.narrowed_at() else { return };
        let is_suspect = |entry: &Entry| entry.message.published_at() <= narrowed_at && entry.marks.memo == 0;
        if !pending.collected.as_slice().iter().any(is_suspect) {
            return;
        }
        let (queue, collected) = (source.queue.clone(), std::mem::take(&mut pending.collected));
        let (barred, kept): (Vec<_>, Vec<_>) = {
            let topology = self.vhost.topology();
            let bindings =
                topology.bound(&queue, &self.vhost).into_iter().flat_map(|bound| bound.bindings.iter());
            let sources = bindings.map(|binding| binding.source.clone()).collect();
            drop(topology);
            let mut screen =
                self.rights().map(|rights| Screen { rights, sources, readable: HashMap::default() });
            collected.partition(|entry| {
                is_suspect(entry) && screen.as_mut().is_some_and(|screen| !screen.passes(&entry.message))
            })
        };
        let (source, pending) = (&mut self.sources[id as usize], self.pending.get());
        pending.collected = kept.into_iter();
        for entry in barred {
            entry.forget(queue.id, &mut pending.changes);
            let credit = u32::from(source.ack.awaits(&entry));
            source.unsettled += credit;
            source.settlement.count += credit;
        }
        pending.settled.push(id);
        self.flush();
    }
}
