//! A storage without a disk: the model of the seam's rules, for tests.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::{Change, Entry, ListId, Position, ReadDone, Recovered, RecoveredList, Storage, StorageError};

/// Nothing happens behind a test's back: reads wait for [`MemoryStorage::finish_reads`], and after
/// [`MemoryStorage::hold_syncs`] syncs wait for [`MemoryStorage::finish_syncs`].
#[derive(Default)]
pub struct MemoryStorage(Mutex<State>);

#[derive(Default)]
struct State {
    records: BTreeMap<Vec<u8>, Vec<u8>>,
    lists: BTreeMap<ListId, List>,
    appended: Position,
    /// While syncs are held: how far they had come.
    held_at: Option<Position>,
    failure: Option<StorageError>,
    waiting: Vec<Waker>,
    reads: VecDeque<(ListId, Range<u64>, usize, ReadDone)>,
}

#[derive(Default)]
struct List {
    stored: BTreeMap<u64, Entry>,
    spilled: BTreeMap<u64, Entry>,
    delivered_below: u64,
}

impl MemoryStorage {
    pub fn hold_syncs(&self) {
        let mut state = self.0.lock();
        state.held_at = Some(state.appended);
    }

    /// Lets the held syncs succeed or fail.
    pub fn finish_syncs(&self, result: Result<(), StorageError>) {
        let mut state = self.0.lock();
        match result {
            Ok(()) => state.held_at = None,
            Err(error) => state.failure = Some(error),
        }
        state.waiting.drain(..).for_each(Waker::wake);
    }

    /// Answers reads until none is left.
    pub fn finish_reads(&self) {
        loop {
            let mut state = self.0.lock();
            let Some((list, range, budget_bytes, done)) = state.reads.pop_front() else { return };
            let entries = state.lists.entry(list).or_default().read(range, budget_bytes);
            drop(state);
            done(Ok(entries));
        }
    }

    /// What a restart would find now, and a storage that holds it.
    pub fn reopen(&self) -> (Self, Recovered) {
        let state = self.0.lock();
        let keep = |list: &List| List { stored: list.stored.clone(), spilled: BTreeMap::new(), ..*list };
        let lists: BTreeMap<_, _> = state.lists.iter().map(|(id, list)| (*id, keep(list))).collect();
        let recovered = Recovered {
            records: state.records.clone().into_iter().collect(),
            lists: lists.iter().filter_map(|(id, list)| list.summary(*id)).collect(),
        };
        (Self(Mutex::new(State { records: state.records.clone(), lists, ..State::default() })), recovered)
    }
}

impl State {
    fn list(&mut self, list: ListId) -> &mut List {
        self.lists.entry(list).or_default()
    }

    fn apply(&mut self, change: Change) {
        let keyed = |entries: Vec<Entry>| entries.into_iter().map(|entry| (entry.sequence, entry));
        match change {
            Change::Store { list, entries } => self.list(list).stored.extend(keyed(entries)),
            Change::Spill { list, entries } => self.list(list).spilled.extend(keyed(entries)),
            Change::Remove { list, range } => {
                let List { stored, spilled, delivered_below } = self.list(list);
                stored.extract_if(range.clone(), |_, _| true).for_each(drop);
                spilled.extract_if(range, |_, _| true).for_each(drop);
                if stored.is_empty() {
                    *delivered_below = 0;
                }
            }
            Change::Mark { list, sequence, marks } => {
                self.list(list).stored.entry(sequence).and_modify(|entry| entry.marks = marks);
            }
            Change::Delivered { list, below } => {
                let list = self.list(list);
                if !list.stored.is_empty() {
                    list.delivered_below = list.delivered_below.max(below);
                }
            }
            Change::Drop { list } => drop(self.lists.remove(&list)),
            Change::Put { key, value } => drop(self.records.insert(key, value)),
            Change::Delete { key } => drop(self.records.remove(&key)),
        }
    }
}

impl List {
    fn read(&mut self, mut range: Range<u64>, budget_bytes: usize) -> Vec<Entry> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.is_empty() || bytes < budget_bytes {
            let firsts = [&self.stored, &self.spilled].map(|entries| entries.range(range.clone()).next());
            let Some((&sequence, entry)) = firsts.into_iter().flatten().min_by_key(|first| first.0) else {
                break;
            };
            bytes += entry.message.size();
            entries.push(entry.clone());
            self.spilled.remove(&sequence);
            range.start = sequence + 1;
        }
        entries
    }

    fn summary(&self, list: ListId) -> Option<RecoveredList> {
        let (first, last) = (self.stored.first_key_value()?.0, self.stored.last_key_value()?.0);
        Some(RecoveredList {
            list,
            range: *first..self.delivered_below.max(last + 1),
            count: self.stored.len() as u64,
            body_bytes: self.stored.values().map(|entry| entry.message.body().len() as u64).sum(),
            delivered_below: self.delivered_below,
        })
    }
}

impl Storage for MemoryStorage {
    fn append(&self, changes: Vec<Change>) -> Position {
        let mut state = self.0.lock();
        changes.into_iter().for_each(|change| state.apply(change));
        state.appended.0 += 1;
        state.appended
    }

    fn poll_synced(&self, position: Position, waker: &Waker) -> Poll<Result<(), StorageError>> {
        let mut state = self.0.lock();
        if state.held_at.is_none_or(|synced| position <= synced) {
            return Poll::Ready(Ok(()));
        }
        if let Some(error) = &state.failure {
            return Poll::Ready(Err(error.clone()));
        }
        state.waiting.push(waker.clone());
        Poll::Pending
    }

    fn poll_room(&self, _: &Waker) -> Poll<()> {
        Poll::Ready(())
    }

    fn read(&self, list: ListId, range: Range<u64>, budget_bytes: usize, done: ReadDone) {
        self.0.lock().reads.push_back((list, range, budget_bytes, done));
    }
}
