//! Measures memory and free disk against their limits, and tells the broker.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use crossmq_core::{Broker, MemoryLevel, Pressure, Timestamp};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tracing::info;

use crate::config::{MemoryLimit, Resources};

const PERIOD: Duration = Duration::from_millis(100);

/// Watches until it is dropped. It has its own thread, since asking about a disk can block.
pub(crate) struct Monitor {
    _stop: mpsc::Sender<()>,
    pub(crate) gauge: Gauge,
}

#[derive(Clone)]
pub(crate) struct Gauge {
    limits: Limits,
    data_dir: PathBuf,
}

impl Gauge {
    pub(crate) fn read(&self) -> Result<crossmq_admin::Resources> {
        let usage = self.measure()?;
        Ok(crossmq_admin::Resources {
            memory_used: usage.memory,
            memory_limit: self.limits.memory,
            disk_free: usage.free_disk,
            disk_free_limit: self.limits.free_disk,
        })
    }

    fn measure(&self) -> Result<Usage> {
        let memory = anonymous_memory().context("cannot read /proc/self/statm")?;
        let disk = rustix::fs::statvfs(&self.data_dir)
            .with_context(|| format!("cannot measure the disk of {:?}", self.data_dir))?;
        Ok(Usage { memory, free_disk: disk.f_bavail * disk.f_frsize })
    }
}

impl Monitor {
    pub(crate) fn start(resources: &Resources, data_dir: PathBuf, broker: Broker) -> Result<Self> {
        let limits =
            Limits { memory: memory_limit(resources.memory_limit)?, free_disk: resources.min_free_disk };
        info!(memory_limit = %ByteSize(limits.memory), min_free_disk = %ByteSize(limits.free_disk), "watching resources");
        let gauge = Gauge { limits, data_dir };
        let own_gauge = gauge.clone();
        let report = move || -> Result<()> {
            let pressure = limits.pressure(own_gauge.measure()?, broker.pressure());
            broker.set_pressure(pressure, Timestamp::now());
            // mimalloc gives freed memory back only when it is called, which an idle daemon never does.
            // While memory is tight, it is not to keep any for reuse either.
            mimalloc::collect(pressure.memory > MemoryLevel::Ample);
            Ok(())
        };
        report()?;
        let (stop, stopped) = mpsc::channel();
        thread::Builder::new().name("monitor".into()).spawn(move || {
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                // Without a free descriptor there is no measurement, and the last one stands.
                let _ = report();
            }
        })?;
        Ok(Self { _stop: stop, gauge })
    }
}

/// In bytes.
#[derive(Clone, Copy)]
struct Usage {
    memory: u64,
    free_disk: u64,
}

/// In bytes.
#[derive(Clone, Copy)]
struct Limits {
    memory: u64,
    free_disk: u64,
}

impl Limits {
    /// An alarm lasts until there is some room again, so that it does not flap.
    fn pressure(&self, usage: Usage, before: Pressure) -> Pressure {
        let memory_margin = if before.memory == MemoryLevel::Alarm { self.memory / 10 } else { 0 };
        let disk_margin = if before.disk_alarm { (self.free_disk / 10).min(64 << 20) } else { 0 };
        let memory = match usage.memory {
            used if used >= self.memory - memory_margin => MemoryLevel::Alarm,
            used if used >= self.memory / 2 => MemoryLevel::Tight,
            _ => MemoryLevel::Ample,
        };
        Pressure { memory, disk_alarm: usage.free_disk < self.free_disk.saturating_add(disk_margin) }
    }
}

/// Resident memory that no file backs: what the kernel cannot take back by itself.
fn anonymous_memory() -> io::Result<u64> {
    let statm = fs::read_to_string("/proc/self/statm")?;
    match statm.split(' ').map_while(|pages| pages.parse().ok()).collect::<Vec<u64>>()[..] {
        [_, resident, file_backed, ..] => {
            Ok(resident.saturating_sub(file_backed) * rustix::param::page_size() as u64)
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn memory_limit(limit: MemoryLimit) -> Result<u64> {
    match limit {
        MemoryLimit::Bytes(bytes) => Ok(bytes),
        MemoryLimit::Percent(percent) => {
            let total =
                total_memory().context("cannot tell how much memory there is; set resources.memory_limit")?;
            Ok(total / 100 * u64::from(percent))
        }
    }
}

/// The machine's, or the cgroup's if that is less.
fn total_memory() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let cgroups = [system.cgroup_limits(), system.process(pid).and_then(|process| process.cgroup_limits())];
    let totals = cgroups.into_iter().flatten().map(|cgroup| cgroup.total_memory);
    totals.chain([system.total_memory()]).filter(|&total| total > 0).min()
}

#[cfg(test)]
mod tests {
    use MemoryLevel::{Alarm, Ample, Tight};

    use super::*;

    #[test]
    fn alarm_starts_at_the_limit_and_lasts_until_there_is_room() {
        let (limits, mut pressure) = (Limits { memory: 1000, free_disk: 100 }, Pressure::default());
        for (memory, free_disk, level, disk_alarm) in [
            (499, 100, Ample, false),
            (500, 99, Tight, true),
            (999, 109, Tight, true),
            (1000, 110, Alarm, false),
            (900, 100, Alarm, false),
            (899, 0, Tight, true),
            (10, 5000, Ample, false),
        ] {
            pressure = limits.pressure(Usage { memory, free_disk }, pressure);
            assert_eq!(pressure, Pressure { memory: level, disk_alarm }, "at {memory} and {free_disk}");
        }
    }
}
