//! The data directories in `tests/fixtures`, which every later version must open whole.
//!
//! Each archive holds `data`, and `seen.json`: what the version that wrote it told clients. Most of it was written under
//! a clock set to 2200, so none of that has expired on whatever day the test runs. What is named `past-…` was written in
//! 2001, and has.

mod newer;
mod observe;
mod resume;
mod site;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[cfg(target_os = "linux")]
pub use self::newer::Newer;
use self::site::Site;
use crate::server::Server;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const KINDS: [&str; 3] = ["node", "cluster", "backup"];
const SEEN: &str = "seen.json";
/// Everything is there twice, with these at the start of its name: in the checkpoint, and only in the journal.
const ERAS: [&str; 2] = ["checkpoint", "journal"];
const PAST: &str = "past-";

fn archive(version: &str, kind: &str) -> PathBuf {
    Path::new(FIXTURES).join(format!("format-{version}-{kind}.tar.gz"))
}

#[track_caller]
fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn format_field(dir: &Path, key: &str) -> String {
    let text = fs::read_to_string(dir.join("kohort.format")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap().to_owned()
}

fn current_version() -> String {
    format_field(&Server::start(&[]).data_dir(), "format.version")
}

fn open_each(kind: &str, nodes: usize) {
    // Every format from the first on, so that one cannot be forgotten or quietly deleted.
    for version in (1..=current_version().parse().unwrap()).map(|version: u32| version.to_string()) {
        let (archive, mut site) = (archive(&version, kind), Site::new(nodes));
        assert!(archive.exists(), "{archive:?} is missing: docs/reference/storage.md says how to write it");
        run(Command::new("tar").arg("-xzmf").arg(archive).arg("-C").arg(site.dir()));
        let [stored_version, cluster_id] =
            ["format.version", "cluster.id"].map(|key| format_field(&site.node_dirs()[0], key));
        assert_eq!(stored_version, version);
        let written = serde_json::from_slice(&fs::read(site.dir().join(SEEN)).unwrap()).unwrap();

        site.start(&[]);
        assert_eq!(site.cluster_id(), cluster_id);
        resume::await_expiry(&site);
        site.assert_shows(&written);

        ERAS.iter().for_each(|era| resume::go_on(&site, era));
        let extended = site.observe_all_of(&written);
        site.kill();
        site.start(&[]);
        site.assert_shows(&extended);
        resume::compact_again(&site);

        site.stop();
        resume::log_in(&mut site);
    }
}

#[test]
fn a_nodes_directory_of_each_format_opens_whole() {
    open_each("node", 1);
}

#[test]
fn a_clusters_directories_of_each_format_open_whole() {
    open_each("cluster", 3);
}

#[test]
fn a_backup_of_each_format_opens_whole() {
    open_each("backup", 1);
}
