//! `soak`: long, mixed traffic through a CrossMQ daemon that is stopped and killed along the way.

mod footprint;
mod stream;
mod visitors;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde::Serialize;

use self::footprint::{Footprint, Stretch};
use self::stream::{Count, Stream};
use self::visitors::Visitors;
use crate::address::Address;
use crate::daemon::Daemon;
use crate::load::{Load, seconds};
use crate::report::{Format, grouped, row};

const TICK: Duration = Duration::from_millis(20);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// The restarts after each stretch, and whether subscribers stop reading before, so that confirmed messages exist
/// only in the broker.
const RESTARTS: [(Signal, bool); 4] =
    [(Signal::KILL, true), (Signal::TERM, true), (Signal::KILL, false), (Signal::KILL, true)];
const BETWEEN_RESTARTS: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The crossmq program
    program: PathBuf,
    /// A new folder for its data and its log
    folder: PathBuf,
    /// Stretches without a restart; four restarts follow each
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=1000))]
    stretches: u32,
    /// Seconds of each stretch; at least 60
    #[arg(long, default_value = "440", value_parser = seconds)]
    stretch: Duration,
    /// Messages a second in each of the nine streams
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// The first of four ports on loopback
    #[arg(long, default_value_t = 19100, value_parser = clap::value_parser!(u16).range(1..65_533))]
    port: u16,
}

#[derive(Default, Serialize)]
struct Outcome {
    seconds: f64,
    restarts: usize,
    visitors: usize,
    #[serde(flatten)]
    count: Count,
    stretches: Vec<Stretch>,
}

struct Soak<'a> {
    daemon: Daemon,
    streams: Vec<Stream<'a>>,
    visitors: Vec<Visitors<'a>>,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        ensure!(self.stretch.as_secs() >= 60, "a --stretch under 60 seconds cannot show growth");
        fs::create_dir(&self.folder).with_context(|| format!("cannot create {:?}", self.folder))?;
        let addresses = ["amqp", "mqtt", "stomp"].into_iter().zip(self.port..);
        let addresses: Vec<Address> = addresses
            .map(|(scheme, port)| format!("{scheme}://127.0.0.1:{port}").parse())
            .collect::<Result<_>>()?;
        let longest = (self.stretch + PATIENCE * 20) * self.stretches;
        let base = Load { stall_timeout: PATIENCE, time_limit: longest, ..Load::preset("--name soak", &[])? };
        let plans = stream::plans(&base, &addresses, self.rate)?;
        let mut soak = Soak {
            daemon: self.start(&addresses)?,
            streams: plans.iter().map(Stream::open).collect::<Result<_>>()?,
            visitors: addresses.iter().map(|address| Visitors::new(&base, address)).collect::<Result<_>>()?,
        };
        let mut outcome = Outcome::default();
        let ended = self.run(&mut soak, &addresses, &mut outcome);
        outcome.seconds = base.began.elapsed().as_secs_f64();
        outcome.visitors = soak.visitors.iter().map(|visitors| visitors.count).sum();
        soak.streams.iter().for_each(|stream| stream.add_to(&mut outcome.count));
        format.print(&outcome)?;
        ended?;
        ensure!(outcome.count.unexpected == 0, "{} deliveries were never sent", outcome.count.unexpected);
        soak.streams.iter().try_for_each(Stream::ensure_in_order)?;
        footprint::ensure_flat(&outcome.stretches)
    }

    fn run(&self, soak: &mut Soak, addresses: &[Address], outcome: &mut Outcome) -> Result<()> {
        for number in 1..=self.stretches {
            let (mut samples, begun) = (Vec::new(), Instant::now());
            while begun.elapsed() < self.stretch {
                soak.run_for(SAMPLE_EVERY, false)?;
                samples.push(Footprint::of(soak.daemon.pid(), &self.folder.join("data"))?);
            }
            let stretch = Stretch::new(samples);
            eprintln!("stretch {number}: {stretch}");
            outcome.stretches.push(stretch);
            for (signal, piling_up) in RESTARTS {
                soak.run_for(BETWEEN_RESTARTS, piling_up)?;
                soak.stop(signal)?;
                soak.daemon = self.start(addresses)?;
                outcome.restarts += 1;
                soak.streams.iter_mut().try_for_each(Stream::reconnect)?;
            }
            soak.catch_up()?;
        }
        soak.stop(Signal::TERM)
    }

    fn start(&self, addresses: &[Address]) -> Result<Daemon> {
        let log = File::options().create(true).append(true).open(self.folder.join("crossmq.log"))?;
        let mut command = Command::new(&self.program);
        command.env("CROSSMQ_DATA_DIR", self.folder.join("data")).stdout(log.try_clone()?).stderr(log);
        for (section, port) in ["AMQP", "MQTT", "STOMP", "HTTP"].into_iter().zip(self.port..=u16::MAX) {
            command.env(format!("CROSSMQ_{section}__LISTEN"), format!("127.0.0.1:{port}"));
        }
        Daemon::start(&mut command, addresses).with_context(|| format!("see the log in {:?}", self.folder))
    }
}

impl Soak<'_> {
    /// Ends just after publishing, with messages on their way.
    fn run_for(&mut self, duration: Duration, piling_up: bool) -> Result<()> {
        let begun = Instant::now();
        while begun.elapsed() < duration {
            thread::sleep(TICK);
            self.daemon.ensure_running()?;
            self.visitors.iter_mut().try_for_each(Visitors::step)?;
            self.streams.iter_mut().try_for_each(|stream| stream.step(piling_up))?;
        }
        Ok(())
    }

    fn stop(&mut self, signal: Signal) -> Result<()> {
        let status = self.daemon.stop(signal)?;
        ensure!(signal == Signal::KILL || status.success(), "a clean stop ended with {status}");
        self.streams.iter_mut().for_each(Stream::read_last_confirms);
        Ok(())
    }

    /// Goes on until all that was confirmed on earlier connections has arrived.
    fn catch_up(&mut self) -> Result<()> {
        self.streams.iter_mut().for_each(Stream::call_due);
        let begun = Instant::now();
        while let Some(stream) = self.streams.iter().find(|stream| stream.missing() > 0) {
            ensure!(
                begun.elapsed() < PATIENCE,
                "{} lost {} confirmed messages",
                stream.name(),
                stream.missing()
            );
            self.run_for(TICK, false)?;
        }
        Ok(())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Count { confirmed, missing, delivered, duplicated, reordered, unexpected } = self.count;
        let [visitors, confirmed, delivered, duplicated] =
            [self.visitors as u64, confirmed, delivered, duplicated].map(|count| grouped(count as f64));
        row(
            f,
            "ran",
            format_args!("{:.0} s, {} restarts, {visitors} visitors", self.seconds, self.restarts),
        )?;
        row(f, "confirmed", format_args!("{confirmed}, of which {missing} did not arrive"))?;
        row(
            f,
            "delivered",
            format_args!("{delivered}; {duplicated} again, {reordered} late, {unexpected} unexpected"),
        )?;
        (1..)
            .zip(&self.stretches)
            .try_for_each(|(number, stretch)| row(f, &format!("stretch {number}"), stretch))
    }
}
