//! BEGIN, COMMIT and ABORT.

use crossmq_core::{Client, Transaction};
use foldhash::HashMap;

use super::Connection;
use crate::codec::{Command, Frame};
use crate::error::Error;

/// Each open transaction keeps its name in memory.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Transactions(HashMap<Box<[u8]>, Transaction>);

impl Transactions {
    #[inline]
    pub(super) fn get(&mut self, name: &[u8]) -> Result<&mut Transaction, Error> {
        self.0.get_mut(name).ok_or_else(|| Error::Unknown("transaction", name.into()))
    }

    pub(super) fn abort_all(&mut self, client: &mut Client) {
        self.0.drain().for_each(|(_, mut transaction)| client.rollback(&mut transaction));
    }
}

impl Connection {
    pub(super) fn begin(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let (name, open) = (frame.require("transaction")?, &mut self.transactions.0);
        let limit = self.client.settings().limits.transactions;
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::bad_header("transaction", name, format!("at most {MAX_NAME_BYTES} bytes")));
        } else if open.contains_key(name) {
            return Err(Error::Duplicate("transaction", name.into()));
        } else if open.len() >= limit {
            return Err(crossmq_core::Error::TooMany { what: "open transactions", limit }.into());
        }
        open.insert(name.into(), Transaction::default());
        Ok(())
    }

    pub(super) fn finish(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let name = frame.require("transaction")?;
        let transaction = self.transactions.get(name)?;
        if frame.command == Command::Commit {
            self.client.commit(transaction);
        } else {
            self.client.rollback(transaction);
        }
        self.transactions.0.remove(name);
        self.subscriptions.close_settled(&mut self.client);
        Ok(())
    }
}
