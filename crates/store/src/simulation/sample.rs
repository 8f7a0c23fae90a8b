//! A folder that the simulation has written, and the rules for opening a damaged copy of it.

use std::collections::BTreeMap;

use crossmq_core::storage::{Change, Recovered};

use super::disk::SimDisk;
use super::{Node, Simulation, Snapshot};
use crate::disk::{Access, Disk, Kind};
use crate::inspect::{Damage, inspect_disk};
use crate::{Error, Options};

/// Contents by name.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Sample {
    pub files: Files,
    simulation: Simulation,
    was_closed: bool,
}

impl Sample {
    /// An even seed gives a folder after a clean stop, and an odd one after a crash.
    pub fn new(seed: u64) -> Self {
        let (mut simulation, was_closed) = (Simulation::new(seed), seed.is_multiple_of(2));
        let mut node = simulation.start(0).unwrap();
        simulation.disk.state().crashes = None;
        simulation.serve(&mut node, &mut (0..40)).unwrap().unwrap();
        node.inbox.tick = true;
        node.step().unwrap();
        if was_closed {
            node.engine.close(&mut node.inbox, &mut node.results).unwrap();
        }
        Self { files: files_of(&simulation.disk), simulation, was_closed }
    }

    /// Damage is refused, or else leaves the last state. Only the end of a log that was not closed can be
    /// lost unnoticed, and then the state is an earlier one.
    pub fn check_damaged(&self, files: &Files) {
        let is_sound =
            inspect_disk(&disk_of(files), || Ok(None), Damage::Report).is_ok_and(|it| it.is_sound());
        let Some(found) = self.open_and_use(files) else {
            return assert!(!is_sound, "check found no damage");
        };
        let is_segment = |name: &&String| Kind::Stored.start_of(name).is_some();
        let last = self.files.keys().rfind(is_segment).unwrap();
        let is_wiped = files.keys().filter(is_segment).all(|name| files[name].is_empty());
        let history = &self.simulation.history;
        let may_lose_end = is_wiped || !self.was_closed && files.get(last) != self.files.get(last);
        let allowed = if may_lose_end { history } else { &history[history.len() - 1..] };
        assert!(allowed.iter().any(|(_, state)| *state == found), "recovered {:?}", found.recovered.lists);
    }

    /// Even with the right checksums, any bytes are refused untouched, or give a store that works on.
    pub fn check_forged(&self, files: &Files) {
        self.open_and_use(files);
    }

    /// Gives what the store holds, if all of it can be read.
    fn open_and_use(&self, files: &Files) -> Option<Snapshot> {
        let (disk, options) = (disk_of(files), self.simulation.options);
        let (mut node, recovered) = match Node::open(&disk, options) {
            Ok(opened) => opened,
            Err(error) => {
                assert!(error.is_damage() || matches!(error, Error::Newer { .. }), "{error}");
                assert!(files_of(&disk) == *files, "a refusal has changed the folder");
                return None;
            }
        };
        let found = snapshot(&mut node, recovered);
        for change in
            [Change::Put { key: b"new".into(), value: vec![0; 2000] }, Change::Delete { key: b"new".into() }]
        {
            node.inbox.appends.push_back(vec![change]);
            node.idle().unwrap();
        }
        node.engine.close(&mut node.inbox, &mut node.results).unwrap();
        let (mut node, recovered) = Node::open(&disk, options).unwrap();
        assert!(
            found.is_none() || snapshot(&mut node, recovered) == found,
            "upkeep has changed the contents"
        );
        found
    }
}

/// What a salvage writes can be opened, and holds what its report counts as whole.
pub fn check_salvage(files: &Files) {
    let copy = SimDisk::new(0);
    match inspect_disk(&disk_of(files), || Ok(Some(copy.shared())), Damage::Report) {
        Ok(report) => {
            let Recovered { records, lists } = Node::open(&copy, Options::default()).unwrap().1;
            let messages = lists.iter().map(|list| list.count).sum();
            assert_eq!((report.records, report.messages), (records.len() as u64, messages));
        }
        Err(error) => assert!(matches!(error, Error::NoData { .. } | Error::Newer { .. }), "{error}"),
    }
}

fn snapshot(node: &mut Node, recovered: Recovered) -> Option<Snapshot> {
    Snapshot::new(recovered, |list| node.read_all(list)).ok()
}

fn files_of(disk: &SimDisk) -> Files {
    let read = |(name, len): (String, u64)| {
        let mut bytes = vec![0; len as usize];
        disk.open(&name, Access::Read).unwrap().read(0, &mut bytes).unwrap();
        (name, bytes)
    };
    disk.list().unwrap().into_iter().map(read).collect()
}

fn disk_of(files: &Files) -> SimDisk {
    let disk = SimDisk::new(0);
    files.iter().for_each(|(name, bytes)| disk.open(name, Access::Create).unwrap().write(0, bytes).unwrap());
    disk
}
