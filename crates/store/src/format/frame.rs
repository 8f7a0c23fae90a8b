//! A frame, the unit that survives a crash whole or not at all: a header, blobs, and operations.
//!
//! A blob is a message or a record's value. It has a checksum of its own, so that it can be read alone.

use std::ops::Range;
use std::path::Path;

use crc32fast::Hasher;

use super::op::{self, Encoder};
use super::{Op, Stamp, take, take_u32, take_u64};
use crate::error::{Error, Result};

pub(crate) const HEADER_BYTES: usize = 52;
const BLOB_HEADER_BYTES: usize = 8;

/// Where a blob lies in its log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) address: u64,
    /// Without the blob's header.
    pub(crate) size: u32,
}

impl Place {
    pub(crate) fn span(self) -> usize {
        BLOB_HEADER_BYTES + self.size as usize
    }

    pub(crate) fn end(self) -> u64 {
        self.address.wrapping_add(self.span() as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain = 0,
    /// Ends its segment, and proves that the next one exists.
    Last = 1,
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) address: u64,
    /// All below this address had been synced when the frame was written.
    pub(crate) synced: u64,
    pub(super) blobs_bytes: u64,
    ops_bytes: u64,
    pub(crate) role: Role,
    pub(super) ops_checksum: u32,
}

impl Header {
    pub(crate) fn end(&self) -> u64 {
        (self.address + HEADER_BYTES as u64).saturating_add(self.blobs_bytes).saturating_add(self.ops_bytes)
    }

    fn encode(&self, stamp: Stamp, out: &mut [u8]) {
        let [address, synced, blobs, ops] =
            [self.address, self.synced, self.blobs_bytes, self.ops_bytes].map(u64::to_le_bytes);
        let (fields, checksum) = out[..HEADER_BYTES].split_at_mut(HEADER_BYTES - 4);
        fields[..40].copy_from_slice([stamp, address, synced, blobs, ops].as_flattened());
        fields[40..]
            .copy_from_slice([self.role as u32, self.ops_checksum].map(u32::to_le_bytes).as_flattened());
        checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
    }

    /// `None` unless the bytes start with a header that belongs at this address of this folder.
    pub(super) fn decode(mut bytes: &[u8], stamp: Stamp, address: u64) -> Option<Self> {
        let checksum = crc32fast::hash(bytes.get(..HEADER_BYTES - 4)?);
        let input = &mut bytes;
        let belongs = take(input)? == stamp && take_u64(input)? == address;
        let header = Self {
            address,
            synced: take_u64(input)?,
            blobs_bytes: take_u64(input)?,
            ops_bytes: take_u64(input)?,
            role: *[Role::Plain, Role::Last].get(take_u32(input)? as usize)?,
            ops_checksum: take_u32(input)?,
        };
        (belongs && take_u32(input)? == checksum).then_some(header)
    }
}

/// Takes a blob from the front of `input`, if it is whole, and gives its contents.
#[inline]
pub(super) fn take_blob<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, checksum) = (take_u32(input)?, take_u32(input)?);
    let contents = input.split_off(..size as usize)?;
    (blob_checksum(contents) == checksum).then_some(contents)
}

/// Inverted, so that a run of zeros is not a run of empty blobs.
#[inline]
fn blob_checksum(contents: &[u8]) -> u32 {
    let mut hasher = Hasher::new();
    hasher.update(contents);
    !hasher.finalize()
}

pub(super) const BAD_BLOB: &str = "a message or record does not match its checksum";

/// A frame whose header and operations match their checksums.
pub(crate) struct Frame<'a> {
    pub(crate) header: Header,
    pub(super) blobs: &'a [u8],
    pub(super) ops: &'a [u8],
    pub(super) path: &'a Path,
    pub(super) offset: u64,
}

impl<'a> Frame<'a> {
    /// In a log, an operation names only blobs of its own frame.
    pub(crate) fn for_each_op(&self, each: impl FnMut(Op<'_>)) -> Result<()> {
        let start = self.header.address + HEADER_BYTES as u64;
        self.for_each_op_about(start..start + self.header.blobs_bytes, each)
    }

    pub(crate) fn for_each_op_about(&self, addresses: Range<u64>, each: impl FnMut(Op<'_>)) -> Result<()> {
        op::decode(self.ops, addresses, each)
            .ok_or_else(|| self.damaged(self.blobs.len(), "an operation is malformed"))
    }

    pub(crate) fn verify_blobs(&self) -> Result<()> {
        let mut rest = self.blobs;
        while !rest.is_empty() {
            let at = self.blobs.len() - rest.len();
            take_blob(&mut rest).ok_or_else(|| self.damaged(at, BAD_BLOB))?;
        }
        Ok(())
    }

    /// The contents of a blob that this frame's operations name.
    pub(crate) fn blob(&self, place: Place) -> Result<&'a [u8]> {
        let at = place.address.saturating_sub(self.header.address + HEADER_BYTES as u64) as usize;
        self.blobs
            .get(at..)
            .and_then(|mut rest| take_blob(&mut rest))
            .ok_or_else(|| self.damaged(at, BAD_BLOB))
    }

    fn damaged(&self, behind_header: usize, problem: &'static str) -> Error {
        let offset = self.offset + (HEADER_BYTES + behind_header) as u64;
        Error::Damaged { path: self.path.into(), offset, problem }
    }
}

/// Builds the frames of one log, one after the other.
pub(crate) struct FrameBuilder {
    stamp: Stamp,
    address: u64,
    /// Room for the header, then the blobs.
    bytes: Vec<u8>,
    ops: Encoder,
}

impl FrameBuilder {
    pub(crate) fn new(stamp: Stamp, address: u64) -> Self {
        Self { stamp, address, bytes: vec![0; HEADER_BYTES], ops: Encoder::default() }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// Where the frame under construction will lie.
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() + self.ops.bytes.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == HEADER_BYTES
    }

    /// Adds whatever `write` appends as a blob.
    #[inline]
    pub(crate) fn push_blob(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Place {
        let at = self.bytes.len();
        self.bytes.extend_from_slice(&[0; BLOB_HEADER_BYTES]);
        write(&mut self.bytes);
        let (header, contents) = self.bytes[at..].split_at_mut(BLOB_HEADER_BYTES);
        let size = u32::try_from(contents.len()).expect("the broker's limits keep a message below 4 GiB");
        header.copy_from_slice([size, blob_checksum(contents)].map(u32::to_le_bytes).as_flattened());
        Place { address: self.address + at as u64, size }
    }

    pub(crate) fn push_op(&mut self, op: &Op<'_>) {
        self.ops.push(op);
    }

    /// Hands the frame to `write` and starts the next. If `write` fails, the frame stays as it was.
    pub(crate) fn emit(
        &mut self,
        role: Role,
        synced: u64,
        write: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let blobs_end = self.bytes.len();
        let header = Header {
            address: self.address,
            synced,
            blobs_bytes: (blobs_end - HEADER_BYTES) as u64,
            ops_bytes: self.ops.bytes.len() as u64,
            role,
            ops_checksum: crc32fast::hash(&self.ops.bytes),
        };
        header.encode(self.stamp, &mut self.bytes);
        self.bytes.extend_from_slice(&self.ops.bytes);
        write(&self.bytes).inspect_err(|_| self.bytes.truncate(blobs_end))?;
        self.address = header.end();
        self.bytes.truncate(HEADER_BYTES);
        self.ops.clear();
        Ok(())
    }

    pub(crate) fn shrink(&mut self) {
        self.bytes.shrink_to_fit();
        self.ops.bytes.shrink_to_fit();
    }
}
