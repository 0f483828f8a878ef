//! Files in memory.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kohort_log::disk::{Disk, File, Space, Wait};
use parking_lot::Mutex;

const SIZE_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Memory(pub Mutex<BTreeMap<PathBuf, Arc<Contents>>>);

#[derive(Default)]
pub struct Contents(pub Mutex<Vec<u8>>);

impl Disk for Memory {
    fn open(&self, path: &Path, create: bool) -> Result<Arc<dyn File>> {
        let mut files = self.0.lock();
        if create {
            files.entry(path.into()).or_default();
        }
        Ok(files.get(path).ok_or(ErrorKind::NotFound)?.clone())
    }

    fn size(&self, path: &Path) -> Result<u64> {
        Ok(self.0.lock().get(path).ok_or(ErrorKind::NotFound)?.0.lock().len() as u64)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let mut files = self.0.lock();
        let file = files.remove(from).ok_or(ErrorKind::NotFound)?;
        files.insert(to.into(), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.0.lock().remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn create_dir(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        let files = self.0.lock();
        let inside = files.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    fn lock(&self, _: &Path) -> Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn space(&self, _: &Path) -> Result<Space> {
        Ok(Space { total_bytes: SIZE_BYTES, free_bytes: SIZE_BYTES })
    }

    fn sync_dir(&self, _: &Path) -> kohort_log::Result<()> {
        Ok(())
    }
}

impl File for Contents {
    fn read_exact_at(&self, buffer: &mut [u8], position: u64, _: Wait) -> Result<()> {
        let bytes = self.0.lock();
        let part = bytes.get(position as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(part.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_all_at(&self, part: &[u8], position: u64) -> Result<()> {
        let end = position.saturating_add(part.len() as u64);
        if end > self.0.lock().len() as u64 {
            self.truncate(end)?;
        }
        self.0.lock()[position as usize..end as usize].copy_from_slice(part);
        Ok(())
    }

    fn truncate(&self, length: u64) -> Result<()> {
        if length > SIZE_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        let mut bytes = self.0.lock();
        let added = vec![0; (length as usize).saturating_sub(bytes.len())];
        bytes.truncate(length as usize);
        bytes.extend_from_slice(&added);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}
