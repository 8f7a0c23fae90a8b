//! One run of a catalogue's job on one broker, brought down to a figure.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::catalogue::Job;
use crate::address::Address;
use crate::command::{idle, populate};
use crate::load::Load;
use crate::process::Cost;
use crate::report::{Latency, Report, grouped};
use crate::scenario;

const IDLE_HOLD: Duration = Duration::from_secs(2);
const AFTER_BURST: Duration = Duration::from_secs(5);
const NEEDS_PID: &str = "memory can be read only with --pid or --start";

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) from: &'a Address,
    pub(super) to: &'a Address,
    pub(super) pid: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct Sample {
    /// By which brokers are compared.
    pub(super) figure: f64,
    /// For the table.
    pub(super) text: String,
    /// Whether setting up took so long that one run must do.
    #[serde(skip)]
    pub(super) costly: bool,
    #[serde(flatten)]
    details: serde_json::Value,
}

impl Sample {
    pub(super) fn new(figure: f64, text: String, details: &impl Serialize) -> Result<Self> {
        Ok(Self { figure, text, costly: false, details: serde_json::to_value(details)? })
    }
}

/// A paced job without a rate finds the top rate.
pub(super) fn take(job: Job, load: &Load, Target { from, to, pid }: Target) -> Result<Sample> {
    let sound = |report: Report| report.verdict().map(|()| report);
    let run = || sound(scenario::run(load, from, to, pid)?);
    let mut sample = match job {
        Job::Paced if load.rate.is_some() => {
            run().and_then(|report| latency(report.measured.latency_us, &report))
        }
        Job::Rate | Job::Paced => rate(&run()?),
        Job::Quiet => run().and_then(|report| latency(report.meanwhile.quiet_latency_us, &report)),
        Job::Scan => {
            sound(populate::retain(&Load { qos: 1, ..load.clone() }, from, pid)?)?;
            rate(&sound(populate::scan(load, to, pid)?)?)
        }
        Job::Storm => {
            let idle = idle::measure(load, to, Duration::ZERO, pid)?;
            let rate = f64::from(load.bystanders) / idle.connect_seconds;
            Sample::new(rate, grouped(rate), &idle)
        }
        Job::Idle => {
            let idle = idle::measure(load, to, IDLE_HOLD, pid)?;
            let kib = idle.kib_per_connection.context(NEEDS_PID)?;
            Sample::new(kib, format!("{kib:.1}"), &idle)
        }
        Job::Burst => {
            let pid = pid.context(NEEDS_PID)?;
            let (empty, report) = (Cost::of(pid)?, run()?);
            thread::sleep(AFTER_BURST);
            let later = Cost::of(pid)?;
            let [empty, peak, later] = [empty.resident_kib, later.peak_resident_kib, later.resident_kib]
                .map(|kib| kib as f64 / 1024.0);
            Sample::new(later, format!("{empty:.0}, {peak:.0}, {later:.0}"), &report)
        }
    }?;
    sample.costly = matches!(job, Job::Scan | Job::Idle | Job::Burst)
        || load.began.elapsed() > load.warmup + load.duration + Duration::from_secs(2);
    Ok(sample)
}

fn rate(report: &Report) -> Result<Sample> {
    ensure!(report.measured.rate > 0.0, "nothing was delivered in the measured time");
    let churn = report.meanwhile.churn_rate.map(|rate| format!(" ({} devices/s)", grouped(rate)));
    Sample::new(report.measured.rate, grouped(report.measured.rate) + &churn.unwrap_or_default(), report)
}

fn latency(latency: Option<Latency>, report: &Report) -> Result<Sample> {
    let Latency { p50, p99, .. } = latency.context("nothing was delivered")?;
    let compacted = report.meanwhile.segments_compacted.map(|count| format!(" ({count} segments compacted)"));
    Sample::new(p99, format!("{} / {}{}", grouped(p50), grouped(p99), compacted.unwrap_or_default()), report)
}
