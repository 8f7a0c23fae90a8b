//! WebSocket's frames (RFC 6455, section 5), read from pieces of any size.

use std::mem;

use tokio::io::ReadBuf;

const CONTINUATION: u8 = 0;
pub(super) const TEXT: u8 = 1;
pub(super) const BINARY: u8 = 2;
pub(super) const CLOSE: u8 = 8;
pub(super) const PING: u8 = 9;
pub(super) const PONG: u8 = 10;

pub(super) const FINAL: u8 = 0x80;
pub(super) const MASKED: u8 = 0x80;
const LONGEST_HEADER: usize = 14;
const LONGEST_SHORT_PAYLOAD: u64 = 125;

pub(super) fn write(out: &mut Vec<u8>, opcode: u8, payload: &[u8]) {
    out.push(FINAL | opcode);
    match payload.len() as u64 {
        length @ ..=LONGEST_SHORT_PAYLOAD => out.push(length as u8),
        length @ ..=0xFFFF => out.extend([126, (length >> 8) as u8, length as u8]),
        length => out.extend([127].into_iter().chain(length.to_be_bytes())),
    }
    out.extend_from_slice(payload);
}

/// What our Close frame is to say.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub(super) code: u16,
    pub(super) reason: &'static str,
}

impl Ending {
    pub(super) const NORMAL: Self = Self { code: 1000, reason: "" };

    /// A Close frame is empty, or has a status code that may be sent and a reason in UTF-8 (sections 5.5.1, 7.4).
    fn in_answer_to(close: &[u8]) -> Self {
        let (code, reason) = match close {
            [] => return Self::NORMAL,
            [high, low, reason @ ..] => (u16::from_be_bytes([*high, *low]), reason),
            cut_short => (0, cut_short),
        };
        match code {
            1000..=1003 | 1007..=1014 | 3000..=4999 if str::from_utf8(reason).is_ok() => Self::NORMAL,
            _ => Self { code: 1002, reason: "the Close frame is malformed" },
        }
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    /// The payload of the latest ping that has no answer yet.
    pub(super) ping: Option<Vec<u8>>,
    /// Set once the peer has closed or broken a rule.
    pub(super) ending: Option<Ending>,
    takes_text: bool,
    /// The start of a header that has not arrived whole.
    header: [u8; LONGEST_HEADER],
    header_len: usize,
    opcode: u8,
    /// Turned so that its first byte is for the next byte of the payload.
    mask: [u8; 4],
    payload_left: u64,
    is_within_message: bool,
    control_payload: Vec<u8>,
}

impl Decoder {
    pub(super) fn new(takes_text: bool) -> Self {
        Self { takes_text, ..Self::default() }
    }

    /// Moves the payload of data frames to `out` while it has room. Gives how much of `input` it used.
    pub(super) fn decode(&mut self, input: &[u8], out: &mut ReadBuf<'_>) -> usize {
        let mut used = 0;
        while used < input.len() && out.remaining() > 0 && self.ending.is_none() {
            used += match self.payload_left {
                0 => self.read_header(&input[used..]),
                _ => self.read_payload(&input[used..], out),
            };
            if self.payload_left == 0 && self.opcode >= CLOSE {
                let payload = mem::take(&mut self.control_payload);
                match mem::take(&mut self.opcode) {
                    PING => self.ping = Some(payload),
                    CLOSE => self.ending = Some(Ending::in_answer_to(&payload)),
                    _ => {}
                }
            }
        }
        used
    }

    fn read_header(&mut self, input: &[u8]) -> usize {
        let (earlier, added) = (self.header_len, input.len().min(LONGEST_HEADER - self.header_len));
        self.header[earlier..][..added].copy_from_slice(&input[..added]);
        self.header_len += added;
        let [first, second, rest @ ..] = self.header;
        let (length, length_bytes) = match (second & !MASKED, rest) {
            (126, [high, low, ..]) => (u16::from_be_bytes([high, low]).into(), 2),
            (127, [length @ .., _, _, _, _]) => (u64::from_be_bytes(length), 8),
            (length, _) => (length.into(), 0),
        };
        let whole = 2 + length_bytes + if second & MASKED == 0 { 0 } else { self.mask.len() };
        if self.header_len < whole {
            return added;
        }
        self.header_len = 0;
        self.mask.copy_from_slice(&rest[length_bytes..][..4]);
        self.ending = self.start_frame(first, second & MASKED != 0, length).err();
        whole - earlier
    }

    fn start_frame(&mut self, first: u8, is_masked: bool, length: u64) -> Result<(), Ending> {
        let broken = |reason| Err(Ending { code: 1002, reason });
        // With the reserved bits, which no extension has been agreed for.
        let (opcode, is_final) = (first & !FINAL, first & FINAL != 0);
        match opcode {
            _ if !is_masked => return broken("a client's frames must be masked"),
            _ if length >> 63 != 0 => return broken("a length has at most 63 bits"),
            // [MQTT-6.0.0-1]
            TEXT if !self.takes_text => return Err(Ending { code: 1003, reason: "messages must be binary" }),
            CONTINUATION..=BINARY if self.is_within_message != (opcode == CONTINUATION) => {
                return broken("fragments are out of order");
            }
            CONTINUATION..=BINARY => self.is_within_message = !is_final,
            CLOSE..=PONG if is_final && length <= LONGEST_SHORT_PAYLOAD => {}
            CLOSE..=PONG => return broken("a control frame must be whole and short"),
            _ => return broken("unknown opcode or reserved bit"),
        }
        (self.opcode, self.payload_left) = (opcode, length);
        Ok(())
    }

    fn read_payload(&mut self, input: &[u8], out: &mut ReadBuf<'_>) -> usize {
        let count = self.payload_left.min(input.len().min(out.remaining()) as u64) as usize;
        let written = if self.opcode >= CLOSE {
            self.control_payload.extend_from_slice(&input[..count]);
            &mut self.control_payload[..]
        } else {
            out.put_slice(&input[..count]);
            out.filled_mut()
        };
        let start = written.len() - count;
        unmask(&mut written[start..], self.mask);
        self.mask.rotate_left(count % 4);
        self.payload_left -= count as u64;
        count
    }
}

/// In whole words, so that it vectorises.
fn unmask(bytes: &mut [u8], mask: [u8; 4]) {
    let (words, tail) = bytes.as_chunks_mut();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    tail.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}
