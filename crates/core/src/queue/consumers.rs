//! A queue's consumers: whose turn it is, and how much each may take.
//!
//! The queue deals entries into each consumer's outbox. The consumer's connection collects them in bulk.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use slab::Slab;

use super::lane::Lane;
use super::load::Portion;
use crate::client::Mailbox;
use crate::storage::Entry;
use crate::{OnDemand, Qos};

/// A consumer whose connection does not collect its outbox is passed over from here on.
pub(super) const OUTBOX_BYTES: usize = 1 << 20;

/// Which deliveries wait for an acknowledgement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AckMode {
    #[default]
    Never,
    Always,
    /// Those above QoS 0, after their QoS has been capped at this.
    ByQos(Qos),
}

impl AckMode {
    #[inline]
    pub(crate) fn qos_of(self, entry: &Entry) -> Qos {
        match self {
            Self::ByQos(cap) => entry.marks.qos().min(cap),
            _ => entry.marks.qos(),
        }
    }

    #[inline]
    pub(crate) fn awaits(self, entry: &Entry) -> bool {
        match self {
            Self::Never => false,
            Self::Always => true,
            Self::ByQos(_) => self.qos_of(entry) > Qos::AtMostOnce,
        }
    }
}

/// The prefetch that all consumers of one channel share.
#[derive(Default)]
pub(crate) struct Window {
    /// Zero for none.
    pub(crate) limit: AtomicU32,
    pub(crate) used: AtomicU32,
    /// These two are only shown.
    pub(crate) consumers: AtomicU32,
    pub(crate) details: parking_lot::Mutex<crate::ChannelDetails>,
}

impl Window {
    #[inline]
    fn room(&self) -> u32 {
        match self.limit.load(Ordering::Relaxed) {
            0 => u32::MAX,
            limit => limit.saturating_sub(self.used.load(Ordering::Relaxed)),
        }
    }

    /// Fails if another queue has taken the room meanwhile.
    #[inline]
    fn claim(&self, count: u32) -> bool {
        let limit = self.limit.load(Ordering::Relaxed);
        let claimed = |used: u32| used.checked_add(count).filter(|used| limit == 0 || *used <= limit);
        count == 0 || self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claimed).is_ok()
    }

    /// Tells whether it had been full, in which case consumers may have been passed over.
    pub(crate) fn release(&self, count: u32) -> bool {
        let limit = self.limit.load(Ordering::Relaxed);
        count > 0 && self.used.fetch_sub(count, Ordering::Relaxed) >= limit && limit > 0
    }
}

pub(crate) struct Consumer {
    pub(crate) mailbox: Arc<Mailbox>,
    /// The client's name for it.
    pub(crate) id: u32,
    pub(crate) window: Arc<Window>,
    pub(crate) ack: AckMode,
    /// Zero for none.
    pub(crate) prefetch: u32,
    pub(crate) priority: i64,
    pub(crate) exclusive: bool,
}

pub(super) struct Seat {
    pub(super) consumer: Consumer,
    pub(super) outbox: Vec<Entry>,
    outbox_bytes: usize,
    /// Entries dealt that await an acknowledgement, those in the outbox included.
    pub(super) unacknowledged: u32,
    pub(super) tag: OnDemand<Box<str>>,
    arrival: u64,
    in_turn: bool,
}

impl Seat {
    /// Takes as many of the lane's first entries as it has room for, `most` at most and while they are `due`.
    /// Tells whether room was left.
    #[inline]
    pub(super) fn take(
        &mut self,
        lane: &mut Lane,
        most: usize,
        outbox_bytes: usize,
        due: impl Fn(&Entry) -> bool,
    ) -> bool {
        let Consumer { ack, prefetch, window, mailbox, id, .. } = &self.consumer;
        let own_room = if *prefetch == 0 { u32::MAX } else { prefetch.saturating_sub(self.unacknowledged) };
        let (room, room_bytes) =
            (own_room.min(window.room()), outbox_bytes.saturating_sub(self.outbox_bytes));
        let (mut portion, mut credits, mut has_room) = (Portion::default(), 0, true);
        for entry in lane.resident().take(most).take_while(|entry| due(entry)) {
            let credit = u32::from(ack.awaits(entry));
            has_room = portion.bytes < room_bytes && credit <= room - credits;
            if !has_room {
                break;
            }
            (portion, credits) = (portion.with(entry), credits + credit);
        }
        if !window.claim(credits) {
            return true;
        }
        if portion.load.count > 0 {
            if self.outbox.is_empty() {
                mailbox.announce(*id, portion.bytes);
            }
            lane.pop_into(portion, &mut self.outbox);
            self.outbox_bytes += portion.bytes;
            self.unacknowledged += credits;
        }
        has_room
    }

    pub(super) fn collect(&mut self) -> Vec<Entry> {
        self.outbox_bytes = 0;
        std::mem::take(&mut self.outbox)
    }
}

#[derive(Clone, Copy)]
struct Turn {
    key: u32,
    priority: i64,
    /// Tells its consumer from a later one in the same seat.
    arrival: u64,
}

impl Turn {
    #[inline]
    fn seat(self, seats: &Slab<Seat>) -> Option<&Seat> {
        seats.get(self.key as usize).filter(|seat| seat.arrival == self.arrival)
    }
}

#[derive(Default)]
pub(super) struct Consumers {
    pub(super) seats: Slab<Seat>,
    /// Those that may have room, by falling priority. The first has the turn. One that has left stays listed
    /// until it is in the way, since a search for each would take long.
    turns: VecDeque<Turn>,
    /// With a single active consumer: that one.
    active: Option<u32>,
}

impl Consumers {
    /// `arrival` is above that of every earlier consumer.
    pub(super) fn add(&mut self, consumer: Consumer, arrival: u64, single_active: bool) -> u32 {
        if self.seats.capacity() == 0 {
            self.seats.reserve_exact(1);
            self.turns.reserve_exact(1);
        }
        let (outbox, tag) = Default::default();
        consumer.window.consumers.fetch_add(1, Ordering::Relaxed);
        let seat =
            Seat { consumer, outbox, outbox_bytes: 0, unacknowledged: 0, tag, arrival, in_turn: false };
        let key = self.seats.insert(seat) as u32;
        if single_active {
            self.active.get_or_insert(key);
        }
        self.resume(key);
        key
    }

    pub(super) fn remove(&mut self, key: u32) -> Option<Seat> {
        let seat = self.seats.try_remove(key as usize)?;
        seat.consumer.window.consumers.fetch_sub(1, Ordering::Relaxed);
        if self.turns.len() > 2 * self.seats.len() {
            self.turns.retain(|turn| turn.seat(&self.seats).is_some());
        }
        if self.active == Some(key) {
            let rank = |seat: &Seat| (std::cmp::Reverse(seat.consumer.priority), seat.arrival);
            self.active = self.seats.iter().min_by_key(|(_, seat)| rank(seat)).map(|(key, _)| key as u32);
            self.active.into_iter().for_each(|key| self.resume(key));
        }
        Some(seat)
    }

    #[inline]
    pub(super) fn may_consume(&self, key: u32) -> bool {
        self.active.is_none_or(|active| active == key)
    }

    /// Gives a consumer turns again, behind the others of its priority.
    #[inline]
    pub(super) fn resume(&mut self, key: u32) {
        let may_consume = self.may_consume(key);
        let Some(seat) = self.seats.get_mut(key as usize).filter(|seat| may_consume && !seat.in_turn) else {
            return;
        };
        seat.in_turn = true;
        let turn = Turn { key, priority: seat.consumer.priority, arrival: seat.arrival };
        let goes_before = |other: &Turn| other.priority >= turn.priority;
        if self.turns.back().is_none_or(goes_before) {
            self.turns.push_back(turn);
        } else {
            self.turns.insert(self.turns.partition_point(goes_before), turn);
        }
    }

    /// The consumer whose turn it is, and at most how many want turns.
    #[inline]
    pub(super) fn current(&mut self) -> Option<(&mut Seat, usize)> {
        while self.turns.pop_front_if(|first| first.seat(&self.seats).is_none()).is_some() {}
        Some((self.seats.get_mut(self.turns.front()?.key as usize)?, self.turns.len()))
    }

    /// Ends the current turn. A consumer without room gets no more until it is resumed.
    #[inline]
    pub(super) fn pass(&mut self, has_room: bool) {
        let Some(Turn { key, .. }) = self.turns.pop_front() else { return };
        self.seats[key as usize].in_turn = false;
        if has_room {
            self.resume(key);
        }
    }
}
