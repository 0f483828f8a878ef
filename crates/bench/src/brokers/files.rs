//! A broker's files, seen from outside. It may add and remove some meanwhile, and those are passed over.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

fn under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { under(&path) } else { vec![path] }).collect()
}

pub fn bytes_under(dir: &Path) -> u64 {
    under(dir).iter().flat_map(fs::metadata).map(|metadata| metadata.len()).sum()
}

/// Takes them out of the page cache, which keeps only what it has yet to write.
pub fn make_cold(dir: &Path) -> Result<()> {
    for file in under(dir).iter().flat_map(fs::File::open) {
        file.sync_data()?;
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}
