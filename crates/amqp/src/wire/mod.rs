//! AMQP 0-9-1 as bytes. All that travels with every message is read in place and written directly;
//! `amq-protocol` reads and writes the other methods.

pub(crate) mod content;
pub(crate) mod frame;
pub(crate) mod method;
pub(crate) mod table;
#[cfg(test)]
mod tests;

use nom::Parser;
use nom::multi::length_data;
use nom::number::complete::{be_u8, be_u32};

pub(crate) type Parsed<'a, T> = nom::IResult<&'a [u8], T, ()>;

pub(crate) const SHORT_STRING_MAX_BYTES: usize = 255;

#[inline]
pub(crate) fn short_string(input: &[u8]) -> Parsed<'_, &[u8]> {
    length_data(be_u8).parse_complete(input)
}

#[inline]
pub(crate) fn long_string(input: &[u8]) -> Parsed<'_, &[u8]> {
    length_data(be_u32).parse_complete(input)
}

/// Text that is too long is cut at a character boundary.
#[inline(always)]
pub(crate) fn write_short_string(out: &mut Vec<u8>, text: &[u8]) {
    let text = if text.len() > SHORT_STRING_MAX_BYTES { cut(text) } else { text };
    out.push(text.len() as u8);
    out.extend_from_slice(text);
}

#[cold]
fn cut(text: &[u8]) -> &[u8] {
    let starts_character = |&at: &usize| text[at] & 0xC0 != 0x80;
    &text[..(0..=SHORT_STRING_MAX_BYTES).rfind(starts_character).unwrap_or(0)]
}

/// Writes what `write` adds behind its length in four bytes.
#[inline(always)]
pub(crate) fn write_sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[0; 4]);
    let start = out.len();
    write(out);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
}
