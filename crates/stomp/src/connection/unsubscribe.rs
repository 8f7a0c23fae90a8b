//! UNSUBSCRIBE, which also ends a durable subscription if it names one.

use super::subscription::{Target, Tenure};
use super::{Connection, durable};
use crate::codec::Frame;
use crate::error::Error;

impl Connection {
    pub(super) fn unsubscribe(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let (id, destination) = (frame.get("id"), frame.get("destination"));
        let ends_durable = durable::is_mentioned(frame)?;
        let named = id.or(destination).and_then(|id| self.subscriptions.named(id));
        let channels = match (named, id, destination) {
            (Some(named), ..) => vec![named.channel],
            // In 1.0 a destination stands for all subscriptions to it.
            (None, None, Some(destination)) => self.subscriptions.to(Target::Destination(destination.into())),
            _ => Vec::new(),
        };
        if channels.is_empty() && ends_durable {
            return self.delete_durable(frame);
        } else if channels.is_empty() {
            let unknown = |id: &[u8]| Error::Unknown("subscription", id.into());
            return Err(id.or(destination).map_or(Error::MissingHeader("id"), unknown));
        }
        for channel in channels {
            if let Some((queue, tenure)) = self.subscriptions.end(channel, &mut self.client)
                && (tenure == Tenure::Transient || (tenure == Tenure::Lasting && ends_durable))
            {
                self.client.delete_queue(&queue, false, false)?;
            }
        }
        Ok(())
    }

    /// Ends a durable subscription that the frame's `id` does not lead to.
    fn delete_durable(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let name = durable::queue_name(frame, &self.client)?;
        let unknown = || Error::Unknown("durable subscription", name.as_bytes().into());
        let queue = self.client.find_subscription(&name)?.ok_or_else(unknown)?;
        for channel in self.subscriptions.to(Target::Queue(queue.name().clone())) {
            self.subscriptions.end(channel, &mut self.client);
        }
        self.client.delete_queue(&queue, false, false)?;
        Ok(())
    }
}
