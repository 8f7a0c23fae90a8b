//! Appends frames to the output. Nothing that passes through a header's name or value can end its line.

use crossmq_core::text::to_base64;
use percent_encoding::percent_encode_byte;

use super::Version;

pub(crate) struct Writer<'a> {
    out: &'a mut Vec<u8>,
    version: Version,
    /// Whether the headers were written by a STOMP client, whose bytes pass even if they are not text.
    relaying: bool,
}

impl<'a> Writer<'a> {
    #[inline]
    pub(crate) fn new(out: &'a mut Vec<u8>, version: Version) -> Self {
        Self { out, version, relaying: true }
    }

    #[inline]
    pub(crate) fn relaying(self, relaying: bool) -> Self {
        Self { relaying, ..self }
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        self.version
    }

    /// Bytes that are in wire form already.
    #[inline]
    pub(crate) fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.out.extend_from_slice(bytes.as_ref());
        self
    }

    #[inline]
    pub(crate) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// A header's value, as `base64:…` if this version cannot hold it.
    #[inline]
    pub(crate) fn value(&mut self, value: &[u8]) -> &mut Self {
        if is_plain(value) {
            self.raw(value)
        } else if self.can_hold(value) {
            self.escaped(value)
        } else {
            self.escaped(to_base64(value).as_bytes())
        }
    }

    /// Part of a destination or of a message for people, in which what this version cannot hold is percent-escaped.
    #[inline]
    pub(crate) fn address(&mut self, part: &[u8]) -> &mut Self {
        if is_plain(part) {
            return self.raw(part);
        }
        if self.can_hold(part) {
            return self.escaped(part);
        }
        for &byte in part {
            match byte {
                b' '..=b'~' => self.escaped(&[byte]),
                _ => self.raw(percent_encode_byte(byte)),
            };
        }
        self
    }

    /// A header whose name is the broker's own.
    #[inline]
    pub(crate) fn header(&mut self, name: &'static str, value: &[u8]) -> &mut Self {
        self.raw(name).raw(":").value(value).raw("\n")
    }

    /// Writes a publisher's name for a header and the colon, unless this version cannot hold the name.
    #[inline]
    pub(crate) fn try_name(&mut self, name: &[u8]) -> bool {
        if name.is_empty() {
            return false;
        } else if is_plain(name) {
            self.raw(name);
        } else if self.can_hold(name) && (self.version > Version::V1_0 || !name.contains(&b':')) {
            self.escaped(name);
        } else {
            return false;
        }
        self.raw(":");
        true
    }

    /// Ends a frame that has a body.
    #[inline]
    pub(crate) fn body(&mut self, body: &[u8]) {
        self.out.reserve(body.len() + 48);
        self.raw("content-length:").number(body.len()).raw("\n\n").raw(body).raw("\0\n");
    }

    /// Ends a frame that has none. Old clients read by lines, and need the line feed behind the NUL.
    #[inline]
    pub(crate) fn end(&mut self) {
        self.raw("\n\0\n");
    }

    fn can_hold(&self, bytes: &[u8]) -> bool {
        if self.relaying { self.version.relays(bytes) } else { self.version.holds(bytes) }
    }

    fn escaped(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            match self.version.escape(byte) {
                Some(letter) => self.out.extend_from_slice(&[b'\\', letter]),
                None => self.out.push(byte),
            }
        }
        self
    }
}

/// The length of the frame or heart-beat at the start of a session's output, for a transport that sends each apart.
pub fn written_frame_len(output: &[u8]) -> usize {
    let (mut last_line, mut start): (&[u8], usize) = (&[], 0);
    for end in memchr::memchr_iter(b'\n', output) {
        if end == 0 {
            return 1;
        } else if end == start {
            // [`Writer::body`] puts the length last.
            let length =
                last_line.strip_prefix(b"content-length:").and_then(|digits| str::from_utf8(digits).ok());
            let body_len: usize = length.and_then(|digits| digits.parse().ok()).unwrap_or(0);
            return body_len.saturating_add(end + b"\n\0\n".len()).min(output.len());
        }
        (last_line, start) = (&output[start..end], end + 1);
    }
    output.len()
}

/// Whether the bytes stand for themselves in every version. It has no early exit, so that it vectorises.
#[inline]
fn is_plain(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .fold(true, |plain, &byte| plain & matches!(byte, b' '..=b'~') & (byte != b':') & (byte != b'\\'))
}
