//! The receipts that a client is owed, oldest first.
//!
//! The core answers in order, so the ids lie end to end in one buffer, and a token is the length of one.

use crate::codec::{Version, Writer};

/// A token whose answer matters only if it is a failure, or to keep later answers behind it.
pub(super) const SILENT: u64 = 0;

/// A client that is owed this much is not read.
const MAX_OWED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Receipts {
    /// In wire form, each with a line feed.
    ids: Vec<u8>,
    released: usize,
    abandoned: bool,
    /// Whether messages were published since the last receipt was asked for. The next one covers them too.
    pub(super) has_uncovered: bool,
}

impl Receipts {
    /// Gives the token to wait with.
    #[inline]
    pub(super) fn push(&mut self, id: &[u8], version: Version) -> u64 {
        let start = self.ids.len();
        Writer::new(&mut self.ids, version).value(id).raw("\n");
        (self.ids.len() - start) as u64
    }

    /// Takes back the newest, whose frame failed after all.
    pub(super) fn retract(&mut self, token: u64) {
        self.ids.truncate(self.ids.len() - token as usize);
    }

    #[inline]
    pub(super) fn release(&mut self, token: u64, output: &mut Vec<u8>) {
        if let Some(id @ [_, ..]) = self.owed().get(..token as usize) {
            Writer::new(output, Version::default()).raw("RECEIPT\nreceipt-id:").raw(id).end();
            self.released += id.len();
        }
    }

    /// Gives up on all of them, and tells the id of the oldest.
    pub(super) fn abandon(&mut self) -> Option<Vec<u8>> {
        let oldest = memchr::memchr(b'\n', self.owed()).map(|len| self.owed()[..len].to_vec());
        *self = Self { abandoned: true, ..Self::default() };
        oldest
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.abandoned
    }

    pub(super) fn is_empty(&self) -> bool {
        self.owed().is_empty()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.ids.len() - self.released > MAX_OWED_BYTES
    }

    pub(super) fn compact(&mut self) {
        if self.released > self.ids.len() / 2 || self.is_empty() {
            (self.ids, self.released) = (self.owed().to_vec(), 0);
        }
    }

    #[inline]
    fn owed(&self) -> &[u8] {
        &self.ids[self.released..]
    }
}
