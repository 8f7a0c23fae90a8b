//! The bytes that a peer has sent and its session has not used yet.

use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::buffer;

const READ_BYTES: usize = 64 * 1024;
/// Reads grow to this size while one large frame is arriving, or while they are quick to handle.
const LARGE_READ_BYTES: usize = 256 * 1024;
/// A large read of such input keeps others waiting four times as long.
const QUICK_TURN: Duration = Duration::from_micros(40);

#[derive(Default)]
pub(crate) struct Input {
    pub(crate) bytes: Vec<u8>,
}

/// Large messages cost little but system calls, so they come in large reads. As many bytes of small ones would
/// hold up the other connections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ReadSize {
    #[default]
    Usual,
    Large,
}

impl ReadSize {
    /// For a peer whose last `bytes` took that long to handle.
    pub(crate) fn after(bytes: usize, took: Duration) -> Self {
        if took <= QUICK_TURN * bytes.div_ceil(READ_BYTES) as u32 { Self::Large } else { Self::Usual }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Usual => READ_BYTES,
            Self::Large => LARGE_READ_BYTES,
        }
    }
}

/// What one read brought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    Nothing,
    Some,
    /// Enough for one wake-up. More is likely to be waiting.
    Plenty,
    /// The peer has closed or reset the connection. Every further read says so again.
    End,
}

impl Input {
    /// Reads once, into spare capacity. After a short read tokio knows that the socket is empty, so the
    /// next call only registers the waker and makes no system call.
    pub(crate) fn read(
        &mut self,
        size: ReadSize,
        stream: &mut (impl AsyncRead + Unpin),
        cx: &mut Context<'_>,
    ) -> Arrival {
        let wanted = self.bytes.len().clamp(size.bytes(), LARGE_READ_BYTES);
        buffer::grow(&mut self.bytes, wanted);
        match pin!(stream.read_buf(&mut (&mut self.bytes).limit(wanted))).poll(cx) {
            Poll::Pending => Arrival::Nothing,
            Poll::Ready(Ok(0) | Err(_)) => Arrival::End,
            Poll::Ready(Ok(count)) if count >= READ_BYTES => Arrival::Plenty,
            Poll::Ready(Ok(_)) => Arrival::Some,
        }
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.bytes.drain(..count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_are_large_only_while_each_byte_is_cheap() {
        let after = |kib: usize, micros| ReadSize::after(kib * 1024, Duration::from_micros(micros));
        assert_eq!([after(64, 10), after(256, 100)], [ReadSize::Large; 2]);
        assert_eq!([after(64, 100), after(256, 400)], [ReadSize::Usual; 2]);
    }
}
