//! All that an adapter sees of a queue.

use std::sync::Arc;

use super::{Queue, QueueCounts};
use crate::definition::QueueKind;

/// A queue that a client may know of. Calls on it fail or do nothing once the queue is deleted.
#[derive(Clone)]
pub struct QueueHandle(pub(crate) Arc<Queue>);

impl QueueHandle {
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub fn counts(&self) -> QueueCounts {
        self.0.counts()
    }

    pub fn is_durable(&self) -> bool {
        self.0.is_stored()
    }

    /// The user to whom a subscription belongs.
    pub fn keeper(&self) -> Option<&Arc<str>> {
        if let QueueKind::Subscription { keeper } = &self.0.kind { keeper.as_ref() } else { None }
    }

    /// What [`Client::set_note`](crate::Client::set_note) left, sorted by name.
    pub fn notes(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.0.notes()
    }
}

impl PartialEq for QueueHandle {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl std::fmt::Debug for QueueHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.name.fmt(f)
    }
}
