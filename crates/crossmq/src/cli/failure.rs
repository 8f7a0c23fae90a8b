//! Failures that a script can tell apart by the exit code. Any other ends with 1.

use std::fmt;

use super::output::printable;

pub(super) const EXIT_CODES: &str = "\
Exit codes:
  0  Done
  1  Failed for a reason not listed here
  2  Bad arguments
  3  The broker cannot be reached
  4  The login or a permission was refused
  5  Not found
  6  No queue gets the message
  7  An alarm is in effect, or storage has failed
  8  Imported, but parts were left out";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Failed = 1,
    Usage = 2,
    Unreachable = 3,
    Refused = 4,
    NotFound = 5,
    Unroutable = 6,
    Unhealthy = 7,
    Incomplete = 8,
}

#[derive(Debug)]
struct Failure {
    exit: Exit,
    reason: String,
}

impl Exit {
    pub(super) fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Failure>().map_or(Self::Failed, |failure| failure.exit)
    }

    pub(super) fn because(self, reason: impl Into<String>) -> anyhow::Error {
        Failure { exit: self, reason: reason.into() }.into()
    }
}

/// The broker's reasons quote names that clients chose.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.reason))
    }
}

impl std::error::Error for Failure {}
