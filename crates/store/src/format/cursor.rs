//! Reads frames and blobs from one file, through a buffer.

use std::path::PathBuf;

use super::frame::{BAD_BLOB, Header, take_blob};
use super::{Frame, HEADER_BYTES, Place, Stamp};
use crate::disk::{Access, Disk, File, Kind};
use crate::error::{Error, Result};

const READ_AHEAD_BYTES: usize = 256 << 10;

pub(crate) struct Cursor {
    file: Box<dyn File>,
    path: PathBuf,
    /// The addresses of the file's first byte, and of the one behind its last.
    start: u64,
    end: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
    buffer_end: u64,
}

impl Cursor {
    pub(crate) fn open(disk: &dyn Disk, name: &str, start: u64) -> Result<Self> {
        let (file, path) = (disk.open(name, Access::Read)?, disk.path(name));
        let end = start + file.len()?;
        Ok(Self { file, path, start, end, buffer: Vec::new(), buffer_start: start, buffer_end: start })
    }

    pub(crate) fn segment(disk: &dyn Disk, kind: Kind, start: u64) -> Result<Self> {
        Self::open(disk, &kind.name(start), start)
    }

    pub(crate) fn start(&self) -> u64 {
        self.start
    }

    /// Forgets what it has read, for a file that another process is writing.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        self.end = self.start + self.file.len()?;
        self.buffer_end = self.buffer_start;
        Ok(())
    }

    pub(crate) fn frame(&mut self, stamp: Stamp, address: u64) -> Result<Frame<'_>> {
        let Some(header) = self.header(stamp, address)? else {
            let cut_short = address + HEADER_BYTES as u64 > self.end;
            return Err(
                self.damaged(address, if cut_short { "the file ends early" } else { "no frame starts here" })
            );
        };
        let len = usize::try_from(header.end() - address).unwrap_or(usize::MAX);
        if self.bytes(address, len, READ_AHEAD_BYTES)?.len() < len {
            return Err(self.damaged(address, "the file ends inside this frame"));
        }
        let (blobs, ops) = self.buffered(address, len)[HEADER_BYTES..].split_at(header.blobs_bytes as usize);
        if crc32fast::hash(ops) != header.ops_checksum {
            return Err(self.damaged(address, "a frame does not match its checksum"));
        }
        Ok(Frame { header, blobs, ops, path: &self.path, offset: address - self.start })
    }

    /// The first whole header at or behind `address`.
    pub(crate) fn find_header(&mut self, stamp: Stamp, mut address: u64) -> Result<Option<Header>> {
        loop {
            self.bytes(address, HEADER_BYTES, READ_AHEAD_BYTES)?;
            let bytes = self.buffered(address, usize::MAX);
            if bytes.len() < HEADER_BYTES {
                return Ok(None);
            }
            let Some(at) = memchr::memmem::find(bytes, &stamp) else {
                address += (bytes.len() - stamp.len() + 1) as u64;
                continue;
            };
            if let Some(header) = self.header(stamp, address + at as u64)? {
                return Ok(Some(header));
            }
            address += at as u64 + 1;
        }
    }

    /// Whether only zeros follow `address`.
    pub(crate) fn is_blank_from(&mut self, address: u64) -> Result<bool> {
        for address in (address..self.end).step_by(READ_AHEAD_BYTES) {
            if self.bytes(address, READ_AHEAD_BYTES, 0)?.iter().any(|&byte| byte != 0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The contents of a blob. If the file has to be read, it is read up to the address `through`.
    #[inline]
    pub(crate) fn blob(&mut self, place: Place, through: u64) -> Result<&[u8]> {
        self.bytes(place.address, place.span(), through.saturating_sub(place.address) as usize)?;
        take_blob(&mut self.buffered(place.address, place.span()))
            .filter(|contents| contents.len() == place.size as usize)
            .ok_or_else(|| self.damaged(place.address, BAD_BLOB))
    }

    pub(crate) fn damaged(&self, address: u64, problem: &'static str) -> Error {
        Error::Damaged { path: self.path.clone(), offset: address - self.start, problem }
    }

    /// `len` bytes, or as many as the file has.
    #[inline]
    pub(crate) fn bytes(&mut self, address: u64, len: usize, read_ahead_bytes: usize) -> Result<&[u8]> {
        if address < self.buffer_start || address.saturating_add(len as u64) > self.buffer_end {
            let wanted = self.end.saturating_sub(address).min(len.max(read_ahead_bytes) as u64) as usize;
            if self.buffer.len() < wanted {
                self.buffer = vec![0; wanted];
            }
            (self.buffer_start, self.buffer_end) = (address, address);
            self.buffer_end += self.file.read(address - self.start, &mut self.buffer[..wanted])? as u64;
        }
        Ok(self.buffered(address, len))
    }

    #[inline]
    fn buffered(&self, address: u64, len: usize) -> &[u8] {
        let held = &self.buffer
            [(address - self.buffer_start) as usize..(self.buffer_end - self.buffer_start) as usize];
        &held[..len.min(held.len())]
    }

    fn header(&mut self, stamp: Stamp, address: u64) -> Result<Option<Header>> {
        Ok(Header::decode(self.bytes(address, HEADER_BYTES, READ_AHEAD_BYTES)?, stamp, address))
    }
}
