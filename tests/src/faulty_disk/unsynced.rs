//! How to undo each change that no sync has covered yet. Syncing a file does not sync its name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What a write or a truncation replaced.
struct Overwritten {
    at: u64,
    position: u64,
    bytes: Vec<u8>,
    length: u64,
}

/// A create, a rename or a remove.
struct Naming {
    at: u64,
    path: PathBuf,
    renamed_from: Option<PathBuf>,
    /// Where the file that had `path` before is kept.
    displaced: Option<PathBuf>,
}

pub(super) struct Unsynced {
    removed_dir: PathBuf,
    /// Counts changes.
    clock: u64,
    /// By inode, which the open file keeps from being used again.
    contents: BTreeMap<u64, (Arc<File>, Vec<Overwritten>)>,
    /// By directory.
    names: BTreeMap<PathBuf, Vec<Naming>>,
}

impl Unsynced {
    pub fn new(removed_dir: PathBuf) -> Self {
        // An earlier process may have left one.
        let _ = fs::remove_dir_all(&removed_dir);
        fs::create_dir(&removed_dir).unwrap();
        Self { removed_dir, clock: 0, contents: BTreeMap::new(), names: BTreeMap::new() }
    }

    pub fn now(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn before_change(&mut self, inode: u64, file: &Arc<File>, range: Range<u64>) -> io::Result<()> {
        let length = file.metadata()?.len();
        let mut bytes = vec![0; range.end.min(length).saturating_sub(range.start) as usize];
        file.read_exact_at(&mut bytes, range.start)?;
        let change = Overwritten { at: self.now(), position: range.start, bytes, length };
        self.contents.entry(inode).or_insert_with(|| (file.clone(), Vec::new())).1.push(change);
        Ok(())
    }

    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        self.name(path, None, || File::create_new(path).map(drop))
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.name(to, Some(from), || fs::rename(from, to))
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.name(path, None, || fs::remove_file(path))
    }

    fn name(&mut self, path: &Path, from: Option<&Path>, change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let at = self.now();
        let displaced = path.exists().then(|| self.removed_dir.join(at.to_string()));
        displaced.iter().try_for_each(|kept| fs::hard_link(path, kept))?;
        change()?;
        let naming = Naming { at, path: path.to_owned(), renamed_from: from.map(Path::to_owned), displaced };
        self.names.entry(path.parent().unwrap().to_owned()).or_default().push(naming);
        Ok(())
    }

    pub fn keep_contents(&mut self, inode: u64, before: u64) {
        let Some((_, changes)) = self.contents.get_mut(&inode) else { return };
        changes.retain(|change| change.at > before);
        if changes.is_empty() {
            self.contents.remove(&inode);
        }
    }

    pub fn keep_names(&mut self, dir: &Path, before: u64) {
        let Some(names) = self.names.get_mut(dir) else { return };
        for displaced in names.extract_if(.., |naming| naming.at < before).filter_map(|naming| naming.displaced) {
            fs::remove_file(displaced).unwrap();
        }
        self.contents.retain(|_, (file, _)| file.metadata().unwrap().nlink() > 0);
    }

    /// Each file and each directory keeps a prefix of its changes: often an empty one, and with seed 0 always.
    pub fn lose(&mut self, seed: u64) -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut kept = |count: usize| if seed == 0 || random.bool() { 0 } else { random.usize(..=count) };
        for (file, changes) in self.contents.values() {
            for change in changes[kept(changes.len())..].iter().rev() {
                file.write_all_at(&change.bytes, change.position)?;
                file.set_len(change.length)?;
            }
        }
        for naming in self.names.values().flat_map(|names| names[kept(names.len())..].iter().rev()) {
            match (&naming.renamed_from, &naming.displaced) {
                (Some(from), _) => fs::rename(&naming.path, from)?,
                (None, None) => fs::remove_file(&naming.path)?,
                (None, Some(_)) => {}
            }
            naming.displaced.iter().try_for_each(|displaced| fs::rename(displaced, &naming.path))?;
        }
        Ok(())
    }
}
