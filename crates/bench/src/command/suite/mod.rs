//! `suite`: the named loads against several brokers in turn, compared by their medians.

mod broker;
mod catalogue;
mod comparison;
mod sample;

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::broker::{Broker, Description};
use self::catalogue::{Entry, Job, STANDARD_PART};
use self::comparison::{Cell, Comparison, Row};
use crate::report::{Format, grouped};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub(crate) struct Args {
    /// 'NAME ADDRESS... [--pid PID | --start PROGRAM] [--skip PREFIX]... [--warm-up SECONDS] [-- OPTIONS]', as
    /// one argument. The first broker is compared with the best of the others. PROGRAM must become an empty
    /// broker, and is run again whenever a load needs a fresh one
    #[arg(long = "broker", value_name = "BROKER", value_parser = Description::from_words, required_unless_present = "list")]
    brokers: Vec<Description>,
    /// Run the loads whose names start with this; may be repeated [default: amqp, mqtt, stomp and bridge]
    #[arg(long = "load", value_name = "PREFIX")]
    loads: Vec<String>,
    /// Runs of each load on each broker. A load that takes seconds to set up runs once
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

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        let entries = catalogue::entries();
        if self.list {
            return Ok(entries
                .iter()
                .try_for_each(|entry| writeln!(stdout(), "{:<40}{}", entry.name, entry.options))?);
        }
        let mut brokers: Vec<_> =
            self.brokers.iter().map(|broker| Broker::new(broker, &self.options)).collect();
        let names = self.brokers.iter().map(|broker| broker.name.as_str()).collect();
        let mut comparison = Comparison { brokers: names, loads: Vec::new() };
        for entry in self.choose(&entries)? {
            comparison.loads.push(match entry.job {
                Job::Paced => self.compare_paced(&mut brokers, entry),
                _ => Row::new(entry, None, self.compare(&mut brokers, entry)),
            });
            if let Some(path) = &self.json_file {
                fs::write(path, serde_json::to_vec(&comparison)?)
                    .with_context(|| format!("cannot write {path:?}"))?;
            }
        }
        format.print(&comparison)?;
        let failed = comparison.loads.iter().filter(|row| row.results[0].error.is_some()).count();
        ensure!(failed == 0, "{} failed {failed} of the loads", self.brokers[0].name);
        Ok(())
    }

    fn choose<'e>(&self, entries: &'e [Entry]) -> Result<Vec<&'e Entry>> {
        for prefix in self.loads.iter().chain(self.brokers.iter().flat_map(|broker| &broker.skip)) {
            let known = entries.iter().any(|entry| entry.name.starts_with(prefix));
            ensure!(known, "no load starts with {prefix:?}; see --list");
        }
        let chosen: Vec<_> = entries
            .iter()
            .filter(|entry| {
                if self.loads.is_empty() { entry.part == STANDARD_PART } else { entry.is_among(&self.loads) }
            })
            .filter(|entry| self.brokers.iter().any(|broker| broker.ends(entry).is_some()))
            .collect();
        ensure!(!chosen.is_empty(), "no broker has addresses for the chosen loads");
        Ok(chosen)
    }

    fn compare(&self, brokers: &mut [Broker], entry: &Entry) -> Vec<Cell> {
        let cells = brokers.iter().map(|_| Cell::default()).collect();
        fill(cells, brokers, entry, None, self.runs)
    }

    /// Finds each broker's top rate, then sends half the best peer's to all that can keep up with it.
    fn compare_paced<'e>(&self, brokers: &mut [Broker], entry: &'e Entry) -> Row<'e> {
        let tops = fill(brokers.iter().map(|_| Cell::default()).collect(), brokers, entry, None, 1);
        let best_peer = tops[1..].iter().filter_map(|cell| cell.median).reduce(f64::max);
        let Some(rate) = best_peer.or(tops[0].median).map(|top| (top / 2.0).max(1.0)) else {
            return Row::new(entry, None, tops);
        };
        let cells = tops.into_iter().map(|cell| match cell.median {
            Some(top) if top > rate => Cell::default(),
            Some(top) => Cell::excused(format!("only {}/s", grouped(top))),
            None => cell,
        });
        let rate = Some(rate as u64);
        Row::new(entry, rate, fill(cells.collect(), brokers, entry, rate, self.runs))
    }
}

/// The brokers take turns, so that a change in the machine's speed falls on all of them.
fn fill(
    mut cells: Vec<Cell>,
    brokers: &mut [Broker],
    entry: &Entry,
    rate: Option<u64>,
    runs: u32,
) -> Vec<Cell> {
    for _ in 0..runs {
        for (broker, cell) in brokers.iter_mut().zip(&mut cells).filter(|(_, cell)| !cell.closed) {
            let started = Instant::now();
            let Some(run) = broker.sample(entry, rate) else { continue };
            let outcome =
                run.as_ref().map_or_else(|error| format!("{error:#}"), |sample| sample.text.clone());
            eprintln!("{} on {}: {outcome} [{:.1?}]", entry.name, broker.description.name, started.elapsed());
            cell.record(run);
        }
    }
    cells
}
