//! The PROXY header, and WebSocket's handshake and frames.
#![no_main]

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use crossmq_fuzz::Choices;
use crossmq_net::{Framing, Transport, fuzzing};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
    Sec-WebSocket-Key: a\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: p\r\nOrigin: http://[::1]:80\r\n\r\n";
const PROXY_HEADERS: [&[u8]; 3] = [
    b"PROXY TCP4 192.0.2.7 192.0.2.1 256 1883\r\n",
    b"PROXY TCP6 2001::7 ::1 256 1883\r\n",
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0C\xC0\0\x02\x07\xC0\0\x02\x01\x01\0\0\x02",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::within_memory(
    (512 << 10) + 16 * input.len(),
    || {
        let mut choices = Choices::new(input);
        let (piece_bytes, takes_text, is_proxy) =
            (1 + choices.below(64), choices.one_in(2), choices.one_in(4));
        let mut bytes = if is_proxy { choices.pick(&PROXY_HEADERS) } else { REQUEST }.to_vec();
        (0..choices.below(4)).for_each(|_| choices.mangle(&mut bytes));
        bytes.extend(choices.rest());
        if is_proxy {
            assert_eq!(proxy(&bytes, usize::MAX), proxy(&bytes, piece_bytes));
        } else {
            assert_eq!(websocket(&bytes, usize::MAX, takes_text), websocket(&bytes, piece_bytes, takes_text));
        }
    }
));

/// The client's address and how much is left unread, or the error.
fn proxy(input: &[u8], piece_bytes: usize) -> Result<(Option<std::net::SocketAddr>, usize), io::ErrorKind> {
    let mut socket = Socket { input, piece_bytes, is_ready: false, output: Vec::new() };
    let address = finish(fuzzing::read_proxy_header(&mut socket)).map_err(|error| error.kind())?;
    Ok((address, socket.input.len()))
}

/// The response, and the last frame behind it.
fn websocket(input: &[u8], piece_bytes: usize, takes_text: bool) -> (String, Option<Vec<u8>>) {
    let mut socket = Socket { input, piece_bytes, is_ready: false, output: Vec::new() };
    let framing = Framing { subprotocols: &["p"], frame_len: takes_text.then_some(<[u8]>::len) };
    let payload = finish(async {
        let (mut stream, page) = fuzzing::accept_websocket(&mut socket, framing).await.ok()?;
        if let Some((origin, host)) = page {
            let is_own = origin.to_ascii_lowercase().starts_with("http://");
            assert!(
                is_own || Transport::default().is_foreign(Some(&origin), &host),
                "{origin:?} at {host:?}"
            );
        }
        let mut payload = Vec::new();
        stream.read_to_end(&mut payload).await.unwrap();
        stream.write_all(&payload).await.unwrap();
        stream.shutdown().await.unwrap();
        Some(payload)
    });
    let Some(payload) = payload else {
        assert!(socket.output.starts_with(b"HTTP/1.1 400 "), "a refusal is not explained");
        return (String::from_utf8(socket.output).unwrap(), None);
    };
    assert_eq!(payload, unframe(behind_head(input), true, takes_text).0);
    let frames = behind_head(&socket.output);
    let (echo, close) = unframe(frames, false, takes_text);
    assert!(echo == payload && close.is_some(), "the broker's frames are malformed");
    (String::from_utf8(socket.output[..socket.output.len() - frames.len()].to_vec()).unwrap(), close)
}

fn behind_head(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.windows(3).position(|end| end == b"\n\r\n").map_or(bytes.len(), |at| at + 3)..]
}

/// RFC 6455, section 5, done plainly: the data up to the first broken rule, and the payload of a Close.
fn unframe(mut bytes: &[u8], is_masked: bool, takes_text: bool) -> (Vec<u8>, Option<Vec<u8>>) {
    let (mut data, mut is_within_message) = (Vec::new(), false);
    let mut next = |data: &mut Vec<u8>| {
        let &[first, second] = bytes.split_off(..2)? else { return None };
        let extended = bytes.split_off(..[0, 2, 8][usize::from((second & 0x7F).saturating_sub(125))])?;
        let len = if extended.is_empty() { &[second & 0x7F] } else { extended };
        let len = len.iter().fold(0, |len, &byte| len << 8 | usize::from(byte));
        let mask = if is_masked { bytes.split_off(..4)? } else { &[0] };
        let payload = bytes.split_off(..len.min(bytes.len()))?;
        let payload = payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask);
        match (first & 0x7F, is_within_message) {
            _ if (second >= 0x80) != is_masked || len >> 63 != 0 => return None,
            (1, _) if !takes_text => return None,
            (0, true) | (1 | 2, false) => is_within_message = first < 0x80,
            (8, _) if first >= 0x80 && len <= 125 => return Some(Some(payload.collect())),
            (9 | 10, _) if first >= 0x80 && len <= 125 => return Some(None),
            _ => return None,
        }
        data.extend(payload);
        Some(None)
    };
    let close = std::iter::from_fn(|| next(&mut data)).flatten().next();
    (data, close)
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let (mut future, mut context) = (pin!(future), Context::from_waker(Waker::noop()));
    let ready =
        |_| if let Poll::Ready(output) = future.as_mut().poll(&mut context) { Some(output) } else { None };
    (0..1_000_000).find_map(ready).expect("a stream makes no progress")
}

/// Moves a piece at a time, and is not ready for every other call.
struct Socket<'a> {
    input: &'a [u8],
    piece_bytes: usize,
    is_ready: bool,
    output: Vec<u8>,
}

impl Socket<'_> {
    fn poll_piece(&mut self, wanted: usize) -> Poll<usize> {
        self.is_ready = !self.is_ready;
        if self.is_ready { Poll::Ready(wanted.min(self.piece_bytes)) } else { Poll::Pending }
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let wanted = self.input.len().min(out.remaining());
        self.poll_piece(wanted).map(|len| {
            out.put_slice(self.input.split_off(..len).unwrap_or_default());
            Ok(())
        })
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_piece(bytes.len()).map(|len| io::Write::write(&mut self.output, &bytes[..len]))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
