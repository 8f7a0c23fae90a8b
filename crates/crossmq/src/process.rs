//! What belongs to the process rather than to a daemon within it: log, file limit and signals.

use std::io;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::config::{Log, LogFormat};
use crate::{Config, Daemon, threads};

/// Runs a daemon as the whole process, until SIGTERM or Ctrl-C. SIGHUP has it `load` its settings again.
pub(crate) fn run(load: impl Fn() -> Result<Config>) -> Result<()> {
    let config = load()?;
    start_log(&config.log);
    raise_file_limit();
    let runtime = threads::runtime(config.resources.threads).context("cannot start the worker threads")?;
    runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let daemon = Daemon::start(config).await?;
        info!("CrossMQ {} is ready", env!("CARGO_PKG_VERSION"));
        if let Err(error) = sd_notify::notify(&[NotifyState::Ready]) {
            warn!(%error, "cannot tell systemd that the daemon is ready");
        }
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hangup.recv() => reload(&daemon, load()).await,
            }
        }
        info!("stopping");
        daemon.stop().await?;
        info!("stopped");
        Ok(())
    })
}

async fn reload(daemon: &Daemon, config: Result<Config>) {
    match async { daemon.reload(config?).await }.await {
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
