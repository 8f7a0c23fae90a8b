//! Space set aside for the day the disk is full.
//!
//! Freeing space takes some: acknowledgements and a checkpoint have to be written before a segment can go.

use crossmq_core::storage::StorageError;

use crate::disk::{Disk, RESERVE};
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) enum Reserve {
    #[default]
    Absent,
    Held {
        bytes: u64,
    },
    /// Given up, or not to be had, because of this error. Publishers are held back until it can be had.
    Spent(StorageError),
}

impl Reserve {
    pub(crate) fn bytes(&self) -> u64 {
        if let Self::Held { bytes } = self { *bytes } else { 0 }
    }

    /// Says whether there was any to give up.
    pub(crate) fn spend(&mut self, disk: &dyn Disk, cause: &Error) -> bool {
        let spent = cause.is_disk_full() && self.bytes() > 0 && disk.remove(RESERVE).is_ok();
        if spent {
            self.run_short(cause);
        }
        spent
    }

    /// Tries to take the space. If there is too little, what is left is for consumers alone.
    pub(crate) fn acquire(&mut self, disk: &dyn Disk, bytes: u64) {
        if self.bytes() > 0 {
            return;
        }
        match disk.allocate(RESERVE, bytes).inspect_err(|_| drop(disk.remove(RESERVE))) {
            Ok(()) => *self = Self::Held { bytes },
            Err(error) if error.is_disk_full() => self.run_short(&error),
            Err(error) if error.is_shortage() => {}
            // Not every file system has `fallocate`, and the store works without a reserve.
            Err(_) => *self = Self::Absent,
        }
    }

    fn run_short(&mut self, cause: &Error) {
        if !matches!(self, Self::Spent(_)) {
            tracing::warn!("{cause}; publishers wait until consumers or you have freed space");
            *self = Self::Spent(StorageError(cause.to_string().into()));
        }
    }

    pub(crate) fn release(&mut self, disk: &dyn Disk) -> Result<()> {
        if self.bytes() > 0 {
            disk.remove(RESERVE)?;
        }
        *self = Self::Absent;
        Ok(())
    }
}
