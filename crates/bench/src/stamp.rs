//! The 16 bytes at the start of every body: who sent it, as which message, and when.

const SEQUENCE_BITS: u32 = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// The publisher above the sequence number, so that the next message's id is this one plus one.
    id: u64,
    /// Nanoseconds on the run's clock.
    pub(crate) time_ns: u64,
}

impl Stamp {
    pub(crate) const LEN: usize = 16;

    pub(crate) fn new(publisher: usize, sequence: u64, time_ns: u64) -> Self {
        Self { id: (publisher as u64) << SEQUENCE_BITS | sequence, time_ns }
    }

    #[inline]
    pub(crate) fn read(body: &[u8]) -> Option<Self> {
        let bits = u128::from_le_bytes(*body.first_chunk()?);
        Some(Self { id: bits as u64, time_ns: (bits >> 64) as u64 })
    }

    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        (u128::from(self.time_ns) << 64 | u128::from(self.id)).to_le_bytes()
    }

    /// The stamp `count` messages on, when they are sent `step_ns` apart.
    #[inline]
    pub(crate) fn after(self, count: u64, step_ns: u64) -> Self {
        Self { id: self.id.wrapping_add(count), time_ns: self.time_ns + count * step_ns }
    }

    pub(crate) fn publisher(self) -> usize {
        (self.id >> SEQUENCE_BITS) as usize
    }

    pub(crate) fn sequence(self) -> u64 {
        self.id & ((1 << SEQUENCE_BITS) - 1)
    }
}
