//! `populate`: leaves MQTT sessions or retained topics with the broker, and reads the topics back.

use std::fmt;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use crate::address::{Address, Protocol};
use crate::client::Role;
use crate::fleet::Fleet;
use crate::load::Load;
use crate::process::Meter;
use crate::report::{Format, Measured, Report, row};
use crate::{scenario, traffic};

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    /// Leave offline sessions with one QoS 1 subscription each, and count those that were already there
    Sessions,
    /// Publish one retained QoS 1 message to each of as many topics
    Retained,
    /// Time a wildcard subscription over the retained topics, and check that each arrives once
    Scan,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    step: Step,
    /// An MQTT address
    address: Address,
    /// How many sessions or topics
    #[arg(long)]
    count: u32,
    /// The broker's process id, to report its CPU and memory
    #[arg(long)]
    pid: Option<u32>,
    /// Options of `run` [default: --name sessions or retained, --size 64; --qos 1 except to scan]
    #[arg(last = true)]
    options: Vec<String>,
}

#[derive(Serialize)]
struct Sessions {
    #[serde(flatten)]
    measured: Measured,
    resumed: usize,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        let Self { step, address, count, pid, options } = self;
        ensure!(address.protocol == Protocol::Mqtt, "populate needs an MQTT address");
        match step {
            Step::Sessions => {
                let load = Load::preset(
                    "--name sessions --qos 1 --durable --publishers 0 --subscribers 0",
                    &options,
                )?;
                format.print(&leave_sessions(&load, &address, count, pid)?)
            }
            Step::Retained => {
                let load =
                    Load::preset(&format!("--name retained --size 64 --qos 1 --topics {count}"), &options)?;
                retain(&load, &address, pid)?.conclude(format)
            }
            Step::Scan => {
                let load = Load::preset(&format!("--name retained --size 64 --topics {count}"), &options)?;
                scan(&load, &address, pid)?.conclude(format)
            }
        }
    }
}

/// Leaves a retained message on each of the load's topics.
pub(super) fn retain(load: &Load, address: &Address, pid: Option<u32>) -> Result<Report> {
    ensure!(load.publishers == 1, "retained topics have one publisher");
    let load = Load { retain: true, subscribers: 0, messages: load.topics.map(u64::from), ..load.clone() };
    scenario::run(&load, address, address, pid)
}

/// Reads back what `retain` left.
pub(super) fn scan(load: &Load, address: &Address, pid: Option<u32>) -> Result<Report> {
    traffic::collect(&Load { retain: true, ..load.clone() }, address, load.topics.unwrap_or(1).into(), pid)
}

fn leave_sessions(load: &Load, address: &Address, count: u32, pid: Option<u32>) -> Result<Sessions> {
    load.check(address.protocol, address.protocol)?;
    let mut fleet = Fleet::new(load)?;
    let mut resumed = 0;
    let meter = Meter::start(pid)?;
    for first in (0..count as usize).step_by(load.connect_at_once as usize) {
        let wave = first..(first + load.connect_at_once as usize).min(count as usize);
        fleet.open(address, wave.clone().map(Role::Device))?;
        resumed += (0..wave.len()).filter(|&link| fleet.status(link).resumed).count();
        fleet.close()?;
    }
    Ok(Sessions { measured: Measured::new(count.into(), meter.stop()?, None), resumed })
}

impl fmt::Display for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.measured)?;
        row(f, "already there", self.resumed)
    }
}
