//! The store as the daemon sees it: a queue in front of a thread that writes and one that reads.

use std::mem::take;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossmq_core::storage::{Change, Entry, ListId, Position, ReadDone, Recovered, Storage, StorageError};
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use crate::disk::Disk;
use crate::engine::{Engine, Inbox, Options, Outbox, Read, Rest};
use crate::error::{Error, Result};
use crate::folder::{Folder, Lock, failed};
use crate::read::Plan;
use crate::stats::{Stats, SyncTimes};

/// The longest that a change waits for its sync when nobody asks, and the pause before trying again.
const TICK: Duration = Duration::from_millis(200);
/// With more than this waiting to be written, publishers are held back.
const MAX_QUEUED_BYTES: usize = 16 << 20;

pub struct Store {
    shared: Arc<Shared>,
    writer: Mutex<Option<JoinHandle<()>>>,
    sync_times: Arc<SyncTimes>,
}

struct Shared {
    state: Mutex<State>,
    work: Condvar,
    /// Copies of what the state says, for the polls that need not wait.
    synced: AtomicU64,
    has_room: AtomicBool,
    reader: mpsc::Sender<(Result<Plan, StorageError>, ReadDone)>,
}

#[derive(Default)]
struct State {
    inbox: Inbox,
    appended: Position,
    /// The size of the appends in the inbox, and of those that the writer has taken but not yet written.
    queued_bytes: usize,
    taken_bytes: usize,
    awaiting_sync: Waiters,
    awaiting_room: Waiters,
    closing: bool,
    /// Set when the writer has stopped, for whatever reason.
    stopped: Option<StorageError>,
    failed: bool,
    shortage: Option<StorageError>,
    disk_bytes: u64,
}

/// Each waker once, however often it polls, with the lowest position that it waits for.
#[derive(Default)]
struct Waiters(HashMap<(usize, usize), (Position, Waker)>);

impl Waiters {
    fn add(&mut self, position: Position, waker: &Waker) {
        let key = (waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr());
        let (lowest, _) = self.0.entry(key).or_insert_with(|| (position, waker.clone()));
        *lowest = position.min(*lowest);
    }

    fn take_through(&mut self, position: Position) -> Vec<Waker> {
        self.0.extract_if(|_, (awaited, _)| *awaited <= position).map(|(_, (_, waker))| waker).collect()
    }

    fn take_all(&mut self) -> Vec<Waker> {
        self.take_through(Position(u64::MAX))
    }
}

impl Store {
    /// Opens the data folder `dir`, creating it if need be, and returns what it holds.
    pub fn open(dir: impl AsRef<Path>, options: Options) -> Result<(Self, Recovered), Error> {
        let (folder, lock) = Folder::own(dir.as_ref())?;
        let folder = Arc::new(folder);
        let (engine, recovered) = Engine::open(&(folder.clone() as Arc<dyn Disk>), options)?;
        folder.admit_visitors()?;
        let store = Self::start(engine, Some(lock), folder.sync_times.clone());
        Ok((store.map_err(failed("start the threads for", dir.as_ref()))?, recovered))
    }

    pub(crate) fn start(
        engine: Engine,
        lock: Option<Lock>,
        sync_times: Arc<SyncTimes>,
    ) -> std::io::Result<Self> {
        let (reader, reads) = mpsc::channel();
        let shared = Arc::new(Shared {
            state: Mutex::new(State { disk_bytes: engine.disk_bytes(), ..State::default() }),
            work: Condvar::new(),
            synced: AtomicU64::new(0),
            has_room: AtomicBool::new(true),
            reader,
        });
        thread::Builder::new().name("store-read".into()).spawn(move || {
            for (plan, done) in reads {
                done(plan.and_then(|plan| read_patiently(&plan)));
            }
        })?;
        let writer = thread::Builder::new().name("store-write".into()).spawn({
            let shared = shared.clone();
            move || {
                let _lock = lock;
                shared.write_until_stopped(engine)
            }
        })?;
        Ok(Self { shared, writer: Mutex::new(Some(writer)), sync_times })
    }

    /// Syncs all that was appended and unlocks the folder. Later appends are never confirmed.
    pub fn close(&self) -> Result<(), StorageError> {
        let mut writer = self.writer.lock();
        self.shared.state.lock().closing = true;
        self.shared.work.notify_one();
        // A waker that the writer drops may own the last reference to the store.
        if let Some(writer) = writer.take().filter(|writer| writer.thread().id() != thread::current().id()) {
            let _ = writer.join();
        }
        self.stats().failure.map_or(Ok(()), Err)
    }

    pub fn stats(&self) -> Stats {
        let syncs = self.sync_times.stats();
        let state = self.shared.state.lock();
        let failure = state.stopped.clone().filter(|_| state.failed);
        Stats { disk_bytes: state.disk_bytes, shortage: state.shortage.clone(), failure, ..syncs }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // The writer has logged any failure.
        let _ = self.close();
    }
}

impl Storage for Store {
    fn append(&self, changes: Vec<Change>) -> Position {
        let bytes: usize = changes.iter().map(queued_bytes).sum();
        let mut state = self.shared.state.lock();
        state.appended.0 += 1;
        let position = state.appended;
        if state.stopped.is_none() {
            state.inbox.appends.push_back(changes);
            state.queued_bytes += bytes;
            if !state.has_room() {
                self.shared.has_room.store(false, Ordering::Relaxed);
            }
        }
        drop(state);
        self.shared.work.notify_one();
        position
    }

    fn poll_synced(&self, position: Position, waker: &Waker) -> Poll<Result<(), StorageError>> {
        if self.shared.is_synced(position) {
            return Poll::Ready(Ok(()));
        }
        let mut state = self.shared.state.lock();
        if self.shared.is_synced(position) {
            return Poll::Ready(Ok(()));
        }
        if let Some(cause) = &state.stopped {
            return Poll::Ready(Err(cause.clone()));
        }
        state.awaiting_sync.add(position, waker);
        state.inbox.awaited = true;
        drop(state);
        self.shared.work.notify_one();
        Poll::Pending
    }

    fn poll_room(&self, waker: &Waker) -> Poll<()> {
        if self.shared.has_room.load(Ordering::Relaxed) {
            return Poll::Ready(());
        }
        let mut state = self.shared.state.lock();
        if state.has_room() {
            return Poll::Ready(());
        }
        state.awaiting_room.add(Position::default(), waker);
        Poll::Pending
    }

    fn read(&self, list: ListId, range: Range<u64>, budget_bytes: usize, done: ReadDone) {
        let mut state = self.shared.state.lock();
        if let Some(cause) = state.stopped.clone() {
            drop(state);
            return self.shared.answer(Err(cause), done);
        }
        state.inbox.reads.push(Read { list, range, budget_bytes, done });
        drop(state);
        self.shared.work.notify_one();
    }
}

impl State {
    /// A store that has stopped holds nobody back: publishers are to learn of the failure.
    fn has_room(&self) -> bool {
        self.stopped.is_some()
            || self.shortage.is_none() && self.queued_bytes + self.taken_bytes <= MAX_QUEUED_BYTES
    }

    fn has_work(&self) -> bool {
        self.closing || self.inbox.awaited || !self.inbox.appends.is_empty() || !self.inbox.reads.is_empty()
    }

    fn hand_over(&mut self, inbox: &mut Inbox) {
        inbox.appends.append(&mut self.inbox.appends);
        inbox.reads.append(&mut self.inbox.reads);
        inbox.awaited |= take(&mut self.inbox.awaited);
        self.taken_bytes += take(&mut self.queued_bytes);
    }
}

impl Shared {
    fn is_synced(&self, position: Position) -> bool {
        position.0 <= self.synced.load(Ordering::Acquire)
    }

    fn answer(&self, plan: Result<Plan, StorageError>, done: ReadDone) {
        // The reader ends before this sender only if a callback has panicked.
        let _ = self.reader.send((plan, done));
    }

    fn write_until_stopped(&self, engine: Engine) {
        let mut inbox = Inbox::default();
        let failure = match catch_unwind(AssertUnwindSafe(|| self.write(engine, &mut inbox))) {
            Ok(result) => result.err().map(StorageError::from),
            Err(_) => Some(StorageError("the storage thread has panicked".into())),
        };
        if let Some(failure) = &failure {
            tracing::error!("{failure}; nothing more is stored or confirmed");
        }
        let mut state = self.state.lock();
        state.failed = failure.is_some();
        let cause = state
            .stopped
            .insert(failure.unwrap_or_else(|| StorageError("the store is closed".into())))
            .clone();
        state.hand_over(&mut inbox);
        let wakers = [state.awaiting_sync.take_all(), state.awaiting_room.take_all()];
        drop(state);
        wakers.into_iter().flatten().for_each(Waker::wake);
        inbox.reads.into_iter().for_each(|read| self.answer(Err(cause.clone()), read.done));
    }

    fn write(&self, mut engine: Engine, inbox: &mut Inbox) -> Result<()> {
        let (mut rest, mut tick_at) = (Rest::UntilTick, Instant::now() + TICK);
        loop {
            let mut state = self.state.lock();
            match rest {
                Rest::NotAtAll => {}
                Rest::UntilTick => {
                    self.work.wait_while_until(&mut state, |state| !state.has_work(), tick_at);
                }
                Rest::Forever => {
                    self.work.wait_while(&mut state, |state| !state.has_work());
                    tick_at = Instant::now() + TICK;
                }
            }
            state.hand_over(inbox);
            let closing = state.closing;
            drop(state);
            if closing {
                return engine.close(inbox, &mut &*self);
            }
            let now = Instant::now();
            if now >= tick_at {
                (inbox.tick, tick_at) = (true, now + TICK);
            }
            rest = engine.step(inbox, &mut &*self)?;
            self.report(&engine, inbox);
        }
    }

    fn report(&self, engine: &Engine, inbox: &Inbox) {
        let mut state = self.state.lock();
        (state.disk_bytes, state.shortage) = (engine.disk_bytes(), engine.shortage().cloned());
        if inbox.appends.is_empty() {
            state.taken_bytes = 0;
        }
        self.has_room.store(state.has_room(), Ordering::Relaxed);
        let wakers = if state.has_room() { state.awaiting_room.take_all() } else { Vec::new() };
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Outbox for &Shared {
    fn planned(&mut self, plan: Plan, done: ReadDone) {
        self.answer(Ok(plan), done);
    }

    fn synced(&mut self, position: Position) {
        let mut state = self.state.lock();
        self.synced.store(position.0, Ordering::Release);
        let wakers = state.awaiting_sync.take_through(position);
        state.inbox.awaited = !state.awaiting_sync.0.is_empty() && position < state.appended;
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// Waits out a lack of file descriptors, because the spilled entries of a plan cannot be asked for again.
fn read_patiently(plan: &Plan) -> Result<Vec<Entry>, StorageError> {
    loop {
        match plan.read() {
            Err(error) if error.is_shortage() => thread::sleep(TICK),
            result => return Ok(result.inspect_err(|error| tracing::error!("{error}"))?),
        }
    }
}

/// An upper bound on the memory that a change holds: a shared message counts once for each list.
fn queued_bytes(change: &Change) -> usize {
    size_of::<Change>()
        + match change {
            Change::Store { entries, .. } | Change::Spill { entries, .. } => {
                entries.iter().map(|entry| size_of::<Entry>() + entry.message.size()).sum()
            }
            Change::Put { key, value } => key.len() + value.len(),
            Change::Delete { key } => key.len(),
            Change::Remove { .. } | Change::Mark { .. } | Change::Delivered { .. } | Change::Drop { .. } => 0,
        }
}
