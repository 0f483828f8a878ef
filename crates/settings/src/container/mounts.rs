//! Finds the file and the volume that were mounted where one of the images would look for them.

use std::fs;
use std::path::{Path, PathBuf};

/// The image has empty files at some of these, for commands that name them.
const SETTINGS_FILES: [&str; 7] = [
    "mnt/shared/config/server.properties",
    "bitnami/kafka/config/server.properties",
    "opt/bitnami/kafka/config/server.properties",
    "opt/kafka/config/server.properties",
    "etc/kafka/docker/server.properties",
    "etc/kafka/kafka.properties",
    "etc/kafka/server.properties",
];

/// The image's own volume.
const DATA_DIR: &str = "var/lib/kafka/data";

/// Mount points, each with the data directory that is in it. The first that is mounted wins.
const VOLUMES: [(&str, &str); 9] = [
    (DATA_DIR, DATA_DIR),
    ("var/lib/kohort", "var/lib/kohort"),
    ("bitnami/kafka/data", "bitnami/kafka/data"),
    ("bitnami/kafka", "bitnami/kafka/data"),
    ("bitnami", "bitnami/kafka/data"),
    ("tmp/kraft-combined-logs", "tmp/kraft-combined-logs"),
    ("tmp/kafka-logs", "tmp/kafka-logs"),
    // The image's own volume hides this one's `data`.
    ("var/lib/kafka", "var/lib/kafka/kohort"),
    ("kafka", "kafka/kohort"),
];

pub(super) fn settings_file(root: &Path) -> Option<PathBuf> {
    // One that cannot be examined must be reported, not passed over.
    let is_given = |path: &PathBuf| match fs::metadata(path) {
        Ok(file) => file.len() > 0,
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    };
    SETTINGS_FILES.iter().map(|path| root.join(path)).find(is_given)
}

pub(super) fn data_dir(root: &Path) -> PathBuf {
    let table = fs::read(root.join("proc/self/mountinfo")).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let lasting: Vec<_> = table.lines().filter_map(lasting_mount_point).collect();
    root.join(VOLUMES.iter().find(|(point, _)| lasting.contains(point)).map_or(DATA_DIR, |(_, dir)| dir))
}

/// The mount point on a line of `mountinfo`, unless it is read-only or a volume that goes with the container.
fn lasting_mount_point(line: &str) -> Option<&str> {
    let mut fields = line.split(' ').skip(3);
    let (source, point, options) = (fields.next()?, fields.next()?, fields.next()?);
    let name = source.trim_end_matches("/_data").rsplit('/').next()?;
    let is_anonymous = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    point.strip_prefix('/').filter(|_| !is_anonymous && options.starts_with("rw"))
}
