//! A directory that a newer Kohort wrote is refused untouched, on each way in.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use kohort_tests::cluster::Cluster;
use kohort_tests::cluster::Roles::Both;
use tempfile::TempDir;

use super::site::Site;
use super::{archive, run};
use crate::command_line::assert_mentions;
use crate::server::{BINARY, refusal};

/// By path: the mode, the times of the last change to the contents and to the inode, and the bytes.
type Tree = BTreeMap<PathBuf, (u32, [i64; 4], Option<Vec<u8>>)>;

fn tree(path: &Path) -> Tree {
    let found = fs::metadata(path).unwrap();
    let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| tree(&entry.unwrap().path()));
    below.chain([(path.to_owned(), (found.mode(), times, fs::read(path).ok()))]).collect()
}

pub struct Newer {
    root: PathBuf,
    before: Tree,
}

impl Newer {
    /// Puts a fixture's data in `root`, and gives the directory `node` within it a later format.
    pub fn unpack(kind: &str, root: &Path, node: &str) -> Self {
        fs::create_dir_all(root).unwrap();
        run(Command::new("tar")
            .arg("-xzf")
            .arg(archive("1", kind))
            .arg("-C")
            .arg(root)
            .args(["--strip-components=1", "data"]));
        let dir = root.join(node);
        fs::write(dir.join("kohort.format"), "format.version=1000\nlayout=other\n").unwrap();
        // What this version would tidy away, close to others, or take for Apache Kafka's.
        for name in
            ["segments/stray.log", "checkpoint.new", "journal/000000000099-0000000000000000.journal", "meta.properties"]
        {
            fs::write(dir.join(name), "").unwrap();
        }
        fs::set_permissions(&dir, PermissionsExt::from_mode(0o755)).unwrap();
        Self { root: root.to_owned(), before: tree(root) }
    }

    #[track_caller]
    pub fn assert_refused(&self, message: &str) {
        let root = self.root.file_name().unwrap().to_str().unwrap();
        assert_mentions(
            message,
            &[root, "a newer Kohort wrote it", "format version 1000", "Nothing in it was changed"],
        );
        let after = tree(&self.root);
        let paths = self.before.keys().chain(after.keys());
        assert_eq!(
            Vec::from_iter(paths.filter(|path| self.before.get(*path) != after.get(*path))),
            [] as [&PathBuf; 0]
        );
    }
}

#[test]
fn by_one_node_or_several_in_a_process() {
    for (kind, node, counts) in
        [("node", "", &[1, 3][..]), ("backup", "", &[1]), ("cluster", "node-1", &[1, 3]), ("cluster", "node-3", &[3])]
    {
        for &nodes in counts {
            let site = Site::new(nodes);
            let data = site.dir().join("data");
            let newer = Newer::unpack(kind, &data, node);
            newer.assert_refused(&refusal(&mut site.command(&[])));
            let embedded = kohort::Broker::builder().data_dir(data).nodes(nodes).start();
            newer.assert_refused(&embedded.map(drop).unwrap_err().to_string());
        }
    }
}

#[test]
fn by_a_member_of_a_cluster_and_by_a_node_that_would_grow_a_backup_into_one() {
    let cluster = Cluster::new(BINARY, &[Both; 3]);
    Newer::unpack("cluster", cluster.dir(), "node-2").assert_refused(&refusal(&mut cluster.serve_command(2)));
    cluster.wipe(1);
    Newer::unpack("backup", &cluster.data_dir(1), "").assert_refused(&refusal(&mut cluster.serve_command(1)));
}

#[test]
fn as_the_place_for_a_backup() {
    let (cluster, dir) =
        (kohort::Broker::builder().set("kohort.shards", 1).nodes(3).start().unwrap(), TempDir::new().unwrap());
    let newer = Newer::unpack("backup", dir.path(), "");
    let mut backup = Command::new(BINARY);
    backup.args(["cluster", "backup", "--bootstrap-server", cluster.bootstrap_servers(), "--to"]).arg(dir.path());
    newer.assert_refused(&refusal(&mut backup));
}
