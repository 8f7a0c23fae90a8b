//! The thread that drives the engine, and the one that carries out its reads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossmq_core::storage::{Entry, Position, ReadDone, StorageError};
use parking_lot::{Condvar, Mutex};

use super::state::State;
use crate::engine::{Engine, Inbox, Outbox, Rest};
use crate::error::Result;
use crate::folder::Lock;
use crate::read::Plan;

/// The longest that a change waits for its sync when nobody asks, and the pause before trying again.
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Shared {
    pub(super) state: Mutex<State>,
    pub(super) work: Condvar,
    /// Copies of what the state says, for the polls that need not wait.
    synced: AtomicU64,
    pub(super) has_room: AtomicBool,
    reader: mpsc::Sender<(Result<Plan, StorageError>, ReadDone)>,
}

impl Shared {
    /// Also gives the writing thread, which holds `lock` until it ends.
    pub(super) fn start(engine: Engine, lock: Option<Lock>) -> std::io::Result<(Arc<Self>, JoinHandle<()>)> {
        let (reader, reads) = mpsc::channel();
        let shared = Arc::new(Self {
            state: Mutex::default(),
            work: Condvar::new(),
            synced: AtomicU64::new(0),
            has_room: AtomicBool::new(true),
            reader,
        });
        shared.report(&engine, &Inbox::default());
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
        Ok((shared, writer))
    }

    pub(super) fn is_synced(&self, position: Position) -> bool {
        position.0 <= self.synced.load(Ordering::Acquire)
    }

    pub(super) fn answer(&self, plan: Result<Plan, StorageError>, done: ReadDone) {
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
        state.inbox.awaited = !state.awaiting_sync.is_empty() && position < state.appended;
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
