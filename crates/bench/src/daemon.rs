//! A broker that the generator starts and stops itself.

use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::address::Address;

const PATIENCE: Duration = Duration::from_secs(90);
const RETRY: Duration = Duration::from_millis(10);

/// Killed when dropped.
pub(crate) struct Daemon {
    child: Child,
}

impl Daemon {
    /// Runs `command`, which must become the broker and not fork it, and waits until it listens at every address.
    pub(crate) fn start(command: &mut Command, addresses: &[Address]) -> Result<Self> {
        if let Some(taken) = addresses.iter().find(|address| listens(address)) {
            bail!("another program listens at {taken}; stop it or choose other ports");
        }
        let program = command.get_program().to_owned();
        let child =
            command.stdin(Stdio::null()).spawn().with_context(|| format!("cannot run {program:?}"))?;
        let (mut daemon, started) = (Self { child }, Instant::now());
        for address in addresses {
            while !listens(address) {
                daemon.ensure_running().with_context(|| format!("{program:?} did not start"))?;
                ensure!(started.elapsed() < PATIENCE, "{program:?} does not listen at {address}");
                thread::sleep(RETRY);
            }
        }
        Ok(daemon)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn stop(&mut self, signal: Signal) -> Result<ExitStatus> {
        self.ensure_running()?;
        kill_process(Pid::from_child(&self.child), signal)?;
        let signalled = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            ensure!(signalled.elapsed() < PATIENCE, "the broker does not stop");
            thread::sleep(RETRY);
        }
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        self.child.try_wait()?.map_or(Ok(()), |status| bail!("the broker ended with {status}"))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn listens(address: &Address) -> bool {
    TcpStream::connect((address.host.as_str(), address.port)).is_ok()
}
