//! An append-only file whose newest bytes may still be in memory. The journal holds them until a checkpoint.

use std::sync::Arc;

use crate::disk::Wait;
use crate::error::{At, Result};
use crate::volume::{StoredFile, Volume};

/// A clone is a snapshot, which readers use without the partition's lock.
#[derive(Clone)]
pub(crate) struct Spool {
    pub file: Arc<StoredFile>,
    written_bytes: u64,
    /// Copied on write, in the rare case that a snapshot is alive.
    buffer: Arc<Vec<u8>>,
    unsynced: bool,
}

impl Spool {
    pub fn new(file: Arc<StoredFile>, written_bytes: u64) -> Self {
        Self { file, written_bytes, buffer: Arc::default(), unsynced: false }
    }

    pub fn bytes(&self) -> u64 {
        self.written_bytes + self.buffer.len() as u64
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer
    }

    /// Returns the appended copy.
    pub fn append(&mut self, volume: &Volume, bytes: &[u8]) -> &mut [u8] {
        let (start, capacity) = (self.buffer.len(), self.buffer.capacity());
        let buffer = Arc::make_mut(&mut self.buffer);
        buffer.extend_from_slice(bytes);
        volume.count_buffered(capacity, buffer.capacity());
        &mut buffer[start..]
    }

    /// Writes the buffer to the file. A busy partition keeps the buffer's memory; on failure, its bytes too.
    pub fn flush(&mut self, volume: &Volume, keep_memory: bool) -> Result<()> {
        if !self.buffer.is_empty() {
            let file = self.file.open(self.written_bytes == 0)?;
            file.write_all_at(&self.buffer, self.written_bytes).at(&self.file.path)?;
            self.written_bytes = self.bytes();
            self.unsynced = true;
        }
        match Arc::get_mut(&mut self.buffer) {
            Some(buffer) if keep_memory || buffer.capacity() == 0 => buffer.clear(),
            _ => volume.count_buffered(std::mem::take(&mut self.buffer).capacity(), 0),
        }
        Ok(())
    }

    /// Whether the file was written since the last call. The caller then owes it a sync.
    pub fn take_unsynced(&mut self) -> bool {
        std::mem::take(&mut self.unsynced)
    }

    pub fn release(self, volume: &Volume) -> Arc<StoredFile> {
        volume.count_buffered(self.buffer.capacity(), 0);
        self.file
    }

    /// Has the file removed after the next checkpoint.
    pub fn discard(self, volume: &Volume) {
        let has_file = self.written_bytes > 0;
        let file = self.release(volume);
        // A failed first write may have left a file too, which the next start removes.
        if has_file {
            volume.discard(file);
        }
    }

    /// Fills `output` from `position`. The range must lie within the spool.
    pub fn read(&self, output: &mut [u8], position: u64, wait: Wait) -> Result<()> {
        let in_file = self.written_bytes.saturating_sub(position).min(output.len() as u64);
        let (from_file, from_buffer) = output.split_at_mut(in_file as usize);
        if !from_file.is_empty() {
            self.file.open(false)?.read_exact_at(from_file, position, wait).at(&self.file.path)?;
        }
        let start = position.saturating_sub(self.written_bytes) as usize;
        from_buffer.copy_from_slice(&self.buffer[start..start + from_buffer.len()]);
        Ok(())
    }
}
