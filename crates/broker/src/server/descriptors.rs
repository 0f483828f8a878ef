//! How the process's file descriptors are shared out, so that clients cannot take those that the store needs.

use rustix::process::{Resource, getrlimit};

/// For the journal, checkpoints, listeners and other nodes.
const RESERVED: usize = 128;

fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

pub fn for_segments() -> usize {
    (limit() / 4).clamp(16, 16_384)
}

pub fn for_clients() -> usize {
    limit().saturating_sub(for_segments() + RESERVED.min(limit() / 4))
}
