//! Keeps back packets that promise something until it is on disk, and all packets behind them.

use std::collections::VecDeque;
use std::task::Poll;

use crossmq_core::storage::Position;
use crossmq_core::{Client, Error, OnDemand, Scope};

#[derive(Default)]
pub(super) struct Gate {
    waiting: OnDemand<Waiting>,
    /// Where in this turn's output the packets begin that may have to wait.
    from: Option<usize>,
    failed: bool,
}

#[derive(Default)]
struct Waiting {
    packets: VecDeque<(Position, Vec<u8>)>,
    bytes: usize,
}

impl Gate {
    /// Nothing from this offset of the output on is sent before the client's definitions, notes and memos are
    /// synced. Where none of them concerned the disk, it costs nothing.
    #[inline]
    pub(super) fn guard(&mut self, offset: usize) {
        self.from.get_or_insert(offset);
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.waiting.peek().map_or(0, |waiting| waiting.bytes)
    }

    /// Whether a sync has failed, so that what waited for it will never be sent.
    pub(super) fn has_failed(&self) -> bool {
        self.failed
    }

    /// Begins a turn: lets out what has been synced.
    #[inline]
    pub(super) fn release(&mut self, client: &mut Client, output: &mut Vec<u8>) -> Result<(), Error> {
        while let Some(waiting) = self.waiting.peek_mut()
            && let Some((position, packets)) = waiting.packets.front()
        {
            let Poll::Ready(synced) = client.poll_position(*position) else {
                self.guard(output.len());
                break;
            };
            if let Err(error) = synced {
                *self = Self { failed: true, ..Self::default() };
                return Err(error);
            }
            output.extend_from_slice(packets);
            waiting.bytes -= packets.len();
            waiting.packets.pop_front();
            self.waiting.release_if(|waiting| waiting.packets.is_empty());
        }
        Ok(())
    }

    /// Ends a turn: takes back out of the output what has to wait.
    #[inline]
    pub(super) fn withhold(&mut self, client: &mut Client, output: &mut Vec<u8>) -> Result<(), Error> {
        let Some(from) = self.from.take().filter(|from| *from < output.len()) else { return Ok(()) };
        let position = client.sync_point(Scope::Definitions);
        if self.bytes() == 0 && client.poll_position(position) == Poll::Ready(Ok(())) {
            return Ok(());
        }
        let waiting = self.waiting.get();
        waiting.bytes += output.len() - from;
        waiting.packets.push_back((position, output.split_off(from)));
        self.release(client, output)?;
        self.from = None;
        Ok(())
    }
}
