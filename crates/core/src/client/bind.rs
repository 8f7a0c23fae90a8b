//! Binds queues and exchanges, and hands a new binding the retained messages that it matches.

use super::access::Actor;
use super::{Client, QueueHandle};
use crate::definition::{Binding, Definition, Destination};
use crate::exchange::check_levels;
use crate::queue::Grant;
use crate::queue::rules::Arguments;
use crate::vhost::{Edit, Topology, Work};
use crate::{BindingOptions, Error, MemoryLevel, Message, Right, Table, Value};

const MOST_WAITING_IN_ALARM: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub enum BindTarget<'a> {
    Queue(&'a QueueHandle),
    Exchange(&'a str),
}

/// When a queue gets the retained messages that its binding matches. The binding argument `x-retained: true`
/// turns `Never` into `IfNew`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retained {
    Never,
    IfNew,
    Always,
}

impl Client {
    /// Binding again with other options replaces them. Tells whether the binding is new.
    pub fn bind(
        &mut self,
        exchange: &str,
        target: BindTarget<'_>,
        key: &[u8],
        arguments: Table<'_>,
        options: BindingOptions,
        retained: Retained,
    ) -> Result<bool, Error> {
        let mut binding = Binding { options, ..self.binding(exchange, target, key, arguments)? };
        self.authorize_binding(exchange, target, key)?;
        let actor = self.actor();
        let is_shared = matches!(target, BindTarget::Queue(queue) if queue.0.is_subscription() && queue.keeper().is_none());
        binding.author = actor.as_ref().filter(|_| !is_shared).map(Actor::author);
        binding.by_token = binding.author.is_some() && self.user.as_ref().is_some_and(|user| user.is_token());
        let asked = Arguments(arguments).read("x-retained", "a boolean", Value::as_bool)? == Some(true);
        self.edit(|topology, work| {
            // The same names as the topology's, so that a binding holds no copy of them.
            binding.source = topology.existing_exchange(exchange, work.vhost)?.name.clone();
            binding.id = work.node().new_id();
            binding.guard = actor.and_then(|actor| actor.guard(topology, work.vhost, exchange, key));
            let existing = topology
                .binding(&binding)
                .map(|existing| (existing.options, existing.guard == binding.guard));
            if let BindTarget::Queue(queue) = target {
                let bound = topology.bound(&queue.0, work.vhost)?;
                if queue.0.is_subscription() && existing.is_none() {
                    Error::check_room(
                        "subscriptions",
                        bound.bindings.len(),
                        work.node().settings.limits.subscriptions,
                    )?;
                }
            }
            let wanted = retained == Retained::Always
                || (existing.is_none() && (asked || retained == Retained::IfNew));
            let retained = match target {
                BindTarget::Queue(queue) if wanted => {
                    Some((queue, retained_for(topology, &binding, queue, work)?))
                }
                _ => None,
            };
            if existing != Some((options, true)) {
                topology.unbind(&binding, work);
                topology.define(Definition::Binding(binding.clone()), None, work)?;
            }
            if let Some((queue, messages)) = retained {
                enqueue_retained(messages, &binding, queue, work);
            }
            Ok((existing.is_none(), topology.is_durable(&binding)))
        })
    }

    /// Tells whether there was such a binding.
    pub fn unbind(
        &mut self,
        exchange: &str,
        target: BindTarget<'_>,
        key: &[u8],
        arguments: Table<'_>,
    ) -> Result<bool, Error> {
        let binding = self.binding(exchange, target, key, arguments)?;
        match target {
            BindTarget::Queue(queue) if queue.0.is_subscription() => {
                self.authorize_queue(Right::Write, &queue.0)?
            }
            _ => self.authorize_binding(exchange, target, key)?,
        }
        self.edit(|topology, work| {
            let existed = topology.binding(&binding).is_some();
            topology.remove(Edit::Unbind(&binding), work);
            Ok((existed, false))
        })
    }

    fn binding(
        &self,
        exchange: &str,
        target: BindTarget<'_>,
        key: &[u8],
        arguments: Table<'_>,
    ) -> Result<Binding, Error> {
        self.refuse_default_exchange(exchange)?;
        check_levels(key, self.settings().limits.topic_levels)?;
        let destination = match target {
            BindTarget::Queue(queue) => Destination::Queue(queue.name().clone()),
            BindTarget::Exchange(name) => {
                self.refuse_default_exchange(name)?;
                Destination::Exchange(name.into())
            }
        };
        let mut sorted: Vec<_> = arguments.iter().collect();
        sorted.sort_by_key(|(name, _)| *name);
        let (arguments, options) = (sorted.into_iter().collect(), BindingOptions::default());
        Ok(Binding {
            id: 0,
            source: exchange.into(),
            destination,
            key: key.into(),
            arguments,
            options,
            author: None,
            by_token: false,
            guard: None,
        })
    }
}

/// A few bytes can ask for all retained messages again and again, and no pause holds a subscriber back. So
/// during an alarm a queue that is behind gets no more of them.
fn retained_for(
    topology: &Topology,
    binding: &Binding,
    queue: &QueueHandle,
    work: &Work<'_>,
) -> Result<Vec<Message>, Error> {
    let messages =
        topology.existing_exchange(&binding.source, work.vhost)?.retained_for(binding, work.now)?;
    let pressure = work.node().pressure();
    if (pressure.memory == MemoryLevel::Alarm || pressure.disk_alarm) && !messages.is_empty() {
        let what = "waiting messages for more retained ones, while the broker is low on memory or disk,";
        Error::check_room(what, queue.counts().ready as usize, MOST_WAITING_IN_ALARM)?;
    }
    Ok(messages)
}

/// The topology is locked against publishers, so no newer message of the same key can come before its retained one.
fn enqueue_retained(messages: Vec<Message>, binding: &Binding, queue: &QueueHandle, work: &mut Work<'_>) {
    if !messages.is_empty() {
        let mut intake = queue.0.intake(true, work);
        intake.extend_retained(messages, Grant::new(&binding.options));
        intake.finish();
    }
}
