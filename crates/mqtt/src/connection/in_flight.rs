//! The packet ids of the deliveries that the client has yet to acknowledge.

use crossmq_core::DeliveryTag;

use crate::codec::Ack;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Flight {
    pub(super) tag: DeliveryTag,
    pub(super) id: u16,
    pub(super) awaited: Ack,
}

/// An id's low bits are its slot. New ids count upwards and pass over taken slots, so nothing is hashed or
/// searched, and the table is at most half full until it has a slot for every id.
#[derive(Default)]
pub(super) struct InFlight {
    slots: Box<[Option<Flight>]>,
    len: u16,
    last_id: u16,
}

const EVERY_ID: usize = 1 << 16;

impl InFlight {
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    /// The channel's prefetch sees to it that an id is free.
    #[inline]
    pub(super) fn next_id(&mut self) -> u16 {
        if self.len() * 2 >= self.slots.len() && self.slots.len() < EVERY_ID {
            self.grow();
        }
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            if self.last_id != 0 && self.slots[self.index(self.last_id)].is_none() {
                return self.last_id;
            }
        }
    }

    /// Makes room for an id from an earlier connection. False if it is in use.
    pub(super) fn reclaim(&mut self, id: u16) -> bool {
        if self.get_mut(id).is_some() {
            return false;
        }
        while self.slots.get(self.index(id)).is_none_or(Option::is_some) {
            self.grow();
        }
        self.last_id = id;
        true
    }

    /// Its id is the one that `next_id` or `reclaim` has just made room for.
    #[inline]
    pub(super) fn insert(&mut self, flight: Flight) {
        self.slots[self.index(flight.id)] = Some(flight);
        self.len += 1;
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: u16) -> Option<&mut Flight> {
        self.slots.get_mut(self.index(id))?.as_mut().filter(|flight| flight.id == id)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: u16) {
        let removed =
            self.slots.get_mut(self.index(id)).and_then(|slot| slot.take_if(|flight| flight.id == id));
        self.len -= u16::from(removed.is_some());
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.slots.iter().flatten()
    }

    #[inline]
    pub(super) fn release_if_empty(&mut self) {
        if self.len == 0 {
            self.slots = Box::default();
        }
    }

    #[inline]
    fn index(&self, id: u16) -> usize {
        usize::from(id) & self.slots.len().wrapping_sub(1)
    }

    /// Ids whose low bits differ still do with one more bit.
    #[cold]
    fn grow(&mut self) {
        let larger = vec![None; (self.slots.len() * 2).max(4)].into();
        for flight in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            self.slots[self.index(flight.id)] = Some(flight);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(in_flight: &mut InFlight, id: u16) -> u16 {
        in_flight.insert(Flight { tag: DeliveryTag(id.into()), id, awaited: Ack::Accepted });
        id
    }

    fn send_next(in_flight: &mut InFlight) -> u16 {
        let id = in_flight.next_id();
        send(in_flight, id)
    }

    #[test]
    fn ids_wrap_around_zero_and_one_that_is_stuck() {
        let mut in_flight = InFlight::default();
        let stuck = send_next(&mut in_flight);
        for _ in 0..200_000 {
            let id = send_next(&mut in_flight);
            assert!(id != 0 && id != stuck);
            in_flight.remove(id);
        }
        assert_eq!((in_flight.len(), in_flight.slots.len()), (1, 4));
    }

    #[test]
    fn every_id_can_be_in_flight_at_once() {
        let mut in_flight = InFlight::default();
        assert!((1..=u16::MAX).all(|id| send_next(&mut in_flight) == id));
        in_flight.remove(777);
        assert_eq!(send_next(&mut in_flight), 777);
    }

    #[test]
    fn old_ids_are_reclaimed_whatever_their_low_bits() {
        let mut in_flight = InFlight::default();
        for id in [1, 1025, 32_769] {
            assert!(in_flight.reclaim(id));
            send(&mut in_flight, id);
        }
        assert!(!in_flight.reclaim(1025));
        assert_eq!(in_flight.get_mut(1025).map(|flight| flight.tag), Some(DeliveryTag(1025)));
        assert_eq!(in_flight.get_mut(2049), None);
    }
}
