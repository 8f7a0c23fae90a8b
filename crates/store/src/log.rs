//! Writes frames to the end of a chain of segment files.

use std::sync::Arc;

use crate::Options;
use crate::disk::{Access, Disk, File, Kind};
use crate::error::Result;
use crate::format::{FrameBuilder, HEADER_BYTES, Role};

pub(crate) struct Log {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) kind: Kind,
    pub(crate) options: Options,
    /// If a write fails, the frame stays here for the next attempt.
    pub(crate) frame: FrameBuilder,
    file: Box<dyn File>,
    /// The address of the file's first byte.
    start: u64,
    /// How far the file has been filled, with frames or with zeros.
    filled: u64,
    synced: u64,
    /// Whether a later frame on disk says of every frame with contents that it was synced.
    sealed: bool,
}

impl Log {
    /// Goes on in `file`, which is synced and ends where `frame` is to lie.
    pub(crate) fn new(
        disk: Arc<dyn Disk>,
        kind: Kind,
        options: Options,
        (start, file): (u64, Box<dyn File>),
        frame: FrameBuilder,
    ) -> Self {
        let end = frame.address();
        Self { disk, kind, options, frame, file, start, filled: end, synced: end, sealed: end == 0 }
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    pub(crate) fn end(&self) -> u64 {
        self.frame.address()
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.filled - self.start
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.synced == self.end() && self.frame.is_empty()
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.frame.is_empty() {
            return Ok(());
        }
        let frame_bytes = self.frame.len() as u64;
        self.write(Role::Plain)?;
        self.sealed = false;
        if self.kind == Kind::Stored
            && self.filled == self.end()
            && frame_bytes < self.options.frame_bytes() / 8
        {
            self.write_zeros_ahead();
        }
        Ok(())
    }

    /// Makes all frames durable, if this log is one that has to be.
    pub(crate) fn sync(&mut self) -> Result<()> {
        self.flush()?;
        if self.kind == Kind::Stored && self.synced < self.end() {
            self.file.sync()?;
            self.synced = self.end();
        }
        Ok(())
    }

    /// Leaves proof that the last frame was synced, so that damage to it is not taken for a torn write.
    pub(crate) fn seal(&mut self) -> Result<()> {
        self.sync()?;
        if !self.sealed {
            self.write(Role::Plain)?;
            self.sealed = true;
        }
        self.sync()
    }

    /// Ends the segment and starts the next. After a shortage, the log simply goes on where it was.
    pub(crate) fn roll(&mut self) -> Result<()> {
        self.sync()?;
        let start = self.end() + HEADER_BYTES as u64;
        let next = self.disk.open(&self.kind.name(start), Access::Create)?;
        if self.kind == Kind::Stored {
            self.disk.sync()?;
        }
        self.write(Role::Last)?;
        // Zeros that stay behind the last frame only take space.
        let _ = self.file.truncate(start - self.start);
        self.sync()?;
        (self.file, self.start, self.filled, self.sealed) = (next, start, start, true);
        Ok(())
    }

    fn write(&mut self, role: Role) -> Result<()> {
        let offset = self.end() - self.start;
        self.frame.emit(role, self.synced, |bytes| self.file.write(offset, bytes))?;
        self.filled = self.filled.max(self.end());
        Ok(())
    }

    /// A sync of blocks that were written before has no metadata to commit, and takes about half the time.
    /// For large frames, writing everything twice would cost more than that saves.
    fn write_zeros_ahead(&mut self) {
        let len = self.options.frame_bytes();
        // If this fails, so will a write that matters.
        if self.file.write(self.filled - self.start, &vec![0; len as usize]).is_ok() {
            self.filled += len;
        }
    }
}
