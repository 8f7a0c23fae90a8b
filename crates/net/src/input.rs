//! The bytes that a peer has sent and its session has not used yet.

use std::pin::pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt};

const READ_BYTES: usize = 64 * 1024;
/// Reads grow to this size while one large frame is arriving.
const LARGE_READ_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub(crate) struct Input {
    pub(crate) bytes: Vec<u8>,
}

/// What one read brought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    Nothing,
    Some,
    /// As much as one read may take, so more is likely to be waiting.
    Plenty,
    /// The peer has closed or reset the connection. Every further read says so again.
    End,
}

impl Input {
    /// Reads once, into spare capacity. After a short read tokio knows that the socket is empty, so the
    /// next call only registers the waker and makes no system call.
    pub(crate) fn read(&mut self, stream: &mut (impl AsyncRead + Unpin), cx: &mut Context<'_>) -> Arrival {
        let wanted = self.bytes.len().clamp(READ_BYTES, LARGE_READ_BYTES);
        self.bytes.reserve(wanted);
        match pin!(stream.read_buf(&mut (&mut self.bytes).limit(wanted))).poll(cx) {
            Poll::Pending => Arrival::Nothing,
            Poll::Ready(Ok(0) | Err(_)) => Arrival::End,
            Poll::Ready(Ok(count)) if count == wanted => Arrival::Plenty,
            Poll::Ready(Ok(_)) => Arrival::Some,
        }
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.bytes.drain(..count);
    }
}
