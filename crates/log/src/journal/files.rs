//! The journal's files. They are made ahead and used again, because syncing space that a file already has takes
//! half the time of syncing an append.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::disk::{Disk, File};
use crate::error::{At, Result};

/// Files grow from the first size to the last, so that a broker with little traffic takes little disk.
const FIRST_FILE_BYTES: u64 = 32 << 10;
const LAST_FILE_BYTES: u64 = 32 << 20;
const MAX_SPARE_BYTES: u64 = 256 << 20;
const ZERO_FILL_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct JournalFile {
    pub number: u64,
    pub salt: u64,
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    /// The size at which the journal moves on, if the next file is ready.
    pub capacity_bytes: u64,
}

/// A file is freed only once the journal has left it, so on a small disk it must be small.
fn largest_file_bytes(room_bytes: u64) -> u64 {
    (room_bytes / 16).clamp(FIRST_FILE_BYTES, LAST_FILE_BYTES)
}

/// The number and salt in a journal file's name.
pub(super) fn parse_name(name: &str) -> Option<(u64, u64)> {
    let (number, salt) = name.strip_suffix(".journal")?.split_once('-')?;
    Some((number.parse().ok()?, u64::from_str_radix(salt, 16).ok()?))
}

/// Taken by the journal's writer; made and removed by one background thread.
pub(crate) struct Files {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    zero_fills: bool,
    lists: Mutex<Lists>,
}

#[derive(Default)]
struct Lists {
    last_number: u64,
    last_capacity_bytes: u64,
    /// Named and synced, ready to be written.
    spare: VecDeque<JournalFile>,
    /// Written, and needed until a checkpoint covers them.
    retired: VecDeque<(u64, PathBuf)>,
}

impl Files {
    /// `existing` are the numbers and paths of an earlier run's files, in order.
    pub fn new(disk: Arc<dyn Disk>, dir: &Path, zero_fills: bool, existing: Vec<(u64, PathBuf)>) -> Self {
        let last_number = existing.last().map_or(0, |(number, _)| *number);
        let lists = Mutex::new(Lists { last_number, retired: existing.into(), ..Lists::default() });
        Self { disk, dir: dir.to_owned(), zero_fills, lists }
    }

    /// The file that a run starts in. It is not filled, so that the start is quick.
    pub fn first(&self, room_bytes: u64) -> Result<JournalFile> {
        self.make(None, if self.zero_fills { FIRST_FILE_BYTES } else { largest_file_bytes(room_bytes) })
    }

    pub fn has_spare(&self) -> bool {
        !self.lists.lock().spare.is_empty()
    }

    /// Retires `full` in exchange for the next file, if that is ready.
    pub(super) fn exchange(&self, full: &JournalFile) -> Option<JournalFile> {
        let mut lists = self.lists.lock();
        let next = lists.spare.pop_front()?;
        lists.retired.push_back((full.number, full.path.clone()));
        Some(next)
    }

    /// Makes the next file, taking no more than a share of `room_bytes`.
    pub fn prepare(&self, room_bytes: u64) -> Result<()> {
        let grown_bytes = self.lists.lock().last_capacity_bytes * 8;
        let capacity_bytes = grown_bytes.min(largest_file_bytes(room_bytes));
        let next = self.make(None, capacity_bytes)?;
        if self.zero_fills {
            let zeros = vec![0; ZERO_FILL_BYTES];
            // Filling only saves time, so a file that the disk has no room to fill is used as it is.
            let mut positions = (0..capacity_bytes).step_by(ZERO_FILL_BYTES);
            let _ = positions.try_for_each(|position| next.file.write_all_at(&zeros, position));
            next.file.sync().syncing(&next.path)?;
        }
        self.lists.lock().spare.push_back(next);
        Ok(())
    }

    /// Lets go of the files before `number`. Large ones become spares, within a share of `room_bytes`.
    pub fn trim(&self, number: u64, room_bytes: u64) -> Result<()> {
        loop {
            let (path, spare_bytes) = {
                let lists = self.lists.lock();
                let Some((_, path)) = lists.retired.front().filter(|(old, _)| *old < number) else { return Ok(()) };
                (path.clone(), lists.spare.iter().map(|spare| spare.capacity_bytes).sum::<u64>())
            };
            // Off the list first: a file that cannot be dealt with now is met again at the next start.
            self.lists.lock().retired.pop_front();
            let bytes = self.disk.size(&path).at(&path)?;
            let is_large = bytes >= largest_file_bytes(room_bytes) / 2;
            if is_large && spare_bytes + bytes <= MAX_SPARE_BYTES.min(room_bytes / 8) {
                let spare = self.make(Some(&path), bytes)?;
                self.lists.lock().spare.push_back(spare);
            } else {
                self.disk.remove(&path).at(&path)?;
            }
        }
    }

    pub fn remove_spares(&self) -> Result<()> {
        let spares = std::mem::take(&mut self.lists.lock().spare);
        spares.iter().try_for_each(|spare| self.disk.remove(&spare.path).at(&spare.path))
    }

    /// A new name, and so a new salt, makes all that a reused file holds invalid at once.
    fn make(&self, reused: Option<&Path>, capacity_bytes: u64) -> Result<JournalFile> {
        let number = {
            let mut lists = self.lists.lock();
            lists.last_number += 1;
            lists.last_capacity_bytes = capacity_bytes;
            lists.last_number
        };
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let salt = high ^ low;
        let path = self.dir.join(format!("{number:012}-{salt:016x}.journal"));
        if let Some(reused) = reused {
            self.disk.rename(reused, &path).at(reused)?;
        }
        let file = self.disk.open(&path, true).at(&path)?;
        self.disk.sync_dir(&self.dir)?;
        Ok(JournalFile { number, salt, path, file, capacity_bytes })
    }
}
