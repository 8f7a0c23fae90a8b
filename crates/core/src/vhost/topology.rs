//! A vhost's exchanges, queues and bindings, and the only code that changes them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::named::{Name, Named};
use super::parameters::Parameters;
use super::tap::Probe;
use super::{Inbound, Vhost, Work};
use crate::Error;
use crate::access::Tally;
use crate::definition::{Binding, Definition, Destination, Key};
use crate::exchange::{Exchange, Target};
use crate::queue::Queue;
use crate::storage::Position;

#[derive(Default)]
pub(crate) struct Topology {
    pub(crate) exchanges: Named<Exchange>,
    pub(crate) queues: Named<BoundQueue>,
    pub(crate) parameters: Parameters,
    pub(crate) taps: Vec<Arc<Probe>>,
    /// How many of the queues each user made.
    pub(crate) queues_made: Tally,
    /// Once this is synced, every durable definition that a client can see is on disk.
    pub(crate) edited_at: Position,
    /// Clients that have not yet heard of it must not bring the vhost back by declaring something.
    is_deleted: bool,
}

pub(crate) struct BoundQueue {
    pub(crate) queue: Arc<Queue>,
    pub(crate) bindings: Inbound,
    maker: Option<Arc<str>>,
}

/// A removal. It takes along whatever depends on what goes.
pub(crate) enum Edit<'a> {
    DeleteVhost,
    DeleteExchange(&'a str),
    DeleteQueue(&'a Queue),
    Unbind(&'a Binding),
}

impl Name for Exchange {
    #[inline]
    fn name(&self) -> &[u8] {
        self.name.as_bytes()
    }
}

impl Name for BoundQueue {
    #[inline]
    fn name(&self) -> &[u8] {
        self.queue.name.as_bytes()
    }
}

impl Topology {
    pub(crate) fn exchange(&self, name: &str) -> Option<&Exchange> {
        self.exchanges.find(name)
    }

    pub(crate) fn existing_exchange(&self, name: &str, vhost: &Vhost) -> Result<&Exchange, Error> {
        self.exchange(name).ok_or_else(|| Error::NotFound(vhost.exchange_resource(name)))
    }

    fn exchange_mut(&mut self, name: &str) -> Option<&mut Exchange> {
        Some(self.exchanges.find_mut(name)?.1)
    }

    pub(crate) fn queue(&self, name: &str) -> Option<&BoundQueue> {
        self.queues.find(name)
    }

    /// Fails if the queue has been deleted, even if another has its name now.
    pub(crate) fn bound(&self, queue: &Queue, vhost: &Vhost) -> Result<&BoundQueue, Error> {
        let bound = self.queue(&queue.name).filter(|bound| bound.queue.id == queue.id);
        bound.ok_or_else(|| Error::NotFound(vhost.queue_resource(&queue.name)))
    }

    /// The binding that is the same as `binding`, if there is one.
    pub(crate) fn binding(&self, binding: &Binding) -> Option<&Arc<Binding>> {
        self.exchange(&binding.source)?.outbound.get(binding)
    }

    fn inbound_mut(&mut self, destination: &Destination) -> Option<(Target, &mut Inbound)> {
        match destination {
            Destination::Queue(name) => {
                self.queues.find_mut(name).map(|(slot, bound)| (Target::Queue(slot), &mut bound.bindings))
            }
            Destination::Exchange(name) => self
                .exchanges
                .find_mut(name)
                .map(|(slot, exchange)| (Target::Exchange(slot), &mut exchange.inbound)),
        }
    }

    pub(crate) fn is_durable(&self, binding: &Binding) -> bool {
        let durable = |name| self.exchange(name).is_some_and(|exchange| exchange.options.durable);
        durable(&binding.source)
            && match &binding.destination {
                Destination::Queue(name) => self.queue(name).is_some_and(|bound| bound.queue.is_stored()),
                Destination::Exchange(name) => durable(name),
            }
    }

    /// Adds a new definition, and stores it if it is durable. `owner` is the client of an exclusive queue.
    pub(crate) fn define(
        &mut self,
        definition: Definition,
        owner: Option<u64>,
        work: &mut Work<'_>,
    ) -> Result<(), Error> {
        if self.is_deleted {
            return Err(Error::NoVhost(work.vhost.name.to_string()));
        }
        let durable = match &definition {
            Definition::Vhost { .. } => true,
            Definition::Exchange { options, .. } => options.durable,
            Definition::Queue { options, .. } => options.durable && !options.exclusive,
            Definition::Binding(binding) => self.is_durable(binding),
        };
        let (id, record) = (definition.id(), durable.then(|| definition.encode(&work.vhost.name)));
        self.insert(definition, owner, work)?;
        if let Some(record) = record {
            store(id, record, work);
        }
        Ok(())
    }

    /// Adds a definition without storing it, as recovery does.
    pub(crate) fn insert(
        &mut self,
        definition: Definition,
        owner: Option<u64>,
        work: &mut Work<'_>,
    ) -> Result<(), Error> {
        match definition {
            Definition::Vhost { .. } => {}
            Definition::Exchange { id, name, options } => {
                let mut exchange = Exchange::new(id, name, options)?;
                self.parameters.govern_exchange(&mut exchange);
                self.exchanges.insert(exchange);
            }
            Definition::Queue { id, name, kind, options, maker } => {
                let queue = Queue::new(id, name, kind, options, owner, work)?;
                self.parameters.govern_new_queue(&queue, work);
                maker.iter().for_each(|maker| self.queues_made.add(maker));
                self.queues.insert(BoundQueue { queue, bindings: Inbound::default(), maker });
            }
            Definition::Binding(binding) => {
                let binding = Arc::new(binding);
                let no_destination = || match &binding.destination {
                    Destination::Queue(name) => Error::NotFound(work.vhost.queue_resource(name)),
                    Destination::Exchange(name) => Error::NotFound(work.vhost.exchange_resource(name)),
                };
                let no_source = || Error::NotFound(work.vhost.exchange_resource(&binding.source));
                let (target, _) = self.inbound_mut(&binding.destination).ok_or_else(no_destination)?;
                self.exchange_mut(&binding.source).ok_or_else(no_source)?.bind(binding.clone(), target)?;
                self.inbound_mut(&binding.destination).ok_or_else(no_destination)?.1.insert(binding.clone());
            }
        }
        Ok(())
    }

    /// Stores a queue that was transient, with its bindings. Only later messages are stored.
    pub(crate) fn make_durable(&self, bound: &BoundQueue, work: &mut Work<'_>) {
        let queue = bound.queue.make_durable(bound.maker.clone());
        let bindings = bound.bindings.iter().filter(|binding| self.is_durable(binding));
        for definition in bindings.map(|binding| Definition::Binding(Binding::clone(binding))).chain([queue])
        {
            store(definition.id(), definition.encode(&work.vhost.name), work);
        }
    }

    /// Removing what is not there does nothing. An auto-delete exchange goes with its last binding.
    pub(crate) fn remove(&mut self, edit: Edit<'_>, work: &mut Work<'_>) {
        let mut sources = Vec::new();
        match edit {
            Edit::DeleteVhost => self.delete_all(work),
            Edit::DeleteExchange(name) => self.delete_exchange(name, &mut sources, work),
            Edit::DeleteQueue(queue) => self.delete_queue(queue, &mut sources, work),
            Edit::Unbind(binding) => sources.extend(self.unbind(binding, work)),
        }
        while let Some(source) = sources.pop() {
            if self
                .exchange(&source)
                .is_some_and(|source| source.options.auto_delete && source.outbound.is_empty())
            {
                self.delete_exchange(&source, &mut sources, work);
            }
        }
    }

    /// Gives the source if there was such a binding, and leaves it in place.
    pub(crate) fn unbind(&mut self, binding: &Binding, work: &mut Work<'_>) -> Option<Arc<str>> {
        let binding = self.binding(binding)?.clone();
        if self.is_durable(&binding) {
            work.changes.delete(Key::Definition(binding.id));
        }
        self.inbound_mut(&binding.destination)?.1.remove(&binding);
        self.exchange_mut(&binding.source)?.unbind(&binding);
        Some(binding.source.clone())
    }

    fn delete_all(&mut self, work: &mut Work<'_>) {
        let queues: Vec<_> = self.queues.iter().map(|(_, bound)| bound.queue.clone()).collect();
        queues.iter().for_each(|queue| self.delete_queue(queue, &mut Vec::new(), work));
        let exchanges: Vec<_> = self.exchanges.iter().map(|(_, exchange)| exchange.name.clone()).collect();
        exchanges.iter().for_each(|name| self.delete_exchange(name, &mut Vec::new(), work));
        work.changes.delete(Key::Definition(work.vhost.id));
        self.parameters.delete_all(work);
        self.is_deleted = true;
    }

    fn delete_exchange(&mut self, name: &str, sources: &mut Vec<Arc<str>>, work: &mut Work<'_>) {
        let Some(exchange) = self.exchange(name) else { return };
        let bindings: Vec<_> = exchange.outbound.iter().chain(exchange.inbound.iter()).cloned().collect();
        sources.extend(bindings.iter().filter_map(|binding| self.unbind(binding, work)));
        let Some(exchange) = self.exchanges.remove(name) else { return };
        if exchange.options.durable {
            work.changes.delete(Key::Definition(exchange.id));
            for message in exchange.retained.lock().iter() {
                work.changes
                    .delete(Key::Retained { exchange: exchange.id, routing_key: message.routing_key() });
            }
        }
        if let Some(delayed) = exchange.delayed {
            delayed.delete(work);
        }
        work.vhost.epoch.fetch_add(1, Ordering::Release);
    }

    fn delete_queue(&mut self, queue: &Queue, sources: &mut Vec<Arc<str>>, work: &mut Work<'_>) {
        let Ok(bound) = self.bound(queue, work.vhost) else { return };
        let bindings: Vec<_> = bound.bindings.iter().cloned().collect();
        sources.extend(bindings.iter().filter_map(|binding| self.unbind(binding, work)));
        if let Some(maker) = self.queues.remove(&queue.name).and_then(|bound| bound.maker) {
            self.queues_made.remove(&maker);
        }
        queue.delete(work);
    }
}

fn store(id: u64, record: Vec<u8>, work: &mut Work<'_>) {
    // Under the journal, so that a later record never holds a lower id.
    work.hold_journal();
    work.changes.put(Key::Definition(id), record);
    work.changes.put(Key::LastId, work.node().new_id().to_le_bytes().to_vec());
}
