//! Reads the journal at a start, and tells a torn tail from damage.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Position;
use super::files::parse_name;
use super::frame::{HEADER_BYTES, Header};
use crate::batch::crc32c;
use crate::disk::{Disk, File, Wait};
use crate::error::{At, Error, Result};

const READ_BYTES: u64 = 1 << 20;

pub(crate) struct Listed {
    pub number: u64,
    salt: u64,
    pub path: PathBuf,
    pub bytes: u64,
    file: Arc<dyn File>,
}

/// The journal's files, in order.
pub(crate) fn list(disk: &dyn Disk, dir: &Path) -> Result<Vec<Listed>> {
    let mut files = Vec::new();
    for name in disk.list(dir).at(dir)? {
        if let Some((number, salt)) = parse_name(&name) {
            let path = dir.join(name);
            let (bytes, file) = (disk.size(&path).at(&path)?, disk.open(&path, false).at(&path)?);
            files.push(Listed { number, salt, path, bytes, file });
        }
    }
    files.sort_by_key(|file| file.number);
    Ok(files)
}

pub(crate) struct Reader<'a> {
    /// From the file that is being read.
    files: &'a [Listed],
    next: Position,
    window: Window,
    /// The frames that were read and that no later one says were synced.
    unconfirmed: Vec<(&'a Listed, Range<u64>)>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a [Listed], dir: &Path, from: Position) -> Result<Self> {
        let first = files.iter().position(|file| file.number == from.file);
        let first = first
            .ok_or_else(|| Error::damaged(dir, format_args!("its file {:012}-*.journal is missing", from.file)))?;
        Ok(Self { files: &files[first..], next: from, window: Window::default(), unconfirmed: Vec::new() })
    }

    pub fn path(&self) -> &'a Path {
        &self.files[0].path
    }

    pub fn next_sequence(&self) -> u64 {
        self.next.sequence
    }

    /// The next frame's payload. It follows the last one, or starts a later file.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        for (skipped, file) in self.files.iter().enumerate() {
            let byte = if skipped == 0 { self.next.byte } else { 0 };
            let header = Header::decode(self.window.read(file, byte, HEADER_BYTES as u64)?, file.salt);
            let Some(header) = header.filter(|header| header.sequence == self.next.sequence) else { continue };
            let start = byte + HEADER_BYTES as u64;
            let payload = self.window.read(file, start, header.payload_bytes)?;
            if payload.len() as u64 != header.payload_bytes || crc32c(payload) != header.payload_checksum {
                continue;
            }
            let end = start + header.payload_bytes;
            if header.synced_sequence.wrapping_add(1) == header.sequence {
                self.unconfirmed.clear();
            }
            match self.unconfirmed.last_mut() {
                Some((_, range)) if skipped == 0 => range.end = end,
                _ => self.unconfirmed.push((file, byte..end)),
            }
            self.files = &self.files[skipped..];
            self.next = Position { file: file.number, byte: end, sequence: header.sequence + 1 };
            return self.window.read(file, start, header.payload_bytes).map(Some);
        }
        Ok(None)
    }

    /// After the last frame: fails if a later one says that the missing frame had been synced.
    pub fn check_tail(&mut self) -> Result<()> {
        let mut holder = None;
        // The journal ended in this file or at the start of the next. Spares beyond them get only a glance.
        for (skipped, file) in self.files.iter().enumerate() {
            let start = if skipped == 0 { self.next.byte } else { 0 };
            let end = if skipped < 2 { file.bytes } else { file.bytes.min(READ_BYTES) };
            let salt = file.salt.to_be_bytes();
            for byte in (start..end).step_by(READ_BYTES as usize) {
                let chunk = self.window.read(file, byte, READ_BYTES + HEADER_BYTES as u64)?;
                for at in memchr::memmem::find_iter(chunk, &salt) {
                    let Some(later) = Header::decode(&chunk[at..], file.salt) else { continue };
                    if later.sequence == self.next.sequence {
                        holder = Some(file);
                    } else if later.synced_sequence >= self.next.sequence {
                        // A later file whose first frame is whole shows that the loss came before it.
                        let culprit = holder.unwrap_or(if byte + at as u64 == 0 { &self.files[0] } else { file });
                        let reason = format!("frame {} is missing or has a wrong checksum", self.next.sequence);
                        return Err(Error::damaged(&culprit.path, reason));
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes what was read durable: a killed process leaves frames in the page cache that were never synced.
    /// They are written again first, because after a failed fsync the kernel takes them for written.
    pub fn sync(&mut self) -> Result<()> {
        for (listed, range) in &self.unconfirmed {
            for byte in range.clone().step_by(READ_BYTES as usize) {
                let chunk = self.window.read(listed, byte, READ_BYTES.min(range.end - byte))?;
                listed.file.write_all_at(chunk, byte).at(&listed.path)?;
            }
            listed.file.sync().syncing(&listed.path)?;
        }
        Ok(())
    }
}

/// The last part of a file that was read.
#[derive(Default)]
struct Window {
    file: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    /// Up to `bytes` from `start`; fewer at the file's end.
    fn read(&mut self, file: &Listed, start: u64, bytes: u64) -> Result<&[u8]> {
        let left = file.bytes.saturating_sub(start);
        let bytes = bytes.min(left);
        if self.file != file.number || start < self.start || start + bytes > self.start + self.bytes.len() as u64 {
            (self.file, self.start) = (file.number, start);
            self.bytes.resize(bytes.max(READ_BYTES).min(left) as usize, 0);
            file.file.read_exact_at(&mut self.bytes, start, Wait::Yes).at(&file.path)?;
        }
        Ok(&self.bytes[(start - self.start) as usize..][..bytes as usize])
    }
}
