//! The process's limit on descriptors. The usual soft one, 1,024 or on macOS 256, is too few for many clients or nodes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The most that macOS allows a process to ask for, and enough on any system without a hard limit.
const UNLIMITED: u64 = 10_240;
/// The limit is the embedding program's, and is left alone while it runs no more nodes than this.
const FEW_NODES: usize = 16;

static NODES: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(UNLIMITED);
    if current.is_some_and(|current| current < wanted) {
        // The broker works within whatever limit it has.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Counts a node for as long as it runs.
pub(crate) struct Share(());

impl Share {
    pub fn take() -> Self {
        if NODES.fetch_add(1, Relaxed) == FEW_NODES {
            raise_limit();
        }
        Self(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        NODES.fetch_sub(1, Relaxed);
    }
}
