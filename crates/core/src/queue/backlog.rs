//! The entries that wait in a queue: higher priorities first, and otherwise in order of arrival.
//!
//! Each priority has a lane. A subscription has two for each, so that the oldest entry that its quota may
//! drop is always at the head of one.

use super::lane::Lane;
use super::load::Load;
use crate::storage::Entry;

#[derive(Default)]
pub(super) struct Backlog {
    /// By falling id.
    pub(super) lanes: Box<[Lane]>,
    pub(super) next_sequence: u64,
}

/// For entries that came from another queue half-way through their delivery. They go before all others, and
/// their numbers must not fall into a paged range of entries that wait.
pub(super) const ADOPTED_LANE: u16 = 256 << 1;

#[inline]
pub(super) fn lane_id(priority: u8, droppable: bool) -> u16 {
    u16::from(priority) << 1 | u16::from(droppable)
}

pub(super) fn is_droppable(lane: &Lane) -> bool {
    lane.id & 1 == 1
}

impl Backlog {
    #[inline]
    pub(super) fn lane(&mut self, id: u16) -> &mut Lane {
        let index = self.lanes.iter().position(|lane| lane.id <= id).unwrap_or(self.lanes.len());
        if self.lanes.get(index).is_none_or(|lane| lane.id != id) {
            let mut lanes = std::mem::take(&mut self.lanes).into_vec();
            lanes.reserve_exact(1);
            lanes.insert(index, Lane::new(id));
            self.lanes = lanes.into();
        }
        &mut self.lanes[index]
    }

    /// The lane whose head goes next, and the sequence number at which another lane's turn comes.
    #[inline]
    pub(super) fn next_lane(&mut self) -> Option<(&mut Lane, u64)> {
        let mut waiting = self.lanes.iter_mut().filter_map(|lane| Some((lane.head_sequence()?, lane)));
        let first = waiting.next()?;
        Some(match waiting.next().filter(|twin| twin.1.id >> 1 == first.1.id >> 1) {
            Some(twin) if twin.0 < first.0 => (twin.1, first.0),
            Some(twin) => (first.1, twin.0),
            None => (first.1, u64::MAX),
        })
    }

    pub(super) fn load(&self) -> Load {
        self.lanes.iter().fold(Load::default(), |load, lane| load.plus(lane.load))
    }

    pub(super) fn droppable_load(&self) -> Load {
        self.lanes
            .iter()
            .filter(|lane| is_droppable(lane))
            .fold(Load::default(), |load, lane| load.plus(lane.load))
    }

    pub(super) fn resident_bytes(&self) -> usize {
        self.lanes.iter().map(Lane::resident_bytes).sum()
    }

    /// Adopted entries stay: they are few, and need not come back in the order of their numbers.
    pub(super) fn unpin(&mut self) {
        let lanes = self.lanes.iter_mut().filter(|lane| lane.id != ADOPTED_LANE);
        lanes.for_each(|lane| lane.unpin(self.next_sequence));
    }

    pub(super) fn restore(&mut self, mut entries: Vec<Entry>) {
        while let Some(id) = entries.first().map(|entry| entry.marks.lane) {
            self.lane(id).restore(entries.extract_if(.., |entry| entry.marks.lane == id).collect());
        }
    }
}
