//! The journal: the entries of all shards in one sequence of frames, so that one fsync covers them all.

mod files;
mod frame;
mod reader;

use serde::{Deserialize, Serialize};

pub(crate) use self::files::Files;
use self::files::JournalFile;
pub(crate) use self::frame::HEADER_BYTES;
pub(crate) use self::reader::{Reader, list};
use crate::batch::crc32c;
use crate::error::{At, Result};

/// Where a frame starts, or would. Part of the checkpoint's format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub file: u64,
    pub byte: u64,
    pub sequence: u64,
}

impl Position {
    pub const FIRST: Self = Self { file: 1, byte: 0, sequence: 1 };
}

pub(crate) struct Journal {
    current: JournalFile,
    next: Position,
    synced_sequence: u64,
    /// Earlier files with frames that are not synced. A checkpoint empties this.
    unsynced: Vec<JournalFile>,
}

impl Journal {
    /// Starts in a new file, so that no frame ever lands on a torn one. All frames before `sequence` must be durable.
    pub fn start(files: &Files, sequence: u64, room_bytes: u64) -> Result<Self> {
        let current = files.first(room_bytes)?;
        let next = Position { file: current.number, byte: 0, sequence };
        Ok(Self { current, next, synced_sequence: sequence - 1, unsynced: Vec::new() })
    }

    pub fn position(&self) -> Position {
        self.next
    }

    pub fn is_half_full(&self) -> bool {
        self.next.byte > self.current.capacity_bytes / 2
    }

    /// Moves to the next file, if that is ready.
    pub fn roll(&mut self, files: &Files) {
        let Some(next) = files.exchange(&self.current) else { return };
        (self.next.file, self.next.byte) = (next.number, 0);
        let full = std::mem::replace(&mut self.current, next);
        if self.synced_sequence + 1 < self.next.sequence {
            self.unsynced.push(full);
        }
    }

    /// Writes `frame`, which starts with room for its header. After a failure, only the same frame may be written.
    pub fn write(&mut self, frame: &mut [u8]) -> Result<()> {
        let payload = &frame[HEADER_BYTES..];
        let header = frame::Header {
            salt: self.current.salt,
            sequence: self.next.sequence,
            synced_sequence: self.synced_sequence,
            payload_bytes: payload.len() as u64,
            payload_checksum: crc32c(payload),
        };
        header.encode(frame);
        self.current.file.write_all_at(frame, self.next.byte).at(&self.current.path)?;
        self.next.byte += frame.len() as u64;
        self.next.sequence += 1;
        Ok(())
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.next.byte + bytes as u64 <= self.current.capacity_bytes
    }

    pub fn sync(&mut self) -> Result<()> {
        self.unsynced.iter().chain([&self.current]).try_for_each(|held| held.file.sync().syncing(&held.path))?;
        self.unsynced.clear();
        self.synced_sequence = self.next.sequence - 1;
        Ok(())
    }

    /// Forgets the files that a checkpoint has made needless.
    pub fn forget_before(&mut self, file: u64) {
        self.unsynced.retain(|held| held.number >= file);
    }

    /// Gives back the space beyond the last frame.
    pub fn shrink(&self) -> Result<()> {
        self.current.file.truncate(self.next.byte).at(&self.current.path)
    }
}
