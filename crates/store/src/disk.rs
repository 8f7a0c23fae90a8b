//! The seam between the engine and its files, and the names of those files.

use std::path::PathBuf;

use crate::error::Result;

pub(crate) const CHECKPOINT: &str = "checkpoint";
pub(crate) const NEXT_CHECKPOINT: &str = "checkpoint.new";
pub(crate) const RESERVE: &str = "reserve";
pub(crate) const UNFINISHED: &str = "unfinished";

/// One flat folder. Changes to its names are durable only after [`Disk::sync`].
pub(crate) trait Disk: Send + Sync {
    fn folder(&self) -> PathBuf;
    fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }
    /// Names and lengths.
    fn list(&self) -> Result<Vec<(String, u64)>>;
    fn open(&self, name: &str, access: Access) -> Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Succeeds if there is no such file.
    fn remove(&self, name: &str) -> Result<()>;
    /// Removes a file unless another process is reading the folder, and says whether it did.
    fn retire(&self, name: &str) -> Result<bool>;
    /// Makes a file that takes up this much space.
    fn allocate(&self, name: &str, bytes: u64) -> Result<()>;
    fn sync(&self) -> Result<()>;
}

pub(crate) trait File: Send {
    fn len(&self) -> Result<u64>;
    /// Fills `buffer` unless the file ends first, and says how far.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()>;
    fn truncate(&self, len: u64) -> Result<()>;
    fn sync(&self) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Starts with an empty file.
    Create,
}

/// Which of the two logs a segment belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Stored,
    Spilled,
}

impl Kind {
    /// A segment is named after the address of its first byte.
    pub(crate) fn name(self, start: u64) -> String {
        match self {
            Self::Stored => format!("{start:020}.log"),
            Self::Spilled => format!("{start:020}.spill"),
        }
    }

    pub(crate) fn start_of(self, name: &str) -> Option<u64> {
        let start = name.split_once('.')?.0.parse().ok()?;
        (self.name(start) == name).then_some(start)
    }
}
