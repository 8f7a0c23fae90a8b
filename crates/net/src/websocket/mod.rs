//! WebSocket (RFC 6455) as a stream of bytes.
//!
//! The libraries collect whole messages, and reserve whatever length a frame claims. Here a payload passes
//! through as it arrives, so the protocol's own limits are the only ones needed.

mod frame;
mod handshake;
#[cfg(test)]
mod tests;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

use self::frame::{Decoder, Ending};
pub(crate) use self::handshake::accept;

/// How a protocol travels in WebSocket messages.
#[derive(Clone, Copy)]
pub struct Framing {
    /// The best one first.
    pub subprotocols: &'static [&'static str],
    /// The length of the first frame of some output. With it, each frame is a message, and text if it is
    /// UTF-8. Without it, a whole batch is one message, and all messages in both directions are binary.
    pub frame_len: Option<fn(&[u8]) -> usize>,
}

pub(crate) struct WebSocket<S> {
    stream: S,
    framing: Framing,
    decoder: Decoder,
    /// Whole frames, of which the stream has taken `sent` bytes.
    output: Vec<u8>,
    sent: usize,
    has_said_goodbye: bool,
}

impl<S: AsyncWrite + Unpin> WebSocket<S> {
    fn new(stream: S, framing: Framing) -> Self {
        let decoder = Decoder::new(framing.frame_len.is_some());
        Self { stream, framing, decoder, output: Vec::new(), sent: 0, has_said_goodbye: false }
    }

    /// Sends the output, and then the answer to the latest ping.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            while self.sent < self.output.len() {
                match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output[self.sent..]))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    count => self.sent += count,
                }
            }
            (self.output, self.sent) = (Vec::new(), 0);
            match self.decoder.ping.take() {
                Some(ping) if !self.has_said_goodbye => frame::write(&mut self.output, frame::PONG, &ping),
                _ => return Poll::Ready(Ok(())),
            }
        }
    }
}

impl<S: AsyncBufRead + AsyncWrite + Unpin> AsyncRead for WebSocket<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.decoder.ending.is_some() {
            return Poll::Ready(Ok(()));
        }
        let input = ready!(Pin::new(&mut this.stream).poll_fill_buf(cx))?;
        let room = out.remaining();
        let used = this.decoder.decode(input, out);
        Pin::new(&mut this.stream).consume(used);
        if this.decoder.ping.is_some() {
            // The next write meets the same error, if there is one.
            let _ = Pin::new(&mut *this).poll_flush(cx);
        }
        if used > 0 && out.remaining() == room {
            // Only headers and control frames came, and an empty read would mean the end.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WebSocket<S> {
    /// Takes all of `bytes` or nothing, so that it always starts at one of the protocol's frames.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(cx))?;
        self.output.reserve(bytes.len() + bytes.len() / 16 + 16);
        let mut rest = bytes;
        while !rest.is_empty() {
            let frame_len = self.framing.frame_len;
            let message;
            (message, rest) = rest.split_at(frame_len.map_or(rest.len(), |frame_len| frame_len(rest)));
            let is_text = frame_len.is_some() && str::from_utf8(message).is_ok();
            frame::write(&mut self.output, if is_text { frame::TEXT } else { frame::BINARY }, message);
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_said_goodbye {
            self.has_said_goodbye = true;
            let Ending { code, reason } = self.decoder.ending.unwrap_or(Ending::NORMAL);
            frame::write(&mut self.output, frame::CLOSE, &[&code.to_be_bytes(), reason.as_bytes()].concat());
        }
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
