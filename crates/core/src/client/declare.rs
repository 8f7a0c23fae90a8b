//! Declares, finds and deletes exchanges and queues.

use std::sync::Arc;

use super::Client;
use crate::definition::{Definition, QueueKind};
use crate::queue::rules::{self, Rules};
use crate::queue::{Queue, QueueCounts};
use crate::vhost::{Edit, Topology, Work, random_name};
use crate::{Error, ExchangeOptions, QueueOptions, Resource, Right, TableBuf, Value, exchange};

const RESERVED_PREFIX: &str = "amq.";
const MAX_NAME_BYTES: usize = 255;

/// A queue that this client may know of. Calls on it fail or do nothing once the queue is deleted.
#[derive(Clone)]
pub struct QueueHandle(pub(crate) Arc<Queue>);

impl QueueHandle {
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub fn counts(&self) -> QueueCounts {
        self.0.counts()
    }

    pub fn is_durable(&self) -> bool {
        self.0.is_stored()
    }

    /// The user to whom a subscription belongs.
    pub fn keeper(&self) -> Option<&Arc<str>> {
        if let QueueKind::Subscription { keeper } = &self.0.kind { keeper.as_ref() } else { None }
    }

    /// What [`Client::set_note`] left, sorted by name.
    pub fn notes(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.0.notes()
    }
}

impl PartialEq for QueueHandle {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl std::fmt::Debug for QueueHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.name.fmt(f)
    }
}

#[derive(Clone, Debug, Default)]
pub struct SubscriptionOptions {
    /// `durable` also makes an existing transient subscription durable. With `exclusive` it goes with this client.
    pub queue: QueueOptions,
    /// Whether other users may open it too.
    pub shared: bool,
}

impl Client {
    pub fn declare_exchange(&mut self, name: &str, options: ExchangeOptions) -> Result<(), Error> {
        self.refuse_default_exchange(name)?;
        self.authorize_exchange_declaration(name, options.arguments.as_table())?;
        self.edit(|topology, work| {
            let durable = options.durable;
            if let Some(existing) = topology.exchange(name) {
                // A type that does not exist is named as such, whatever exists under the name.
                exchange::Exchange::new(0, existing.name.clone(), options.clone())?;
                let (current, resource) = (&existing.options, work.vhost.exchange_resource(name));
                check_same(&resource, "type", &options.kind, &current.kind)?;
                check_same(&resource, "durable", options.durable, current.durable)?;
                check_same(&resource, "auto_delete", options.auto_delete, current.auto_delete)?;
                check_same(&resource, "internal", options.internal, current.internal)?;
                check_same_arguments(
                    &resource,
                    &exchange::ARGUMENTS,
                    &options.arguments,
                    &current.arguments,
                )?;
            } else {
                check_new_name("exchange", name)?;
                topology.define(
                    Definition::Exchange { id: work.node().new_id(), name: name.into(), options },
                    None,
                    work,
                )?;
            }
            Ok(((), durable))
        })
    }

    /// A passive declaration. Gives the exchange's type.
    pub fn exchange_type(&self, name: &str) -> Result<String, Error> {
        self.authorize_look("exchange", name)?;
        Ok(self.vhost.topology().existing_exchange(name, &self.vhost)?.options.kind.clone())
    }

    /// Deleting what is not there succeeds.
    pub fn delete_exchange(&mut self, name: &str, if_unused: bool) -> Result<(), Error> {
        self.refuse_default_exchange(name)?;
        self.authorize(Right::Configure, "exchange", name)?;
        let resource = self.vhost.exchange_resource(name);
        if name.starts_with(RESERVED_PREFIX) || name == self.settings().topic_exchange {
            return Err(Error::AccessRefused(format!("deletion of system {resource} not allowed")));
        }
        self.edit(|topology, work| {
            if if_unused && topology.exchange(name).is_some_and(|exchange| !exchange.outbound.is_empty()) {
                return Err(Error::Precondition(format!("{resource} in use")));
            }
            topology.remove(Edit::DeleteExchange(name), work);
            Ok(((), false))
        })
    }

    /// Nobody declares, deletes or binds the default exchange.
    pub fn refuse_default_exchange(&self, name: &str) -> Result<(), Error> {
        match name {
            "" => Err(Error::AccessRefused("operation not permitted on the default exchange".into())),
            _ => Ok(()),
        }
    }

    /// An empty name asks the broker for one.
    pub fn declare_queue(&mut self, name: &str, options: QueueOptions) -> Result<QueueHandle, Error> {
        if name.is_empty() {
            return self.create_queue(&random_name("amq.gen-"), QueueKind::Named, options);
        }
        let client = self.mailbox.id;
        self.open_queue(name, QueueKind::Named, options, |existing, options, resource| match existing {
            None => check_new_name("queue", name),
            Some(queue)
                if queue.kind != QueueKind::Named || queue.owner != options.exclusive.then_some(client) =>
            {
                Err(Error::Locked(resource))
            }
            Some(queue) => {
                let (rules, current) = (Rules::new(options)?, &queue.options);
                check_same(&resource, "durable", options.durable && !options.exclusive, queue.is_stored())?;
                check_same(&resource, "auto_delete", options.auto_delete, current.auto_delete)?;
                let type_of = |rules: &Rules| if rules.quorum { "quorum" } else { "classic" };
                check_same(&resource, "x-queue-type", type_of(&rules), type_of(&queue.rules()))?;
                check_same_arguments(&resource, &rules::ARGUMENTS, &options.arguments, &current.arguments)
            }
        })
        .map(|(queue, _)| queue)
    }

    /// A queue for the replies to this client's requests, under `prefix` and a name that nobody can guess.
    /// It needs no permission, and it goes with its consumer or with this client.
    pub fn declare_reply_queue(&mut self, prefix: &str) -> Result<QueueHandle, Error> {
        let options = QueueOptions { exclusive: true, auto_delete: true, ..QueueOptions::default() };
        self.create_queue(&random_name(prefix), QueueKind::Reply, options)
    }

    /// Opens or makes a queue that no client reaches by name, such as a session. `name` must start with `amq.`,
    /// which no declaration can. Tells whether it existed; it then keeps the arguments that it has.
    pub fn open_subscription(
        &mut self,
        name: &str,
        options: SubscriptionOptions,
    ) -> Result<(QueueHandle, bool), Error> {
        let keeper = self.user.as_ref().filter(|_| !options.shared).map(|user| user.name.clone());
        let (kind, is_broker) = (QueueKind::Subscription { keeper }, self.user.is_none());
        self.open_queue(name, kind.clone(), options.queue, |existing, _, resource| match existing {
            Some(queue) if queue.kind != kind && !is_broker => {
                Err(Error::AccessRefused(format!("{resource} belongs to another user")))
            }
            _ => Ok(()),
        })
    }

    /// The subscription of that name if there is one. Fails if it is another user's.
    pub fn find_subscription(&self, name: &str) -> Result<Option<QueueHandle>, Error> {
        let topology = self.vhost.topology();
        let found = topology.queue(name).filter(|bound| bound.queue.is_subscription());
        let Some(queue) = found.map(|bound| QueueHandle(bound.queue.clone())) else { return Ok(None) };
        if self.user.is_some() && queue.keeper().is_some_and(|keeper| **keeper != *self.login()) {
            return Err(Error::AccessRefused(format!(
                "{} belongs to another user",
                self.vhost.queue_resource(name)
            )));
        }
        Ok(Some(queue))
    }

    fn create_queue(
        &mut self,
        name: &str,
        kind: QueueKind,
        options: QueueOptions,
    ) -> Result<QueueHandle, Error> {
        self.open_queue(name, kind, options, |_, _, _| Ok(())).map(|(queue, _)| queue)
    }

    fn open_queue(
        &mut self,
        name: &str,
        kind: QueueKind,
        options: QueueOptions,
        check: impl FnOnce(Option<&Queue>, &QueueOptions, Resource) -> Result<(), Error>,
    ) -> Result<(QueueHandle, bool), Error> {
        self.authorize_queue_declaration(name, &kind, options.arguments.as_table())?;
        let (owner, actor) = (options.exclusive.then_some(self.mailbox.id), self.actor());
        let maker = self.mailbox.login.clone();
        let (queue, existed) = self.edit(|topology: &mut Topology, work: &mut Work<'_>| {
            let existing = topology.queue(name);
            check(existing.map(|bound| &*bound.queue), &options, work.vhost.queue_resource(name))?;
            let existed = existing.is_some();
            match existing {
                Some(bound) if options.durable && !bound.queue.is_stored() && bound.queue.owner.is_none() => {
                    topology.make_durable(bound, work);
                }
                Some(bound) => bound.queue.touch(work.now),
                None => {
                    actor.iter().try_for_each(|actor| actor.check_room(topology, work.vhost))?;
                    let definition = Definition::Queue {
                        id: work.node().new_id(),
                        name: name.into(),
                        kind,
                        options,
                        maker,
                    };
                    topology.define(definition, owner, work)?;
                }
            }
            let bound =
                topology.queue(name).ok_or_else(|| Error::NotFound(work.vhost.queue_resource(name)))?;
            Ok(((bound.queue.clone(), existed), bound.queue.is_stored()))
        })?;
        if owner.is_some() && !existed {
            if self.exclusive_queues.len() == self.exclusive_queues.capacity() {
                self.exclusive_queues.retain(|queue| !queue.is_deleted());
            }
            self.exclusive_queues.push(queue.clone());
        }
        Ok((QueueHandle(queue), existed))
    }

    /// Whether the name is taken, whoever may use the queue. It costs no flush, so a publisher can ask often.
    pub fn has_queue(&self, name: &[u8]) -> bool {
        self.vhost.topology().queues.slot(name).is_some()
    }

    /// An existing queue by name.
    pub fn queue(&mut self, name: &str) -> Result<QueueHandle, Error> {
        self.authorize_look("queue", name)?;
        self.flush();
        let topology = self.vhost.topology();
        let queue =
            &topology.queue(name).ok_or_else(|| Error::NotFound(self.vhost.queue_resource(name)))?.queue;
        if self.user.is_some()
            && (queue.is_subscription() || queue.owner.is_some_and(|owner| owner != self.mailbox.id))
        {
            return Err(Error::Locked(self.vhost.queue_resource(name)));
        }
        Ok(QueueHandle(queue.clone()))
    }

    /// A passive declaration: it counts as use, and a responder may ask after any reply queue.
    pub fn inspect_queue(&mut self, name: &str) -> Result<QueueCounts, Error> {
        let reply = self.vhost.topology().queue(name).map(|bound| bound.queue.clone());
        let queue = match reply.filter(|queue| queue.kind == QueueKind::Reply) {
            Some(queue) => queue,
            None => self.queue(name)?.0,
        };
        queue.touch(self.now);
        Ok(queue.counts())
    }

    /// Gives the number of messages that were waiting.
    pub fn delete_queue(
        &mut self,
        queue: &QueueHandle,
        if_unused: bool,
        if_empty: bool,
    ) -> Result<u64, Error> {
        self.authorize_queue(Right::Configure, &queue.0)?;
        self.edit(|topology, work| {
            let (counts, resource) = (queue.counts(), || work.vhost.queue_resource(queue.name()));
            if if_unused && counts.consumers > 0 {
                return Err(Error::Precondition(format!("{} in use", resource())));
            }
            if if_empty && counts.ready > 0 {
                return Err(Error::Precondition(format!("{} not empty", resource())));
            }
            topology.remove(Edit::DeleteQueue(&queue.0), work);
            Ok((counts.ready, false))
        })
    }

    /// Gives the number of messages that were waiting.
    pub fn purge(&mut self, queue: &QueueHandle) -> Result<u64, Error> {
        self.authorize_queue(Right::Read, &queue.0)?;
        let (count, position) = self.work(|work| {
            let count = queue.0.purge(work);
            work.commit();
            (count, work.position)
        });
        if queue.is_durable() {
            self.acceptance.defined = self.acceptance.defined.max(position);
        }
        Ok(count)
    }

    /// Sets or removes a value that lasts as long as a durable queue does; a transient queue keeps none. It is
    /// stored atomically with the publishes and settlements of the same flush, whose answers wait for it.
    pub fn set_note(&mut self, queue: &QueueHandle, name: &[u8], value: Option<&[u8]>) {
        if queue.is_durable() {
            let pending = self.pending.get();
            queue.0.set_note(name, value, &mut pending.changes);
            pending.defining = true;
        }
    }
}

fn check_new_name(kind: &str, name: &str) -> Result<(), Error> {
    Error::check_size("length of the name", name.len(), MAX_NAME_BYTES)?;
    if name.starts_with(RESERVED_PREFIX) {
        return Err(Error::AccessRefused(format!("{kind} name '{name}' contains reserved prefix 'amq.*'")));
    }
    Ok(())
}

fn inequivalent(resource: &Resource, name: &str, received: &str, current: &str) -> Error {
    Error::Precondition(format!(
        "inequivalent arg '{name}' for {resource}: received {received} but current is {current}"
    ))
}

fn check_same<T: PartialEq + std::fmt::Display>(
    resource: &Resource,
    name: &str,
    received: T,
    current: T,
) -> Result<(), Error> {
    if received == current {
        return Ok(());
    }
    Err(inequivalent(resource, name, &format!("'{received}'"), &format!("'{current}'")))
}

fn check_same_arguments(
    resource: &Resource,
    names: &[&str],
    received: &TableBuf,
    current: &TableBuf,
) -> Result<(), Error> {
    let describe =
        |value: Option<Value<'_>>| value.map_or("none".into(), |value| format!("'{}'", value.to_text()));
    names.iter().try_for_each(|name| match (received.as_table().get(name), current.as_table().get(name)) {
        (None, None) => Ok(()),
        (Some(received), Some(current)) if received.is_equivalent(current) => Ok(()),
        (received, current) => Err(inequivalent(resource, name, &describe(received), &describe(current))),
    })
}
