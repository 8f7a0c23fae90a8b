//! The bytes that a session has written and its peer has not taken yet.

use std::pin::Pin;
use std::task::{Context, Poll};

use crossmq_core::session::OUTPUT_BATCH_BYTES;
use tokio::io::AsyncWrite;

use crate::buffer;

/// A peer is no longer read from once this much waits behind an output that was already full.
pub(crate) const PILE_BYTES: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    /// How much of the front is sent. It is cut off once it outweighs the rest, which keeps copying linear, and
    /// only if that makes room for deliveries or stops replies from piling up behind it.
    sent: usize,
    /// How much of the end was added to a full output: replies, since deliveries stop there.
    piled: u32,
    broken: bool,
}

impl Output {
    /// Whether a session would refuse to add a delivery.
    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= OUTPUT_BATCH_BYTES
    }

    pub(crate) fn is_piled_up(&self) -> bool {
        self.piled as usize >= PILE_BYTES
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken
    }

    pub(crate) fn unsent(&self) -> usize {
        self.bytes.len() - self.sent
    }

    /// Takes note of what a session has added since the output was `earlier_len` long.
    pub(crate) fn grown_from(&mut self, earlier_len: usize) {
        if earlier_len >= OUTPUT_BATCH_BYTES {
            self.set_piled(self.piled as usize + self.bytes.len() - earlier_len);
        }
    }

    /// Writes until all is sent or the stream would block.
    pub(crate) fn write(&mut self, stream: &mut (impl AsyncWrite + Unpin), cx: &mut Context<'_>) {
        let mut stream = Pin::new(stream);
        while !self.broken && self.unsent() > 0 {
            match stream.as_mut().poll_write(cx, &self.bytes[self.sent..]) {
                Poll::Pending => break,
                Poll::Ready(Ok(0) | Err(_)) => self.broken = true,
                Poll::Ready(Ok(count)) => self.sent += count,
            }
        }
        self.broken = self.broken || matches!(stream.poll_flush(cx), Poll::Ready(Err(_)));
        if self.broken {
            // The session lives until its input is used up. A full output keeps it from taking
            // messages that could no longer reach the peer.
            self.bytes.resize(OUTPUT_BATCH_BYTES, 0);
            (self.sent, self.piled) = (0, 0);
        } else if self.sent >= self.unsent() && (self.unsent() < OUTPUT_BATCH_BYTES || self.piled > 0) {
            self.bytes.drain(..self.sent);
            buffer::trim(&mut self.bytes);
            self.sent = 0;
        }
        self.set_piled(self.unsent().min(self.piled as usize));
    }

    fn set_piled(&mut self, bytes: usize) {
        self.piled = bytes.try_into().unwrap_or(u32::MAX);
    }
}
