//! The checkpoint file: every shard's manifest, and where in the journal replay starts.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::batch::crc32c;
use crate::disk::{self, Disk};
use crate::error::{Error, Result};
use crate::journal::Position;
use crate::shard::ShardManifest;

pub(crate) const FILE_NAME: &str = "checkpoint";

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub replay_from: Position,
    pub shards: Vec<ShardManifest>,
}

impl Checkpoint {
    /// Without a file, replay starts at the journal's first frame, and fails if that is gone.
    pub fn read(disk: &dyn Disk, dir: &Path, shards: usize) -> Result<Self> {
        let path = dir.join(FILE_NAME);
        let bytes = match disk::read(disk, &path) {
            Err(error) if error.is(ErrorKind::NotFound) => {
                let shards = std::iter::repeat_with(ShardManifest::default).take(shards).collect();
                return Ok(Self { replay_from: Position::FIRST, shards });
            }
            read => read?,
        };
        let intact = bytes.split_last_chunk().filter(|(body, checksum)| crc32c(body).to_be_bytes() == **checksum);
        let (body, _) = intact.ok_or_else(|| Error::damaged(&path, "its checksum is wrong"))?;
        let checkpoint: Self = crate::decode(body).map_err(|error| Error::damaged(&path, error))?;
        if checkpoint.shards.len() != shards {
            return Err(Error::damaged(&path, "it has another number of shards than the directory"));
        }
        let Position { file, byte, sequence } = checkpoint.replay_from;
        if sequence == 0 || file.max(byte).max(sequence) > i64::MAX as u64 {
            return Err(Error::damaged(&path, "it names a place that no journal has"));
        }
        if !checkpoint.shards.iter().all(ShardManifest::is_possible) {
            return Err(Error::damaged(&path, "a partition in it starts after its end"));
        }
        Ok(checkpoint)
    }

    /// Returns the file's size.
    pub fn write(&self, disk: &dyn Disk, dir: &Path) -> Result<usize> {
        let mut bytes = crate::encode(self);
        bytes.extend(crc32c(&bytes).to_be_bytes());
        disk::replace(disk, dir, FILE_NAME, &bytes).map(|()| bytes.len())
    }
}
