//! What a queue writes into an entry's marks. The flags are part of the data format.

use crate::storage::{Entry, ListId, Marks};
use crate::vhost::{Changes, list_id};
use crate::{BindingOptions, Message, Qos};

const QOS: u16 = 0b11;
pub(crate) const RETAIN: u16 = 1 << 2;
pub(crate) const NAMED: u16 = 1 << 3;
pub(crate) const REDELIVERED: u16 = 1 << 4;
/// It survives a restart, so its end must be recorded.
pub(crate) const STORED: u16 = 1 << 5;

/// The terms on which a queue gets a message, from all its bindings that matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    pub(crate) max_qos: Qos,
    pub(crate) label: u32,
    /// Whether the message's retain flag is passed on.
    pub(crate) retain: bool,
    pub(crate) named: bool,
}

impl Grant {
    #[inline]
    pub(crate) fn new(options: &BindingOptions) -> Self {
        Self {
            max_qos: options.max_qos,
            label: options.label,
            retain: options.keep_retain,
            named: options.named,
        }
    }

    #[inline]
    pub(super) fn marks(self, message: &Message) -> Marks {
        let retain = u16::from(self.retain && message.is_retain()) * RETAIN;
        let flags = message.qos().min(self.max_qos) as u16 | retain | (u16::from(self.named) * NAMED);
        Marks { label: self.label, flags, ..Marks::default() }
    }
}

impl Marks {
    #[inline]
    pub(crate) fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    pub(crate) fn qos(self) -> Qos {
        Qos::from_level((self.flags & QOS) as u8).unwrap_or_default()
    }
}

impl Entry {
    #[inline]
    pub(crate) fn list(&self, queue: u64) -> ListId {
        list_id(queue, self.marks.lane)
    }

    /// Records that it has left `queue` for good.
    #[inline]
    pub(crate) fn forget(&self, queue: u64, changes: &mut Changes) {
        if self.marks.has(STORED) {
            changes.remove(self.list(queue), self.sequence);
        }
    }

    /// Records its marks as they are now.
    pub(crate) fn save_marks(&self, queue: u64, changes: &mut Changes) {
        if self.marks.has(STORED) {
            let (list, sequence, marks) = (self.list(queue), self.sequence, self.marks);
            changes.push(crate::storage::Change::Mark { list, sequence, marks });
        }
    }
}
