//! A disk for a broker process that fills up, loses power or lies about fsync when a test tells it to.
//!
//! The files are real. Syncs are not passed on, since it is this disk that decides what a power cut loses.

mod unsynced;

use std::any::Any;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, io, thread};

use kohort_log::disk::{Disk, File, Space, Wait};
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};

use self::unsynced::Unsynced;

/// Names the file that holds the [`Orders`]. Without it, a broker has the ordinary disk.
pub const ORDERS_VARIABLE: &str = "KOHORT_TEST_DISK_ORDERS";
/// Printed when [`Orders::segment_writes`] is used up.
pub const STALLED: &str = "The disk has stalled in a segment";

const POLL: Duration = Duration::from_millis(20);
/// Long enough that power cuts often fall within a sync.
const SYNC_TIME: Duration = Duration::from_millis(1);
const TOTAL_BYTES: u64 = 8 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orders {
    /// From now on files may grow by this much, and by what is removed.
    pub free_bytes: Option<u64>,
    /// After this many more writes to segments, the next ones never return.
    pub segment_writes: Option<u32>,
    /// Syncs wait until this is lifted.
    pub hangs: bool,
    /// Syncs of files succeed, but do nothing.
    pub ignores_sync: bool,
    /// Undoes unsynced changes and kills the process. The seed chooses which; 0 undoes them all.
    pub power_cut_seed: Option<u64>,
}

impl Orders {
    /// A running broker obeys within a few milliseconds.
    pub fn give(&self, path: &Path) {
        let draft = path.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(self).unwrap()).and_then(|()| fs::rename(&draft, path)).unwrap();
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

pub fn wrap(real: Arc<dyn Disk>) -> Arc<dyn Disk> {
    let Some(path) = std::env::var_os(ORDERS_VARIABLE).map(PathBuf::from) else { return real };
    let mut last = Orders::read(&path).expect("the disk's orders are readable");
    let disk = FaultyDisk::new(real, last, path.with_extension("removed"));
    let (shared, test) = (disk.shared.clone(), parent_id());
    thread::spawn(move || {
        // A test that has ended takes its files with it. If it was killed, nothing else would stop this process.
        while let Some(orders) = Orders::read(&path).filter(|_| parent_id() == test) {
            if let Some(seed) = orders.power_cut_seed {
                // The lock is never released, so nothing sees the files in their new state.
                let mut state = shared.lock();
                state.unsynced.lose(seed).unwrap();
                std::mem::forget(state);
                break;
            }
            if std::mem::replace(&mut last, orders) != orders {
                shared.lock().orders = orders;
            }
            thread::sleep(POLL);
        }
        kill_process(getpid(), Signal::KILL).unwrap();
    });
    Arc::new(disk)
}

struct State {
    /// Their allowances count down.
    orders: Orders,
    unsynced: Unsynced,
}

impl State {
    fn resize(&mut self, from_bytes: u64, to_bytes: u64) -> io::Result<()> {
        if let Some(free_bytes) = &mut self.orders.free_bytes {
            *free_bytes = (*free_bytes + from_bytes).checked_sub(to_bytes).ok_or(rustix::io::Errno::NOSPC)?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// A sync covers only what was done before it began.
    fn sync(&self, keep: impl FnOnce(&mut State, u64)) {
        let began = self.lock().unsynced.now();
        thread::sleep(SYNC_TIME);
        while self.lock().orders.hangs {
            thread::sleep(POLL);
        }
        keep(&mut self.lock(), began);
    }
}

struct FaultyDisk {
    real: Arc<dyn Disk>,
    shared: Shared,
}

impl FaultyDisk {
    fn new(real: Arc<dyn Disk>, orders: Orders, removed_dir: PathBuf) -> Self {
        Self { real, shared: Shared(Arc::new(Mutex::new(State { orders, unsynced: Unsynced::new(removed_dir) }))) }
    }
}

impl Disk for FaultyDisk {
    fn open(&self, path: &Path, create: bool) -> io::Result<Arc<dyn File>> {
        let mut state = self.shared.lock();
        if create && !path.exists() {
            // A name takes room too.
            state.resize(0, 1)?;
            state.unsynced.create(path)?;
        }
        let file = Arc::new(fs::File::options().read(true).write(true).open(path)?);
        let is_segment = path.extension().is_some_and(|extension| extension == "log");
        Ok(Arc::new(FaultyFile { inode: file.metadata()?.ino(), file, is_segment, shared: self.shared.clone() }))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let _powered = self.shared.lock();
        self.real.size(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.shared.lock();
        let replaced_bytes = self.real.size(to).unwrap_or(0);
        state.unsynced.rename(from, to)?;
        state.resize(replaced_bytes, 0)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.shared.lock();
        let bytes = self.real.size(path)?;
        state.unsynced.remove(path)?;
        state.resize(bytes, 0)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.real.create_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let _powered = self.shared.lock();
        self.real.list(dir)
    }

    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        self.real.lock(dir)
    }

    fn space(&self, _: &Path) -> io::Result<Space> {
        Ok(Space { total_bytes: TOTAL_BYTES, free_bytes: self.shared.lock().orders.free_bytes.unwrap_or(TOTAL_BYTES) })
    }

    fn sync_dir(&self, dir: &Path) -> kohort_log::Result<()> {
        self.shared.sync(|state, began| state.unsynced.keep_names(dir, began));
        Ok(())
    }
}

/// Gives the kernel no file for `sendfile`, which would go on reading after the power is cut.
struct FaultyFile {
    file: Arc<fs::File>,
    inode: u64,
    is_segment: bool,
    shared: Shared,
}

impl File for FaultyFile {
    fn read_exact_at(&self, buffer: &mut [u8], position: u64, _: Wait) -> io::Result<()> {
        let _powered = self.shared.lock();
        self.file.read_exact_at(buffer, position)
    }

    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        let mut state = self.shared.lock();
        match &mut state.orders.segment_writes {
            Some(0) if self.is_segment => {
                drop(state);
                eprintln!("{STALLED}");
                loop {
                    thread::park();
                }
            }
            Some(writes) if self.is_segment => *writes -= 1,
            _ => {}
        }
        let (length, end) = (self.file.metadata()?.len(), position + bytes.len() as u64);
        state.resize(length, length.max(end))?;
        state.unsynced.before_change(self.inode, &self.file, position..end)?;
        self.file.write_all_at(bytes, position)
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        let mut state = self.shared.lock();
        state.resize(self.file.metadata()?.len(), bytes)?;
        state.unsynced.before_change(self.inode, &self.file, bytes..u64::MAX)?;
        self.file.set_len(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.shared.sync(|state, began| {
            if !state.orders.ignores_sync {
                state.unsynced.keep_contents(self.inode, began);
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kohort_log::disk::OsDisk;
    use tempfile::TempDir;

    use super::*;

    fn disk(orders: Orders) -> (FaultyDisk, TempDir) {
        let dir = TempDir::new().unwrap();
        (FaultyDisk::new(Arc::new(OsDisk { syncs: false }), orders, dir.path().join("trash")), dir)
    }

    #[test]
    fn a_power_cut_undoes_just_what_was_not_synced() {
        let (disk, dir) = disk(Orders::default());
        let path = |name: &str| dir.path().join(name);
        let [written, cut, ..] = ["written", "cut", "removed", "replaced", "renamed"].map(|name| {
            let file = disk.open(&path(name), true).unwrap();
            file.write_all_at(name.as_bytes(), 0).and_then(|()| file.sync()).unwrap();
            file
        });
        disk.sync_dir(dir.path()).unwrap();
        written.write_all_at(b"over and beyond", 2).unwrap();
        cut.truncate(1).unwrap();
        disk.remove(&path("removed")).unwrap();
        disk.rename(&path("renamed"), &path("replaced")).unwrap();
        disk.open(&path("created"), true).unwrap().sync().unwrap();

        disk.shared.lock().unsynced.lose(0).unwrap();
        for name in ["written", "cut", "removed", "replaced", "renamed"] {
            assert_eq!(fs::read_to_string(path(name)).unwrap(), name);
        }
        assert!(!path("created").exists());
    }

    #[test]
    fn a_full_disk_refuses_growth_until_something_is_removed() {
        let (disk, dir) = disk(Orders { free_bytes: Some(10), ..Orders::default() });
        let [first, second] = ["first", "second"].map(|name| disk.open(&dir.path().join(name), true).unwrap());
        first.write_all_at(&[1; 8], 0).unwrap();
        first.write_all_at(&[2; 8], 0).unwrap();
        assert_eq!(disk.space(dir.path()).unwrap().free_bytes, 0);
        assert_eq!(second.write_all_at(&[3], 0).unwrap_err().kind(), io::ErrorKind::StorageFull);
        disk.remove(&dir.path().join("first")).unwrap();
        second.write_all_at(&[3], 0).unwrap();
    }
}
