//! AMQP 0-9-1 frames: enough to write a client's methods and to split what a broker sends.

use anyhow::{Result, ensure};

pub(super) const METHOD: u8 = 1;
pub(super) const HEADER: u8 = 2;
pub(super) const BODY: u8 = 3;
pub(super) const FRAME_END: u8 = 0xce;
pub(super) const FRAME_HEAD_LEN: usize = 7;

/// Class and method id.
pub(super) type Method = [u8; 4];

pub(super) const START: Method = [0, 10, 0, 10];
pub(super) const START_OK: Method = [0, 10, 0, 11];
pub(super) const TUNE: Method = [0, 10, 0, 30];
pub(super) const TUNE_OK: Method = [0, 10, 0, 31];
pub(super) const OPEN: Method = [0, 10, 0, 40];
pub(super) const OPEN_OK: Method = [0, 10, 0, 41];
pub(super) const CLOSE: Method = [0, 10, 0, 50];
pub(super) const CLOSE_OK: Method = [0, 10, 0, 51];
pub(super) const CHANNEL_OPEN: Method = [0, 20, 0, 10];
pub(super) const CHANNEL_CLOSE: Method = [0, 20, 0, 40];
pub(super) const CHANNEL_CLOSE_OK: Method = [0, 20, 0, 41];
pub(super) const EXCHANGE_DECLARE: Method = [0, 40, 0, 10];
pub(super) const QUEUE_DECLARE: Method = [0, 50, 0, 10];
pub(super) const QUEUE_BIND: Method = [0, 50, 0, 20];
pub(super) const QUEUE_DELETE: Method = [0, 50, 0, 40];
pub(super) const QOS: Method = [0, 60, 0, 10];
pub(super) const CONSUME: Method = [0, 60, 0, 20];
pub(super) const PUBLISH: Method = [0, 60, 0, 40];
pub(super) const DELIVER: Method = [0, 60, 0, 60];
pub(super) const ACK: Method = [0, 60, 0, 80];
pub(super) const NACK: Method = [0, 60, 0, 120];
pub(super) const CONFIRM_SELECT: Method = [0, 85, 0, 10];
pub(super) const TX_SELECT: Method = [0, 90, 0, 10];
pub(super) const TX_COMMIT: Method = [0, 90, 0, 20];
pub(super) const TX_COMMIT_OK: Method = [0, 90, 0, 21];

pub(super) enum Value<'a> {
    Text(&'a str),
    Integer(i64),
    Boolean(bool),
}

impl<'a> Value<'a> {
    /// Takes text for the number or boolean that it spells.
    pub(super) fn guess(text: &'a str) -> Self {
        text.parse()
            .map(Self::Integer)
            .or_else(|_| text.parse().map(Self::Boolean))
            .unwrap_or(Self::Text(text))
    }
}

/// A frame being written, which ends when it is dropped.
pub(super) struct Frame<'a> {
    out: &'a mut Vec<u8>,
    payload_at: usize,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(super) fn new(out: &'a mut Vec<u8>, kind: u8, channel: u8) -> Self {
        out.extend_from_slice(&[kind, 0, channel, 0, 0, 0, 0]);
        Self { payload_at: out.len(), out }
    }

    /// The connection's methods go on channel 0, and all others on channel 1.
    #[inline]
    pub(super) fn method(out: &'a mut Vec<u8>, method: Method) -> Self {
        Self::new(out, METHOD, u8::from(method[1] != START[1])).bytes(&method)
    }

    #[inline]
    pub(super) fn bytes(self, bytes: &[u8]) -> Self {
        self.out.extend_from_slice(bytes);
        self
    }

    pub(super) fn short_string(self, text: &str) -> Self {
        self.bytes(&[text.len() as u8]).bytes(text.as_bytes())
    }

    pub(super) fn long_string(self, text: &str) -> Self {
        self.bytes(&(text.len() as u32).to_be_bytes()).bytes(text.as_bytes())
    }

    pub(super) fn table<'v>(mut self, entries: impl IntoIterator<Item = (&'v str, Value<'v>)>) -> Self {
        self = self.bytes(&[0; 4]);
        let start = self.out.len();
        for (name, value) in entries {
            self = self.short_string(name);
            self = match value {
                Value::Text(text) => self.bytes(b"S").long_string(text),
                Value::Integer(number) => self.bytes(b"l").bytes(&number.to_be_bytes()),
                Value::Boolean(flag) => self.bytes(&[b't', flag.into()]),
            };
        }
        self.put_length_before(start);
        self
    }

    #[inline]
    fn put_length_before(&mut self, start: usize) {
        let len = (self.out.len() - start) as u32;
        self.out[start - 4..start].copy_from_slice(&len.to_be_bytes());
    }
}

impl Drop for Frame<'_> {
    #[inline]
    fn drop(&mut self) {
        self.put_length_before(self.payload_at);
        self.out.push(FRAME_END);
    }
}

/// Takes one whole frame off `input`, as its type and payload.
#[inline]
pub(super) fn take_frame<'a>(input: &mut &'a [u8]) -> Result<Option<(u8, &'a [u8])>> {
    let Some((&[kind, _, _, size @ ..], rest)) = input.split_first_chunk::<FRAME_HEAD_LEN>() else {
        return Ok(None);
    };
    ensure!(kind <= 8, "the broker does not speak AMQP 0-9-1");
    let Some((payload, [end, rest @ ..])) = rest.split_at_checked(u32::from_be_bytes(size) as usize) else {
        return Ok(None);
    };
    ensure!(*end == FRAME_END, "an AMQP frame lacks its end marker");
    *input = rest;
    Ok(Some((kind, payload)))
}

/// Splits a leading short string from what follows it.
#[inline]
pub(super) fn split_short_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&len, rest) = bytes.split_first()?;
    rest.split_at_checked(len.into())
}
