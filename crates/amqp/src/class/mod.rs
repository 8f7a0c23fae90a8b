//! The methods that a client calls on an open channel, one file to a class.

mod basic;
mod exchange;
mod queue;
mod tx;

use amq_protocol::protocol::{AMQPClass, access, channel};
use amq_protocol::types::FieldTable;
use crossmq_core::{Client, Scope, TableBuf};

use crate::connection::{Channel, Consumers, Terms};
use crate::exception::{Exception, Hard, Result};
use crate::mapping::outbound::Writer;
use crate::wire::method::method;
use crate::wire::table;

/// What one method works with.
pub(crate) struct Call<'a> {
    pub(crate) client: &'a mut Client,
    pub(crate) channel: &'a mut Channel,
    pub(crate) consumers: &'a mut Consumers,
    pub(crate) terms: &'a Terms,
    pub(crate) writer: Writer,
    pub(crate) out: &'a mut Vec<u8>,
}

pub(crate) enum Answer {
    Nothing,
    Now(AMQPClass),
    /// Once what the client has changed is on disk, as far as it belongs there.
    Synced(Scope, AMQPClass),
    /// Nothing was done; the method is to be tried again in a later turn.
    Later,
}

impl Answer {
    fn defined(reply: AMQPClass) -> Self {
        Self::Synced(Scope::Definitions, reply)
    }

    fn unless(self, nowait: bool) -> Self {
        if nowait { Self::Nothing } else { self }
    }
}

impl Call<'_> {
    pub(crate) fn run(mut self, method: AMQPClass) -> Result<Answer> {
        match method {
            AMQPClass::Exchange(method) => self.exchange(method),
            AMQPClass::Queue(method) => self.queue(method),
            AMQPClass::Basic(method) => self.basic(method),
            AMQPClass::Confirm(method) => self.confirm(method),
            AMQPClass::Tx(method) => self.tx(method),
            AMQPClass::Channel(channel::AMQPMethod::Open(_)) => {
                Err(Exception::hard(Hard::CHANNELERROR, "second 'channel.open' seen"))
            }
            AMQPClass::Channel(channel::AMQPMethod::Flow(flow)) => match flow.active {
                true => Ok(Answer::Now(method!(Channel, channel::FlowOk { active: true }))),
                false => Err(Exception::hard(Hard::NOTIMPLEMENTED, "active=false")),
            },
            // A relic of AMQP 0-8 that grants nothing, but that older PHP clients still send.
            AMQPClass::Access(access::AMQPMethod::Request(_)) => {
                Ok(Answer::Now(method!(Access, access::RequestOk {})))
            }
            _ => Err(not_for_a_server()),
        }
    }

    fn arguments(&self, arguments: &FieldTable) -> Result<TableBuf> {
        table::from_arguments(arguments, self.client.settings().limits.header_depth)
    }
}

fn not_for_a_server() -> Exception {
    Exception::hard(Hard::COMMANDINVALID, "a client cannot call this method on a channel")
}

/// A count as a reply can hold it.
fn clamp(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
