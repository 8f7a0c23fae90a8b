//! A queue: data behind one lock. Whatever holds messages for a consumer is one of these.

mod backlog;
mod consumers;
mod dead_letter;
pub(crate) mod entry;
mod flow;
mod handle;
mod intake;
mod lane;
mod load;
mod notes;
mod oversight;
mod paging;
pub(crate) mod rules;
mod service;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use self::backlog::Backlog;
pub use self::consumers::AckMode;
use self::consumers::Consumers;
pub(crate) use self::consumers::{Consumer, Window};
pub(crate) use self::dead_letter::{Dead, Reason, would_cycle};
pub(crate) use self::entry::Grant;
pub use self::handle::QueueHandle;
pub(crate) use self::intake::Intake;
use self::notes::Notes;
use self::paging::Paging;
use self::rules::Rules;
pub(crate) use self::service::Settlement;
use crate::definition::{Definition, Key, QueueKind};
use crate::storage::Change;
use crate::timers::{Timed, Timer};
use crate::vhost::{Work, list_id};
use crate::{Error, OnDemand, QueueOptions, Timestamp};

pub(crate) struct Queue {
    pub(crate) id: u64,
    pub(crate) name: Arc<str>,
    pub(crate) kind: QueueKind,
    pub(crate) options: QueueOptions,
    /// The client to which it is exclusive.
    pub(crate) owner: Option<u64>,
    /// Whether it survives a restart.
    stored: AtomicBool,
    state: Mutex<State>,
}

struct State {
    rules: Arc<Rules>,
    backlog: Backlog,
    consumers: Consumers,
    /// Entries that are out with consumers and will be settled.
    unacknowledged: u64,
    traffic: crate::Traffic,
    paging: OnDemand<Paging>,
    notes: OnDemand<Notes>,
    timer: Timer,
    /// The latest time that any caller has told.
    clock: Timestamp,
    used_at: Timestamp,
    had_consumer: bool,
    deleted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueCounts {
    pub ready: u64,
    pub ready_bytes: u64,
    pub unacknowledged: u64,
    pub consumers: usize,
}

/// A locked queue, and the work on whose behalf it is locked.
pub(crate) struct Locked<'q, 'w, 'v> {
    queue: &'q Arc<Queue>,
    state: MutexGuard<'q, State>,
    work: &'w mut Work<'v>,
}

impl Queue {
    pub(crate) fn new(
        id: u64,
        name: Arc<str>,
        kind: QueueKind,
        options: QueueOptions,
        owner: Option<u64>,
        work: &mut Work<'_>,
    ) -> Result<Arc<Self>, Error> {
        let state = Mutex::new(State {
            rules: Rules::new(&options)?,
            backlog: Backlog::default(),
            consumers: Consumers::default(),
            unacknowledged: 0,
            traffic: Default::default(),
            paging: OnDemand::default(),
            notes: OnDemand::default(),
            timer: Timer::default(),
            clock: work.now,
            used_at: work.now,
            had_consumer: false,
            deleted: false,
        });
        let stored = AtomicBool::new(options.durable && !options.exclusive);
        let queue = Arc::new(Self { id, name, kind, options, owner, stored, state });
        queue.lock(work).advance();
        Ok(queue)
    }

    #[inline]
    pub(crate) fn lock<'q, 'w, 'v>(self: &'q Arc<Self>, work: &'w mut Work<'v>) -> Locked<'q, 'w, 'v> {
        let mut state = self.state.lock();
        state.clock = state.clock.max(work.now);
        Locked { queue: self, state, work }
    }

    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        self.stored.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_subscription(&self) -> bool {
        matches!(self.kind, QueueKind::Subscription { .. })
    }

    /// Whether only its owner or keeper reads it.
    pub(crate) fn is_private(&self) -> bool {
        self.is_subscription() || self.owner.is_some()
    }

    /// Gives the definition to store.
    pub(crate) fn make_durable(&self, maker: Option<Arc<str>>) -> Definition {
        self.stored.store(true, Ordering::Relaxed);
        Definition::Queue {
            id: self.id,
            name: self.name.clone(),
            kind: self.kind.clone(),
            options: self.options.clone(),
            maker,
        }
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.state.lock().rules.clone()
    }

    pub(crate) fn clock(&self) -> Timestamp {
        self.state.lock().clock
    }

    pub(crate) fn counts(&self) -> QueueCounts {
        let state = self.state.lock();
        let (load, consumers) = (state.backlog.load(), state.consumers.seats.len());
        QueueCounts {
            ready: load.count,
            ready_bytes: load.body_bytes,
            unacknowledged: state.unacknowledged,
            consumers,
        }
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.state.lock().deleted
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        self.state.lock().is_backlogged()
    }

    /// Counts as use, which puts off `x-expires`.
    pub(crate) fn touch(&self, now: Timestamp) {
        self.state.lock().used_at = now;
    }

    /// Gives the number of waiting messages that went.
    pub(crate) fn purge(&self, work: &mut Work<'_>) -> u64 {
        // Entries must be in the storage before their removal is.
        work.hold_journal();
        let mut state = self.state.lock();
        let count = state.backlog.load().count;
        state.backlog.lanes.iter_mut().for_each(|lane| lane.purge(self.id, &mut work.changes));
        state.wake_readers();
        count
    }

    /// Shuts out new consumers if it is due for deletion, and tells whether it is.
    pub(crate) fn close_if_abandoned(&self, work: &Work<'_>) -> bool {
        let mut state = self.state.lock();
        let abandoned = state.abandoned_at(self) <= work.now;
        state.deleted |= abandoned;
        abandoned
    }

    /// Only the topology calls this. Consumers learn of it when they next collect.
    pub(crate) fn delete(&self, work: &mut Work<'_>) {
        let mut state = self.state.lock();
        state.deleted = true;
        state.timer.clear(self.id, work);
        state.wake_readers();
        for (_, seat) in &state.consumers.seats {
            seat.consumer.mailbox.announce(seat.consumer.id, 0);
        }
        for lane in
            std::mem::take(&mut state.backlog.lanes).iter().filter(|lane| self.is_stored() || lane.is_paged())
        {
            work.changes.push(Change::Drop { list: list_id(self.id, lane.id) });
        }
        for name in std::mem::take(&mut state.notes).into_inner().keys() {
            work.changes.delete(Key::Note { queue: self.id, name });
        }
        if self.is_stored() {
            work.changes.delete(Key::Definition(self.id));
        }
    }
}

impl State {
    /// When it is to be deleted for want of use, as things stand.
    fn abandoned_at(&self, queue: &Queue) -> Timestamp {
        match self.rules.expires {
            _ if !self.consumers.seats.is_empty() => Timestamp::NEVER,
            _ if queue.options.auto_delete && self.had_consumer => Timestamp(0),
            Some(expires) => self.used_at + expires,
            None => Timestamp::NEVER,
        }
    }

    /// Whether what is published now adds to a pile, and does not merely pass through.
    fn is_backlogged(&self) -> bool {
        let weight = self.backlog.load().weight();
        weight > if self.consumers.seats.is_empty() { 0 } else { 1 << 20 }
    }
}

impl Timed for Queue {
    fn wake(self: Arc<Self>, work: &mut Work<'_>) {
        let mut locked = self.lock(work);
        locked.state.timer.clear(self.id, locked.work);
        locked.advance();
    }
}
