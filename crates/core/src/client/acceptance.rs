//! The one meaning of "accepted": every target queue has the message, and what must be durable is synced.

use std::task::Poll;

use super::{Client, Pending};
use crate::storage::Position;
use crate::vhost::{Fate, Report};
use crate::{Error, Message};

#[derive(Debug)]
pub enum Outcome {
    /// Also the answer to a barrier.
    Routed,
    /// No queue wanted it.
    Unroutable(Message),
    /// A full queue turned it away.
    Refused,
    /// It could not be made durable.
    Failed(Box<Error>),
}

/// Which of a client's own changes a wait covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Declarations, bindings, deletions, purges, notes and memos.
    Definitions,
    /// Also publishes and settlements.
    Everything,
}

pub(super) enum Awaited {
    /// By its place in the batch.
    Publish(u32),
    Barrier(Scope),
}

/// How far the storage must get for each scope, and how far it has got.
#[derive(Default)]
pub(super) struct Acceptance {
    pub(super) defined: Position,
    pub(super) written: Position,
    /// Known to be synced.
    synced: Position,
}

impl Acceptance {
    fn position(&self, scope: Scope) -> Position {
        match scope {
            Scope::Definitions => self.defined,
            Scope::Everything => self.defined.max(self.written),
        }
    }
}

impl Client {
    /// Asks for an [`Event::Accepted`](super::Event) once what this client has done so far is synced: at once if none
    /// of it concerned the disk.
    #[inline]
    pub fn barrier(&mut self, token: u64, scope: Scope) {
        self.pending.get().awaited.push((token, Awaited::Barrier(scope)));
    }

    /// The same wait for a session that holds its input meanwhile. The waker is woken when it ends.
    pub fn poll_synced(&mut self, scope: Scope) -> Poll<Result<(), Error>> {
        let position = self.sync_point(scope);
        self.poll_position(position)
    }

    /// Where a wait that began now would end. Unlike a barrier, it is not held up by a pause.
    pub fn sync_point(&mut self, scope: Scope) -> Position {
        self.flush();
        self.acceptance.position(scope)
    }

    /// Waits for a [`Client::sync_point`], whatever the client has done since.
    #[inline]
    pub fn poll_position(&mut self, position: Position) -> Poll<Result<(), Error>> {
        if position > self.acceptance.synced {
            std::task::ready!(self.vhost.node.storage.poll_synced(position, &self.mailbox.waker))?;
            self.acceptance.synced = position;
        }
        Poll::Ready(Ok(()))
    }

    /// Answers the awaited calls of a flush that was appended at `position`.
    pub(super) fn answer(&mut self, mut report: Report, position: Position) {
        let (paused, ordered) = (self.is_paused(), self.mailbox.info.ordered);
        let (acceptance, Pending { awaited, defining, syncing, answers, .. }) =
            (&mut self.acceptance, self.pending.get());
        acceptance.written = acceptance.written.max(position);
        let defining = std::mem::take(defining);
        if defining {
            acceptance.defined = acceptance.defined.max(position);
        }
        answers.reserve(awaited.len());
        for (token, awaited) in std::mem::take(awaited) {
            let (wait_for, outcome, withheld) = match awaited {
                Awaited::Barrier(scope) => (acceptance.position(scope), Outcome::Routed, false),
                Awaited::Publish(index) => {
                    let (copies, Fate { routed, stored, refused, .. }) = &mut report.messages[index as usize];
                    let outcome = match (*routed, *refused) {
                        (true, false) => Outcome::Routed,
                        (true, true) => Outcome::Refused,
                        (false, _) => copies.next().map_or(Outcome::Routed, Outcome::Unroutable),
                    };
                    (if *stored || defining { position } else { Position::default() }, outcome, paused)
                }
            };
            if withheld || wait_for > acceptance.synced || (ordered && !syncing.is_empty()) {
                syncing.push_back((wait_for, token, outcome));
            } else {
                answers.push_back((token, outcome));
            }
        }
    }

    /// A paused publisher is slowed by getting no answers.
    #[inline]
    pub(super) fn release_synced(&mut self) {
        while let Some(&(position, ..)) = self.pending.get().syncing.front()
            && !self.is_paused()
            && let Poll::Ready(synced) = self.poll_position(position)
            && let Some((_, token, outcome)) = self.pending.get().syncing.pop_front()
        {
            let outcome = synced.map_or_else(|error| Outcome::Failed(Box::new(error)), |()| outcome);
            self.pending.get().answers.push_back((token, outcome));
        }
    }
}
