//! Declares, finds, purges and deletes queues.

use super::declaration::{check_new_name, check_same, check_same_arguments};
use super::{Client, QueueHandle};
use crate::definition::{Definition, QueueKind};
use crate::queue::rules::{self, Rules};
use crate::queue::{Queue, QueueCounts};
use crate::vhost::{Edit, Topology, Work, random_name};
use crate::{Error, QueueOptions, Resource, Right};

#[derive(Clone, Debug, Default)]
pub struct SubscriptionOptions {
    /// `durable` also makes an existing transient subscription durable. With `exclusive` it goes with this client.
    pub queue: QueueOptions,
    /// Whether other users may open it too.
    pub shared: bool,
}

impl Client {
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
