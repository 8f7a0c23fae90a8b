//! A few threads for slow hashes. Sources take turns, so a flood from one delays another by one hash.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

const MAX_WAITING: usize = 32_768;
/// On a busy core, connections that are already in get three times the share of logins.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 5;

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Workers {
    most_threads: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    queue: FairQueue<Job>,
    threads: usize,
}

impl Workers {
    pub(crate) fn new(most_threads: usize) -> Self {
        Self { most_threads, state: Arc::default() }
    }

    /// A job whose caller has gone by its turn is skipped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        source: IpAddr,
        job: impl FnOnce() -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (sender, answer) = oneshot::channel();
        self.submit(
            source,
            Box::new(move || {
                if !sender.is_closed() {
                    _ = sender.send(job());
                }
            }),
        )?;
        answer.await.map_err(|_| "too many passwords are waiting to be checked")?
    }

    fn submit(&self, source: IpAddr, job: Job) -> Result<(), String> {
        let mut state = self.state.lock();
        state.queue.push(source, job, MAX_WAITING);
        if state.threads < self.most_threads {
            let shared = self.state.clone();
            let thread = std::thread::Builder::new().name("password".into()).spawn(move || work(&shared));
            thread.map_err(|error| format!("cannot start a thread to check the password: {error}"))?;
            state.threads += 1;
        }
        Ok(())
    }
}

/// A thread ends when nothing waits.
fn work(state: &Mutex<State>) {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(NICENESS);
    let next = || {
        let mut state = state.lock();
        let job = state.queue.pop();
        state.threads -= usize::from(job.is_none());
        job
    };
    std::iter::from_fn(next).for_each(|job| job());
}

struct FairQueue<T> {
    lanes: HashMap<IpAddr, VecDeque<T>>,
    turns: VecDeque<IpAddr>,
    len: usize,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { lanes: HashMap::new(), turns: VecDeque::new(), len: 0 }
    }
}

impl<T> FairQueue<T> {
    /// When it is full, the source with the most waiting loses its newest.
    fn push(&mut self, source: IpAddr, item: T, capacity: usize) {
        // One IPv6 subscriber has a whole /64.
        let source = match source.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        if self.len == capacity {
            let longest = self.lanes.values_mut().max_by_key(|lane| lane.len());
            if longest.filter(|lane| lane.len() > 1).and_then(VecDeque::pop_back).is_none() {
                return;
            }
            self.len -= 1;
        }
        let lane = self.lanes.entry(source).or_default();
        if lane.is_empty() {
            self.turns.push_back(source);
        }
        lane.push_back(item);
        self.len += 1;
    }

    fn pop(&mut self) -> Option<T> {
        let source = self.turns.pop_front()?;
        let lane = self.lanes.get_mut(&source)?;
        let item = lane.pop_front();
        if lane.is_empty() {
            self.lanes.remove(&source);
        } else {
            self.turns.push_back(source);
        }
        self.len -= 1;
        item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flood_neither_delays_nor_shuts_out_another_source() {
        let mut queue = FairQueue::default();
        for host in 0..100 {
            queue.push(format!("2001:db8::{host}").parse().unwrap(), "flood", 4);
        }
        queue.push("192.0.2.1".parse().unwrap(), "device", 4);
        let order: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
        assert_eq!(order, ["flood", "device", "flood", "flood"]);
    }
}
