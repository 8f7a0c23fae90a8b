//! Runs the engine on a faulty disk, and holds every recovery against the model.
//!
//! `CROSSMQ_SIMULATION_SEEDS` sets the number of seeds.
#![allow(clippy::unwrap_used)]
#![cfg_attr(not(test), allow(dead_code))]

mod disk;
#[cfg(feature = "fuzzing")]
pub mod sample;
#[cfg(test)]
mod scenarios;
mod traffic;

use std::ops::Range;
use std::sync::mpsc;

use crossmq_core::storage::{Entry, ListId, MemoryStorage, Position, ReadDone, Recovered, Storage};
use fastrand::Rng;

use crate::Options;
use crate::engine::{Engine, Inbox, Outbox, Read, Rest};
use crate::read::Plan;
use disk::SimDisk;
use traffic::Traffic;

const STEPS: usize = 120;

/// A broken rule, in words.
type Verdict<T = ()> = Result<T, String>;

/// All that survives a restart.
#[derive(Debug, PartialEq)]
struct Snapshot {
    recovered: Recovered,
    entries: Vec<Vec<Entry>>,
}

impl Snapshot {
    fn new(mut recovered: Recovered, read: impl FnMut(ListId) -> Verdict<Vec<Entry>>) -> Verdict<Self> {
        recovered.records.sort();
        recovered.lists.sort_by_key(|list| list.list);
        let entries = recovered.lists.iter().map(|list| list.list).map(read).collect::<Verdict<_>>()?;
        Ok(Self { recovered, entries })
    }
}

fn read_model(model: &MemoryStorage, list: ListId, range: Range<u64>, budget_bytes: usize) -> Vec<Entry> {
    let (sender, receiver) = mpsc::channel();
    model.read(list, range, budget_bytes, Box::new(move |entries| sender.send(entries).unwrap()));
    model.finish_reads();
    receiver.recv().unwrap().unwrap()
}

/// An engine with its two boxes.
struct Node {
    engine: Engine,
    inbox: Inbox,
    results: Results,
}

struct Results {
    disk: SimDisk,
    plans: Vec<Plan>,
}

impl Outbox for Results {
    fn planned(&mut self, plan: Plan, _: ReadDone) {
        self.plans.push(plan);
    }

    fn synced(&mut self, position: Position) {
        self.disk.state().confirmed = position.0 as usize;
    }
}

impl Node {
    fn open(disk: &SimDisk, options: Options) -> crate::error::Result<(Self, Recovered)> {
        let (engine, recovered) = Engine::open(&disk.shared(), options)?;
        let results = Results { disk: disk.clone(), plans: Vec::new() };
        Ok((Self { engine, inbox: Inbox::default(), results }, recovered))
    }

    fn step(&mut self) -> crate::error::Result<Rest> {
        self.engine.step(&mut self.inbox, &mut self.results)
    }

    fn ask(&mut self, list: ListId, range: Range<u64>, budget_bytes: usize) {
        self.inbox.reads.push(Read { list, range, budget_bytes, done: Box::new(drop) });
    }

    fn read_all(&mut self, list: ListId) -> Verdict<Vec<Entry>> {
        self.ask(list, 0..u64::MAX, usize::MAX);
        let confirmed = self.results.disk.state().confirmed;
        let entries = self.step().and_then(|_| self.results.plans.pop().unwrap().read());
        self.results.disk.state().confirmed = confirmed;
        entries.map_err(|error| format!("cannot read: {error}"))
    }

    /// Lets time pass until the engine has nothing left to do.
    fn idle(&mut self) -> crate::error::Result<()> {
        for _ in 0..10_000 {
            match self.step()? {
                Rest::NotAtAll => {}
                Rest::UntilTick => self.inbox.tick = true,
                Rest::Forever => return Ok(()),
            }
        }
        panic!("the engine never comes to rest");
    }
}

struct Simulation {
    rng: Rng,
    options: Options,
    disk: SimDisk,
    traffic: Traffic,
    model: MemoryStorage,
    /// The model as a restart would find it: at the last start, and after each append since.
    history: Vec<(MemoryStorage, Snapshot)>,
    skips_log_syncs: bool,
    recoveries: usize,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut simulation = Self {
            options: Options { segment_bytes: 1 << rng.u8(10..14) },
            disk: SimDisk::new(rng.u64(..)),
            traffic: Traffic::new(rng.fork()),
            rng,
            model: MemoryStorage::default(),
            history: Vec::new(),
            skips_log_syncs: false,
            recoveries: 0,
        };
        simulation.remember();
        simulation
    }

    fn remember(&mut self) {
        let (model, recovered) = self.model.reopen();
        let snapshot = Snapshot::new(recovered, |list| Ok(read_model(&model, list, 0..u64::MAX, usize::MAX)));
        self.history.push((model, snapshot.unwrap()));
    }

    fn run(&mut self) -> Verdict {
        let fault_odds = [0, 40, 400][self.rng.usize(..3)];
        let mut steps = 0..STEPS;
        while !steps.is_empty() {
            let mut node = self.start(fault_odds)?;
            let outcome = self.serve(&mut node, &mut steps)?;
            let closed = outcome.is_ok()
                && self.rng.u8(..3) == 0
                && node.engine.close(&mut node.inbox, &mut node.results).is_ok();
            if closed {
                self.disk.state().confirmed = self.history.len() - 1;
            }
            self.verify_crashes(&self.disk.clone(), true)?;
            // Otherwise only the process has died, and the cache lives on.
            if self.rng.bool() {
                let disk = self.disk.state().power_cut();
                self.disk = disk;
            }
        }
        self.start(0)?.idle().map_err(|error| error.to_string())?;
        self.verify_crashes(&self.disk.clone(), true)
    }

    /// Opens the disk, and makes what it holds the new beginning of history.
    fn start(&mut self, fault_odds: u32) -> Verdict<Node> {
        let mut state = self.disk.state();
        (state.fault_odds, state.skips_log_syncs, state.crashes) =
            (fault_odds, self.skips_log_syncs, Some(Vec::new()));
        drop(state);
        let (mut node, recovered) = loop {
            match Node::open(&self.disk, self.options) {
                Err(error) if error.is_damage() => return Err(format!("cannot start: {error}")),
                Err(_) => self.disk.state().fault_odds *= 2,
                Ok(opened) => break opened,
            }
        };
        self.disk.state().fault_odds = 0;
        let found = self.find_in_history(&mut node, recovered)?;
        self.verify_crashes(&self.disk.clone(), false)?;
        self.history = vec![self.history.swap_remove(found)];
        self.model = self.history[0].0.reopen().0;
        self.traffic.restart(&self.history[0].1.recovered);
        let mut state = self.disk.state();
        (state.fault_odds, state.confirmed, state.crashes) = (fault_odds, 0, Some(Vec::new()));
        Ok(node)
    }

    /// Works until it is time for a restart, or until the engine fails, which is no fault.
    fn serve(&mut self, node: &mut Node, steps: &mut Range<usize>) -> Verdict<crate::error::Result<()>> {
        let mut expected = Vec::new();
        for _ in steps.take(self.rng.usize(1..STEPS)) {
            // A read may see later appends too, so none is made while one waits.
            if node.inbox.reads.is_empty() {
                for _ in 0..self.rng.u8(..3) {
                    let changes = self.traffic.append();
                    self.model.append(changes.clone());
                    self.remember();
                    node.inbox.appends.push_back(changes);
                }
                let (list, range, budget_bytes) = self.traffic.read();
                if self.rng.u8(..3) == 0 {
                    expected.push(read_model(&self.model, list, range.clone(), budget_bytes));
                    node.ask(list, range, budget_bytes);
                }
            }
            node.inbox.awaited |= self.rng.u8(..4) == 0;
            node.inbox.tick = self.rng.u8(..3) == 0;
            let idles = self.rng.u8(..20) == 0;
            // Reads are carried out some steps after they were planned, when their entries may have moved.
            if idles || self.rng.u8(..4) == 0 {
                for plan in node.results.plans.drain(..) {
                    match (plan.read(), expected.remove(0)) {
                        (Err(error), _) if error.is_damage() => return Err(format!("cannot read: {error}")),
                        (Ok(read), wanted) if read != wanted => {
                            return Err(format!("read {read:?}, not {wanted:?}"));
                        }
                        _ => {}
                    }
                }
            }
            let idles = idles && node.inbox.reads.is_empty();
            if let Err(error) = if idles { node.idle() } else { node.step().map(drop) } {
                return if error.is_damage() { Err(error.to_string()) } else { Ok(Err(error)) };
            }
        }
        Ok(Ok(()))
    }

    /// Recovers from a power cut at each call so far, and now and then from one during that recovery.
    fn verify_crashes(&mut self, disk: &SimDisk, nests: bool) -> Verdict {
        let crashes = disk.state().crashes.take();
        for crash in crashes.into_iter().flatten() {
            crash.state().crashes = (nests && self.rng.u8(..16) == 0).then(Vec::new);
            let (mut node, recovered) =
                Node::open(&crash, self.options).map_err(|error| format!("cannot recover: {error}"))?;
            self.find_in_history(&mut node, recovered)?;
            self.verify_crashes(&crash, false)?;
            self.recoveries += 1;
        }
        Ok(())
    }

    /// The rule: a recovery finds the state after some whole append, no earlier than the last confirmed one.
    fn find_in_history(&self, node: &mut Node, recovered: Recovered) -> Verdict<usize> {
        let confirmed = node.results.disk.state().confirmed;
        let found = Snapshot::new(recovered, |list| node.read_all(list))?;
        match self.history.iter().rposition(|(_, snapshot)| *snapshot == found) {
            Some(at) if at >= confirmed => Ok(at),
            Some(at) => Err(format!("lost confirmed appends: recovered {at} of {confirmed}")),
            None => Err(format!("recovered a state that never was: {:?}", found.recovered.lists)),
        }
    }
}

#[test]
fn a_crash_at_any_step_loses_nothing_confirmed() {
    let seeds = std::env::var("CROSSMQ_SIMULATION_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let mut recoveries = 0;
    for seed in 0..seeds {
        let mut simulation = Simulation::new(seed);
        assert_eq!(simulation.run(), Ok(()), "seed {seed}");
        recoveries += simulation.recoveries;
    }
    println!("{recoveries} recoveries");
    assert!(recoveries > seeds as usize * STEPS);
}

#[test]
fn the_simulation_fails_when_the_sync_is_removed() {
    let verdict = |seed| Simulation { skips_log_syncs: true, ..Simulation::new(seed) }.run().unwrap_err();
    let verdicts: Vec<_> = (0..6).map(verdict).collect();
    assert!(verdicts.iter().any(|verdict| verdict.starts_with("lost confirmed appends")), "{verdicts:?}");
}
