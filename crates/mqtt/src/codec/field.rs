//! The data types that packets are made of [MQTT 5, 1.5].

use crossmq_core::text;
use nom::Parser;
use nom::error::{ErrorKind, ParseError};
use nom::number::complete::{be_u8, be_u16, be_u32};

use super::Fault;

pub(super) const MAX_VARINT: u32 = (1 << 28) - 1;

const CUT_SHORT: Fault = Fault::malformed("the packet ends in the middle of a field");

impl ParseError<&[u8]> for Fault {
    #[inline]
    fn from_error_kind(_: &[u8], _: ErrorKind) -> Self {
        CUT_SHORT
    }

    fn append(_: &[u8], _: ErrorKind, first: Self) -> Self {
        first
    }
}

/// What is left of a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn parse<T>(&mut self, mut parser: impl Parser<&'a [u8], Output = T, Error = Fault>) -> Result<T, Fault> {
        let (rest, value) = parser.parse(self.0).map_err(|_| CUT_SHORT)?;
        self.0 = rest;
        Ok(value)
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn finish(self) -> Result<(), Fault> {
        Fault::malformed("the packet goes on after its last field").unless(self.is_empty())
    }

    #[inline]
    pub(super) fn u8(&mut self) -> Result<u8, Fault> {
        self.parse(be_u8)
    }

    #[inline]
    pub(super) fn u16(&mut self) -> Result<u16, Fault> {
        self.parse(be_u16)
    }

    #[inline]
    pub(super) fn u32(&mut self) -> Result<u32, Fault> {
        self.parse(be_u32)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u32, Fault> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.u8()?;
            value |= u32::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                // [MQTT-1.5.5-1]
                Fault::malformed("an integer has more bytes than it needs")
                    .unless(byte != 0 || shift == 0)?;
                return Ok(value);
            }
        }
        Err(Fault::malformed("an integer has more than four bytes"))
    }

    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        self.parse(nom::bytes::complete::take(len))
    }

    #[inline]
    pub(super) fn binary(&mut self) -> Result<&'a [u8], Fault> {
        let len = self.u16()?;
        self.take(len.into())
    }

    /// Control characters and noncharacters are refused [MQTT 5, 1.5.4]: one could block a subscriber for good.
    pub(super) fn text(&mut self) -> Result<&'a str, Fault> {
        str::from_utf8(self.binary()?)
            .ok()
            .filter(|string| text::is_legal(string.as_bytes()))
            .ok_or(Fault::malformed("a string holds a control character or is not UTF-8"))
    }
}
