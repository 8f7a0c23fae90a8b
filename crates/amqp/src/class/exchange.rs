//! The exchange class.

use amq_protocol::protocol::exchange::{AMQPMethod, Declare};
use crossmq_core::{BindTarget, BindingOptions, ExchangeOptions, Retained};

use super::{Answer, Call, not_for_a_server};
use crate::exception::Result;
use crate::wire::method::method;

impl Call<'_> {
    pub(super) fn exchange(&mut self, method: AMQPMethod) -> Result<Answer> {
        Ok(match method {
            AMQPMethod::Declare(declare) => self.declare_exchange(&declare)?.unless(declare.nowait),
            AMQPMethod::Delete(delete) => {
                self.client.delete_exchange(delete.exchange.as_str(), delete.if_unused)?;
                Answer::defined(method!(Exchange, exchange::DeleteOk {})).unless(delete.nowait)
            }
            AMQPMethod::Bind(bind) => {
                let (target, arguments) =
                    (BindTarget::Exchange(bind.destination.as_str()), self.arguments(&bind.arguments)?);
                let (source, key) = (bind.source.as_str(), bind.routing_key.as_str().as_bytes());
                self.client.bind(
                    source,
                    target,
                    key,
                    arguments.as_table(),
                    BindingOptions::default(),
                    Retained::Never,
                )?;
                Answer::defined(method!(Exchange, exchange::BindOk {})).unless(bind.nowait)
            }
            AMQPMethod::Unbind(unbind) => {
                let (source, key) = (unbind.source.as_str(), unbind.routing_key.as_str().as_bytes());
                let arguments = self.arguments(&unbind.arguments)?;
                self.client.unbind(
                    source,
                    BindTarget::Exchange(unbind.destination.as_str()),
                    key,
                    arguments.as_table(),
                )?;
                Answer::defined(method!(Exchange, exchange::UnbindOk {})).unless(unbind.nowait)
            }
            _ => return Err(not_for_a_server()),
        })
    }

    fn declare_exchange(&mut self, declare: &Declare) -> Result<Answer> {
        let (name, reply) = (declare.exchange.as_str(), method!(Exchange, exchange::DeclareOk {}));
        if declare.passive {
            self.check_exchange(name)?;
            return Ok(Answer::Now(reply));
        }
        let &Declare { durable, auto_delete, internal, .. } = declare;
        let (kind, arguments) = (declare.kind.to_string(), self.arguments(&declare.arguments)?);
        self.client
            .declare_exchange(name, ExchangeOptions { kind, durable, auto_delete, internal, arguments })?;
        Ok(Answer::defined(reply))
    }

    /// Fails unless it exists and is not the default exchange.
    pub(super) fn check_exchange(&self, name: &str) -> Result {
        self.client.refuse_default_exchange(name)?;
        Ok(self.client.exchange_type(name).map(drop)?)
    }
}
