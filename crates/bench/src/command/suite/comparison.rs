//! The results of a suite, as JSON or as Markdown tables.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::catalogue::{Entry, Job};
use super::sample::Sample;
use crate::report::grouped;

#[derive(Serialize)]
pub(super) struct Comparison<'a> {
    pub(super) brokers: Vec<&'a str>,
    pub(super) loads: Vec<Row<'a>>,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    load: &'a str,
    part: &'a str,
    options: &'a str,
    /// Messages a second on a schedule.
    rate: Option<u64>,
    /// In the order of the brokers.
    pub(super) results: Vec<Cell>,
    /// How many times better the first broker is than the best of the others.
    ratio: Option<f64>,
}

impl<'a> Row<'a> {
    pub(super) fn new(entry: &'a Entry, rate: Option<u64>, results: Vec<Cell>) -> Self {
        let more_is_better = matches!(entry.job, Job::Rate | Job::Storm | Job::Scan);
        let merit =
            |cell: &Cell| cell.median.map(|figure| if more_is_better { figure } else { figure.recip() });
        let ratio = ratio(&results.iter().map(merit).collect::<Vec<_>>());
        Self { load: &entry.name, part: entry.part, options: &entry.options, rate, results, ratio }
    }
}

#[derive(Default, Serialize)]
pub(super) struct Cell {
    pub(super) median: Option<f64>,
    pub(super) text: String,
    pub(super) error: Option<String>,
    runs: Vec<Sample>,
    /// No more runs are wanted.
    #[serde(skip)]
    pub(super) closed: bool,
}

impl Cell {
    /// A cell that gets no runs, for the reason given.
    pub(super) fn excused(text: String) -> Self {
        Self { text, closed: true, ..Self::default() }
    }

    /// Adds a run. One failed run voids the broker's figure.
    pub(super) fn record(&mut self, run: Result<Sample>) {
        match run {
            Ok(sample) => {
                self.closed = sample.costly;
                self.runs.insert(self.runs.partition_point(|run| run.figure < sample.figure), sample);
                let middle = &self.runs[self.runs.len() / 2];
                (self.median, self.text) = (Some(middle.figure), middle.text.clone());
            }
            Err(error) => {
                *self = Self { error: Some(format!("{error:#}")), ..Self::excused("failed".to_owned()) }
            }
        }
    }
}

/// The first merit over the best of the others.
fn ratio(merits: &[Option<f64>]) -> Option<f64> {
    let (first, others) = merits.split_first()?;
    Some((*first)? / others.iter().flatten().copied().reduce(f64::max)?)
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for rows in self.loads.chunk_by(|one, next| one.part == next.part) {
            let names: Vec<_> = self.brokers.iter().map(|name| name.replace('|', r"\|")).collect();
            writeln!(f, "### {}\n\n| Load | {} | Ratio |", rows[0].part, names.join(" | "))?;
            writeln!(f, "|---|{}", "---:|".repeat(names.len() + 1))?;
            let mut failures = String::new();
            for row in rows {
                let rate = row.rate.map(|rate| format!(" at {}/s", grouped(rate as f64)));
                write!(f, "| {}{} |", row.load, rate.unwrap_or_default())?;
                for (cell, name) in row.results.iter().zip(&names) {
                    write!(f, " {} |", cell.text)?;
                    failures
                        .extend(cell.error.iter().map(|error| format!("- {name}, {}: {error}\n", row.load)));
                }
                writeln!(f, " {} |", row.ratio.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default())?;
            }
            writeln!(f)?;
            if !failures.is_empty() {
                writeln!(f, "{failures}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::super::catalogue::entries;
    use super::*;

    fn cell(figures: &[f64]) -> Cell {
        let mut cell = Cell::default();
        figures.iter().for_each(|&figure| cell.record(Sample::new(figure, figure.to_string(), &())));
        cell
    }

    #[test]
    fn median_ignores_an_outlier_but_not_a_failure() {
        let mut cell = cell(&[900.0, 1.0, 2.0]);
        assert_eq!((cell.median, cell.text.as_str()), (Some(2.0), "2"));
        cell.record(Err(anyhow!("1 lost")));
        assert_eq!((cell.median, cell.text.as_str()), (None, "failed"));
    }

    #[test]
    fn ratio_is_to_the_best_other_broker_and_above_one_for_a_win() {
        let entries = entries();
        let ratio = |job, figures: [&[f64]; 4]| {
            let entry = entries.iter().find(|entry| entry.job == job).unwrap();
            Row::new(entry, None, figures.map(cell).into()).ratio
        };
        assert_eq!(ratio(Job::Rate, [&[12.0], &[2.0], &[], &[4.0]]), Some(3.0));
        assert_eq!(ratio(Job::Quiet, [&[1.0], &[2.0], &[], &[4.0]]), Some(2.0));
        assert_eq!(ratio(Job::Rate, [&[12.0], &[], &[], &[]]), None);
    }
}
