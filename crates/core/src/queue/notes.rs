//! Named values that last as long as a queue does, such as the rest of an MQTT session.

use std::collections::BTreeMap;

use super::Queue;
use crate::Timestamp;
use crate::definition::Key;
use crate::vhost::{Changes, Work};

/// The one note that is the core's own. Its name is part of the data format.
const NARROWED_NOTE: &[u8] = b"\0narrowed-at";

pub(super) type Notes = BTreeMap<Box<[u8]>, Box<[u8]>>;

impl Queue {
    pub(crate) fn notes(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let state = self.state.lock();
        let notes = state.notes.peek().into_iter().flatten().filter(|(name, _)| ***name != *NARROWED_NOTE);
        notes.map(|(name, value)| (name.to_vec(), value.to_vec())).collect()
    }

    /// Sets or removes a note. Only a stored queue keeps any.
    pub(crate) fn set_note(&self, name: &[u8], value: Option<&[u8]>, changes: &mut Changes) {
        let mut state = self.state.lock();
        if state.deleted || !self.is_stored() {
            return;
        }
        let (notes, key) = (state.notes.get(), Key::Note { queue: self.id, name });
        match value {
            Some(value) if notes.get(name).is_none_or(|old| **old != *value) => {
                notes.insert(name.into(), value.into());
                changes.put(key, value.to_vec());
            }
            None if notes.remove(name).is_some() => changes.delete(key),
            _ => {}
        }
    }

    /// Records that what a subscription has taken so far was let in under rights that no longer hold.
    pub(crate) fn mark_narrowed(&self, work: &mut Work<'_>) {
        let at = self.clock().max(work.now).0.to_le_bytes();
        self.set_note(NARROWED_NOTE, Some(&at), &mut work.changes);
        // A transient queue needs it too.
        self.state.lock().notes.get().insert(NARROWED_NOTE.into(), at.into());
    }

    #[inline]
    pub(crate) fn narrowed_at(&self) -> Option<Timestamp> {
        if !self.is_subscription() {
            return None;
        }
        let at = *self.state.lock().notes.peek()?.get(NARROWED_NOTE)?.first_chunk()?;
        Some(Timestamp(u64::from_le_bytes(at)))
    }
}
