//! The store as the daemon sees it: a queue in front of a thread that writes and one that reads.

mod state;
mod threads;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};

use crossmq_core::storage::{Change, ListId, Position, ReadDone, Recovered, Storage, StorageError};
use parking_lot::Mutex;

use self::state::queued_bytes;
use self::threads::Shared;
use crate::disk::Disk;
use crate::engine::{Engine, Options, Read};
use crate::error::{Error, Result, failed};
use crate::folder::{Folder, Lock};
use crate::stats::{Stats, SyncTimes};

pub struct Store {
    shared: Arc<Shared>,
    writer: Mutex<Option<JoinHandle<()>>>,
    sync_times: Arc<SyncTimes>,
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
        let (shared, writer) = Shared::start(engine, lock)?;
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
