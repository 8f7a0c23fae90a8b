//! Reads blobs by their places, with one system call for those that lie close together.

use crate::disk::{Disk, Kind};
use crate::error::{Error, Result};
use crate::format::{Cursor, Place};

/// Reading over a gap of this size is cheaper than a second system call.
const MAX_GAP_BYTES: u64 = 4 << 10;
const MAX_RUN_BYTES: u64 = 256 << 10;

pub(crate) struct Segments<'a> {
    pub(crate) disk: &'a dyn Disk,
    pub(crate) kind: Kind,
    /// In order.
    pub(crate) starts: Vec<u64>,
}

impl Segments<'_> {
    /// Gives `each` the contents of the blob of each item in turn, or the reason why they cannot be had.
    pub(crate) fn read<T>(
        &self,
        items: &[T],
        place_of: impl Fn(&T) -> Place,
        mut each: impl FnMut(&T, Result<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        for mut items in items.chunk_by(|a, b| self.start_of(place_of(a)) == self.start_of(place_of(b))) {
            let start = self.start_of(place_of(&items[0]));
            let mut cursor = match Cursor::segment(self.disk, self.kind, start) {
                Err(Error::Missing { path }) => {
                    items
                        .iter()
                        .try_for_each(|item| each(item, Err(Error::Missing { path: path.clone() })))?;
                    continue;
                }
                cursor => cursor?,
            };
            while let Some(first) = items.first().map(&place_of) {
                let is_near = |pair: &&[T]| {
                    let (last, next) = (place_of(&pair[0]), place_of(&pair[1]));
                    (last.address..last.end() + MAX_GAP_BYTES).contains(&next.address)
                        && next.end() - first.address <= MAX_RUN_BYTES
                };
                let (run, rest) = items.split_at(1 + items.windows(2).take_while(is_near).count());
                let through = place_of(&run[run.len() - 1]).end();
                run.iter().try_for_each(|item| each(item, cursor.blob(place_of(item), through)))?;
                items = rest;
            }
        }
        Ok(())
    }

    pub(crate) fn damaged(&self, place: Place, problem: &'static str) -> Error {
        let start = self.start_of(place);
        Error::Damaged {
            path: self.disk.path(&self.kind.name(start)),
            offset: place.address - start,
            problem,
        }
    }

    fn start_of(&self, place: Place) -> u64 {
        let begun = self.starts.partition_point(|&start| start <= place.address);
        begun.checked_sub(1).map_or(0, |at| self.starts[at])
    }
}
