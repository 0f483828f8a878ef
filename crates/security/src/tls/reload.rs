//! Reading the stores again when their files change. Each handshake looks, so nothing runs while none happens.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::stores;
use crate::Config;

pub(super) struct Reloading<T> {
    config: Config,
    load: fn(&Config) -> Result<T>,
    loaded: Mutex<(Vec<Option<Stamp>>, Arc<T>)>,
}

/// The inode shows a file that was renamed into place or linked anew, as Kubernetes does.
type Stamp = (u64, u64, i64, i64);

fn stamps(config: &Config) -> Vec<Option<Stamp>> {
    let stamp =
        |path| std::fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
    stores::files(config).map(stamp).collect()
}

impl<T> Reloading<T> {
    pub fn new(config: &Config, load: fn(&Config) -> Result<T>) -> Result<Self> {
        Ok(Self { loaded: Mutex::new((stamps(config), Arc::new(load(config)?))), config: config.clone(), load })
    }

    pub fn current(&self) -> Arc<T> {
        let (seen, current) = &mut *self.loaded.lock();
        let now = stamps(&self.config);
        if now != *seen {
            *seen = now;
            match (self.load)(&self.config) {
                Ok(loaded) => {
                    *current = Arc::new(loaded);
                    tracing::info!(
                        "read the certificates again: {:?}",
                        stores::files(&self.config).collect::<Vec<_>>()
                    );
                }
                Err(error) => tracing::warn!("the earlier certificates stay in use: {error:#}"),
            }
        }
        current.clone()
    }
}
