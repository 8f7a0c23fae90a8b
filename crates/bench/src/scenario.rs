//! Runs one load: its flows, and the clients that are busy or idle beside them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{fs, panic};

use anyhow::{Context, Result};

use crate::address::Address;
use crate::client::Role;
use crate::fleet::Fleet;
use crate::load::Load;
use crate::report::{Checked, Latency, Meanwhile, Measured, Report};
use crate::traffic::{self, Traffic};

/// How often devices come, and the data folder is looked at.
const PACE: Duration = Duration::from_millis(10);

/// Publishes at `from` and receives at `to`. `pid` is the broker's.
pub(crate) fn run(load: &Load, from: &Address, to: &Address, pid: Option<u32>) -> Result<Report> {
    load.check(from.protocol, to.protocol)?;
    let (flows, quiet, hoard, devices) = (flows(load), quiet(load)?, hoard(load)?, devices(load)?);
    let mut bystanders = Fleet::new(&devices)?;
    bystanders.open(to, (0..load.bystanders as usize).map(Role::Device))?;
    let loads = flows.iter().chain(&quiet).chain(&hoard);
    let mut all: Vec<_> = loads.map(|load| Traffic::open(load, from, to)).collect::<Result<_>>()?;

    let mut meanwhile = Meanwhile::default();
    let usage = thread::scope(|scope| {
        // The quiet pair and the hoard share the last flow's thread.
        let (alone, team) = all.split_at_mut(flows.len() - 1);
        let others: Vec<_> =
            alone.chunks_mut(1).map(|team| scope.spawn(|| traffic::drive(team, None))).collect();
        let driver = scope.spawn(|| traffic::drive(team, pid));
        let (churn_rate, segments_compacted) = thread::scope(|scope| {
            let running = || !driver.is_finished();
            let folder = load.hoard.and(load.data_dir.as_deref());
            let watcher = folder.map(|folder| scope.spawn(move || count_compacted(folder, running)));
            (load.churn.map(|rate| churn(&devices, to, rate, running)), watcher.map(join))
        });
        others.into_iter().try_for_each(|other| join(other).map(drop))?;
        let usage = join(driver)?;
        meanwhile.churn_rate = churn_rate.transpose()?;
        meanwhile.segments_compacted = segments_compacted.transpose()?;
        anyhow::Ok(usage)
    })?;

    let (measured, beside) = all.split_at(flows.len());
    meanwhile.quiet_latency_us = quiet.as_ref().and_then(|_| Latency::of(beside[0].latency_ns()));
    let latency = Latency::of(&measured.iter().map(Traffic::latency_ns).cloned().sum());
    let measured = Measured::new(measured.iter().map(|flow| flow.counted).sum(), usage, latency);
    let mut checked = Checked::default();
    if let Some((hoard, traffic)) = hoard.as_ref().and_then(|hoard| Some((hoard, all.pop()?))) {
        let filled = traffic.finish()?;
        checked = traffic::collect(&Load { subscribers: 1, ..hoard.clone() }, to, filled.sent, None)?.checked;
        checked.stalled |= filled.stalled;
    }
    for traffic in all {
        checked += traffic.finish()?;
    }
    bystanders.close()?;
    Ok(Report { measured, checked, meanwhile })
}

fn flows(load: &Load) -> Vec<Load> {
    let name = |flow| if flow == 0 { load.name.clone() } else { format!("{}f{flow}", load.name) };
    (0..load.flows).map(|flow| Load { name: name(flow), ..load.clone() }).collect()
}

/// The quiet pair asks for the same guarantees as the load.
fn quiet(load: &Load) -> Result<Option<Load>> {
    let Load { quiet: rate, qos, confirm, persistent, durable, .. } = *load;
    let pair = Load { rate, qos, confirm, persistent, durable, ..load.companion("q", "--size 64")? };
    Ok(rate.map(|_| pair))
}

fn hoard(load: &Load) -> Result<Option<Load>> {
    let options = "--subscribers 0 --route queue --durable --persistent --confirm --ack cumulative";
    let hoard = Load { rate: load.hoard, size: load.size, ..load.companion("h", options)? };
    Ok(load.hoard.map(|_| hoard))
}

fn devices(load: &Load) -> Result<Load> {
    let Load { route, subscribers, bystanders, other_bindings, .. } = *load;
    Ok(Load { route, subscribers, bystanders, other_bindings, ..load.companion("", "--publishers 0")? })
}

/// Lets `rate` new devices a second come and go, and returns the rate that the broker kept up with.
fn churn(load: &Load, to: &Address, rate: u32, running: impl Fn() -> bool) -> Result<f64> {
    let (mut fleet, started, mut done) = (Fleet::new(load)?, Instant::now(), 0);
    while running() {
        let due = (started.elapsed().as_secs_f64() * f64::from(rate)) as usize;
        let wave = done..due.min(done + load.connect_at_once as usize);
        done = wave.end;
        fleet.open(to, wave.map(|device| Role::Device(load.bystanders as usize + device)))?;
        fleet.close()?;
        if done == due {
            thread::sleep(PACE);
        }
    }
    Ok(done as f64 / started.elapsed().as_secs_f64())
}

/// Counts the segments that come and go. Each holds part of the hoard, so only compaction can free it.
fn count_compacted(folder: &Path, running: impl Fn() -> bool) -> Result<usize> {
    let segments = || -> Result<BTreeSet<OsString>> {
        let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))?;
        let names = entries.flatten().map(|entry| entry.file_name());
        Ok(names.filter(|name| name.as_encoded_bytes().ends_with(b".log")).collect())
    };
    let (older, mut seen) = (segments()?, BTreeSet::new());
    while running() {
        seen.append(&mut segments()?);
        thread::sleep(PACE);
    }
    Ok((&(&seen - &older) - &segments()?).len())
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}
