//! What all vhosts share: settings, storage, timers, ids and the state of the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use crate::Settings;
use crate::access::Directory;
use crate::counters::Counters;
use crate::storage::Storage;
use crate::timers::Timers;
use crate::traffic::TrafficByProtocol;

/// How close the machine is to its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub memory: MemoryLevel,
    /// Publishers whose messages go to disk are paused.
    pub disk_alarm: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryLevel {
    #[default]
    Ample,
    /// Queues page out all that they can. Report it from about half of the limit.
    Tight,
    /// Also, publishers whose messages pile up are paused.
    Alarm,
}

pub(crate) struct Node {
    pub(crate) settings: Settings,
    pub(crate) storage: Arc<dyn Storage>,
    /// Held from numbering entries that will be stored until they are appended, so that the storage sees
    /// them in order and before anything that refers to them.
    pub(crate) journal: CachePadded<Mutex<()>>,
    pub(crate) timers: CachePadded<Timers>,
    pub(crate) counters: CachePadded<Counters>,
    pub(crate) traffic: TrafficByProtocol,
    pub(crate) directory: CachePadded<Directory>,
    next_id: CachePadded<AtomicU64>,
    /// The ten-second period in which a drop was last logged.
    drop_logged_at: CachePadded<AtomicU64>,
    memory: AtomicU8,
    disk_alarm: AtomicBool,
}

impl Node {
    pub(crate) fn new(
        settings: Settings,
        storage: Arc<dyn Storage>,
        next_id: u64,
        directory: Directory,
    ) -> Self {
        Self {
            settings,
            storage,
            journal: CachePadded::default(),
            timers: CachePadded::default(),
            counters: CachePadded::default(),
            traffic: TrafficByProtocol::default(),
            directory: directory.into(),
            next_id: AtomicU64::new(next_id).into(),
            drop_logged_at: CachePadded::default(),
            memory: AtomicU8::default(),
            disk_alarm: AtomicBool::default(),
        }
    }

    pub(crate) fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// True at most once in ten seconds.
    pub(crate) fn may_log_drop(&self, now: crate::Timestamp) -> bool {
        let period = now.0 / 10_000 + 1;
        self.drop_logged_at.fetch_max(period, Ordering::Relaxed) < period
    }

    #[inline]
    pub(crate) fn pressure(&self) -> Pressure {
        let memory = match self.memory.load(Ordering::Relaxed) {
            0 => MemoryLevel::Ample,
            1 => MemoryLevel::Tight,
            _ => MemoryLevel::Alarm,
        };
        Pressure { memory, disk_alarm: self.disk_alarm.load(Ordering::Relaxed) }
    }

    pub(crate) fn set_pressure(&self, pressure: Pressure) {
        self.memory.store(pressure.memory as u8, Ordering::Relaxed);
        self.disk_alarm.store(pressure.disk_alarm, Ordering::Relaxed);
    }
}
