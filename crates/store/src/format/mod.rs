//! The bytes on disk. The log and the checkpoint are both frames of operations on the index.

mod cursor;
mod frame;
mod op;

pub(crate) use cursor::Cursor;
pub(crate) use frame::{Frame, FrameBuilder, HEADER_BYTES, Place, Role};
pub(crate) use op::{COLUMNS, Op, Slot};

pub(crate) const VERSION: u32 = 1;

/// A folder's random number, which starts each of its frames. No client knows it, so no message body can
/// pass for a frame when recovery searches behind damage.
pub(crate) type Stamp = [u8; 8];

pub(crate) fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

pub(crate) fn take_u32(input: &mut &[u8]) -> Option<u32> {
    take(input).map(u32::from_le_bytes)
}

pub(crate) fn take_u64(input: &mut &[u8]) -> Option<u64> {
    take(input).map(u64::from_le_bytes)
}

/// The difference, folded so that a small one of either sign is a small number.
#[inline]
pub(crate) fn difference(value: u64, base: u64) -> u64 {
    let signed = value.wrapping_sub(base).cast_signed();
    ((signed << 1) ^ (signed >> 63)).cast_unsigned()
}

/// Undoes [`difference`].
#[inline]
pub(crate) fn offset_by(base: u64, difference: u64) -> u64 {
    base.wrapping_add((difference >> 1) ^ (difference & 1).wrapping_neg())
}
