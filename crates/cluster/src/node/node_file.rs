//! `kohort.node`: who a cluster's node is. A single node's directory has none.

use std::io::ErrorKind;
use std::path::Path;

use kohort_log::disk::{self, Disk};

use crate::Error;
use crate::raft::NodeId;

const FILE_NAME: &str = "kohort.node";
const BOOT_ID_PATH: &str = "/proc/sys/kernel/random/boot_id";
/// Stands for the boot on a system that does not name its own, and equals none.
const UNKNOWN_BOOT: &str = "unknown";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct NodeFile {
    pub node: NodeId,
    /// It is to found the metadata shard, if a crash kept it from that.
    pub is_founder: bool,
    pub has_joined: bool,
    /// The boot in which it ran without fsync. Empty after a clean stop.
    pub unsynced_boot: String,
}

/// Whether the directory has been part of a cluster.
pub fn is_clustered(dir: &Path) -> bool {
    dir.join(FILE_NAME).exists()
}

pub(super) fn this_boot() -> String {
    std::fs::read_to_string(BOOT_ID_PATH).map_or_else(|_| UNKNOWN_BOOT.to_owned(), |id| id.trim().to_owned())
}

impl NodeFile {
    pub fn new(id: i32) -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self {
            node: NodeId { id, directory: high ^ low },
            is_founder: false,
            has_joined: false,
            unsynced_boot: String::new(),
        }
    }

    /// Whether writes that it acknowledged may have gone with the page cache.
    pub fn may_have_lost_writes(&self) -> bool {
        !self.unsynced_boot.is_empty() && (self.unsynced_boot == UNKNOWN_BOOT || self.unsynced_boot != this_boot())
    }

    pub fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>, Error> {
        let path = dir.join(FILE_NAME);
        let bytes = match disk::read(disk, &path) {
            Err(kohort_log::Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let field = |key: &str| text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()));
        let parse = || {
            Some(Self {
                node: NodeId {
                    id: field("node.id")?.parse().ok()?,
                    directory: u64::from_str_radix(field("directory.id")?, 16).ok()?,
                },
                is_founder: field("founder")?.parse().ok()?,
                has_joined: field("joined")?.parse().ok()?,
                unsynced_boot: field("boot.id")?.to_owned(),
            })
        };
        parse().map(Some).ok_or_else(|| {
            Error::Node(format!("{} is damaged: empty the directory, and the node catches up", path.display()))
        })
    }

    pub fn write(&self, disk: &dyn Disk, dir: &Path) -> Result<(), Error> {
        let Self { node: NodeId { id, directory }, is_founder, has_joined, unsynced_boot } = self;
        let text = format!(
            "node.id={id}\ndirectory.id={directory:016x}\nfounder={is_founder}\njoined={has_joined}\nboot.id={unsynced_boot}\n"
        );
        Ok(disk::replace(disk, dir, FILE_NAME, text.as_bytes())?)
    }
}
