//! Operations on the index, and their encoding.
//!
//! Each one overwrites without regard to what was there. Replaying them over a state that already holds
//! some of their effects therefore does no harm, which lets a checkpoint be written bit by bit.

use std::ops::Range;

use crossmq_core::storage::{ListId, Marks};

use super::{Place, difference, offset_by};

pub(crate) enum Op<'a> {
    /// Adds entries, or replaces those with the same numbers.
    Insert {
        list: ListId,
        slots: &'a [Slot],
    },
    Remove {
        list: ListId,
        range: Range<u64>,
    },
    Mark {
        list: ListId,
        sequence: u64,
        marks: Marks,
    },
    Delivered {
        list: ListId,
        below: u64,
    },
    Put {
        key: &'a [u8],
        place: Place,
    },
    Delete {
        key: &'a [u8],
    },
}

impl Op<'_> {
    /// Whether its blobs lie at these addresses, and its entries have numbers that a range can hold.
    fn is_within(&self, addresses: &Range<u64>) -> bool {
        let holds = |place: Place| {
            addresses.contains(&place.address) && place.span() as u64 <= addresses.end - place.address
        };
        match *self {
            Self::Insert { slots, .. } => {
                slots.iter().all(|slot| holds(slot.place) && slot.sequence < u64::MAX)
            }
            Self::Put { place, .. } => holds(place),
            _ => true,
        }
    }
}

/// What the index knows about one entry of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Slot {
    pub(crate) sequence: u64,
    pub(crate) place: Place,
    /// The part of the message that is not its body.
    pub(crate) envelope_bytes: u32,
    /// How many entries pointed at this copy of the message when it was written.
    pub(crate) sharers: u32,
    pub(crate) marks: Marks,
}

pub(crate) const COLUMNS: usize = 9;

impl Slot {
    pub(crate) fn body_bytes(&self) -> u64 {
        self.place.size.saturating_sub(self.envelope_bytes).into()
    }

    #[inline]
    pub(crate) fn columns(&self) -> [u64; COLUMNS] {
        let Self { sequence, place, envelope_bytes, sharers, marks } = *self;
        let [label, memo, returns, bits] = mark_columns(marks);
        let [size, envelope_bytes, sharers] = [place.size, envelope_bytes, sharers].map(u64::from);
        [sequence, place.address, size, envelope_bytes, sharers, label, memo, returns, bits]
    }

    #[inline]
    pub(crate) fn from_columns(columns: [u64; COLUMNS]) -> Self {
        let [sequence, address, size, envelope_bytes, sharers, marks @ ..] = columns;
        Self {
            sequence,
            place: Place { address, size: size as u32 },
            envelope_bytes: envelope_bytes as u32,
            sharers: sharers as u32,
            marks: marks_from(marks),
        }
    }

    /// The likeliest next slot. Only the columns that differ from it are written.
    #[inline]
    fn successor(&self) -> [u64; COLUMNS] {
        let place = Place { address: self.place.end(), ..self.place };
        Self { sequence: self.sequence.wrapping_add(1), place, ..*self }.columns()
    }
}

#[inline]
fn mark_columns(Marks { label, memo, returns, lane, flags }: Marks) -> [u64; 4] {
    [label.into(), memo.into(), returns.into(), u64::from(lane) << 16 | u64::from(flags)]
}

#[inline]
fn marks_from([label, memo, returns, bits]: [u64; 4]) -> Marks {
    let (lane, flags) = ((bits >> 16) as u16, bits as u16);
    Marks { label: label as u32, memo: memo as u32, returns: returns as u32, lane, flags }
}

const INSERT: u64 = 1;
const REMOVE: u64 = 2;
const MARK: u64 = 3;
const DELIVERED: u64 = 4;
const PUT: u64 = 5;
const DELETE: u64 = 6;

#[derive(Default)]
pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    previous: Slot,
}

impl Encoder {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.previous = Slot::default();
    }

    pub(super) fn push(&mut self, op: &Op<'_>) {
        match *op {
            Op::Insert { list, slots } => {
                self.numbers([INSERT, list.0, slots.len() as u64]);
                slots.iter().for_each(|slot| self.slot(slot));
            }
            Op::Remove { list, ref range } => {
                self.numbers([REMOVE, list.0, range.start, range.end.saturating_sub(range.start)]);
            }
            Op::Mark { list, sequence, marks } => {
                self.numbers([MARK, list.0, sequence]);
                self.numbers(mark_columns(marks));
            }
            Op::Delivered { list, below } => self.numbers([DELIVERED, list.0, below]),
            Op::Put { key, place } => {
                self.numbers([PUT, place.address, place.size.into(), key.len() as u64]);
                self.bytes.extend_from_slice(key);
            }
            Op::Delete { key } => {
                self.numbers([DELETE, key.len() as u64]);
                self.bytes.extend_from_slice(key);
            }
        }
    }

    #[inline]
    fn slot(&mut self, slot: &Slot) {
        let (columns, expected) = (slot.columns(), self.previous.successor());
        let mut changed = (0..COLUMNS).fold(0, |mask, i| mask | u64::from(columns[i] != expected[i]) << i);
        self.numbers([changed]);
        while changed != 0 {
            let i = changed.trailing_zeros() as usize;
            self.numbers([difference(columns[i], expected[i])]);
            changed &= changed - 1;
        }
        self.previous = *slot;
    }

    #[inline]
    fn numbers<const N: usize>(&mut self, numbers: [u64; N]) {
        for mut number in numbers {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
    }
}

/// `None` if the bytes are not what an [`Encoder`] wrote about blobs at these addresses.
pub(super) fn decode(mut bytes: &[u8], addresses: Range<u64>, mut each: impl FnMut(Op<'_>)) -> Option<()> {
    let (input, mut previous, mut slots) = (&mut bytes, Slot::default(), Vec::new());
    while !input.is_empty() {
        let op = match number(input)? {
            INSERT => {
                let list = ListId(number(input)?);
                slots.clear();
                for _ in 0..number(input)? {
                    previous = slot(input, &previous)?;
                    slots.push(previous);
                }
                Op::Insert { list, slots: &slots }
            }
            REMOVE => {
                let (list, start) = (ListId(number(input)?), number(input)?);
                Op::Remove { list, range: start..start.checked_add(number(input)?)? }
            }
            MARK => Op::Mark {
                list: ListId(number(input)?),
                sequence: number(input)?,
                marks: marks_from([number(input)?, number(input)?, number(input)?, number(input)?]),
            },
            DELIVERED => Op::Delivered { list: ListId(number(input)?), below: number(input)? },
            PUT => {
                let place = Place { address: number(input)?, size: number(input)?.try_into().ok()? };
                Op::Put { key: key(input)?, place }
            }
            DELETE => Op::Delete { key: key(input)? },
            _ => return None,
        };
        each(op.is_within(&addresses).then_some(op)?);
    }
    Some(())
}

#[inline]
fn slot(input: &mut &[u8], previous: &Slot) -> Option<Slot> {
    let (changed, mut columns) = (number(input)?, previous.successor());
    for (i, column) in columns.iter_mut().enumerate() {
        if changed >> i & 1 != 0 {
            *column = offset_by(*column, number(input)?);
        }
    }
    Some(Slot::from_columns(columns))
}

fn key<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(number(input)?).ok()?;
    input.split_off(..len)
}

#[inline]
fn number(input: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
