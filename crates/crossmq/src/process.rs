//! What belongs to the process rather than to a daemon within it: log, threads, file limit and signals.

use std::cell::Cell;
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossmq_core::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::config::{Log, LogFormat};
use crate::{Config, Daemon};

const TIDY_PERIOD: Duration = Duration::from_secs(1);

/// Runs a daemon as the whole process, until SIGTERM or Ctrl-C. SIGHUP has it read `file` again.
pub fn run(config: Config, file: Option<&Path>) -> Result<()> {
    start_log(&config.log);
    raise_file_limit();
    let runtime = runtime(config.resources.threads).context("cannot start the worker threads")?;
    runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let daemon = Daemon::start(config).await?;
        info!("CrossMQ {} is ready", env!("CARGO_PKG_VERSION"));
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hangup.recv() => reload(&daemon, file).await,
            }
        }
        info!("stopping");
        daemon.stop().await?;
        info!("stopped");
        Ok(())
    })
}

async fn reload(daemon: &Daemon, file: Option<&Path>) {
    match async { daemon.reload(Config::load(file)?).await }.await {
        Ok(()) => info!("reloaded the configuration; addresses and other settings change only at a restart"),
        Err(error) => {
            warn!("cannot reload the configuration, so nothing has changed: {:?}", format!("{error:#}"))
        }
    }
}

fn start_log(log: &Log) {
    let builder = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(log.level)
        .with_target(false)
        // The report of a failed write would go to the same broken stream, and panic there.
        .log_internal_errors(false);
    match log.format {
        LogFormat::Text => builder.init(),
        LogFormat::Json => builder.json().flatten_event(true).init(),
    }
}

fn raise_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        warn!(%error, "cannot raise the open-file limit");
    }
}

/// Zero `threads` means one for each core that the CPU affinity and the cgroup allow.
fn runtime(threads: u16) -> io::Result<Runtime> {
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
