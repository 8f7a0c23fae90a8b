//! Frames: a kind, a channel, a sized payload and an end marker.

use amq_protocol::protocol::constants::FRAME_END;
pub(crate) use amq_protocol::protocol::constants::{
    FRAME_BODY as BODY, FRAME_HEADER as HEADER, FRAME_HEARTBEAT as HEARTBEAT, FRAME_METHOD as METHOD,
};

use super::method::MethodId;
use crate::exception::{Exception, Hard, Result};

pub(crate) const PROTOCOL_HEADER: &[u8; 8] = b"AMQP\0\0\x09\x01";

/// What a frame adds to its payload.
pub(crate) const OVERHEAD_BYTES: usize = 8;

/// The specification's least `frame_max`. RabbitMQ 4.1 doubled it, which older clients do not know.
pub(crate) const LEAST_FRAME_MAX: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame<'a> {
    pub(crate) kind: u8,
    pub(crate) channel: u16,
    pub(crate) payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes a frame off the front of `input` if it is whole.
    ///
    /// Some clients count only the payload against `frame_max`, so we do too, as RabbitMQ does.
    #[inline(always)]
    pub(crate) fn take(input: &mut &'a [u8], frame_max: u32) -> Result<Option<Self>> {
        let Some((&[kind, c0, c1, s0, s1, s2, s3], rest)) = input.split_first_chunk() else {
            return Ok(None);
        };
        let size = u32::from_be_bytes([s0, s1, s2, s3]);
        if size > frame_max {
            return Err(too_large(size, frame_max));
        }
        match rest.split_at_checked(size as usize) {
            Some((payload, [FRAME_END, rest @ ..])) => {
                *input = rest;
                Ok(Some(Self { kind, channel: u16::from_be_bytes([c0, c1]), payload }))
            }
            Some((_, [_, ..])) => Err(Exception::hard(Hard::FRAMEERROR, "invalid frame end marker")),
            _ => Ok(None),
        }
    }

    /// The method that it carries, for a `close` to name as its cause.
    pub(crate) fn method_id(self) -> MethodId {
        if self.kind == METHOD { MethodId::of(self.payload) } else { MethodId::default() }
    }

    /// The error for a frame that has no business where it is.
    #[cold]
    pub(crate) fn out_of_place(self) -> Exception {
        let Self { kind, channel, .. } = self;
        match kind {
            METHOD | HEADER | BODY | HEARTBEAT => Exception::hard(
                Hard::UNEXPECTEDFRAME,
                format_args!("a frame of type {kind} is not expected on channel {channel}"),
            ),
            _ => Exception::hard(Hard::FRAMEERROR, format_args!("unknown frame type {kind}")),
        }
    }
}

#[cold]
fn too_large(size: u32, frame_max: u32) -> Exception {
    Exception::hard(Hard::FRAMEERROR, format_args!("frame size {size} is larger than frame_max {frame_max}"))
}

/// Writes a frame whose payload is what `payload` adds.
#[inline(always)]
pub(crate) fn write(out: &mut Vec<u8>, kind: u8, channel: u16, payload: impl FnOnce(&mut Vec<u8>)) {
    let [c0, c1] = channel.to_be_bytes();
    out.extend_from_slice(&[kind, c0, c1]);
    super::write_sized(out, payload);
    out.push(FRAME_END);
}
