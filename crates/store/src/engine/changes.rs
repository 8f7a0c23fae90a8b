//! Turns the core's changes into operations. Whatever depends on the present state is decided here.

use std::ops::Range;

use crossmq_core::storage::{Change, ListId};

use super::Engine;
use crate::format::Op;

impl Engine {
    pub(super) fn apply(&mut self, changes: Vec<Change>) {
        self.stored.stage(changes.iter().flat_map(|change| match change {
            Change::Store { entries, .. } => &entries[..],
            _ => &[],
        }));
        self.spilled.stage(changes.iter().flat_map(|change| match change {
            Change::Spill { entries, .. } => &entries[..],
            _ => &[],
        }));
        for change in changes {
            self.confirmable |= matches!(change, Change::Store { .. } | Change::Put { .. });
            match change {
                Change::Store { list, entries } => self.stored.insert(list, &entries),
                Change::Spill { list, entries } => self.spilled.insert(list, &entries),
                Change::Remove { list, range } => self.remove(list, range),
                Change::Drop { list } => self.remove(list, 0..u64::MAX),
                Change::Mark { list, sequence, marks } => {
                    if self.delivered_below(list).is_some() {
                        self.stored.record(&Op::Mark { list, sequence, marks });
                    }
                }
                Change::Delivered { list, below } => {
                    if self.delivered_below(list).is_some_and(|so_far| so_far < below) {
                        self.stored.record(&Op::Delivered { list, below });
                    }
                }
                Change::Put { key, value } => {
                    let place = self.stored.push_blob(&value);
                    self.stored.record(&Op::Put { key: &key, place });
                }
                Change::Delete { key } => {
                    if self.stored.index.records.contains_key(&key[..]) {
                        self.stored.record(&Op::Delete { key: &key });
                    }
                }
            }
        }
    }

    fn remove(&mut self, list: ListId, range: Range<u64>) {
        self.spilled.forget(list, range.clone());
        if self.delivered_below(list).is_some() {
            self.stored.record(&Op::Remove { list, range });
            if self.stored.index.lists.get(&list).is_some_and(|list| list.is_empty()) {
                self.stored.record(&Op::Delivered { list, below: 0 });
            }
        }
    }

    /// `None` if the list has no stored entries.
    fn delivered_below(&self, list: ListId) -> Option<u64> {
        self.stored.index.lists.get(&list).map(|list| list.delivered_below)
    }
}
