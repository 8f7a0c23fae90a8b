//! A copy of the index in a file, written bit by bit between commits.
//!
//! The copy mixes states from all the time it took to write. Replaying the log from where it stood at the
//! beginning puts that right.

use crossmq_core::storage::ListId;

use crate::disk::{Access, CHECKPOINT, Disk, File, NEXT_CHECKPOINT};
use crate::error::{Error, Result};
use crate::format::{Cursor, FrameBuilder, Op, Role, Stamp, VERSION, take, take_u32, take_u64};
use crate::index::Index;
use crate::volume::Volume;

const MAGIC: [u8; 8] = *b"CrossMQ\n";
/// The magic and the version with their checksum, the same in every format to come.
const PREAMBLE_BYTES: usize = 16;
const FIXED_BYTES: usize = PREAMBLE_BYTES + 6 * 8;
/// What one slot or record counts towards a step's budget.
const ITEM_BYTES: u64 = 16;

/// The head of the file.
#[derive(Default)]
pub(crate) struct Manifest {
    pub(crate) stamp: Stamp,
    /// The segment and the address at which replay starts.
    pub(crate) replay_segment: u64,
    pub(crate) replay_from: u64,
    /// How far the log had been synced when the checkpoint was finished.
    pub(crate) synced: u64,
    pub(crate) file_bytes: u64,
    /// The segments that there were, so that a missing one can be named.
    pub(crate) segments: Vec<u64>,
}

impl Manifest {
    fn len(&self) -> usize {
        FIXED_BYTES + self.segments.len() * 8 + 4
    }

    /// No file is longer than a signed offset can say.
    fn is_in_order(&self) -> bool {
        let addresses = [self.replay_segment, self.replay_from, self.synced, i64::MAX as u64];
        self.segments.iter().chain(&addresses).is_sorted()
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        out.extend(crc32fast::hash(&out).to_le_bytes());
        out.extend(self.stamp);
        let fields =
            [self.replay_segment, self.replay_from, self.synced, self.file_bytes, self.segments.len() as u64];
        out.extend(fields.iter().chain(&self.segments).flat_map(|number| number.to_le_bytes()));
        out.extend(crc32fast::hash(&out).to_le_bytes());
        out
    }

    fn version(mut bytes: &[u8]) -> Option<u32> {
        let (checksum, input) = (crc32fast::hash(bytes.get(..PREAMBLE_BYTES - 4)?), &mut bytes);
        let (magic, version) = (take(input)?, take_u32(input)?);
        (magic == MAGIC && take_u32(input)? == checksum).then_some(version)
    }

    /// The length of the manifest that starts with these bytes.
    fn claimed_len(bytes: &[u8]) -> Option<usize> {
        let segments = usize::try_from(take_u64(&mut bytes.get(FIXED_BYTES - 8..)?)?).ok()?;
        segments.checked_mul(8)?.checked_add(FIXED_BYTES + 4)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (fields, checksum) =
            bytes.split_last_chunk().filter(|(fields, _)| fields.len() >= FIXED_BYTES)?;
        let input = &mut &fields[PREAMBLE_BYTES..];
        (crc32fast::hash(fields).to_le_bytes() == *checksum).then_some(Self {
            stamp: take(input)?,
            replay_segment: take_u64(input)?,
            replay_from: take_u64(input)?,
            synced: take_u64(input)?,
            file_bytes: take_u64(input)?,
            segments: (0..take_u64(input)?).map(|_| take_u64(input)).collect::<Option<_>>()?,
        })
    }
}

pub(crate) fn load(disk: &dyn Disk) -> Result<(Manifest, Index)> {
    let mut cursor = Cursor::open(disk, CHECKPOINT, 0)?;
    let head = cursor.bytes(0, FIXED_BYTES, 0)?;
    if let Some(version) = Manifest::version(head).filter(|&version| version > VERSION) {
        return Err(Error::Newer { path: disk.path(CHECKPOINT), version });
    }
    let len = Manifest::claimed_len(head).unwrap_or(0);
    let manifest = Manifest::decode(cursor.bytes(0, len, 0)?)
        .ok_or_else(|| cursor.damaged(0, "the manifest does not match its checksum"))?;
    if !manifest.is_in_order() {
        return Err(cursor.damaged(0, "the manifest's addresses are out of order"));
    }
    let (mut index, mut address) = (Index::default(), manifest.len() as u64);
    while address < manifest.file_bytes {
        let frame = cursor.frame(manifest.stamp, address)?;
        frame.for_each_op_about(0..manifest.synced, |op| index.apply(&op))?;
        address = frame.header.end();
    }
    index.applied = 0;
    Ok((manifest, index))
}

/// A checkpoint that is being written.
pub(crate) struct Checkpoint {
    manifest: Manifest,
    file: Box<dyn File>,
    frame: FrameBuilder,
    /// The lists and records below these positions in their maps are still to be copied.
    lists_left: usize,
    records_left: usize,
    /// The list in hand, and the number to go on from.
    list: Option<(ListId, u64)>,
    /// [`Index::applied`] at the beginning.
    pub(crate) applied: u64,
}

impl Checkpoint {
    /// The volume's frame must have been written.
    pub(crate) fn begin(Volume { log, index, .. }: &Volume) -> Result<Self> {
        let manifest = Manifest {
            stamp: log.frame.stamp(),
            replay_segment: log.start(),
            replay_from: log.end(),
            segments: index.usage.segments.iter().map(|segment| segment.start).collect(),
            ..Manifest::default()
        };
        Ok(Self {
            file: log.disk.open(NEXT_CHECKPOINT, Access::Create)?,
            frame: FrameBuilder::new(manifest.stamp, manifest.len() as u64),
            manifest,
            lists_left: index.lists.len(),
            records_left: index.records.len(),
            list: None,
            applied: index.applied,
        })
    }

    /// Copies some more, and says whether that was all.
    pub(crate) fn advance(&mut self, index: &Index, budget_bytes: u64) -> Result<bool> {
        let mut items = budget_bytes.div_ceil(ITEM_BYTES) as usize;
        self.lists_left = self.lists_left.min(index.lists.len());
        self.records_left = self.records_left.min(index.records.len());
        while items > 0 && (self.frame.len() as u64) <= budget_bytes.max(1024) {
            let Some(copied) = self.copy_next(index, items) else { break };
            items -= copied;
        }
        if !self.frame.is_empty() {
            let offset = self.frame.address();
            self.frame.emit(Role::Plain, 0, |bytes| self.file.write(offset, bytes))?;
        }
        let done = self.list.is_none() && self.lists_left == 0 && self.records_left == 0;
        if !done {
            // One long sync at the end would hold up commits.
            self.file.sync()?;
        }
        Ok(done)
    }

    /// Copies up to `limit` items and says how many, unless none is left.
    fn copy_next(&mut self, index: &Index, limit: usize) -> Option<usize> {
        if let Some((id, from)) = self.list.take() {
            let Some(list) = index.lists.get(&id) else { return Some(0) };
            let mut rest = list.slots_from(from);
            let slots: Vec<_> = rest.by_ref().take(limit.min(1024)).collect();
            self.frame.push_op(&Op::Insert { list: id, slots: &slots });
            self.list = rest.next().map(|slot| (id, slot.sequence));
            return Some(slots.len());
        }
        if self.lists_left > 0 {
            self.lists_left -= 1;
            let (&id, list) = index.lists.get_index(self.lists_left)?;
            if list.delivered_below > 0 {
                self.frame.push_op(&Op::Delivered { list: id, below: list.delivered_below });
            }
            self.list = Some((id, 0));
        } else {
            self.records_left = self.records_left.checked_sub(1)?;
            let (key, &place) = index.records.get_index(self.records_left)?;
            self.frame.push_op(&Op::Put { key, place });
        }
        Some(1)
    }

    /// Puts the finished copy in the place of the last checkpoint.
    pub(crate) fn install(mut self, Volume { log, .. }: &mut Volume) -> Result<Manifest> {
        // The copy may hold the effects of any frame so far, so none of them may be lost.
        log.sync()?;
        (self.manifest.synced, self.manifest.file_bytes) = (log.end(), self.frame.address());
        self.file.write(0, &self.manifest.encode())?;
        self.file.sync()?;
        log.disk.rename(NEXT_CHECKPOINT, CHECKPOINT)?;
        log.disk.sync()?;
        Ok(self.manifest)
    }
}
