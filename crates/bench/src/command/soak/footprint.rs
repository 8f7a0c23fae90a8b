//! The daemon's memory, descriptors and disk use over time, and whether they grow.

use std::path::Path;
use std::{array, fmt, fs};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::process::Cost;

const MIB: f64 = 1024.0 * 1024.0;
/// The measures, and what each may grow by besides a tenth. The log swings by four segments between checkpoints.
const MEASURES: [(&str, f64); 3] =
    [("MiB of anonymous memory", 4.0), ("descriptors", 8.0), ("MiB on disk", 64.0)];

/// In the order of `MEASURES`.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Footprint([f64; 3]);

impl Footprint {
    pub(super) fn of(pid: u32, data_dir: &Path) -> Result<Self> {
        let memory = Cost::of(pid)?.anonymous_kib as f64 / 1024.0;
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd"))?.count();
        // A file may be removed between the listing and the look at it.
        let files = fs::read_dir(data_dir)?.flatten().flat_map(|entry| entry.metadata());
        Ok(Self([memory, descriptors as f64, files.map(|file| file.len()).sum::<u64>() as f64 / MIB]))
    }

    fn median(samples: &[Self]) -> Self {
        Self(array::from_fn(|measure| {
            let mut values: Vec<_> = samples.iter().map(|sample| sample.0[measure]).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
        }))
    }

    fn ensure_no_more_than(self, earlier: Self, when: &str) -> Result<()> {
        for (((name, slack), later), earlier) in MEASURES.into_iter().zip(self.0).zip(earlier.0) {
            ensure!(later <= earlier * 1.1 + slack, "growth from {earlier:.0} to {later:.0} {name} {when}");
        }
        Ok(())
    }
}

/// The time between two restarts. Its first quarter is for settling in.
#[derive(Serialize)]
pub(super) struct Stretch {
    second_quarter: Footprint,
    last_quarter: Footprint,
    samples: Vec<Footprint>,
}

impl Stretch {
    pub(super) fn new(samples: Vec<Footprint>) -> Self {
        let quarter = |index: usize| {
            Footprint::median(&samples[samples.len() * index / 4..samples.len() * (index + 1) / 4])
        };
        Self { second_quarter: quarter(1), last_quarter: quarter(3), samples }
    }
}

impl fmt::Display for Stretch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes: [_; 3] = array::from_fn(|measure| {
            let [early, late] = [self.second_quarter, self.last_quarter].map(|quarter| quarter.0[measure]);
            format!("{early:.1} to {late:.1} {}", MEASURES[measure].0)
        });
        write!(f, "{}", changes.join(", "))
    }
}

/// Fails on growth within a stretch, or on growth that restarts do not undo.
pub(super) fn ensure_flat(stretches: &[Stretch]) -> Result<()> {
    for (number, stretch) in (1..).zip(stretches) {
        stretch
            .last_quarter
            .ensure_no_more_than(stretch.second_quarter, &format!("within stretch {number}"))?;
        stretch
            .last_quarter
            .ensure_no_more_than(stretches[0].last_quarter, &format!("from stretch 1 to {number}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stretch(at_second: impl Fn(f64) -> [f64; 3]) -> Stretch {
        Stretch::new((0..400).map(|second| Footprint(at_second(second.into()))).collect())
    }

    #[test]
    fn settling_in_and_a_sawtooth_are_not_growth() {
        assert!(ensure_flat(&[stretch(|second| [second.min(90.0), 40.0, second * 3.0 % 100.0])]).is_ok());
    }

    #[test]
    fn slow_leak_of_any_measure_is_growth() {
        for (leaking, (name, slack)) in MEASURES.into_iter().enumerate() {
            let leak = |second| {
                array::from_fn(|measure| if measure == leaking { second * slack / 100.0 } else { 0.0 })
            };
            assert!(ensure_flat(&[stretch(leak)]).unwrap_err().to_string().contains(name));
        }
    }

    #[test]
    fn growth_that_survives_restarts_is_found() {
        assert!(ensure_flat(&[stretch(|_| [20.0, 40.0, 100.0]), stretch(|_| [20.0, 40.0, 200.0])]).is_err());
    }
}
