//! What a check, a salvage or a backup tells the operator.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

/// A report prints no more faults than this.
const MAX_PRINTED_FAULTS: usize = 100;

/// What was found in a folder.
#[derive(Debug, Default)]
pub struct Report {
    /// Entries that are whole. A message counts once for each list that holds it.
    pub messages: u64,
    /// Records that are whole: definitions, sessions and retained messages.
    pub records: u64,
    pub lost_messages: u64,
    pub lost_records: u64,
    /// Each names a file and, unless all of it is missing, an offset.
    pub faults: BTreeSet<String>,
    /// The log ends in an unfinished write, which is normal after a crash or while the daemon runs.
    pub torn_tail: bool,
    /// The checkpoint was of no use, and the log was read without it.
    pub rebuilt: bool,
    /// The folder to which all that is whole was copied.
    pub copy: Option<PathBuf>,
}

impl Report {
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "whole: {} messages, {} records", self.messages, self.records)?;
        if self.torn_tail {
            writeln!(
                f,
                "the log ends in an unfinished write, as is normal after a crash or while the daemon runs"
            )?;
        }
        for fault in self.faults.iter().take(MAX_PRINTED_FAULTS) {
            writeln!(f, "damage: {fault}")?;
        }
        if self.faults.len() > MAX_PRINTED_FAULTS {
            writeln!(f, "damage: in {} more places", self.faults.len() - MAX_PRINTED_FAULTS)?;
        }
        if !self.is_sound() {
            writeln!(f, "known to be lost: {} messages, {} records", self.lost_messages, self.lost_records)?;
            writeln!(f, "a damaged frame or a missing file may have held more, or recorded a removal")?;
        }
        if self.rebuilt {
            writeln!(
                f,
                "without the checkpoint, removed messages and definitions may be back: review users and permissions"
            )?;
        }
        match (&self.copy, self.is_sound()) {
            (Some(copy), _) => write!(f, "copied to {copy:?}"),
            (None, true) => write!(f, "no damage found"),
            (None, false) => write!(f, "restore a backup, or keep what is whole with `crossmq salvage`"),
        }
    }
}
