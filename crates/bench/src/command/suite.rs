//! `suite`: the named loads against several brokers in turn, compared by their medians.

use std::fmt;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Serialize;

use super::catalogue::{Entry, STANDARD, WIDE};
use crate::address::{Address, Protocol};
use crate::load::Load;
use crate::report::{Format, Report, grouped};
use crate::traffic;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// 'NAME ADDRESS... [--pid PID] [--skip PREFIX]... [-- OPTIONS]', as one argument. The first broker is
    /// compared with the best of the others
    #[arg(long = "broker", value_name = "BROKER", value_parser = Broker::from_words, required_unless_present = "list")]
    brokers: Vec<Broker>,
    /// Run the loads whose names start with this; may be repeated [default: all but wide-*]
    #[arg(long = "load", value_name = "PREFIX")]
    loads: Vec<String>,
    /// Runs of each load on each broker
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    runs: u32,
    /// Also write the results, with every run, to this file as JSON
    #[arg(long)]
    json_file: Option<PathBuf>,
    /// Print the loads and their options
    #[arg(long)]
    list: bool,
    /// Options of `run` for every load, such as --duration
    #[arg(last = true)]
    options: Vec<String>,
}

#[derive(Clone, Parser)]
#[command(name = "--broker", no_binary_name = true)]
struct Broker {
    name: String,
    /// One for each protocol that the broker speaks
    #[arg(required = true)]
    addresses: Vec<Address>,
    #[arg(long)]
    pid: Option<u32>,
    /// Leave out the loads whose names start with this
    #[arg(long)]
    skip: Vec<String>,
    /// Options of `run` for this broker
    #[arg(last = true)]
    options: Vec<String>,
}

impl Broker {
    fn from_words(words: &str) -> Result<Self, clap::Error> {
        Self::try_parse_from(words.split_whitespace())
    }

    /// Where the load publishes and subscribes, if this broker serves it.
    fn ends(&self, entry: &Entry) -> Option<(&Address, &Address)> {
        let address = |protocol: Protocol| self.addresses.iter().find(|address| address.protocol == protocol);
        address(entry.from).zip(address(entry.to)).filter(|_| !entry.is_among(&self.skip))
    }
}

impl Entry {
    fn is_among(&self, prefixes: &[String]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }
}

#[derive(Serialize)]
struct Comparison {
    brokers: Vec<String>,
    loads: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    load: &'static str,
    options: &'static str,
    /// In the order of the brokers.
    results: Vec<Cell>,
    ratio: Option<f64>,
}

#[derive(Default, Serialize)]
struct Cell {
    median_rate: Option<f64>,
    error: Option<String>,
    runs: Vec<Report>,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        let all = || STANDARD.iter().chain(WIDE);
        if self.list {
            return Ok(all().try_for_each(|entry| writeln!(stdout(), "{:<25}{}", entry.name, entry.options))?);
        }
        for prefix in self.loads.iter().chain(self.brokers.iter().flat_map(|broker| &broker.skip)) {
            ensure!(
                all().any(|entry| entry.name.starts_with(prefix)),
                "no load starts with {prefix:?}; see --list"
            );
        }
        let chosen: Vec<_> = if self.loads.is_empty() {
            STANDARD.iter().collect()
        } else {
            all().filter(|entry| entry.is_among(&self.loads)).collect()
        };
        let served =
            chosen.into_iter().filter(|entry| self.brokers.iter().any(|broker| broker.ends(entry).is_some()));
        let comparison = Comparison {
            brokers: self.brokers.iter().map(|broker| broker.name.clone()).collect(),
            loads: served.map(|entry| self.compare(entry)).collect::<Result<_>>()?,
        };
        ensure!(!comparison.loads.is_empty(), "no broker has addresses for the chosen loads");
        format.print(&comparison)?;
        if let Some(path) = &self.json_file {
            std::fs::write(path, serde_json::to_vec(&comparison)?)
                .with_context(|| format!("cannot write {path:?}"))?;
        }
        let failed =
            comparison.loads.iter().flat_map(|row| &row.results).filter(|cell| cell.error.is_some()).count();
        ensure!(failed == 0, "{failed} of the results failed");
        Ok(())
    }

    /// The brokers take turns, so that a change in the machine's speed falls on all of them.
    fn compare(&self, entry: &Entry) -> Result<Row> {
        let mut results: Vec<Cell> = self.brokers.iter().map(|_| Cell::default()).collect();
        for _ in 0..self.runs {
            for (broker, cell) in
                self.brokers.iter().zip(&mut results).filter(|(_, cell)| cell.error.is_none())
            {
                let Some((from, to)) = broker.ends(entry) else { continue };
                let load = Load::preset(entry.options, &[&self.options[..], &broker.options].concat())?;
                let outcome = cell.record(traffic::run(&load, from, to, broker.pid));
                eprintln!("{} on {}: {outcome}", entry.name, broker.name);
            }
        }
        let ratio = ratio(&results.iter().map(|cell| cell.median_rate).collect::<Vec<_>>());
        Ok(Row { load: entry.name, options: entry.options, results, ratio })
    }
}

impl Cell {
    /// Adds a run and describes it. One failed run voids the broker's figure.
    fn record(&mut self, run: Result<Report>) -> String {
        let rate = run.and_then(|report| {
            let rate = report.verdict().map(|()| report.measured.rate);
            self.runs.push(report);
            rate
        });
        self.median_rate =
            rate.is_ok().then(|| median(self.runs.iter().map(|run| run.measured.rate).collect()));
        match rate {
            Ok(rate) => format!("{}/s", grouped(rate)),
            Err(error) => self.error.insert(format!("{error:#}")).clone(),
        }
    }
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[(rates.len() - 1) / 2].midpoint(rates[rates.len() / 2])
}

/// The first rate over the best of the others.
fn ratio(rates: &[Option<f64>]) -> Option<f64> {
    let (first, others) = rates.split_first()?;
    Some((*first)? / others.iter().flatten().copied().reduce(f64::max)?)
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.brokers.iter().map(|name| name.replace('|', r"\|")).collect();
        writeln!(f, "| Load | {} | Ratio |", names.join(" | "))?;
        writeln!(f, "|---|{}", "---:|".repeat(names.len() + 1))?;
        for row in &self.loads {
            write!(f, "| {} |", row.load)?;
            for cell in &row.results {
                let absent = if cell.error.is_some() { "failed" } else { "" };
                write!(f, " {} |", cell.median_rate.map_or(absent.to_owned(), grouped))?;
            }
            writeln!(f, " {} |", row.ratio.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_ignores_an_outlier() {
        assert_eq!((median(vec![900.0, 1.0, 2.0]), median(vec![4.0, 1.0, 2.0, 900.0])), (2.0, 3.0));
    }

    #[test]
    fn ratio_is_to_the_best_other_broker() {
        assert_eq!(ratio(&[Some(12.0), Some(2.0), None, Some(4.0)]), Some(3.0));
        assert_eq!((ratio(&[Some(12.0), None]), ratio(&[None, Some(1.0)])), (None, None));
    }

    #[test]
    fn broker_serves_the_loads_it_has_addresses_for_and_does_not_skip() {
        let broker =
            Broker::from_words("b amqp://localhost mqtt://localhost --skip amqp --skip mqtt").unwrap();
        let served: Vec<_> =
            STANDARD.iter().filter(|entry| broker.ends(entry).is_some()).map(|entry| entry.name).collect();
        assert_eq!(served, ["bridge-mqtt-amqp", "bridge-mqtt-durable", "bridge-amqp-mqtt"]);
    }
}
