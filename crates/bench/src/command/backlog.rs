//! `backlog`: fills a durable queue and drains it, in separate calls so that the broker can restart between them.

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::address::{Address, Protocol};
use crate::load::Load;
use crate::report::Format;
use crate::{scenario, traffic};

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    /// Publish persistent, confirmed messages into the queue, which must be empty
    Fill,
    /// Consume them, and check that all are there, once and in order
    Drain,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    step: Step,
    /// An AMQP or STOMP address
    address: Address,
    /// How many messages
    #[arg(long)]
    count: u64,
    /// The broker's process id, to report its CPU and memory
    #[arg(long)]
    pid: Option<u32>,
    /// Options of `run`, the same for both steps [default: --name backlog --size 256 --window 10000]
    #[arg(last = true)]
    options: Vec<String>,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        let Self { step, address, count, pid, options } = self;
        ensure!(
            address.protocol != Protocol::Mqtt,
            "MQTT cannot declare a queue; use an AMQP or STOMP address"
        );
        let preset = format!(
            "--name backlog --size 256 --window 10000 --route queue --durable --persistent --confirm \
             --ack cumulative --messages {count}"
        );
        let load = Load { keep: true, ..Load::preset(&preset, &options)? };
        ensure!(load.publishers == 1, "a backlog has one publisher");
        let report = match step {
            Step::Fill => scenario::run(&Load { subscribers: 0, ..load }, &address, &address, pid)?,
            Step::Drain => traffic::collect(&load, &address, count, pid)?,
        };
        report.conclude(format)
    }
}
