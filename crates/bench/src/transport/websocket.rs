//! The client side of WebSocket (RFC 6455), as a byte stream in binary messages.

use std::io::{self, ErrorKind};

use memchr::memmem;

use super::{Received, Transport};
use crate::address::{Address, Protocol};

const FINAL_BINARY: u8 = 0x82;
const FINAL_PONG: u8 = 0x8a;
const CLOSE: u8 = 8;
const PING: u8 = 9;
/// Masks defend proxies against scripts in browsers. A fixed one costs the broker the same work.
const MASK: [u8; 4] = [0x5a, 0x3c, 0x96, 0xe1];
const LONGEST_RESPONSE: usize = 16 * 1024;

pub(super) struct WebSocket {
    stream: Box<dyn Transport>,
    /// The HTTP response so far, until the upgrade is complete.
    response: Option<Vec<u8>>,
    output: Vec<u8>,
    sent: usize,
    frames: Deframer,
}

impl WebSocket {
    pub(super) fn new(stream: Box<dyn Transport>, address: &Address, path: &str) -> Self {
        let protocol = if address.protocol == Protocol::Mqtt { "mqtt" } else { "v12.stomp" };
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: {address}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Key: Y3Jvc3NtcS1iZW5jaC13cw==\r\nSec-WebSocket-Version: 13\r\n\
             Sec-WebSocket-Protocol: {protocol}\r\n\r\n"
        );
        Self {
            stream,
            response: Some(Vec::new()),
            output: request.into(),
            sent: 0,
            frames: Deframer::default(),
        }
    }

    /// Returns how many of `bytes` belong to the HTTP response.
    fn take_response(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(response) = &mut self.response else { return Ok(0) };
        let earlier = response.len();
        response.extend(bytes);
        match memmem::find(response, b"\r\n\r\n") {
            Some(end) if response.starts_with(b"HTTP/1.1 101") => {
                self.response = None;
                Ok(end + 4 - earlier)
            }
            None if response.len() < LONGEST_RESPONSE => Ok(bytes.len()),
            _ => {
                let response = String::from_utf8_lossy(response);
                let status = response.lines().next().unwrap_or_default();
                Err(io::Error::other(format!("the WebSocket upgrade was refused with {status:?}")))
            }
        }
    }

    /// Returns whether the stream took everything.
    fn flush(&mut self) -> io::Result<bool> {
        self.sent += self.stream.send(&self.output[self.sent..])?;
        if self.sent == self.output.len() {
            self.output.clear();
            self.sent = 0;
        }
        Ok(self.output.is_empty())
    }
}

impl Transport for WebSocket {
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Received> {
        if self.frames.closed {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let Received { len, more } = self.stream.receive(buffer)?;
        let start = self.take_response(&buffer[..len])?;
        let len = self.frames.unwrap_in_place(&mut buffer[..len], start, &mut self.output);
        Ok(Received { len, more: more || self.frames.closed })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.flush()? || self.response.is_some() || bytes.is_empty() {
            return Ok(0);
        }
        put_frame(&mut self.output, FINAL_BINARY, bytes);
        self.flush()?;
        Ok(bytes.len())
    }
}

fn put_frame(out: &mut Vec<u8>, kind: u8, payload: &[u8]) {
    const MASKED: u8 = 0x80;
    out.push(kind);
    match payload.len() {
        len @ ..126 => out.push(MASKED | len as u8),
        len @ ..65_536 => out.extend([MASKED | 126].into_iter().chain((len as u16).to_be_bytes())),
        len => out.extend([MASKED | 127].into_iter().chain((len as u64).to_be_bytes())),
    }
    out.extend(MASK);
    let start = out.len();
    out.extend_from_slice(payload);
    let (words, tail) = out[start..].as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(MASK)).to_ne_bytes();
    }
    tail.iter_mut().zip(MASK).for_each(|(byte, mask)| *byte ^= mask);
}

#[derive(Default)]
struct Deframer {
    /// What has arrived of a frame's head, or of a whole control frame.
    head: Vec<u8>,
    payload_left: u64,
    closed: bool,
}

impl Deframer {
    /// Moves the payloads in `buffer[at..]` to the front of `buffer`, and returns their length.
    fn unwrap_in_place(&mut self, buffer: &mut [u8], mut at: usize, replies: &mut Vec<u8>) -> usize {
        let mut len = 0;
        while at < buffer.len() && !self.closed {
            if self.payload_left == 0 {
                self.head.push(buffer[at]);
                at += 1;
                self.read_head(replies);
            } else {
                let count = self.payload_left.min((buffer.len() - at) as u64) as usize;
                buffer.copy_within(at..at + count, len);
                self.payload_left -= count as u64;
                (at, len) = (at + count, len + count);
            }
        }
        len
    }

    fn read_head(&mut self, replies: &mut Vec<u8>) {
        let [kind, short_len, rest @ ..] = self.head.as_slice() else { return };
        match (kind & 0x0f, short_len & 0x7f, rest.len()) {
            (CLOSE, ..) => self.closed = true,
            (opcode @ PING.., len, arrived) if usize::from(len) == arrived => {
                if opcode == PING {
                    put_frame(replies, FINAL_PONG, rest);
                }
            }
            (..CLOSE, len @ ..126, _) => self.payload_left = len.into(),
            (..CLOSE, 126, 2) | (..CLOSE, 127, 8) => {
                self.payload_left = rest.iter().fold(0, |len, byte| len << 8 | u64::from(*byte));
            }
            _ => return,
        }
        self.head.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn payloads_are_joined_and_pings_answered_wherever_reads_end() {
        let wire = [&b"\x02\x02ab\x89\x01p\x80\x7e\x00\x80"[..], &[b'c'; 128], b"\x88\x00"].concat();
        for step in 1..wire.len() {
            let (mut frames, mut replies, mut stream) = (Deframer::default(), Vec::new(), Vec::new());
            for read in wire.clone().chunks_mut(step) {
                let len = frames.unwrap_in_place(read, 0, &mut replies);
                stream.extend_from_slice(&read[..len]);
            }
            assert_eq!(stream, [&b"ab"[..], &[b'c'; 128]].concat());
            assert_eq!(replies, [&[0x8a, 0x81][..], &MASK, &[b'p' ^ MASK[0]]].concat());
            assert!(frames.closed);
        }
    }
}
