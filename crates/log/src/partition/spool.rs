//! An append-only file whose newest bytes may still be in memory. The journal holds them until a checkpoint.

use std::sync::Arc;

use crate::behind::Piece;
use crate::disk::Wait;
use crate::error::{At, Result};
use crate::volume::{StoredFile, Volume};

/// A clone is a snapshot, which readers use without the partition's lock.
#[derive(Clone)]
pub(crate) struct Spool {
    pub file: Arc<StoredFile>,
    /// Where `buffer` starts. All before it is in the file, but for `piece`.
    handed_bytes: u64,
    /// The bytes just before `buffer`, if they were handed to a writer.
    piece: Option<Arc<Piece>>,
    /// Copied on write, in the rare case that a snapshot is alive.
    buffer: Arc<Vec<u8>>,
    unsynced: bool,
}

impl Spool {
    pub fn new(file: Arc<StoredFile>, written_bytes: u64) -> Self {
        Self { file, handed_bytes: written_bytes, piece: None, buffer: Arc::default(), unsynced: false }
    }

    pub fn bytes(&self) -> u64 {
        self.handed_bytes + self.buffer.len() as u64
    }

    pub fn written_bytes(&self) -> u64 {
        self.piece.as_ref().filter(|piece| !piece.is_written()).map_or(self.handed_bytes, |piece| piece.position)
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

    /// Sets the buffer on its way to the file. One piece is written while the next fills, and no more wait.
    pub fn hand_over(&mut self, volume: &Volume) -> Result<()> {
        let length = self.buffer.len();
        let outcome = if volume.writers.take(self.cut(volume)?) { Ok(()) } else { self.settle() };
        // A busy partition will fill as much again, and growing to that would copy it.
        self.buffer = Arc::new(Vec::with_capacity(length + length / 16));
        volume.count_buffered(0, self.buffer.capacity());
        outcome
    }

    /// Makes the buffer the piece, once the last one is written.
    fn cut(&mut self, volume: &Volume) -> Result<&Arc<Piece>> {
        self.settle()?;
        let capacity = self.buffer.capacity();
        let bytes = Arc::unwrap_or_clone(std::mem::take(&mut self.buffer));
        volume.count_buffered(capacity, bytes.capacity());
        let position = self.handed_bytes;
        (self.handed_bytes, self.unsynced) = (position + bytes.len() as u64, self.unsynced || !bytes.is_empty());
        Ok(self.piece.insert(Piece::new(self.file.clone(), position, bytes, volume.buffered_bytes.clone())))
    }

    fn settle(&mut self) -> Result<()> {
        self.piece.iter().try_for_each(|piece| piece.write())?;
        self.piece = None;
        Ok(())
    }

    /// Writes all to the file, and frees the buffer. On failure the bytes stay in memory.
    pub fn flush(&mut self, volume: &Volume) -> Result<()> {
        if self.buffer.capacity() > 0 {
            self.cut(volume)?;
        }
        self.settle()
    }

    /// Whether the file was written since the last call. The caller then owes it a sync.
    pub fn take_unsynced(&mut self) -> bool {
        std::mem::take(&mut self.unsynced)
    }

    /// Removes the file at once.
    pub fn abandon(mut self, volume: &Volume) -> Result<()> {
        // Otherwise a writer could make the file again.
        let _ = self.settle();
        volume.count_buffered(self.buffer.capacity(), 0);
        self.file.remove()
    }

    /// Has the file removed after the next checkpoint.
    pub fn discard(self, volume: &Volume) {
        volume.count_buffered(self.buffer.capacity(), 0);
        if self.handed_bytes > 0 {
            volume.discard(self.file);
        }
    }

    /// Fills `output` from `position`. The range must lie within the spool.
    pub fn read(&self, output: &mut [u8], position: u64, wait: Wait) -> Result<()> {
        let length_before = |end: u64, most: usize| end.saturating_sub(position).min(most as u64) as usize;
        let (mut from_file, from_buffer) = output.split_at_mut(length_before(self.handed_bytes, output.len()));
        if let Some(piece) = &self.piece {
            let length = length_before(piece.position, from_file.len());
            if piece.read(&mut from_file[length..], position.saturating_sub(piece.position) as usize) {
                from_file = &mut from_file[..length];
            }
        }
        if !from_file.is_empty() {
            self.file.open(false)?.read_exact_at(from_file, position, wait).at(&self.file.path)?;
        }
        let start = position.saturating_sub(self.handed_bytes) as usize;
        from_buffer.copy_from_slice(&self.buffer[start..start + from_buffer.len()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::OsDisk;

    #[test]
    fn every_range_reads_alike_before_and_after_its_piece_is_written() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("segments");
        let volume = Volume::new(Arc::new(OsDisk { syncs: false }), dir.clone(), 8, None);
        let (mut spool, bytes) = (Spool::new(volume.file("spool"), 0), Vec::from_iter(0..30));
        let check = |spool: &Spool| {
            for (start, end) in (0..=spool.bytes()).flat_map(|end| (0..=end).map(move |start| (start, end))) {
                let mut read = vec![0; (end - start) as usize];
                spool.read(&mut read, start, Wait::Yes).unwrap();
                assert_eq!(read, bytes[start as usize..end as usize]);
            }
        };
        // With no directory, the piece cannot be written.
        spool.append(&volume, &bytes[..10]);
        let _ = spool.hand_over(&volume);
        spool.append(&volume, &bytes[10..15]);
        assert!(spool.hand_over(&volume).is_err() && spool.written_bytes() == 0);
        let earlier = spool.clone();
        check(&spool);

        std::fs::create_dir(&dir).unwrap();
        spool.hand_over(&volume).unwrap();
        spool.append(&volume, &bytes[15..]);
        check(&spool);
        spool.flush(&volume).unwrap();
        [&spool, &earlier].into_iter().for_each(check);
        assert_eq!(std::fs::read(&spool.file.path).unwrap(), bytes);
        assert_eq!(volume.buffered_bytes.load(std::sync::atomic::Ordering::Relaxed), 0);
    }
}
