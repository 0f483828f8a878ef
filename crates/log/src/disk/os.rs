//! The operating system's files.

use std::any::Any;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::{Disk, File, Space, Wait, sync_each};
use crate::error::{At, Result};

pub struct OsDisk {
    /// False for data that is thrown away at exit, where every sync would be wasted.
    pub syncs: bool,
}

impl Disk for OsDisk {
    fn open(&self, path: &Path, create: bool) -> io::Result<Arc<dyn File>> {
        let file = fs::File::options().read(true).write(true).create(create).mode(0o600).open(path)?;
        Ok(Arc::new(OsFile { file, syncs: self.syncs }))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() {
            // Some file systems have no modes to change.
            let _ = close_to_others(path);
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn lock(&self, dir: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        // Locking the directory itself writes nothing into one that turns out not to be ours.
        let dir = fs::File::open(dir)?;
        dir.try_lock()?;
        Ok(Box::new(Lock(dir)))
    }

    fn space(&self, dir: &Path) -> io::Result<Space> {
        let stat = rustix::fs::statvfs(dir)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stat.f_frsize);
        Ok(Space { total_bytes: bytes(stat.f_blocks), free_bytes: bytes(stat.f_bavail) })
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        if self.syncs { fs::File::open(dir).at(dir)?.sync_all().syncing(dir) } else { Ok(()) }
    }

    fn sync_files(&self, dir: &Path, files: &[PathBuf]) -> Result<()> {
        if !self.syncs {
            return Ok(());
        }
        // Each sync is a trip to the disk. Past a few hundred, one for the whole file system is quicker.
        #[cfg(target_os = "linux")]
        if files.len() > 256 {
            rustix::fs::syncfs(fs::File::open(dir).at(dir)?).map_err(io::Error::from).syncing(dir)?;
            return self.sync_dir(dir);
        }
        sync_each(self, dir, files)
    }
}

/// Makes a directory private if it was made for us: it is ours and empty. What we put in any other is private anyway.
fn close_to_others(dir: &Path) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    let found = fs::metadata(dir)?;
    let is_ours = found.uid() == rustix::process::geteuid().as_raw() && found.mode() & STICKY == 0;
    if !is_ours || fs::read_dir(dir)?.next().is_some() {
        return Ok(());
    }
    // Group 0 may write to a container's volume, so that it can run as any user.
    let closed = if found.gid() == 0 && found.mode() & 0o022 == 0o020 { 0o007 } else { 0o077 };
    fs::set_permissions(dir, fs::Permissions::from_mode(found.mode() & !closed))
}

struct Lock(fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

struct OsFile {
    file: fs::File,
    syncs: bool,
}

impl File for OsFile {
    fn read_exact_at(&self, buffer: &mut [u8], position: u64, wait: Wait) -> io::Result<()> {
        match wait {
            Wait::Yes => self.file.read_exact_at(buffer, position),
            Wait::No => read_cached(&self.file, buffer, position),
        }
    }

    fn write_all_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, position)
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        self.file.set_len(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        if self.syncs { self.file.sync_data() } else { Ok(()) }
    }

    fn os_file(&self) -> Option<&fs::File> {
        Some(&self.file)
    }
}

#[cfg(target_os = "linux")]
fn read_cached(file: &fs::File, buffer: &mut [u8], position: u64) -> io::Result<()> {
    use rustix::io::{Errno, ReadWriteFlags, preadv2};
    match preadv2(file, &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT) {
        Ok(read) if read == buffer.len() => Ok(()),
        // File systems that cannot tell, such as tmpfs, mostly have no disk to wait for.
        Err(Errno::OPNOTSUPP) => file.read_exact_at(buffer, position),
        // A real fault shows again when the read is repeated with waiting.
        _ => Err(io::ErrorKind::WouldBlock.into()),
    }
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_: &fs::File, _: &mut [u8], _: u64) -> io::Result<()> {
    Err(io::ErrorKind::WouldBlock.into())
}
