//! Plain writes to one file: the least that storing can cost.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use anyhow::Result;

use crate::figure::{Figure, Unit, commas, elapsed_ms, median};

pub fn fsync(mut file: File) -> Result<Figure> {
    const BLOCK_BYTES: usize = 4096;
    const BLOCKS: usize = 500;
    (0..BLOCKS).try_for_each(|_| file.write_all(&[0; BLOCK_BYTES]))?;
    file.sync_all()?;
    let times = (0..BLOCKS).map(|block| {
        let started = Instant::now();
        file.write_all_at(&[1; BLOCK_BYTES], (block * BLOCK_BYTES) as u64)?;
        file.sync_data()?;
        Ok(elapsed_ms(started))
    });
    let work = "4 KiB over zero-filled space, and fdatasync";
    Ok(Figure::new(work, median(times.collect::<Result<_>>()?), Unit::Milliseconds))
}

pub fn write(mut file: File, synced: bool, megabytes: usize) -> Result<Figure> {
    let mut megabyte = vec![0; 1_000_000];
    fastrand::Rng::with_seed(0).fill(&mut megabyte);
    let started = Instant::now();
    (0..megabytes).try_for_each(|_| file.write_all(&megabyte))?;
    if synced {
        file.sync_data()?;
    }
    let work =
        format!("{} MB in sequence, {}", commas(megabytes), if synced { "synced at the end" } else { "unsynced" });
    Ok(Figure::new(work, megabytes as f64 / started.elapsed().as_secs_f64(), Unit::MegabytesPerSecond))
}
