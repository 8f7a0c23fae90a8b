//! The queue class.

use std::sync::Arc;

use amq_protocol::protocol::queue::{AMQPMethod, Bind, Declare, Delete, Unbind};
use amq_protocol::types::ShortString;
use crossmq_core::{BindTarget, BindingOptions, Error, QueueCounts, QueueHandle, QueueOptions, Retained};

use super::{Answer, Call, clamp, not_for_a_server};
use crate::exception::{Exception, Result, Soft};
use crate::mapping::inbound::DIRECT_REPLY_TO;
use crate::wire::method::{echo, method};

impl Call<'_> {
    pub(super) fn queue(&mut self, method: AMQPMethod) -> Result<Answer> {
        Ok(match method {
            AMQPMethod::Declare(declare) => self.declare_queue(&declare)?.unless(declare.nowait),
            AMQPMethod::Bind(bind) => self.bind_queue(&bind)?.unless(bind.nowait),
            AMQPMethod::Unbind(unbind) => self.unbind_queue(&unbind)?,
            AMQPMethod::Delete(delete) => self.delete_queue(&delete)?.unless(delete.nowait),
            AMQPMethod::Purge(purge) => {
                let queue = self.existing_queue(&purge.queue)?;
                let message_count = clamp(self.client.purge(&queue)?);
                Answer::defined(method!(Queue, queue::PurgeOk { message_count })).unless(purge.nowait)
            }
            _ => return Err(not_for_a_server()),
        })
    }

    fn declare_queue(&mut self, declare: &Declare) -> Result<Answer> {
        let name = echo(declare.queue.clone())?;
        let (name, counts): (Arc<str>, _) = match name.as_str() {
            DIRECT_REPLY_TO => {
                (DIRECT_REPLY_TO.into(), QueueCounts { consumers: 1, ..QueueCounts::default() })
            }
            // A responder declares a reply address to learn whether the requester is still there.
            name if declare.passive || name.starts_with(DIRECT_REPLY_TO) => {
                (name.into(), self.client.inspect_queue(name)?)
            }
            name => {
                let &Declare { durable, exclusive, auto_delete, .. } = declare;
                let options = QueueOptions {
                    durable,
                    exclusive,
                    auto_delete,
                    arguments: self.arguments(&declare.arguments)?,
                };
                let queue = self.client.declare_queue(name, options)?;
                (queue.name().clone(), queue.counts())
            }
        };
        let (message_count, consumer_count) = (clamp(counts.ready), clamp(counts.consumers));
        let queue = ShortString::truncated(&*name);
        self.channel.last_queue = Some(name);
        let reply = method!(Queue, queue::DeclareOk { queue, message_count, consumer_count });
        Ok(if declare.passive { Answer::Now(reply) } else { Answer::defined(reply) })
    }

    fn bind_queue(&mut self, bind: &Bind) -> Result<Answer> {
        let (exchange, key) = (bind.exchange.as_str(), self.binding_key(&bind.queue, &bind.routing_key)?);
        self.check_exchange(exchange)?;
        let (queue, arguments) = (self.existing_queue(&bind.queue)?, self.arguments(&bind.arguments)?);
        let (target, options) = (BindTarget::Queue(&queue), BindingOptions::default());
        self.client.bind(exchange, target, key.as_bytes(), arguments.as_table(), options, Retained::Never)?;
        Ok(Answer::defined(method!(Queue, queue::BindOk {})))
    }

    fn unbind_queue(&mut self, unbind: &Unbind) -> Result<Answer> {
        let (exchange, key) =
            (unbind.exchange.as_str(), self.binding_key(&unbind.queue, &unbind.routing_key)?);
        self.client.refuse_default_exchange(exchange)?;
        if let Some(queue) = self.queue_if_any(&unbind.queue)? {
            let arguments = self.arguments(&unbind.arguments)?;
            self.client.unbind(exchange, BindTarget::Queue(&queue), key.as_bytes(), arguments.as_table())?;
        }
        Ok(Answer::defined(method!(Queue, queue::UnbindOk {})))
    }

    fn delete_queue(&mut self, delete: &Delete) -> Result<Answer> {
        let message_count = match self.queue_if_any(&delete.queue)? {
            Some(queue) => clamp(self.client.delete_queue(&queue, delete.if_unused, delete.if_empty)?),
            None => 0,
        };
        Ok(Answer::defined(method!(Queue, queue::DeleteOk { message_count })))
    }

    pub(super) fn existing_queue(&mut self, name: &ShortString) -> Result<QueueHandle> {
        let name = self.queue_name(name)?;
        Ok(self.client.queue(&name)?)
    }

    /// Deleting and unbinding what is not there succeeds.
    fn queue_if_any(&mut self, name: &ShortString) -> Result<Option<QueueHandle>> {
        let name = self.queue_name(name)?;
        match self.client.queue(&name) {
            Err(Error::NotFound(_)) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// An empty name means the queue last declared on the channel.
    fn queue_name(&self, name: &ShortString) -> Result<Arc<str>> {
        let name = if name.is_empty() { self.channel.last_queue.clone() } else { Some(name.as_str().into()) };
        name.ok_or_else(|| Exception::soft(Soft::NOTFOUND, "no previously declared queue"))
    }

    /// If both are empty, the key too is the name of that queue.
    fn binding_key(&self, queue: &ShortString, key: &ShortString) -> Result<Arc<str>> {
        let name = self.queue_name(queue)?;
        Ok(if queue.is_empty() && key.is_empty() { name } else { key.as_str().into() })
    }
}
