//! Measures the store alone: `measure JOB DIR`. The jobs and their figures are in `docs/storage.md`.

use std::error::Error;
use std::sync::{Arc, mpsc};
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossmq_core::storage::{Change, Entry, ListId, Marks, Position, Recovered, Storage};
use crossmq_core::{Draft, Message, Timestamp};
use crossmq_store::{Options, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const LIST: ListId = ListId(0);

fn main() -> Outcome {
    let [_, job, dir] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: measure open|backlog|backlog-singly|sessions|drain|flow|flow-singly DIR".into());
    };
    let started = Instant::now();
    let (store, recovered) = Store::open(dir, Options::default())?;
    let entries: u64 = recovered.lists.iter().map(|list| list.count).sum();
    println!("opened {entries} entries and {} records in {:.1?}", recovered.records.len(), started.elapsed());
    let started = Instant::now();
    let count = match job.as_str() {
        "open" => 0,
        "backlog" => backlog(&store, 1000)?,
        "backlog-singly" => backlog(&store, 1)?,
        "sessions" => sessions(&store)?,
        "drain" => drain(&store, &recovered)?,
        "flow" => flow(&store, 10_000, 500, &recovered)?,
        "flow-singly" => flow(&store, 20_000, 1, &recovered)?,
        _ => return Err(format!("there is no job {job:?}").into()),
    };
    if count > 0 {
        println!("{job}: {:.0} a second", count as f64 / started.elapsed().as_secs_f64());
        print_writer_time(count)?;
    }
    // The allocator gives memory back only after a while.
    thread::sleep(Duration::from_secs(2));
    let status = std::fs::read_to_string("/proc/self/status")?;
    status.lines().filter(|line| line.starts_with("RssAnon")).for_each(|line| println!("{line}"));
    println!("{} KiB on disk, {} syncs", store.stats().disk_bytes >> 10, store.stats().syncs);
    // Without closing the store, as if killed.
    std::process::exit(0)
}

fn store_change(list: ListId, first: u64, count: u64) -> Change {
    let draft = Draft { routing_key: b"orders.created", body: &[7; 256], ..Draft::default() };
    let entry =
        |sequence| Entry { message: Message::new(&draft, Timestamp(0)), sequence, marks: Marks::default() };
    Change::Store { list, entries: (first..first + count).map(entry).collect() }
}

/// Appends as fast as the store has room, and waits for the last sync.
fn flood(store: &Store, changes: impl Iterator<Item = Change>) -> Outcome {
    let mut last = Position::default();
    for change in changes {
        last = store.append(vec![change]);
        wait(|waker| store.poll_room(waker));
    }
    Ok(wait(|waker| store.poll_synced(last, waker))?)
}

fn backlog(store: &Store, batch: u64) -> Outcome<u64> {
    flood(store, (0..10_000_000 / batch).map(|i| store_change(LIST, i * batch, batch)))?;
    Ok(10_000_000)
}

fn sessions(store: &Store) -> Outcome<u64> {
    let put =
        |i| Change::Put { key: format!("retained/site/{}/device/{i}", i % 97).into(), value: vec![1; 100] };
    flood(store, (0..100_000).map(|i| store_change(ListId(i), 0, 1)).chain((0..1_000_000).map(put)))?;
    Ok(1_100_000)
}

fn drain(store: &Store, recovered: &Recovered) -> Outcome<u64> {
    let (sender, receiver) = mpsc::channel();
    for list in &recovered.lists {
        let mut rest = list.range.clone();
        while !rest.is_empty() {
            let sender = sender.clone();
            store.read(list.list, rest.clone(), 1 << 20, Box::new(move |entries| drop(sender.send(entries))));
            let end = receiver.recv()??.last().map_or(rest.end, |entry| entry.sequence + 1);
            store.append(vec![Change::Remove { list: list.list, range: rest.start..end }]);
            rest.start = end;
        }
    }
    Ok(recovered.lists.iter().map(|list| list.count).sum())
}

/// A queue that is kept empty, beside whatever the folder holds. Each batch waits for its sync.
fn flow(store: &Store, batches: u64, batch: u64, recovered: &Recovered) -> Outcome<u64> {
    let list = ListId(recovered.lists.iter().map(|list| list.list.0 + 1).max().unwrap_or(0));
    let mut times = Vec::new();
    for first in (0..batches).map(|i| i * batch) {
        let started = Instant::now();
        flood(store, [store_change(list, first, batch)].into_iter())?;
        times.push(started.elapsed());
        let end = first + batch;
        store
            .append(vec![Change::Delivered { list, below: end }, Change::Remove { list, range: first..end }]);
    }
    times.sort();
    let [median, high, longest] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!("commit: median {median:.1?}, 99% {high:.1?}, longest {longest:.1?}");
    Ok(batches * batch)
}

fn print_writer_time(count: u64) -> Outcome {
    for task in std::fs::read_dir("/proc/self/task")? {
        let stat = std::fs::read_to_string(task?.path().join("stat"))?;
        if let [_, "(store-write)", rest @ ..] = &stat.split(' ').collect::<Vec<_>>()[..] {
            let nanos = |ticks: &str| ticks.parse::<u64>().map(|ticks| ticks * 10_000_000 / count);
            println!("writer: {} ns user and {} ns kernel for each", nanos(rest[11])?, nanos(rest[12])?);
        }
    }
    Ok(())
}

fn wait<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    loop {
        match WAKER.with(&mut poll) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}
