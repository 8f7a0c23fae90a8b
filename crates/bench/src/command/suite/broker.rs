//! A broker under comparison: which loads it serves, and keeping it fit to be measured.

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;

use super::catalogue::{Entry, Job};
use super::sample::{self, Sample, Target};
use crate::address::Address;
use crate::daemon::Daemon;
use crate::load::{Load, seconds};
use crate::process::Cost;
use crate::scenario;

/// Slower brokers are cut off, unless the load or the command line allows more.
const TIME_LIMIT: &str = "--time-limit 15";
const LONGEST_CLEANUP: Duration = Duration::from_secs(3);

#[derive(Clone, Parser)]
#[command(name = "--broker", no_binary_name = true)]
pub(super) struct Description {
    pub(super) name: String,
    /// One for each scheme that the broker serves
    #[arg(required = true)]
    addresses: Vec<Address>,
    /// Of a broker that already runs
    #[arg(long)]
    pid: Option<u32>,
    /// A program that becomes an empty broker
    #[arg(long, conflicts_with = "pid")]
    start: Option<PathBuf>,
    /// Leave out the loads whose names start with this
    #[arg(long)]
    pub(super) skip: Vec<String>,
    /// Seconds of unmeasured traffic before the first load of each protocol, for a JIT compiler
    #[arg(long, value_parser = seconds)]
    warm_up: Option<Duration>,
    /// Options of `run` for this broker
    #[arg(last = true)]
    options: Vec<String>,
}

impl Description {
    pub(super) fn from_words(words: &str) -> Result<Self, clap::Error> {
        Self::try_parse_from(words.split_whitespace())
    }

    /// Where the load publishes and subscribes, if this broker serves it.
    pub(super) fn ends(&self, entry: &Entry) -> Option<(&Address, &Address)> {
        let address = |scheme| self.addresses.iter().find(|address| address.scheme == scheme);
        address(entry.ends.0).zip(address(entry.ends.1)).filter(|_| !entry.is_among(&self.skip))
    }
}

pub(super) struct Broker<'a> {
    pub(super) description: &'a Description,
    options: Vec<String>,
    daemon: Option<Daemon>,
    warm_for: Vec<(&'static str, &'static str)>,
}

impl<'a> Broker<'a> {
    /// `options` are those of `run` for every broker.
    pub(super) fn new(description: &'a Description, options: &[String]) -> Self {
        Self {
            description,
            options: [options, &description.options].concat(),
            daemon: None,
            warm_for: Vec::new(),
        }
    }

    /// One run of the load, on a schedule if there is a `rate`; or `None` if this broker does not serve it.
    pub(super) fn sample(&mut self, entry: &Entry, rate: Option<u64>) -> Option<Result<Sample>> {
        let (from, to) = self.description.ends(entry)?;
        if matches!(entry.job, Job::Idle | Job::Burst) {
            self.stop();
        }
        let sample = self.start().and_then(|pid| {
            let target = Target { from, to, pid };
            self.warm_up(entry, target)?;
            sample::take(entry.job, &Load { rate, ..self.load(entry)? }, target)
        });
        // What a run leaves behind would slow the next, of any broker on the same core. But a broker that needs
        // warming up may only be compiling, and would lose that work.
        let busy = || !self.comes_to_rest() && self.description.warm_up.is_none();
        if sample.is_err() || entry.job == Job::Scan || busy() {
            self.stop();
        }
        Some(sample)
    }

    fn load(&self, entry: &Entry) -> Result<Load> {
        Load::preset(&format!("{TIME_LIMIT} {}", entry.options), &self.options)
    }

    fn pid(&self) -> Option<u32> {
        self.daemon.as_ref().map(Daemon::pid).or(self.description.pid)
    }

    fn start(&mut self) -> Result<Option<u32>> {
        if let (Some(program), None) = (&self.description.start, &self.daemon) {
            self.daemon = Some(Daemon::start(&mut Command::new(program), &self.description.addresses)?);
            self.comes_to_rest();
        }
        Ok(self.pid())
    }

    fn stop(&mut self) {
        if self.daemon.take().is_some() {
            self.warm_for.clear();
        }
    }

    fn warm_up(&mut self, entry: &Entry, target: Target) -> Result<()> {
        let Some(duration) = self.description.warm_up else { return Ok(()) };
        if matches!(entry.job, Job::Rate | Job::Paced | Job::Quiet) && !self.warm_for.contains(&entry.ends) {
            let load = self.load(entry)?;
            let load = Load { duration, time_limit: load.time_limit + duration, ..load };
            scenario::run(&load, target.from, target.to, None)?;
            self.warm_for.push(entry.ends);
        }
        Ok(())
    }

    /// Waits a little for the broker to use next to no CPU.
    fn comes_to_rest(&self) -> bool {
        const STEP: Duration = Duration::from_millis(100);
        let Some(pid) = self.pid() else { return true };
        let cpu_seconds = || Cost::of(pid).map_or(f64::NAN, |cost| cost.cpu_seconds());
        let started = Instant::now();
        while started.elapsed() < LONGEST_CLEANUP {
            let before = cpu_seconds();
            thread::sleep(STEP);
            if cpu_seconds() - before < 0.15 * STEP.as_secs_f64() {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::super::catalogue::{STANDARD_PART, entries};
    use super::*;

    #[test]
    fn broker_serves_the_loads_it_has_addresses_for_and_does_not_skip() {
        let broker =
            Description::from_words("b amqp://localhost mqtt://localhost --skip amqp --skip mqtt").unwrap();
        let served =
            entries().into_iter().filter(|entry| entry.part == STANDARD_PART && broker.ends(entry).is_some());
        assert_eq!(
            served.map(|entry| entry.name).collect::<Vec<_>>(),
            ["bridge-mqtt-amqp", "bridge-mqtt-durable", "bridge-amqp-mqtt"]
        );
    }
}
