//! BEGIN, COMMIT and ABORT.

use crossmq_core::{ChannelId, Client, Transaction};
use foldhash::{HashMap, HashSet};

use super::Connection;
use crate::codec::{Command, Frame};
use crate::error::Error;

/// Each open transaction keeps its name in memory.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Transactions(HashMap<Box<[u8]>, Open>);

#[derive(Default)]
pub(super) struct Open {
    pub(super) work: Transaction,
    /// Where it settles messages. A subscription that has ended may be waiting for just these.
    pub(super) channels: HashSet<ChannelId>,
}

impl Transactions {
    #[inline]
    pub(super) fn get(&mut self, name: &[u8]) -> Result<&mut Open, Error> {
        self.0.get_mut(name).ok_or_else(|| unknown(name))
    }

    pub(super) fn abort_all(&mut self, client: &mut Client) {
        self.0.drain().for_each(|(_, mut open)| client.rollback(&mut open.work));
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
        open.insert(name.into(), Open::default());
        Ok(())
    }

    pub(super) fn finish(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let name = frame.require("transaction")?;
        let Open { mut work, channels } = self.transactions.0.remove(name).ok_or_else(|| unknown(name))?;
        if frame.command == Command::Commit {
            self.client.commit(&mut work);
        } else {
            self.client.rollback(&mut work);
        }
        channels
            .into_iter()
            .for_each(|channel| self.subscriptions.close_if_settled(channel, &mut self.client));
        Ok(())
    }
}

fn unknown(name: &[u8]) -> Error {
    Error::Unknown("transaction", name.into())
}
