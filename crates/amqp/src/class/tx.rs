//! The tx and confirm classes, of which a channel can use only one.

use amq_protocol::protocol::confirm;
use amq_protocol::protocol::tx::AMQPMethod;
use crossmq_core::Scope;

use super::{Answer, Call, not_for_a_server};
use crate::connection::Mode;
use crate::exception::{Exception, Result};
use crate::wire::method::method;

impl Call<'_> {
    pub(super) fn confirm(&mut self, method: confirm::AMQPMethod) -> Result<Answer> {
        let confirm::AMQPMethod::Select(select) = method else { return Err(not_for_a_server()) };
        match self.channel.mode {
            Mode::Plain => self.channel.start_confirms(),
            Mode::Confirm(_) => {}
            Mode::Transaction(_) => {
                return Err(Exception::precondition("cannot switch from tx to confirm mode"));
            }
        }
        self.client.describe_channel(self.channel.id, |details| details.confirms = true);
        Ok(Answer::Now(method!(Confirm, confirm::SelectOk {})).unless(select.nowait))
    }

    pub(super) fn tx(&mut self, method: AMQPMethod) -> Result<Answer> {
        match (method, &mut self.channel.mode) {
            (AMQPMethod::Select(_), Mode::Confirm(_)) => {
                Err(Exception::precondition("cannot switch from confirm to tx mode"))
            }
            (AMQPMethod::Select(_), mode) => {
                if let Mode::Plain = mode {
                    self.channel.start_transactions();
                    self.client.describe_channel(self.channel.id, |details| details.transactional = true);
                }
                Ok(Answer::Now(method!(Tx, tx::SelectOk {})))
            }
            (AMQPMethod::Commit(_), Mode::Transaction(open)) => {
                self.client.commit(&mut open.work);
                Ok(Answer::Synced(Scope::Everything, method!(Tx, tx::CommitOk {})))
            }
            (AMQPMethod::Rollback(_), Mode::Transaction(open)) => {
                self.client.rollback(&mut open.work);
                open.messages = 0;
                Ok(Answer::Now(method!(Tx, tx::RollbackOk {})))
            }
            (AMQPMethod::Commit(_) | AMQPMethod::Rollback(_), _) => {
                Err(Exception::precondition("channel is not transactional"))
            }
            _ => Err(not_for_a_server()),
        }
    }
}
