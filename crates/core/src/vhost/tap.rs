//! Taps: copies of what is published, for somebody who only watches.
//!
//! A publisher neither waits for a viewer nor wakes one. What finds no room is counted and left out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::Vhost;
use crate::exchange::Pattern;
use crate::{Error, Message};

const MOST_TAPS: usize = 32;
const ROOM_MESSAGES: usize = 256;
const ROOM_BYTES: usize = 4 << 20;

/// The publishers' end.
pub(crate) struct Probe {
    exchange: Box<str>,
    pattern: Pattern,
    caught: SyncSender<Message>,
    caught_bytes: AtomicUsize,
    skipped: AtomicU64,
}

impl Probe {
    #[cold]
    pub(super) fn offer(&self, messages: &[Message]) {
        let wanted = |message: &&Message| {
            message.exchange() == self.exchange.as_bytes() && self.pattern.matches(message.routing_key())
        };
        let mut room = ROOM_BYTES.saturating_sub(self.caught_bytes.load(Ordering::Relaxed));
        let (mut bytes, mut skipped) = (0, 0);
        for message in messages.iter().filter(wanted) {
            if room == 0 {
                skipped += 1;
            } else if self.caught.try_send(message.clone()).is_ok() {
                (room, bytes) = (room.saturating_sub(message.size()), bytes + message.size());
            } else {
                (room, skipped) = (0, skipped + 1);
            }
        }
        if bytes > 0 {
            self.caught_bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        if skipped > 0 {
            self.skipped.fetch_add(skipped, Ordering::Relaxed);
        }
    }
}

/// The viewer's end. Dropping it ends the tap.
pub struct Tap {
    vhost: Arc<Vhost>,
    probe: Arc<Probe>,
    caught: Receiver<Message>,
}

impl Tap {
    pub(crate) fn new(vhost: &Arc<Vhost>, exchange: &str, pattern: Pattern) -> Result<Self, Error> {
        let (sender, caught) = sync_channel(ROOM_MESSAGES);
        let (exchange, caught_bytes, skipped) = (exchange.into(), 0.into(), 0.into());
        let probe = Arc::new(Probe { exchange, pattern, caught: sender, caught_bytes, skipped });
        let taps = &mut vhost.topology_mut().taps;
        Error::check_room("taps in one vhost", taps.len(), MOST_TAPS)?;
        taps.push(probe.clone());
        Ok(Self { vhost: vhost.clone(), probe, caught })
    }

    pub(crate) fn exchange(&self) -> &str {
        &self.probe.exchange
    }

    /// What was caught since the last call, and how many found no room.
    pub(crate) fn drain(&self) -> (Vec<Message>, u64) {
        let messages = self.caught.try_iter().take(ROOM_MESSAGES).collect();
        self.probe.caught_bytes.store(0, Ordering::Relaxed);
        (messages, self.probe.skipped.swap(0, Ordering::Relaxed))
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.vhost.topology_mut().taps.retain(|probe| !Arc::ptr_eq(probe, &self.probe));
    }
}
