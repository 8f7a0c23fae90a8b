//! A disk in memory that keeps no promise beyond the ones a sync makes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use rustix::io::Errno;

use crate::disk::{Access, Disk, File};
use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct SimDisk(Arc<Mutex<State>>);

pub(super) struct State {
    rng: Rng,
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    /// Each takes effect as a whole.
    unsynced_names: Vec<Vec<(String, Option<usize>)>>,
    /// One call in this many fails, if it is not zero.
    pub(super) fault_odds: u32,
    pub(super) capacity_bytes: usize,
    pub(super) fails_syncs: bool,
    pub(super) fails_folder_syncs: bool,
    pub(super) skips_log_syncs: bool,
    pub(super) is_out_of_descriptors: bool,
    /// The caller's note of the last append that was reported as synced.
    pub(super) confirmed: usize,
    /// If set, collects what a power cut before each call would have left.
    pub(super) crashes: Option<Vec<SimDisk>>,
}

#[derive(Clone, Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

#[derive(Clone)]
enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Edit {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(at, new) => {
                bytes.extend_from_slice(&vec![0; (at + new.len()).saturating_sub(bytes.len())]);
                bytes[*at..at + new.len()].copy_from_slice(new);
            }
            Self::Truncate(len) => bytes.resize(*len, 0),
        }
    }
}

impl Contents {
    fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.cached);
        self.unsynced.push(edit);
    }

    /// What is on the platter if each unsynced edit is kept, lost or torn, in any order.
    fn survivors(&self, rng: &mut Rng) -> Vec<u8> {
        let (mut bytes, mut edits) = (self.durable.clone(), Vec::from_iter(&self.unsynced));
        if rng.u8(..4) == 0 {
            rng.shuffle(&mut edits);
        }
        for edit in edits {
            match (rng.u8(..4), edit) {
                (0, _) => {}
                (1, Edit::Write(at, new)) => {
                    let piece_bytes = rng.usize(8..128);
                    for (i, piece) in new.chunks(piece_bytes).enumerate().filter(|_| rng.u8(..4) != 0) {
                        Edit::Write(at + i * piece_bytes, piece.to_vec()).apply(&mut bytes);
                    }
                }
                _ => edit.apply(&mut bytes),
            }
        }
        bytes
    }
}

impl SimDisk {
    pub(super) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            files: Vec::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced_names: Vec::new(),
            fault_odds: 0,
            capacity_bytes: usize::MAX,
            fails_syncs: false,
            fails_folder_syncs: false,
            skips_log_syncs: false,
            is_out_of_descriptors: false,
            confirmed: 0,
            crashes: None,
        })))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub(super) fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    /// The start of every call that changes something: a moment at which to crash, or to fail.
    fn call(&self, name: &str, faults: &[Errno]) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        if state.crashes.is_some() {
            let crash = state.power_cut();
            state.crashes.iter_mut().for_each(|crashes| crashes.push(crash.clone()));
        }
        match state.fault(faults) {
            Some(errno) => Err(failure(name, errno)),
            None => Ok(state),
        }
    }
}

impl State {
    pub(super) fn power_cut(&mut self) -> SimDisk {
        let mut names = self.durable_names.clone();
        self.unsynced_names.iter().filter(|_| self.rng.bool()).for_each(|edit| edit_names(&mut names, edit));
        let disk = SimDisk::new(self.rng.u64(..));
        let mut state = disk.state();
        for (name, file) in names {
            let (bytes, at) = (self.files[file].survivors(&mut self.rng), state.files.len());
            state.files.push(Contents { cached: bytes.clone(), durable: bytes, unsynced: Vec::new() });
            state.names.insert(name, at);
        }
        (state.durable_names, state.confirmed) = (state.names.clone(), self.confirmed);
        drop(state);
        disk
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.names.values().map(|&file| self.files[file].cached.len()).sum()
    }

    fn fault(&mut self, faults: &[Errno]) -> Option<Errno> {
        let strikes = self.fault_odds > 0 && self.rng.u32(..self.fault_odds) == 0;
        self.rng.choice(faults).filter(|_| strikes).copied()
    }

    fn edit_names(&mut self, edit: Vec<(String, Option<usize>)>) {
        edit_names(&mut self.names, &edit);
        self.unsynced_names.push(edit);
    }
}

fn edit_names(names: &mut BTreeMap<String, usize>, edit: &[(String, Option<usize>)]) {
    for (name, file) in edit {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

fn failure(name: &str, errno: Errno) -> Error {
    Error::Io { action: "use", path: name.into(), cause: errno.into() }
}

impl Disk for SimDisk {
    fn folder(&self) -> PathBuf {
        PathBuf::new()
    }

    fn list(&self) -> Result<Vec<(String, u64)>> {
        let state = self.state();
        Ok(state
            .names
            .iter()
            .map(|(name, &file)| (name.clone(), state.files[file].cached.len() as u64))
            .collect())
    }

    fn open(&self, name: &str, access: Access) -> Result<Box<dyn File>> {
        let mut state = match access {
            Access::Create => self.call(name, &[Errno::NOSPC, Errno::MFILE])?,
            Access::Read | Access::Write => self.state(),
        };
        if state.is_out_of_descriptors || state.fault(&[Errno::MFILE]).is_some() {
            return Err(failure(name, Errno::MFILE));
        }
        let file = match (state.names.get(name).copied(), access) {
            (Some(file), Access::Create) => {
                state.files[file].edit(Edit::Truncate(0));
                file
            }
            (None, Access::Create) => {
                let file = state.files.len();
                state.files.push(Contents::default());
                state.edit_names(vec![(name.into(), Some(file))]);
                file
            }
            (file, _) => file.ok_or_else(|| Error::Missing { path: name.into() })?,
        };
        Ok(Box::new(SimFile { disk: self.clone(), name: name.into(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut state = self.call(to, &[Errno::NOSPC, Errno::IO])?;
        let file = state.names[from];
        state.edit_names(vec![(from.into(), None), (to.into(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.call(name, &[Errno::IO])?.edit_names(vec![(name.into(), None)]);
        Ok(())
    }

    fn retire(&self, name: &str) -> Result<bool> {
        self.remove(name).map(|()| true)
    }

    fn allocate(&self, name: &str, bytes: u64) -> Result<()> {
        self.open(name, Access::Create)?.write(0, &vec![0; bytes as usize])
    }

    fn sync(&self) -> Result<()> {
        let failed = |_| Error::Sync { path: "folder".into(), cause: Errno::IO.into() };
        let mut state = self.call("folder", &[Errno::IO]).map_err(failed)?;
        if state.fails_folder_syncs {
            return Err(failed(failure("folder", Errno::IO)));
        }
        state.durable_names = state.names.clone();
        state.unsynced_names.clear();
        Ok(())
    }
}

struct SimFile {
    disk: SimDisk,
    name: String,
    file: usize,
}

impl File for SimFile {
    fn len(&self) -> Result<u64> {
        Ok(self.disk.state().files[self.file].cached.len() as u64)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut state = self.disk.state();
        if let Some(errno) = state.fault(&[Errno::IO]) {
            return Err(failure(&self.name, errno));
        }
        let bytes = state.files[self.file].cached.get(offset as usize..).unwrap_or_default();
        let len = bytes.len().min(buffer.len());
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (mut state, at) = (self.disk.call(&self.name, &[])?, offset as usize);
        let free_bytes = state.capacity_bytes.saturating_sub(state.used_bytes());
        let room = state.files[self.file].cached.len().saturating_add(free_bytes).saturating_sub(at);
        let (len, fault) = match state.fault(&[Errno::NOSPC, Errno::NOSPC, Errno::IO]) {
            Some(errno) => (state.rng.usize(..bytes.len()), Some(errno)),
            None => (room.min(bytes.len()), (room < bytes.len()).then_some(Errno::NOSPC)),
        };
        state.files[self.file].edit(Edit::Write(at, bytes[..len].to_vec()));
        fault.map_or(Ok(()), |errno| Err(failure(&self.name, errno)))
    }

    fn truncate(&self, len: u64) -> Result<()> {
        self.disk.call(&self.name, &[Errno::IO])?.files[self.file].edit(Edit::Truncate(len as usize));
        Ok(())
    }

    /// Like Linux, a sync that fails forgets what it did not write, and goes on serving it from the cache.
    fn sync(&self) -> Result<()> {
        assert!(!self.name.ends_with(".spill"), "spilled messages are never synced");
        let state = &mut *self.disk.call(&self.name, &[])?;
        let fault = state.fault(&[Errno::IO, Errno::NOSPC]).or(state.fails_syncs.then_some(Errno::IO));
        let contents = &mut state.files[self.file];
        if let Some(errno) = fault {
            contents.durable = contents.survivors(&mut state.rng);
            contents.unsynced.clear();
            return Err(Error::Sync { path: self.name.clone().into(), cause: errno.into() });
        }
        if !(state.skips_log_syncs && self.name.ends_with(".log")) {
            contents.unsynced.drain(..).for_each(|edit| edit.apply(&mut contents.durable));
        }
        Ok(())
    }
}
