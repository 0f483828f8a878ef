//! Temporary data directories. One that outlives its process, after SIGKILL or in a `static`, is removed by a later one.

use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "kohort-scratch-";
const DATA: &str = "data";
/// A younger directory may be about to be locked.
const MIN_AGE: Duration = Duration::from_secs(60);

pub(crate) struct Scratch {
    dir: TempDir,
    /// Says that the directory is in use, for just as long as this process lives.
    _lock: File,
    /// A process's first directory has the thread that removes abandoned ones.
    sweeper: Option<JoinHandle<()>>,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.sweeper.take().into_iter().for_each(|sweeper| _ = sweeper.join());
    }
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        static SWEEP: Once = Once::new();
        let mut scratch = Self::new_in(&std::env::temp_dir())?;
        // Without a thread, the next process sweeps.
        SWEEP.call_once(|| {
            scratch.sweeper = thread::Builder::new().spawn(|| sweep(&std::env::temp_dir(), MIN_AGE)).ok()
        });
        Ok(scratch)
    }

    fn new_in(parent: &Path) -> io::Result<Self> {
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)?;
        let lock = File::open(dir.path())?;
        lock.try_lock()?;
        Ok(Self { dir, _lock: lock, sweeper: None })
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join(DATA)
    }
}

fn sweep(parent: &Path, min_age: Duration) {
    let remove_if_abandoned = |entry: DirEntry| {
        let (found, path) = (entry.metadata().ok()?, entry.path());
        let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
        let has_only_data = || fs::read_dir(&path).is_ok_and(|all| all.flatten().all(|own| own.file_name() == DATA));
        (is_ours && found.modified().ok()?.elapsed().unwrap_or_default() >= min_age && has_only_data()).then_some(())?;
        let lock = File::open(&path).ok()?;
        lock.try_lock().ok()?;
        fs::remove_dir_all(&path).ok()
    };
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    named.for_each(|entry| _ = remove_if_abandoned(entry));
}

#[test]
fn only_directories_that_were_abandoned_are_swept() {
    let parent = TempDir::new().unwrap();
    let live = Scratch::new_in(parent.path()).unwrap();
    let [abandoned, foreign] = ["a/data", "b/notes"].map(|name| parent.path().join(format!("{PREFIX}{name}")));
    let all = [live.data_dir(), abandoned, foreign];
    all.iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
    sweep(parent.path(), Duration::MAX);
    assert_eq!(all.each_ref().map(|dir| dir.exists()), [true; 3]);
    sweep(parent.path(), Duration::ZERO);
    assert_eq!(all.each_ref().map(|dir| dir.exists()), [true, false, true]);
}
