//! The result of a run, and how results are printed.

use std::fmt;
use std::io::{Write, stdout};
use std::ops::AddAssign;

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde::Serialize;

use crate::ledger::Faults;
use crate::process::Usage;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Table,
    Json,
}

impl Format {
    pub(crate) fn print(self, result: &(impl Serialize + fmt::Display)) -> Result<()> {
        match self {
            Self::Table => write!(stdout(), "{result}")?,
            Self::Json => writeln!(stdout(), "{}", serde_json::to_string(result)?)?,
        }
        Ok(())
    }
}

/// Writes one line of a two-column table.
pub(crate) fn row(f: &mut fmt::Formatter<'_>, label: &str, value: impl fmt::Display) -> fmt::Result {
    writeln!(f, "{label:<18}{value}")
}

/// Rounds to a whole number with thousands separators.
pub(crate) fn grouped(number: f64) -> String {
    let mut text = format!("{number:.0}");
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Latency {
    pub(crate) p50: f64,
    p90: f64,
    pub(crate) p99: f64,
    p999: f64,
    max: f64,
}

impl Latency {
    pub(crate) fn of(nanoseconds: &Histogram<u64>) -> Option<Self> {
        let micros = |quantile| nanoseconds.value_at_quantile(quantile) as f64 / 1000.0;
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(micros);
        (!nanoseconds.is_empty()).then_some(Self { p50, p90, p99, p999, max })
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { p50, p90, p99, p999, max } = self;
        write!(f, "p50 {p50:.0}, p90 {p90:.0}, p99 {p99:.0}, p99.9 {p999:.0}, max {max:.0}")
    }
}

#[derive(Serialize)]
pub(crate) struct Measured {
    /// Deliveries in the measured interval, or with no subscriber the messages that the broker took.
    count: u64,
    pub(crate) rate: f64,
    pub(crate) latency_us: Option<Latency>,
    #[serde(flatten)]
    pub(crate) usage: Usage,
}

impl Measured {
    pub(crate) fn new(count: u64, usage: Usage, latency_us: Option<Latency>) -> Self {
        Self { count, rate: count as f64 / usage.seconds, latency_us, usage }
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { seconds, broker, generator } = self.usage;
        row(
            f,
            "rate",
            format_args!("{}/s ({} in {seconds:.3} s)", grouped(self.rate), grouped(self.count as f64)),
        )?;
        if let Some(latency) = self.latency_us {
            row(f, "latency, µs", latency)?;
        }
        for (label, cost) in [("broker CPU", broker), ("generator CPU", Some(generator))] {
            let Some(cost) = cost else { continue };
            let percent = 100.0 * cost.cpu_seconds() / seconds;
            let [user, system] =
                [cost.user_seconds, cost.system_seconds].map(|time| time * 1e9 / self.count.max(1) as f64);
            row(f, label, format_args!("{percent:.0}%; {user:.1} ns user and {system:.1} ns system each"))?;
        }
        if let Some(broker) = broker {
            let [resident, anonymous] =
                [broker.resident_kib, broker.anonymous_kib].map(|kib| kib as f64 / 1024.0);
            row(
                f,
                "broker memory",
                format_args!("{resident:.1} MiB resident, {anonymous:.1} MiB anonymous"),
            )?;
        }
        Ok(())
    }
}

/// What the ledgers of a run found.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Checked {
    pub(crate) sent: u64,
    pub(crate) delivered: u64,
    #[serde(flatten)]
    pub(crate) faults: Faults,
    pub(crate) stalled: bool,
}

impl AddAssign for Checked {
    fn add_assign(&mut self, other: Self) {
        self.sent += other.sent;
        self.delivered += other.delivered;
        self.faults += other.faults;
        self.stalled |= other.stalled;
    }
}

/// What went on beside the load.
#[derive(Default, Serialize)]
pub(crate) struct Meanwhile {
    pub(crate) quiet_latency_us: Option<Latency>,
    pub(crate) churn_rate: Option<f64>,
    pub(crate) segments_compacted: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub(crate) measured: Measured,
    #[serde(flatten)]
    pub(crate) checked: Checked,
    #[serde(flatten)]
    pub(crate) meanwhile: Meanwhile,
}

impl Report {
    pub(crate) fn verdict(&self) -> Result<()> {
        let Checked { faults, stalled, .. } = self.checked;
        ensure!(!stalled, "stalled waiting for deliveries or confirms: {faults}");
        ensure!(faults == Faults::default(), "{faults}");
        ensure!(self.meanwhile.segments_compacted != Some(0), "no segment was compacted");
        Ok(())
    }

    /// Prints the report, and fails if the broker did.
    pub(crate) fn conclude(&self, format: Format) -> Result<()> {
        format.print(self)?;
        self.verdict()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.measured)?;
        if let Some(latency) = self.meanwhile.quiet_latency_us {
            row(f, "quiet pair, µs", latency)?;
        }
        if let Some(rate) = self.meanwhile.churn_rate {
            row(f, "churn", format_args!("{} devices/s", grouped(rate)))?;
        }
        if let Some(segments) = self.meanwhile.segments_compacted {
            row(f, "compacted", format_args!("{segments} segments"))?;
        }
        let [sent, delivered] =
            [self.checked.sent, self.checked.delivered].map(|count| grouped(count as f64));
        row(f, "checked", format_args!("{sent} sent, {delivered} delivered; {}", self.checked.faults))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated() {
        assert_eq!(
            [0.0, 999.0, 999.6, 123_456.0, 1_234_567.0].map(grouped),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
