//! What belongs to the process rather than to a daemon within it: log, threads, file limit and signals.

use std::io;
use std::num::NonZeroUsize;
use std::thread;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::config::{Log, LogFormat};
use crate::{Config, Daemon};

/// Runs a daemon as the whole process, until SIGTERM or Ctrl-C.
pub fn run(config: Config) -> Result<()> {
    start_log(&config.log);
    raise_file_limit();
    let runtime = runtime(config.resources.threads).context("cannot start the worker threads")?;
    runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let daemon = Daemon::start(config).await?;
        info!("CrossMQ {} is ready", env!("CARGO_PKG_VERSION"));
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping");
        daemon.stop().await?;
        info!("stopped");
        Ok(())
    })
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
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}
