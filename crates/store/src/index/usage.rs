//! How much of each segment is still needed.

use std::sync::Arc;

use crate::format::{Place, Slot};

/// At least half of what naming one entry or record takes in a frame, so that a segment which compaction
/// has just written never counts as mostly dead.
const REFERENCE_BYTES: u64 = 32;

/// The start of a segment, which is not removed while a reader holds this.
pub(crate) type Lease = Arc<u64>;

pub(crate) struct Segment {
    pub(crate) start: u64,
    /// Zero for the segment that is being written.
    pub(crate) len: u64,
    /// An estimate, but zero only if nothing points into the segment.
    pub(crate) live_bytes: u64,
    /// Compaction has given up on it.
    pub(crate) damaged: bool,
    pub(crate) lease: Lease,
}

/// Without segments, as during recovery, it counts nothing.
#[derive(Default)]
pub(crate) struct Usage {
    /// In order. The last is being written.
    pub(crate) segments: Vec<Segment>,
    /// The segment found last, and likely to be wanted next.
    recent: usize,
}

impl Usage {
    pub(crate) fn push(&mut self, start: u64, len: u64) {
        self.segments.push(Segment { start, len, live_bytes: 0, damaged: false, lease: Arc::new(start) });
    }

    #[inline]
    pub(crate) fn segment_at(&mut self, address: u64) -> Option<&mut Segment> {
        let begun = |index: usize| self.segments.get(index).is_some_and(|segment| segment.start <= address);
        if !begun(self.recent) || begun(self.recent + 1) {
            self.recent = self.segments.partition_point(|segment| segment.start <= address).checked_sub(1)?;
        }
        self.segments.get_mut(self.recent)
    }

    #[inline]
    pub(crate) fn add(&mut self, claim: Claim) {
        if let Some(segment) = self.segment_at(claim.address) {
            segment.live_bytes += claim.bytes;
        }
    }

    #[inline]
    pub(super) fn release(&mut self, claim: Claim) {
        if let Some(segment) = self.segment_at(claim.address) {
            segment.live_bytes -= claim.bytes;
        }
    }
}

/// The bytes that one entry or record keeps alive.
pub(crate) struct Claim {
    address: u64,
    bytes: u64,
}

impl Claim {
    /// Entries that share a message each claim a part, which spares a reference count per message. When some
    /// leave, the segment looks emptier than it is, and compaction divides the message among the rest.
    #[inline]
    pub(crate) fn entry(slot: &Slot) -> Self {
        let share = slot.place.size / slot.sharers.max(1);
        Self { address: slot.place.address, bytes: REFERENCE_BYTES + u64::from(share) }
    }

    pub(crate) fn record(key: &[u8], place: Place) -> Self {
        Self { address: place.address, bytes: REFERENCE_BYTES + key.len() as u64 + u64::from(place.size) }
    }
}
