//! CPU time and memory of the broker and of the generator, from Linux's `/proc`.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;

pub(crate) fn raise_open_file_limit() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
        .context("cannot raise the open-file limit")
}

/// The CPU time that a process took over some interval, and its memory at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Cost {
    pub(crate) user_seconds: f64,
    pub(crate) system_seconds: f64,
    pub(crate) resident_kib: u64,
    pub(crate) peak_resident_kib: u64,
    pub(crate) anonymous_kib: u64,
}

impl Cost {
    /// The cost since the process started.
    pub(crate) fn of(pid: u32) -> Result<Self> {
        let read = |file| {
            let path = format!("/proc/{pid}/{file}");
            fs::read_to_string(&path)
                .with_context(|| format!("cannot read {path}; is process {pid} running?"))
        };
        Self::parse(&read("stat")?, &read("status")?, rustix::param::clock_ticks_per_second() as f64)
            .with_context(|| format!("process {pid} reports no CPU time or memory"))
    }

    fn parse(stat: &str, status: &str, ticks_per_second: f64) -> Option<Self> {
        // The command's name may hold spaces and brackets; utime and stime are the 12th and 13th fields after it.
        let mut times = stat.rsplit_once(')')?.1.split_whitespace().skip(11);
        let mut seconds = || Some(times.next()?.parse::<f64>().ok()? / ticks_per_second);
        let kib = |name| {
            status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        };
        Some(Self {
            user_seconds: seconds()?,
            system_seconds: seconds()?,
            resident_kib: kib("VmRSS:")?,
            peak_resident_kib: kib("VmHWM:")?,
            anonymous_kib: kib("RssAnon:")?,
        })
    }

    fn since(self, start: Self) -> Self {
        Self {
            user_seconds: self.user_seconds - start.user_seconds,
            system_seconds: self.system_seconds - start.system_seconds,
            ..self
        }
    }

    pub(crate) fn cpu_seconds(&self) -> f64 {
        self.user_seconds + self.system_seconds
    }
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Usage {
    pub(crate) seconds: f64,
    pub(crate) broker: Option<Cost>,
    pub(crate) generator: Cost,
}

pub(crate) struct Meter {
    started: Instant,
    broker: Option<(u32, Cost)>,
    generator: Cost,
}

impl Meter {
    pub(crate) fn start(broker: Option<u32>) -> Result<Self> {
        let broker = broker.map(|pid| Cost::of(pid).map(|cost| (pid, cost))).transpose()?;
        Ok(Self { broker, generator: Cost::of(std::process::id())?, started: Instant::now() })
    }

    pub(crate) fn stop(self) -> Result<Usage> {
        Ok(Usage {
            seconds: self.started.elapsed().as_secs_f64(),
            broker: self
                .broker
                .map(|(pid, start)| Cost::of(pid).map(|cost| cost.since(start)))
                .transpose()?,
            generator: Cost::of(std::process::id())?.since(self.generator),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_name_does_not_shift_the_fields() {
        let stat = "7 (a) b c) S 1 7 7 0 -1 4194304 90 0 0 0 250 50 0 0 20 0";
        let cost = Cost::parse(stat, "VmHWM:\t 950 kB\nVmRSS:\t  900 kB\nRssAnon:\t 400 kB\n", 100.0);
        assert_eq!(
            cost,
            Some(Cost {
                user_seconds: 2.5,
                system_seconds: 0.5,
                resident_kib: 900,
                peak_resident_kib: 950,
                anonymous_kib: 400
            })
        );
    }
}
