//! ACK and NACK.

use crossmq_core::{Selection, Verdict};

use super::Connection;
use super::subscription::Ack;
use crate::codec::{Command, Frame, Version};
use crate::error::Error;

impl Connection {
    #[inline]
    pub(super) fn acknowledge(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        // A MESSAGE's `ack` and `message-id` are the same, so a client may use either version's header.
        let (proper, other) =
            if self.version() == Version::V1_2 { ("id", "message-id") } else { ("message-id", "id") };
        let id = frame.get(proper).or_else(|| frame.get(other)).ok_or(Error::MissingHeader(proper))?;
        let unknown = || Error::Unknown("unacknowledged message", id.into());
        let (subscription, tag) = self.subscriptions.delivery(id).ok_or_else(unknown)?;
        let channel = subscription.channel;
        let selection =
            if subscription.ack == Ack::Cumulative { Selection::UpTo(tag) } else { Selection::One(tag) };
        let verdict = match frame.command {
            Command::Ack => Verdict::Ack,
            _ if frame.flag("requeue")? == Some(false) => Verdict::Reject,
            _ => Verdict::Requeue,
        };
        let settled = match frame.get("transaction") {
            Some(name) => {
                let open = self.transactions.get(name)?;
                open.channels.insert(channel);
                self.client.settle_in(&mut open.work, channel, selection, verdict)
            }
            None => self.client.settle(channel, selection, verdict),
        };
        settled.map_err(|_| unknown())?;
        self.subscriptions.close_if_settled(channel, &mut self.client);
        Ok(())
    }
}
