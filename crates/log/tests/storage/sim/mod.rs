//! A disk in memory that can lose power, fill up, or fail a sync, at a chosen operation.

mod medium;

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kohort_log::Error;
use kohort_log::disk::{Disk, File, Space, Wait};
use parking_lot::{Mutex, MutexGuard};

use self::medium::{Medium, Naming, Node};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Every operation fails from here on, until `restart`.
    Halt,
    /// The next sync fails, once.
    FailSync,
    /// Another program takes all the free space.
    Fill,
}

/// Makes the disk behave as if the store had a bug, to show that the tests would notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiskBug {
    /// A journal sync returns before the newest frame is on disk.
    ReplyBeforeFsync,
    /// Segments are synced one checkpoint late, after the journal was trimmed.
    TrimBeforeSegmentSync,
    NoSyncOfDir(&'static str),
}

#[derive(Default)]
pub struct State {
    medium: Medium,
    pub capacity_bytes: u64,
    /// Taken by other programs.
    pub filler_bytes: u64,
    /// Strikes after this many more changes and syncs.
    pub fuse: Option<(u32, Fault)>,
    pub struck: Option<Fault>,
    /// Makes reads that may not wait fail.
    pub is_cold: bool,
    pub bug: Option<DiskBug>,
    pub reused_journal_files: usize,
    late_syncs: Vec<usize>,
}

impl State {
    fn check_alive(&self) -> io::Result<()> {
        if self.struck == Some(Fault::Halt) { Err(io::Error::other("the machine has halted")) } else { Ok(()) }
    }

    /// Counts an operation, and says whether it is a sync that fails.
    fn step(&mut self, is_sync: bool) -> io::Result<bool> {
        self.check_alive()?;
        match &mut self.fuse {
            Some((steps @ 1.., _)) => *steps -= 1,
            Some((_, fault)) if is_sync || *fault != Fault::FailSync => {
                self.struck = self.fuse.take().map(|(_, fault)| fault);
                if self.struck == Some(Fault::Fill) {
                    self.filler_bytes = self.capacity_bytes;
                }
                self.check_alive()?;
                return Ok(self.struck == Some(Fault::FailSync));
            }
            _ => {}
        }
        Ok(false)
    }

    pub fn used_bytes(&self) -> u64 {
        self.medium.named_files().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes.saturating_sub(self.filler_bytes + self.used_bytes())
    }

    fn node(&self, path: &Path) -> io::Result<Node> {
        self.check_alive()?;
        let root = path.parent().is_none().then_some(Node::Dir);
        root.or(self.medium.names.get(path).copied()).ok_or(ErrorKind::NotFound.into())
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        if let Node::File(file) = self.node(path)? { Ok(file) } else { Err(ErrorKind::IsADirectory.into()) }
    }
}

#[derive(Clone)]
pub struct SimDisk {
    state: Arc<Mutex<State>>,
    open_files: Arc<AtomicUsize>,
}

impl SimDisk {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { state: Arc::new(Mutex::new(State { capacity_bytes, ..State::default() })), open_files: Arc::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Ends all faults, once the store is gone. What it did not sync stays unsynced, as after `kill -9`.
    pub fn restart(&self) {
        let mut state = self.state();
        (state.fuse, state.struck, state.filler_bytes) = (None, None, 0);
    }

    pub fn cut_power(&self, random: &mut fastrand::Rng) {
        self.state().medium.cut_power(random);
    }

    pub fn open_files(&self) -> usize {
        self.open_files.load(Relaxed)
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.state().medium.named_files().map(|(path, bytes)| (path.clone(), bytes.clone())).collect()
    }

    pub fn paths_ending(&self, suffix: &str) -> Vec<PathBuf> {
        self.state().medium.names.keys().filter(|path| path.to_string_lossy().ends_with(suffix)).cloned().collect()
    }

    pub fn holding(files: &BTreeMap<PathBuf, Vec<u8>>) -> Self {
        let disk = Self::new(1 << 30);
        for (path, bytes) in files {
            disk.create_dir(path.parent().unwrap()).unwrap();
            disk.open(path, true).unwrap().write_all_at(bytes, 0).unwrap();
        }
        disk
    }

    fn stepped(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.step(false)?;
        Ok(state)
    }
}

fn failed_sync() -> io::Error {
    io::Error::other("input/output error")
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, create: bool) -> io::Result<Arc<dyn File>> {
        let mut state = self.state();
        if create && state.node(path).is_err() {
            state.step(false)?;
            state.node(path.parent().unwrap())?;
            let node = Node::File(state.medium.files.len());
            state.medium.files.push(Default::default());
            state.medium.name(Naming { remove: None, add: Some((path.to_owned(), node)) });
        }
        let (file, is_journal) = (state.file(path)?, path.extension().is_some_and(|kind| kind == "journal"));
        self.open_files.fetch_add(1, Relaxed);
        Ok(Arc::new(SimFile { disk: self.clone(), file, is_journal }))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let state = self.state();
        Ok(if let Node::File(file) = state.node(path)? { state.medium.files[file].live.len() as u64 } else { 0 })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.stepped()?;
        let add = Some((to.to_owned(), state.node(from)?));
        state.medium.name(Naming { remove: Some(from.to_owned()), add });
        state.reused_journal_files += usize::from(to.extension().is_some_and(|kind| kind == "journal"));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.stepped()?;
        state.file(path)?;
        state.medium.name(Naming { remove: Some(path.to_owned()), add: None });
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        if self.size(path).is_err() {
            path.parent().map_or(Ok(()), |parent| self.create_dir(parent))?;
            self.stepped()?.medium.name(Naming { remove: None, add: Some((path.to_owned(), Node::Dir)) });
        }
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.state();
        state.node(dir)?;
        let paths = state.medium.names.keys().filter(|path| path.parent() == Some(dir));
        Ok(paths.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect())
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        let state = self.state();
        Ok(Space { total_bytes: state.capacity_bytes, free_bytes: state.free_bytes() })
    }

    fn sync_dir(&self, dir: &Path) -> kohort_log::Result<()> {
        let mut state = self.state();
        if state.step(true).map_err(|cause| Error::Io { path: dir.to_owned(), cause })? {
            return Err(Error::Sync { path: dir.to_owned(), cause: failed_sync() });
        }
        if !matches!(state.bug, Some(DiskBug::NoSyncOfDir(name)) if dir.ends_with(name)) {
            state.medium.sync_dir(dir);
        }
        Ok(())
    }

    fn sync_files(&self, dir: &Path, files: &[PathBuf]) -> kohort_log::Result<()> {
        let is_late = self.state().bug == Some(DiskBug::TrimBeforeSegmentSync);
        if is_late {
            let state = &mut *self.state();
            let due = files.iter().filter_map(|path| state.file(path).ok()).collect();
            std::mem::replace(&mut state.late_syncs, due).into_iter().for_each(|file| state.medium.files[file].sync(0));
        }
        for path in files.iter().filter(|_| !is_late) {
            let file = self.open(path, false).map_err(|cause| Error::Io { path: path.clone(), cause })?;
            file.sync().map_err(|cause| Error::Sync { path: path.clone(), cause })?;
        }
        self.sync_dir(dir)
    }
}

struct SimFile {
    disk: SimDisk,
    file: usize,
    is_journal: bool,
}

impl Drop for SimFile {
    fn drop(&mut self) {
        self.disk.open_files.fetch_sub(1, Relaxed);
    }
}

impl File for SimFile {
    fn read_exact_at(&self, buffer: &mut [u8], position: u64, wait: Wait) -> io::Result<()> {
        let state = self.disk.state();
        state.check_alive()?;
        if state.is_cold && wait == Wait::No {
            return Err(ErrorKind::WouldBlock.into());
        }
        let mut rest = state.medium.files[self.file].live.get(position as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        let mut state = self.disk.state();
        let was_alive = state.check_alive().is_ok();
        let position = position as usize;
        if let Err(halted) = state.step(false) {
            // A process can die halfway through a write.
            if was_alive {
                state.medium.files[self.file].write(position, &bytes[..bytes.len() / 2]);
            }
            return Err(halted);
        }
        let limit = state.medium.files[self.file].live.len() + state.free_bytes() as usize;
        let fitting = bytes.len().min(limit.saturating_sub(position));
        if fitting > 0 {
            state.medium.files[self.file].write(position, &bytes[..fitting]);
        }
        if fitting == bytes.len() { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        self.disk.stepped()?.medium.files[self.file].resize(bytes as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        // A real sync takes long enough for other threads to get on.
        std::thread::yield_now();
        let mut state = self.disk.state();
        if state.step(true)? {
            state.medium.files[self.file].fail_sync();
            return Err(failed_sync());
        }
        let spared = usize::from(self.is_journal && state.bug == Some(DiskBug::ReplyBeforeFsync));
        state.medium.files[self.file].sync(spared);
        Ok(())
    }
}
