//! The one way to files, so that tests can put a disk that loses power in its place.

mod os;

use std::any::Any;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use os::OsDisk;

use crate::error::{At, Result};

pub trait Disk: Send + Sync {
    /// Opens a file to read and write.
    fn open(&self, path: &Path, create: bool) -> io::Result<Arc<dyn File>>;
    fn size(&self, path: &Path) -> io::Result<u64>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a directory and its missing parents.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// Keeps other processes out of `dir` until the result is dropped. Fails with `WouldBlock` if one is in.
    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>>;
    fn space(&self, dir: &Path) -> io::Result<Space>;
    /// Makes the names in `dir` durable.
    fn sync_dir(&self, dir: &Path) -> Result<()>;

    /// Makes the contents of `files`, and the names in their directory `dir`, durable.
    fn sync_files(&self, dir: &Path, files: &[PathBuf]) -> Result<()> {
        sync_each(self, dir, files)
    }
}

fn sync_each(disk: &(impl Disk + ?Sized), dir: &Path, files: &[PathBuf]) -> Result<()> {
    for path in files {
        disk.open(path, false).at(path)?.sync().syncing(path)?;
    }
    disk.sync_dir(dir)
}

pub trait File: Send + Sync {
    fn read_exact_at(&self, buffer: &mut [u8], position: u64, wait: Wait) -> io::Result<()>;
    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()>;
    fn truncate(&self, bytes: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    /// The kernel's file, if there is one to hand to `sendfile`.
    fn os_file(&self) -> Option<&std::fs::File> {
        None
    }
}

/// Whether a read may wait for the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Yes,
    /// What is not in the page cache fails with `WouldBlock`.
    No,
}

#[derive(Clone, Copy)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

pub fn read(disk: &dyn Disk, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = vec![0; disk.size(path).at(path)? as usize];
    disk.open(path, false).and_then(|file| file.read_exact_at(&mut bytes, 0, Wait::Yes)).at(path)?;
    Ok(bytes)
}

/// Gives the file `name` in `dir` new contents, durably and all at once.
pub fn replace(disk: &dyn Disk, dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let draft = dir.join(format!("{name}.new"));
    let file = disk.open(&draft, true).at(&draft)?;
    file.write_all_at(bytes, 0).and_then(|()| file.truncate(bytes.len() as u64)).at(&draft)?;
    file.sync().syncing(&draft)?;
    disk.rename(&draft, &dir.join(name)).at(&draft)?;
    disk.sync_dir(dir)
}
