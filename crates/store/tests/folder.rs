//! The store on real files: locking, versions, damage, salvage and backup.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use crossmq_core::storage::{Change, Entry, ListId, Marks, Recovered, RecoveredList, Storage, StorageError};
use crossmq_core::{Draft, Message, Timestamp};
use crossmq_store::{Error, Options, Store, backup, check, salvage};
use tempfile::{TempDir, tempdir};

const OPTIONS: Options = Options { segment_bytes: 8 << 10 };
const LIST: ListId = ListId(7);

fn body(sequence: u64) -> Vec<u8> {
    format!("<message {sequence:06}>{:200}", "").into()
}

fn entries(range: Range<u64>) -> Vec<Entry> {
    let entry = |sequence| {
        let draft = Draft { routing_key: b"key", body: &body(sequence), ..Draft::default() };
        let marks = Marks { label: sequence as u32 % 3, ..Marks::default() };
        Entry { message: Message::new(&draft, Timestamp(sequence)), sequence, marks }
    };
    range.map(entry).collect()
}

fn commit(store: &Store, changes: Vec<Change>) {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (position, waker) = (store.append(changes), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match store.poll_synced(position, &waker) {
            Poll::Ready(result) => return result.unwrap(),
            Poll::Pending => thread::park(),
        }
    }
}

fn read(store: &Store, list: ListId) -> Result<Vec<Entry>, StorageError> {
    let (sender, receiver) = mpsc::channel();
    store.read(list, 0..u64::MAX, usize::MAX, Box::new(move |entries| sender.send(entries).unwrap()));
    receiver.recv().unwrap()
}

fn open(dir: impl AsRef<Path>) -> (Store, Recovered) {
    Store::open(dir, OPTIONS).unwrap()
}

fn refusal(dir: impl AsRef<Path>) -> Error {
    Store::open(dir, OPTIONS).err().unwrap()
}

fn files(dir: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// A closed folder with this many messages, each from an append of its own.
fn closed(count: u64) -> TempDir {
    let dir = tempdir().unwrap();
    fill(&dir, count);
    dir
}

fn fill(dir: &TempDir, count: u64) {
    let (store, _) = open(dir);
    (0..count).for_each(|i| commit(&store, vec![Change::Store { list: LIST, entries: entries(i..i + 1) }]));
    store.close().unwrap();
}

/// The same with the checkpoint of the empty folder, so that all of the log is replayed, as after a crash.
fn crashed(count: u64) -> TempDir {
    let dir = closed(0);
    let checkpoint = fs::read(dir.path().join("checkpoint")).unwrap();
    fill(&dir, count);
    fs::write(dir.path().join("checkpoint"), checkpoint).unwrap();
    dir
}

/// The file and offset of a message's body.
fn locate(dir: &TempDir, sequence: u64) -> (PathBuf, usize) {
    let found = |(path, bytes): (_, Vec<u8>)| Some((path, memchr::memmem::find(&bytes, &body(sequence))?));
    files(dir).into_iter().find_map(found).unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// From the start of a blob to its body: its header, the message's head and the routing key.
const BEFORE_BODY: usize = 8 + 32 + 3;

#[test]
fn acknowledged_messages_do_not_come_back_after_a_clean_stop() {
    let dir = closed(300);
    let (store, _) = open(&dir);
    store.append(vec![Change::Remove { list: LIST, range: 0..100 }]);
    store.close().unwrap();
    assert_eq!(read(&store, LIST), Err(StorageError("the store is closed".into())));
    assert_eq!(read(&open(&dir).0, LIST).unwrap(), entries(100..300));
}

#[test]
fn a_second_opener_is_refused_until_the_first_has_closed() {
    let dir = tempdir().unwrap();
    let (first, _) = open(&dir);
    assert!(matches!(refusal(&dir), Error::Locked { .. }));
    first.close().unwrap();
    open(&dir);
}

#[test]
fn the_folder_and_its_files_are_private() {
    let parent = tempdir().unwrap();
    let [dir, copy] = ["new/data", "copy"].map(|name| parent.path().join(name));
    open(&dir);
    backup(&dir, &copy).unwrap();
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for dir in [dir, copy] {
        assert_eq!(mode(&dir), 0o700);
        files(dir).keys().for_each(|path| assert_eq!(mode(path), 0o600, "{path:?}"));
    }
}

#[test]
fn stats_count_syncs_and_bytes() {
    let dir = closed(10);
    let (store, _) = open(&dir);
    let before = store.stats();
    commit(&store, vec![Change::Store { list: LIST, entries: entries(10..20) }]);
    store.close().unwrap();
    let after = store.stats();
    assert!(before.disk_bytes > 2000 && after.syncs > before.syncs);
    assert!(after.sync_buckets.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1));
    assert_eq!(after.failure, None);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let dir = closed(3);
    edit(&dir.path().join("checkpoint"), |bytes| {
        bytes[8] = 2;
        let checksum = crc32fast::hash(&bytes[..12]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    });
    let before = files(&dir);
    assert!(matches!(refusal(&dir), Error::Newer { version: 2, .. }));
    assert!(matches!(check(&dir), Err(Error::Newer { .. })));
    assert_eq!(files(&dir), before);
}

#[test]
fn a_torn_last_write_is_cut_off() {
    let dir = crashed(5);
    let (path, at) = locate(&dir, 4);
    edit(&path, |bytes| bytes.truncate(at + 10));
    let report = check(&dir).unwrap();
    assert!(report.is_sound() && report.torn_tail, "{report}");
    assert_eq!(read(&open(&dir).0, LIST).unwrap(), entries(0..4));
    assert!(!check(&dir).unwrap().torn_tail);
}

#[test]
fn damage_in_the_replayed_log_is_refused_with_file_and_offset() {
    for sequence in [0, 30, 59] {
        let dir = crashed(60);
        let (path, at) = locate(&dir, sequence);
        edit(&path, |bytes| bytes[at] ^= 1);
        let before = files(&dir);
        let error = refusal(&dir).to_string();
        assert!(
            error.starts_with(&format!("{path:?} is damaged at offset {}:", at - BEFORE_BODY)),
            "{error}"
        );
        assert!(error.contains("crossmq check") && error.contains("crossmq salvage"));
        assert_eq!(files(&dir), before);
    }
}

#[test]
fn damage_before_the_checkpoint_fails_the_read_and_the_backup() {
    let (dir, copy) = (closed(60), tempdir().unwrap());
    let (path, at) = locate(&dir, 30);
    edit(&path, |bytes| bytes[at] ^= 1);
    let error = read(&open(&dir).0, LIST).unwrap_err().to_string();
    assert!(error.starts_with(&format!("{path:?} is damaged at offset {}:", at - BEFORE_BODY)), "{error}");
    assert!(matches!(backup(&dir, &copy), Err(Error::Damaged { .. })));
    assert!(matches!(refusal(&copy), Error::Unfinished { .. }));
}

#[test]
fn check_finds_any_flipped_bit() {
    let dir = closed(2);
    assert!(check(&dir).unwrap().is_sound());
    let (log, last_body) = locate(&dir, 1);
    let checkpoint = dir.path().join("checkpoint");
    let checkpoint_bytes = fs::read(&checkpoint).unwrap().len();
    for (path, len) in [(log, last_body + body(1).len()), (checkpoint, checkpoint_bytes)] {
        for at in 0..len {
            edit(&path, |bytes| bytes[at] ^= 1 << (at % 8));
            assert!(!check(&dir).unwrap().is_sound(), "{path:?} at {at}");
            edit(&path, |bytes| bytes[at] ^= 1 << (at % 8));
        }
    }
}

#[test]
fn a_missing_or_shortened_segment_is_named() {
    for (make, sequence) in [closed, crashed].into_iter().flat_map(|make| [0, 30, 59].map(|at| (make, at))) {
        let dir = make(60);
        let (path, _) = locate(&dir, sequence);
        if sequence < 59 {
            edit(&path, |bytes| bytes.truncate(300));
            assert!(matches!(refusal(&dir), Error::Damaged { path: named, .. } if named == path));
        }
        fs::remove_file(&path).unwrap();
        assert!(matches!(refusal(&dir), Error::Missing { path: named } if named == path));
        assert_eq!(check(&dir).unwrap().faults, [format!("{path:?} is missing")].into());
    }
}

#[test]
fn salvage_keeps_all_but_the_damaged_message() {
    // The first damages a body, the second a frame's header.
    for (make, before_body) in [(closed as fn(_) -> _, 0), (crashed, 0), (crashed, BEFORE_BODY + 1)] {
        let (dir, copy) = (make(60), tempdir().unwrap());
        let (path, at) = locate(&dir, 30);
        edit(&path, |bytes| bytes[at - before_body] ^= 1);
        let before = files(&dir);
        let report = salvage(&dir, &copy).unwrap();
        assert_eq!((report.messages, report.faults.len()), (59, 1), "{report}");
        assert_eq!(files(&dir), before);
        assert!(check(&copy).unwrap().is_sound());
        assert_eq!(read(&open(&copy).0, LIST).unwrap(), [entries(0..30), entries(31..60)].concat());
    }
}

#[test]
fn salvage_does_without_the_checkpoint() {
    let (dir, copy) = (closed(60), tempdir().unwrap());
    fs::remove_file(dir.path().join("checkpoint")).unwrap();
    assert!(matches!(refusal(&dir), Error::Missing { .. }));
    assert!(salvage(&dir, &copy).unwrap().to_string().contains("may be back"));
    assert_eq!(read(&open(&copy).0, LIST).unwrap(), entries(0..60));
}

#[test]
fn a_copy_goes_only_from_a_data_folder_to_an_empty_one() {
    let (dir, other, empty) = (closed(1), closed(2), tempdir().unwrap());
    assert!(matches!(backup(&dir, &other), Err(Error::NotEmpty { .. })));
    assert!(matches!(backup(&dir, &dir), Err(Error::NotEmpty { .. })));
    assert!(matches!(check(&empty), Err(Error::NoData { .. })));
}

#[test]
fn a_backup_under_load_holds_one_moment_and_all_that_was_confirmed() {
    const WINDOW: u64 = 50;
    let dir = tempdir().unwrap();
    let (store, _) = open(&dir);
    let (confirmed, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let copies: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            for count in (1..100_000u64).take_while(|_| !stop.load(SeqCst)) {
                let changes = vec![
                    Change::Store { list: LIST, entries: entries(count - 1..count) },
                    Change::Remove { list: LIST, range: 1..count.saturating_sub(WINDOW).max(1) },
                    Change::Put { key: b"count".into(), value: count.to_le_bytes().into() },
                ];
                commit(&store, changes);
                confirmed.store(count, SeqCst);
            }
        });
        let take = |round: u64| {
            while confirmed.load(SeqCst) < 100 * round {
                thread::yield_now();
            }
            let (floor, copy) = (confirmed.load(SeqCst), tempdir().unwrap());
            (floor, backup(&dir, &copy).and_then(|_| check(&dir)), copy)
        };
        let copies = (1..20).map(take).collect();
        stop.store(true, SeqCst);
        copies
    });
    for (floor, report, copy) in copies {
        assert!(report.unwrap().is_sound());
        let (restored, recovered) = open(&copy);
        let count = u64::from_le_bytes(recovered.records[0].1[..].try_into().unwrap());
        assert!(count >= floor);
        assert_eq!(read(&restored, LIST).unwrap(), [entries(0..1), entries(count - WINDOW..count)].concat());
    }
}

/// The fixture has each kind of operation both before and behind its checkpoint. It must never be rewritten.
#[test]
fn a_folder_of_format_1_opens() {
    let dir = tempdir().unwrap();
    for (path, bytes) in files(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1")) {
        fs::write(dir.path().join(path.file_name().unwrap()), bytes).unwrap();
    }
    let (store, mut recovered) = open(&dir);
    recovered.records.sort();
    recovered.lists.sort_by_key(|list| list.list);
    let list = |list| RecoveredList { list, range: 1..4, count: 3, body_bytes: 648, delivered_below: 2 };
    let records = vec![(vec![1], b"value".into()), (vec![2], b"value".into())];
    assert_eq!(recovered, Recovered { records, lists: vec![list(ListId(1)), list(ListId(2))] });
    let mut expected = entries(1..4);
    expected[0].marks = Marks { label: 1, memo: 2, returns: 3, lane: 4, flags: 5 };
    for list in [ListId(1), ListId(2)] {
        assert_eq!(read(&store, list).unwrap(), expected);
    }
}
