//! The real disk: a private folder, and the locks that say who may use it.

use std::fs::{self, DirBuilder, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::io::Errno;

use crate::disk::{Access, Disk, File};
use crate::error::{Error, Result, failed};
use crate::stats::SyncTimes;

/// Readers in other processes hold a shared lock on this file, and the owner removes no segment meanwhile.
const PIN: &str = "pin";

pub(crate) struct Folder {
    path: PathBuf,
    /// Kept open, so that a sync needs no spare file descriptor.
    handle: fs::File,
    pub(crate) sync_times: Arc<SyncTimes>,
}

/// Held until it is dropped.
pub(crate) struct Lock(fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would do, but for a child process that is between fork and exec.
        let _ = self.0.unlock();
    }
}

impl Folder {
    /// Creates the folder if need be, and locks out other owners.
    pub(crate) fn own(path: &Path) -> Result<(Self, Lock)> {
        let absolute = std::path::absolute(path).map_err(failed("find", path))?;
        let missing = absolute.ancestors().take_while(|folder| !folder.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed("create", path))?;
        for parent in absolute.ancestors().skip(1).take(missing) {
            Self::open(parent)?.sync()?;
        }
        let folder = Self::open(path)?;
        let handle = fs::File::open(path).map_err(failed("open", path))?;
        let lock = try_lock(handle, path)?.ok_or_else(|| Error::Locked { path: path.into() })?;
        if folder.list()?.is_empty() {
            // A mounted volume may belong to someone else. The files in it are private all the same.
            let _ = folder.handle.set_permissions(Permissions::from_mode(0o700));
        }
        Ok((folder, lock))
    }

    /// Opens a folder that may have an owner, and keeps that owner from removing segments.
    pub(crate) fn visit(path: &Path) -> Result<(Self, Option<Lock>)> {
        let folder = Self::open(path)?;
        let pin = match folder.file(PIN, Access::Read) {
            Err(Error::Missing { .. }) => return Ok((folder, None)),
            pin => pin?,
        };
        pin.handle.lock_shared().map_err(failed("lock", &pin.path))?;
        Ok((folder, Some(Lock(pin.handle))))
    }

    /// Makes the file that visitors lock.
    pub(crate) fn admit_visitors(&self) -> Result<()> {
        self.file(PIN, Access::Create).map(drop)
    }

    fn open(path: &Path) -> Result<Self> {
        let handle = fs::File::open(path).map_err(failed("open", path))?;
        Ok(Self { path: path.into(), handle, sync_times: Arc::default() })
    }

    fn file(&self, name: &str, access: Access) -> Result<OpenFile> {
        let (path, create) = (self.path(name), access == Access::Create);
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).create(create).truncate(create).mode(0o600);
        match options.open(&path) {
            Ok(handle) => Ok(OpenFile { handle, path, sync_times: self.sync_times.clone() }),
            Err(cause) if cause.kind() == ErrorKind::NotFound && !create => Err(Error::Missing { path }),
            Err(cause) => Err(Error::Io { action: "open", path, cause }),
        }
    }
}

impl Disk for Folder {
    fn folder(&self) -> PathBuf {
        self.path.clone()
    }

    fn list(&self) -> Result<Vec<(String, u64)>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.file_name().to_string_lossy().into_owned(), fs::metadata(entry.path())?.len()))
        };
        // A visitor may see a name that the owner is just giving up.
        let is_gone =
            |file: &io::Result<_>| matches!(file, Err(cause) if cause.kind() == ErrorKind::NotFound);
        fs::read_dir(&self.path)
            .and_then(|entries| entries.map(describe).filter(|file| !is_gone(file)).collect())
            .map_err(failed("list", &self.path))
    }

    fn open(&self, name: &str, access: Access) -> Result<Box<dyn File>> {
        Ok(Box::new(self.file(name, access)?))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.path(from), self.path(to)).map_err(failed("replace", &self.path(to)))
    }

    fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(failed("remove", &self.path(name))),
        }
    }

    fn retire(&self, name: &str) -> Result<bool> {
        let pin = self.file(PIN, Access::Create)?;
        let Some(_lock) = try_lock(pin.handle, &pin.path)? else { return Ok(false) };
        self.remove(name).map(|()| true)
    }

    fn allocate(&self, name: &str, bytes: u64) -> Result<()> {
        let file = self.file(name, Access::Create)?;
        // An allocation that fails would first take all the space there is. Some file systems state no size.
        fstatvfs(&file.handle)
            .and_then(|space| {
                match space.f_blocks > 0 && space.f_bavail.saturating_mul(space.f_frsize) < bytes {
                    true => Err(Errno::NOSPC),
                    false => fallocate(&file.handle, FallocateFlags::empty(), 0, bytes),
                }
            })
            .map_err(|errno| failed("allocate", &file.path)(errno.into()))
    }

    fn sync(&self) -> Result<()> {
        self.handle.sync_all().map_err(|cause| Error::Sync { path: self.path.clone(), cause })
    }
}

struct OpenFile {
    handle: fs::File,
    path: PathBuf,
    sync_times: Arc<SyncTimes>,
}

impl File for OpenFile {
    fn len(&self) -> Result<u64> {
        Ok(self.handle.metadata().map_err(failed("measure", &self.path))?.len())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.handle.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(failed("read", &self.path)(cause)),
            }
        }
        Ok(filled)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.handle.write_all_at(bytes, offset).map_err(failed("write", &self.path))
    }

    fn truncate(&self, len: u64) -> Result<()> {
        self.handle.set_len(len).map_err(failed("truncate", &self.path))
    }

    fn sync(&self) -> Result<()> {
        let started = Instant::now();
        self.handle.sync_data().map_err(|cause| Error::Sync { path: self.path.clone(), cause })?;
        self.sync_times.record(started.elapsed());
        Ok(())
    }
}

fn try_lock(handle: fs::File, path: &Path) -> Result<Option<Lock>> {
    match handle.try_lock() {
        Ok(()) => Ok(Some(Lock(handle))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(failed("lock", path)(cause)),
    }
}
