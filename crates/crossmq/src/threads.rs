//! The worker threads, and their part in giving freed memory back to the system.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::time::Duration;
use std::{io, thread};

use crossmq_core::Timestamp;
use tokio::runtime::{Builder, Runtime};

const TIDY_PERIOD: Duration = Duration::from_secs(1);

/// Zero `threads` means one for each core that the CPU affinity and the cgroup allow.
pub(crate) fn runtime(threads: u16) -> io::Result<Runtime> {
    let threads = NonZeroUsize::new(threads.into()).map_or_else(thread::available_parallelism, Ok)?;
    match threads.get() {
        // A lone thread has nobody to steal from or to wake, and is spared the bookkeeping for both.
        1 => Builder::new_current_thread().enable_all().build(),
        threads => {
            let runtime = Builder::new_multi_thread()
                .worker_threads(threads)
                .on_thread_park(tidy_heap)
                .enable_all()
                .build()?;
            runtime.spawn(rouse_workers(threads));
            Ok(runtime)
        }
    }
}

/// What one thread has freed of another's memory stays with that other until it calls the allocator.
fn tidy_heap() {
    thread_local! {
        static DUE: Cell<Timestamp> = const { Cell::new(Timestamp(0)) };
    }
    let now = Timestamp::now();
    if now >= DUE.get() {
        DUE.set(now + TIDY_PERIOD);
        mimalloc::collect(false);
    }
}

/// A burst of empty tasks wakes idle workers, which tidy their heaps as they go back to sleep.
async fn rouse_workers(threads: usize) {
    loop {
        tokio::time::sleep(TIDY_PERIOD).await;
        (0..2 * threads).for_each(|_| drop(tokio::spawn(async {})));
    }
}
