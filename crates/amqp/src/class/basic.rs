//! The basic class, but for publishing and settling, which the connection does itself.

use std::sync::Arc;
use std::task::Poll;

use amq_protocol::protocol::basic::{AMQPMethod, Consume, Get, Qos};
use amq_protocol::types::ShortString;
use crossmq_core::session::OUTPUT_BATCH_BYTES;
use crossmq_core::{AckMode, ConsumeOptions, Counter, QueueHandle, Selection, Verdict, random_name};

use super::{Answer, Call, clamp, not_for_a_server};
use crate::connection::Address;
use crate::exception::{Exception, Hard, Result};
use crate::mapping::inbound::DIRECT_REPLY_TO;
use crate::wire::method::{Envelope, echo, method};

impl Call<'_> {
    pub(super) fn basic(&mut self, method: AMQPMethod) -> Result<Answer> {
        Ok(match method {
            AMQPMethod::Qos(qos) => self.set_prefetch(&qos),
            AMQPMethod::Consume(consume) => self.consume(&consume)?.unless(consume.nowait),
            AMQPMethod::Cancel(cancel) => self.cancel(echo(cancel.consumer_tag)?).unless(cancel.nowait),
            // Some clients answer our `basic.cancel`.
            AMQPMethod::CancelOk(_) => Answer::Nothing,
            AMQPMethod::Get(get) => self.get(&get)?,
            AMQPMethod::Recover(recover) => self.recover(recover.requeue)?,
            AMQPMethod::RecoverAsync(recover) => self.recover(recover.requeue)?.unless(true),
            _ => return Err(not_for_a_server()),
        })
    }

    /// As in RabbitMQ, a limit for each consumer lifts an earlier one for the whole channel.
    fn set_prefetch(&mut self, qos: &Qos) -> Answer {
        let count = qos.prefetch_count;
        self.client.set_channel_prefetch(self.channel.id, if qos.global { count.into() } else { 0 });
        if !qos.global {
            self.channel.prefetch = count;
            self.client.describe_channel(self.channel.id, |details| details.prefetch = count);
            for consumer in self.channel.consumers.values().filter(|_| self.terms.qos_reaches_live_consumers)
            {
                self.client.set_consumer_prefetch(*consumer, count.into());
            }
        }
        Answer::Now(method!(Basic, basic::QosOk {}))
    }

    fn consume(&mut self, consume: &Consume) -> Result<Answer> {
        let consumer_tag = match consume.consumer_tag.is_empty() {
            true => random_name("amq.ctag-").into(),
            false => echo(consume.consumer_tag.clone())?,
        };
        let tag = Arc::<str>::from(consumer_tag.as_str());
        if self.channel.consumers.contains_key(&tag) {
            return Err(Exception::hard(
                Hard::NOTALLOWED,
                format_args!("attempt to reuse consumer tag '{tag}'"),
            ));
        }
        let (arguments, ack) = (self.arguments(&consume.arguments)?, ack_mode(consume.no_ack));
        let is_direct = consume.queue.as_str() == DIRECT_REPLY_TO;
        let queue =
            if is_direct { self.direct_reply_queue(ack)? } else { self.existing_queue(&consume.queue)? };
        let (prefetch, exclusive) = (self.channel.prefetch.into(), consume.exclusive);
        let options = ConsumeOptions { ack, prefetch, exclusive, arguments: arguments.as_table() };
        let consumer = self.client.consume(self.channel.id, &queue, options);
        if is_direct {
            match consumer {
                Ok(consumer) => self.channel.direct_reply = Some((consumer, queue.name().clone())),
                Err(_) => _ = self.client.delete_queue(&queue, false, false),
            }
        }
        let consumer = consumer?;
        self.client.name_consumer(consumer, tag.as_bytes());
        self.channel.consumers.insert(tag.clone(), consumer);
        self.consumers.insert(consumer, Address { channel: self.channel.number, tag });
        Ok(Answer::Now(method!(Basic, basic::ConsumeOk { consumer_tag })))
    }

    fn direct_reply_queue(&mut self, ack: AckMode) -> Result<QueueHandle> {
        if ack != AckMode::Never {
            return Err(Exception::precondition("reply consumer cannot acknowledge"));
        }
        if self.channel.direct_reply.is_some() {
            return Err(Exception::precondition("reply consumer already set"));
        }
        Ok(self.client.declare_reply_queue(&format!("{DIRECT_REPLY_TO}."))?)
    }

    /// Cancelling a consumer that is not there succeeds.
    fn cancel(&mut self, consumer_tag: ShortString) -> Answer {
        if let Some(consumer) = self.channel.remove_consumer(consumer_tag.as_str()) {
            self.consumers.remove(consumer);
            self.client.cancel(consumer);
        }
        Answer::Now(method!(Basic, basic::CancelOk { consumer_tag }))
    }

    fn get(&mut self, get: &Get) -> Result<Answer> {
        // A client that asks without reading must not fill our memory with the answers.
        if self.out.len() >= OUTPUT_BATCH_BYTES {
            return Ok(Answer::Later);
        }
        let queue = self.existing_queue(&get.queue)?;
        let Poll::Ready(got) = self.client.get(self.channel.id, &queue, ack_mode(get.no_ack)) else {
            return Ok(Answer::Later);
        };
        let Some((delivery, left)) = got? else { return Ok(Answer::Now(method!(Basic, basic::GetEmpty {}))) };
        let envelope = Envelope::GetOk {
            tag: delivery.tag.0,
            redelivered: delivery.redelivered,
            remaining: clamp(left),
        };
        let left_out = self.writer.write(self.out, self.channel.number, envelope, &delivery.message.draft());
        self.client.count(Counter::HeaderLeftOut, left_out.into());
        Ok(Answer::Nothing)
    }

    fn recover(&mut self, requeue: bool) -> Result<Answer> {
        if !requeue {
            return Err(Exception::hard(Hard::NOTIMPLEMENTED, "requeue=false"));
        }
        self.client.settle(self.channel.id, Selection::All, Verdict::Requeue)?;
        Ok(Answer::Now(method!(Basic, basic::RecoverOk {})))
    }
}

fn ack_mode(no_ack: bool) -> AckMode {
    if no_ack { AckMode::Never } else { AckMode::Always }
}
