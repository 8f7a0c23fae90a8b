//! Single rules about space, shortages and failures, on the simulated disk.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::task::{Poll, Wake, Waker};

use crossmq_core::storage::{Change, Entry, ListId, Marks, Position, Storage, StorageError};

use super::disk::SimDisk;
use super::traffic::message;
use super::{Node, Rest};
use crate::disk::{Access, CHECKPOINT, Disk};
use crate::format::{Op, Place, Slot};
use crate::{Options, Store};

const SEGMENT_BYTES: usize = 32 << 10;
const OPTIONS: Options = Options { segment_bytes: SEGMENT_BYTES as u64 };
const LIST: ListId = ListId(1);

fn start() -> (Node, SimDisk) {
    let disk = SimDisk::new(1);
    (Node::open(&disk, OPTIONS).unwrap().0, disk)
}

fn entries(range: Range<u64>, body_bytes: usize) -> Vec<Entry> {
    range
        .map(|sequence| Entry { message: message(sequence, body_bytes), sequence, marks: Marks::default() })
        .collect()
}

fn store(range: Range<u64>) -> Change {
    Change::Store { list: LIST, entries: entries(range, 1000) }
}

fn remove(range: Range<u64>) -> Change {
    Change::Remove { list: LIST, range }
}

impl Node {
    /// Appends, and does the upkeep that follows while time stands still.
    fn append(&mut self, changes: Vec<Change>) {
        self.inbox.appends.push_back(changes);
        while self.step().unwrap() == Rest::NotAtAll {}
    }
}

#[test]
fn stuck_messages_do_not_pin_the_disk_under_load_or_when_idle() {
    let (mut node, disk) = start();
    for first in (0..3000).step_by(30) {
        node.append(vec![store(first..first + 30), remove(first + 1..first + 30)]);
        assert!(disk.state().used_bytes() < 20 * SEGMENT_BYTES);
    }
    node.append(vec![remove(1..3000)]);
    node.idle().unwrap();
    assert!(disk.state().used_bytes() < SEGMENT_BYTES / 4);
    assert_eq!(node.read_all(LIST).unwrap(), entries(0..1, 1000));
}

#[test]
fn a_hot_key_takes_bounded_space() {
    let (mut node, disk) = start();
    for round in 0..2000 {
        node.append(vec![Change::Put { key: b"hot".into(), value: vec![round as u8; 1000] }]);
        assert!(disk.state().used_bytes() < 10 * SEGMENT_BYTES);
    }
}

#[test]
fn a_fanned_out_body_is_written_once_even_by_compaction() {
    let (mut node, disk) = start();
    let shared = entries(0..1, 6000);
    let fan_out = (10..60).map(|list| Change::Store { list: ListId(list), entries: shared.clone() });
    node.append(fan_out.collect());
    assert!(disk.state().used_bytes() < 2 * 6000);
    let place = |node: &Node| node.engine.stored.index.slot(ListId(10), 0).unwrap().place;
    let before = place(&node);
    node.append(vec![store(0..100), remove(0..100)]);
    node.idle().unwrap();
    assert_ne!(place(&node), before);
    assert!(disk.state().used_bytes() < 2 * 6000);
    assert_eq!(node.read_all(ListId(59)).unwrap(), shared);
}

#[test]
fn spilled_messages_give_their_space_back_once_read() {
    let (mut node, disk) = start();
    for first in (0..300).step_by(10) {
        node.append(vec![Change::Spill { list: LIST, entries: entries(first..first + 10, 1000) }]);
    }
    assert_eq!(disk.state().confirmed, 30);
    assert_eq!(node.read_all(LIST).unwrap(), entries(0..300, 1000));
    node.idle().unwrap();
    assert!(disk.state().used_bytes() < SEGMENT_BYTES / 4);
}

#[test]
fn a_change_that_nobody_waits_for_is_written_at_once_and_synced_at_the_next_tick() {
    let (mut node, disk) = start();
    node.append(vec![store(0..2)]);
    let end = node.engine.stored.log.end();
    node.append(vec![remove(0..1)]);
    assert!(node.engine.stored.log.end() > end);
    assert_eq!(disk.state().confirmed, 1);
    node.inbox.tick = true;
    node.step().unwrap();
    assert_eq!(disk.state().confirmed, 2);
}

/// Publishes until the engine asks publishers to stop, and gives the number of messages.
fn fill_disk(node: &mut Node, disk: &SimDisk) -> u64 {
    disk.state().capacity_bytes = 10 * SEGMENT_BYTES;
    let mut count = 0;
    while node.engine.shortage().is_none() {
        node.append(vec![store(count..count + 1)]);
        count += 1;
    }
    count
}

#[test]
fn publishers_stay_held_back_after_a_restart_on_a_full_disk() {
    let (mut node, disk) = start();
    let count = fill_disk(&mut node, &disk);
    let running = Store::start(Node::open(&disk, OPTIONS).unwrap().0.engine, None, Arc::default()).unwrap();
    assert_eq!(running.poll_room(Waker::noop()), Poll::Pending);
    running.append(vec![remove(0..count)]);
    wait(|waker| running.poll_room(waker));
}

#[test]
fn consumers_can_empty_a_disk_that_was_filled_during_a_stop() {
    let (mut node, disk) = start();
    node.append(vec![store(0..100)]);
    node.idle().unwrap();
    node.engine.close(&mut node.inbox, &mut node.results).unwrap();
    let used_bytes = disk.state().used_bytes();
    disk.state().capacity_bytes = used_bytes;
    let mut node = Node::open(&disk, OPTIONS).unwrap().0;
    node.append(vec![remove(0..100)]);
    node.idle().unwrap();
    assert!(disk.state().used_bytes() < SEGMENT_BYTES);
}

#[test]
fn consumers_can_empty_a_full_disk() {
    let (mut node, disk) = start();
    let count = fill_disk(&mut node, &disk);
    assert_eq!(node.read_all(LIST).unwrap().len() as u64, count);
    (0..count / 2).for_each(|sequence| node.append(vec![remove(sequence..sequence + 1)]));
    node.idle().unwrap();
    assert_eq!(node.engine.shortage(), None);
}

#[test]
fn a_commit_that_does_not_fit_is_confirmed_only_once_there_is_space() {
    let (mut node, disk) = start();
    disk.state().capacity_bytes = 500;
    node.append(vec![store(0..1)]);
    assert!(node.engine.shortage().is_some());
    assert_eq!(disk.state().confirmed, 0);
    disk.state().capacity_bytes = usize::MAX;
    node.idle().unwrap();
    assert_eq!((node.engine.shortage(), disk.state().confirmed), (None, 1));
}

#[test]
fn commits_go_on_without_file_descriptors() {
    let (mut node, disk) = start();
    disk.state().is_out_of_descriptors = true;
    (0..200).for_each(|sequence| node.append(vec![store(sequence..sequence + 1)]));
    assert_eq!(disk.state().confirmed, 200);
    disk.state().is_out_of_descriptors = false;
    node.append(vec![remove(0..200)]);
    node.idle().unwrap();
    assert!(disk.state().used_bytes() < SEGMENT_BYTES / 4);
}

#[test]
fn a_checkpoint_found_at_start_is_made_durable_before_segments_are_removed() {
    let (mut node, disk) = start();
    node.append(vec![store(0..40), remove(0..40)]);
    disk.state().fails_folder_syncs = true;
    assert!(node.engine.close(&mut node.inbox, &mut node.results).is_err());
    disk.state().fails_folder_syncs = false;
    Node::open(&disk, OPTIONS).unwrap().0.idle().unwrap();
    assert!(disk.state().used_bytes() < SEGMENT_BYTES);
    for _ in 0..50 {
        let crash = disk.state().power_cut();
        assert_eq!(Node::open(&crash, OPTIONS).unwrap().1.lists, []);
    }
}

#[test]
fn an_entry_that_cannot_be_is_refused_in_the_log_and_in_the_checkpoint() {
    for (address, sequence, closes) in
        [(1 << 20, 1, false), (1 << 20, 1, true), (u64::MAX, 1, false), (52, u64::MAX, true)]
    {
        let (mut node, disk) = start();
        let slot = Slot { sequence, place: Place { address, size: 1 }, ..Slot::default() };
        node.engine.stored.record(&Op::Insert { list: ListId(2), slots: &[slot] });
        node.append(vec![store(0..1)]);
        if closes {
            node.engine.close(&mut node.inbox, &mut node.results).unwrap();
        }
        let refusal = Node::open(&disk, OPTIONS).err().unwrap().to_string();
        assert!(refusal.contains("an operation is malformed"), "{refusal}");
    }
}

#[test]
fn a_checkpoint_that_starts_replay_before_its_segment_is_refused() {
    let (_, disk) = start();
    let (file, mut manifest) = (disk.open(CHECKPOINT, Access::Write).unwrap(), [0; 72]);
    file.read(0, &mut manifest).unwrap();
    manifest[24] = 1;
    file.write(0, &[&manifest[..], &crc32fast::hash(&manifest).to_le_bytes()].concat()).unwrap();
    let refusal = Node::open(&disk, OPTIONS).err().unwrap().to_string();
    assert!(refusal.contains("out of order"), "{refusal}");
}

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

fn wait<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    let (sender, woken) = mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(sender)));
    loop {
        match poll(&waker) {
            Poll::Ready(value) => return value,
            Poll::Pending => woken.recv().unwrap(),
        }
    }
}

fn synced(store: &Store, position: Position) -> Result<(), StorageError> {
    wait(|waker| store.poll_synced(position, waker))
}

#[test]
fn nothing_is_confirmed_after_a_failed_sync() {
    let (node, disk) = start();
    let running = Store::start(node.engine, None, Arc::default()).unwrap();
    let first = running.append(vec![store(0..1)]);
    assert_eq!(synced(&running, first), Ok(()));
    disk.state().fails_syncs = true;
    let failure = synced(&running, running.append(vec![store(1..2)])).unwrap_err();
    disk.state().fails_syncs = false;
    assert!(failure.0.contains("00000000000000000000.log"), "{failure}");
    assert_eq!(synced(&running, running.append(vec![store(2..3)])), Err(failure.clone()));
    assert_eq!(synced(&running, first), Ok(()));
    assert_eq!(running.stats().failure, Some(failure.clone()));
    assert_eq!(running.close(), Err(failure));
}

#[test]
fn publishers_are_held_back_until_the_disk_has_caught_up() {
    let (node, disk) = start();
    let running = Store::start(node.engine, None, Arc::default()).unwrap();
    let frozen = disk.state();
    running.append(vec![Change::Store { list: LIST, entries: entries(0..1, 17 << 20) }]);
    assert_eq!(running.poll_room(Waker::noop()), Poll::Pending);
    drop(frozen);
    wait(|waker| running.poll_room(waker));
}
