//! The data directory: whose it is, its lock, and the file that states its format.

use std::any::Any;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::batch::crc32c;
use crate::checkpoint;
use crate::disk::{self, Disk};
use crate::error::{At, Error, Result};

const FORMAT_FILE: &str = "kohort.format";
/// It covers every stored byte, whichever crate encodes it. docs/reference/storage.md says how to change it.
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
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub cluster_id: String,
    /// Not counting the metadata shard.
    pub data_shards: u16,
}

impl Identity {
    /// The id that clients are told. One that the user chose is followed by `+` and a random part, since many clusters
    /// are given the same one, and their nodes must still tell each other apart.
    pub fn public_id(&self) -> &str {
        self.cluster_id.rsplit_once('+').map_or(&self.cluster_id, |(chosen, _)| chosen)
    }

    /// The format file, but for its last line, which holds the checksum of this.
    fn lines(&self) -> String {
        format!("format.version={FORMAT_VERSION}\ncluster.id={}\nshards={}\n", self.cluster_id, self.data_shards)
    }
}

pub(crate) struct Directory {
    pub root: PathBuf,
    _lock: Box<dyn Any + Send + Sync>,
}

impl Directory {
    /// Locks the directory, and returns its identity unless it is yet to be founded. One that is refused is not touched.
    pub fn open(disk: &dyn Disk, root: &Path) -> Result<(Self, Option<Identity>)> {
        let unusable = |reason: String| Error::Unusable { path: root.to_owned(), reason };
        disk.create_dir(root).map_err(|error| unusable(error.to_string()))?;
        let lock = disk.lock(root).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => unusable("another Kohort is using it".to_owned()),
            _ => unusable(error.to_string()),
        })?;
        let directory = Self { root: root.to_owned(), _lock: lock };
        let names = disk.list(root).map_err(|error| unusable(error.to_string()))?;
        let has = |name: &str| names.iter().any(|held| held == name);
        // First, since a later format may give any other name a new meaning.
        let text = has(FORMAT_FILE).then(|| disk::read(disk, &root.join(FORMAT_FILE))).transpose()?;
        let identity = text.map(|text| parse_format(&String::from_utf8_lossy(&text))).transpose().map_err(unusable)?;
        if let Some(name) = names.iter().find(|name| is_kafkas(disk, root, name)) {
            return Err(unusable(format!(
                "it holds Apache Kafka's files ({name:?}), which Kohort cannot read. Give Kohort an empty directory, \
                 or a new volume"
            )));
        }
        if identity.is_some() {
            return Ok((directory, identity));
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
    pub fn found(&self, disk: &dyn Disk, identity: &Identity) -> Result<()> {
        disk.sync_dir(&self.root)?;
        // Whoever made the directory and its parents may not have synced their names. A parent that cannot be
        // opened, or that takes no syncs, is not a new one.
        use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
        for parent in self.root.ancestors().skip(1) {
            match disk.sync_dir(parent) {
                Err(Error::Io { cause, .. } | Error::Sync { cause, .. })
                    if matches!(cause.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem | Unsupported) => {}
                synced => synced?,
            }
        }
        let lines = identity.lines();
        let text = format!("{lines}checksum={}\n", crc32c(lines.as_bytes()));
        disk::replace(disk, &self.root, FORMAT_FILE, text.as_bytes())
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join(JOURNAL_DIR)
    }

    pub fn segments(&self) -> PathBuf {
        self.root.join(SEGMENTS_DIR)
    }
}

fn is_kafkas(disk: &dyn Disk, root: &Path, name: &str) -> bool {
    let is_partition = name.rsplit_once('-').is_some_and(|(_, index)| index.parse::<u32>().is_ok());
    let is_kafkas_file = |file: &String| file == "partition.metadata" || file.ends_with("00.log");
    KAFKA_NAMES.contains(&name)
        || is_partition && disk.list(&root.join(name)).is_ok_and(|f| f.iter().any(is_kafkas_file))
}

/// Fails if a newer Kohort has written `root`. Any other fault shows when it is opened.
pub fn check_format(disk: &dyn Disk, root: &Path) -> Result<()> {
    let text = disk::read(disk, &root.join(FORMAT_FILE)).unwrap_or_default();
    let version = field(&String::from_utf8_lossy(&text), "format.version").unwrap_or(FORMAT_VERSION);
    check_version(version).map_err(|reason| Error::Unusable { path: root.to_owned(), reason })
}

fn check_version(version: u32) -> std::result::Result<(), String> {
    if version <= FORMAT_VERSION {
        return Ok(());
    }
    Err(format!(
        "a newer Kohort wrote it. Its {FORMAT_FILE} says format version {version}, and this Kohort reads \
         {FORMAT_VERSION}. Nothing in it was changed: serve it with the release that wrote it, or a later one"
    ))
}

fn field<T: std::str::FromStr>(text: &str, key: &str) -> std::result::Result<T, String> {
    let value = text.lines().filter_map(|line| line.split_once('=')).find(|(name, _)| name.trim() == key);
    value.and_then(|(_, value)| value.trim().parse().ok()).ok_or(format!("{FORMAT_FILE} has no valid {key}"))
}

fn parse_format(text: &str) -> std::result::Result<Identity, String> {
    let version = field(text, "format.version")?;
    check_version(version)?;
    let identity = Identity { cluster_id: field(text, "cluster.id")?, data_shards: field(text, "shards")? };
    if version != FORMAT_VERSION || crc32c(identity.lines().as_bytes()) != field::<u32>(text, "checksum")? {
        return Err(format!("{FORMAT_FILE} was edited or is damaged: its checksum is wrong"));
    }
    Ok(identity)
}
