//! What can go wrong with a data folder, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use crossmq_core::storage::StorageError;
use rustix::io::Errno;

use crate::format::VERSION;

const ADVICE: &str =
    "run `crossmq check`, then restore a backup or keep what is whole with `crossmq salvage`";

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot sync {path:?}: {cause}; check the disk, then restart")]
    Sync { path: PathBuf, cause: io::Error },
    #[error("{path:?} is damaged at offset {offset}: {problem}; {ADVICE}")]
    Damaged { path: PathBuf, offset: u64, problem: &'static str },
    #[error("{path:?} is missing; {ADVICE}")]
    Missing { path: PathBuf },
    #[error("{path:?} is in use by another process; stop that one or choose another data folder")]
    Locked { path: PathBuf },
    #[error("{path:?} has format {version}, and this release reads up to {VERSION}; use a newer CrossMQ")]
    Newer { path: PathBuf, version: u32 },
    #[error("{path:?} marks a backup or salvage that did not finish; delete its folder and make a new one")]
    Unfinished { path: PathBuf },
    #[error("{path:?} is not empty; name a new folder")]
    NotEmpty { path: PathBuf },
    #[error("{path:?} is not a CrossMQ data folder")]
    NoData { path: PathBuf },
}

impl Error {
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Missing { .. })
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        matches!(self.errno(), Some(Errno::NOSPC | Errno::DQUOT))
    }

    /// Whether the same call may be tried again. A sync never may: the kernel forgets what it failed to write.
    pub(crate) fn is_shortage(&self) -> bool {
        self.is_disk_full() || matches!(self.errno(), Some(Errno::MFILE | Errno::NFILE))
    }

    fn errno(&self) -> Option<Errno> {
        match self {
            Self::Io { cause, .. } => Errno::from_io_error(cause),
            _ => None,
        }
    }
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        Self(error.to_string().into())
    }
}

pub(crate) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.into(), cause }
}
