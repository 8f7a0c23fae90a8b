//! `idle`: how long a storm of connections takes, and what they cost while they do nothing.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use crate::address::Address;
use crate::client::Role;
use crate::fleet::Fleet;
use crate::load::{Load, seconds};
use crate::process::{Cost, Meter};
use crate::report::{Format, grouped, row};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to connect
    address: Address,
    /// How many connections, each subscribed to a topic of its own
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Seconds to stay idle
    #[arg(long, default_value = "5", value_parser = seconds)]
    hold: Duration,
    /// The process id of a freshly started broker, to report its CPU and memory
    #[arg(long)]
    pid: Option<u32>,
    /// Options of `run`, such as --connect-at-once or --ca-file
    #[arg(last = true)]
    options: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Idle {
    connections: u32,
    pub(super) connect_seconds: f64,
    /// Growth of the broker's resident memory.
    pub(super) kib_per_connection: Option<f64>,
    idle_cpu_percent: Option<f64>,
    broker: Option<Cost>,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        let load = Load::preset(&format!("--bystanders {}", self.count), &self.options)?;
        format.print(&measure(&load, &self.address, self.hold, self.pid)?)
    }
}

/// Connects the load's bystanders, and nobody else.
pub(super) fn measure(load: &Load, address: &Address, hold: Duration, pid: Option<u32>) -> Result<Idle> {
    let load = Load { publishers: 0, subscribers: 0, ..load.clone() };
    load.check(address.protocol, address.protocol)?;
    let before = pid.map(Cost::of).transpose()?;
    let mut fleet = Fleet::new(&load)?;
    let started = Instant::now();
    fleet.open(address, (0..load.bystanders as usize).map(Role::Device))?;
    let connect_seconds = started.elapsed().as_secs_f64();

    let (meter, held) = (Meter::start(pid)?, Instant::now());
    while let Some(left) = hold.checked_sub(held.elapsed()) {
        fleet.turn(left)?;
    }
    let usage = meter.stop()?;
    fleet.close()?;
    let growth_kib =
        usage.broker.zip(before).map(|(now, before)| now.resident_kib as f64 - before.resident_kib as f64);
    Ok(Idle {
        connections: load.bystanders,
        connect_seconds,
        kib_per_connection: growth_kib.map(|kib| kib / f64::from(load.bystanders)),
        idle_cpu_percent: usage.broker.map(|cost| 100.0 * cost.cpu_seconds() / usage.seconds),
        broker: usage.broker,
    })
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, seconds) = (f64::from(self.connections), self.connect_seconds);
        row(
            f,
            "connected",
            format_args!("{} in {seconds:.3} s ({}/s)", grouped(count), grouped(count / seconds)),
        )?;
        if let Some((kib, percent)) = self.kib_per_connection.zip(self.idle_cpu_percent) {
            row(f, "broker memory", format_args!("{kib:.2} KiB per connection"))?;
            row(f, "broker CPU", format_args!("{percent:.1}% while idle"))?;
        }
        Ok(())
    }
}
