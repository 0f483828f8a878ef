//! The data directory: whose it is, its lock, and the file that states its format.

use std::any::Any;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::checkpoint;
use crate::disk::{self, Disk};
use crate::error::{At, Error, Result};

const FORMAT_FILE: &str = "kohort.format";
const FORMAT_VERSION: u32 = 1;
const JOURNAL_DIR: &str = "journal";
const SEGMENTS_DIR: &str = "segments";
/// Names that Apache Kafka puts at the top of a log directory.
const KAFKA_NAMES: [&str; 7] = [
    "meta.properties",
    "bootstrap.checkpoint",
    "__cluster_metadata-0",
    "__consumer_offsets-0",
    "recovery-point-offset-checkpoint",
    "replication-offset-checkpoint",
    "log-start-offset-checkpoint",
];

/// What is chosen at the first start and never changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cluster_id: String,
    /// Not counting the metadata shard.
    pub data_shards: u16,
}

pub(crate) struct Directory {
    pub root: PathBuf,
    _lock: Box<dyn Any + Send + Sync>,
}

impl Directory {
    /// Locks the directory, and returns its identity unless it is yet to be founded. One that is refused is not touched.
    pub fn open(disk: &dyn Disk, root: &Path) -> Result<(Self, Option<Identity>)> {
        let unusable = |reason: String| Error::Unusable { path: root.to_owned(), reason };
        create_durably(disk, root).map_err(|error| unusable(error.to_string()))?;
        let lock = disk.lock(root).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => unusable("another Kohort is using it".to_owned()),
            _ => unusable(error.to_string()),
        })?;
        let directory = Self { root: root.to_owned(), _lock: lock };
        let names = disk.list(root).map_err(|error| unusable(error.to_string()))?;
        let has = |name: &str| names.iter().any(|held| held == name);
        if let Some(name) = names.iter().find(|name| is_kafkas(disk, root, name)) {
            return Err(unusable(format!("it holds Apache Kafka's files ({name:?}), which Kohort cannot read")));
        }
        if has(FORMAT_FILE) {
            let text = disk::read(disk, &root.join(FORMAT_FILE))?;
            return Ok((directory, Some(parse_format(&String::from_utf8_lossy(&text)).map_err(unusable)?)));
        }
        // A first start that was cut short leaves only empty files.
        let holds_data = |dir: PathBuf| {
            disk.list(&dir).is_ok_and(|names| names.iter().any(|name| disk.size(&dir.join(name)).is_ok_and(|n| n > 0)))
        };
        if has(checkpoint::FILE_NAME) || holds_data(directory.journal()) || holds_data(directory.segments()) {
            return Err(unusable(format!("it holds data, but its file {FORMAT_FILE} is missing")));
        }
        for dir in [directory.journal(), directory.segments()] {
            disk.create_dir(&dir).at(&dir)?;
        }
        Ok((directory, None))
    }

    /// The last step of a first start.
    pub fn found(&self, disk: &dyn Disk, Identity { cluster_id, data_shards }: &Identity) -> Result<()> {
        disk.sync_dir(&self.root)?;
        let text = format!("format.version={FORMAT_VERSION}\ncluster.id={cluster_id}\nshards={data_shards}\n");
        disk::replace(disk, &self.root, FORMAT_FILE, text.as_bytes())
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join(JOURNAL_DIR)
    }

    pub fn segments(&self) -> PathBuf {
        self.root.join(SEGMENTS_DIR)
    }
}

/// Makes `dir` and its missing parents so that they survive a power cut.
fn create_durably(disk: &dyn Disk, dir: &Path) -> Result<()> {
    let Some(parent) = dir.parent().filter(|_| disk.size(dir).is_err()) else { return Ok(()) };
    create_durably(disk, parent)?;
    disk.create_dir(dir).at(dir)?;
    disk.sync_dir(parent)
}

fn is_kafkas(disk: &dyn Disk, root: &Path, name: &str) -> bool {
    let is_partition = name.rsplit_once('-').is_some_and(|(_, index)| index.parse::<u32>().is_ok());
    let is_kafkas_file = |file: &String| file == "partition.metadata" || file.ends_with("00.log");
    KAFKA_NAMES.contains(&name)
        || is_partition && disk.list(&root.join(name)).is_ok_and(|f| f.iter().any(is_kafkas_file))
}

fn parse_format(text: &str) -> std::result::Result<Identity, String> {
    fn field<T: std::str::FromStr>(text: &str, key: &str) -> std::result::Result<T, String> {
        let value = text.lines().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key);
        value.and_then(|(_, value)| value.trim().parse().ok()).ok_or(format!("{FORMAT_FILE} has no valid {key}"))
    }
    match field(text, "format.version")? {
        FORMAT_VERSION => Ok(Identity {
            cluster_id: field(text, "cluster.id")?,
            data_shards: field::<std::num::NonZero<u16>>(text, "shards")?.get(),
        }),
        other => Err(format!("{FORMAT_FILE} says format version {other}, and this Kohort reads {FORMAT_VERSION}")),
    }
}
