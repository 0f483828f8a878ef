//! Writes the fixtures of the current format. It needs `faketime` and GNU tar.
//!
//! The tests run on the fixtures of every format, so keep the names and values that they know, and add new ones.

mod groups;
mod records;

use std::fs;
use std::path::Path;
use std::process::Command;

use alter_user_scram_credentials_request::{ScramCredentialDeletion, ScramCredentialUpsertion};
use kohort_security::sasl::scram::Hash;

pub use self::groups::GENERATION;
pub use self::records::{RECORD_MS, STAGED_OFFSET, open_protocol};
use super::observe::{Seen, assert_kept};
use super::site::Site;
use super::{ERAS, FIXTURES, KINDS, SEEN, archive, current_version, run};
use crate::server::BINARY;
use crate::support::*;

/// A directory keeps these, so the tests do not give them.
const FIXED: [&str; 3] =
    ["kohort.shards=3", "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3"];

#[test]
#[ignore = "run once for each new format"]
fn the_fixtures_of_this_format() {
    let version = current_version();
    let [node, cluster, backup] = KINDS.map(|kind| archive(&version, kind));
    assert!(!node.exists(), "format {version} has its fixtures, and they are never replaced");
    let (alone, seen_alone) = fill(1, None);
    let copy = tempfile::TempDir::new().unwrap();
    let (together, seen) = fill(3, Some(&copy.path().join("data")));
    fs::create_dir_all(FIXTURES).unwrap();
    pack(alone.dir(), &seen_alone, &node);
    pack(together.dir(), &seen, &cluster);
    pack(copy.path(), &seen, &backup);
}

fn fill(nodes: usize, backup: Option<&Path>) -> (Site, Seen) {
    let (mut site, [checkpoint, journal]) = (Site::new(nodes), ERAS);
    start_at(&mut site, "2200-01-01 00:00:00");
    let compacted = records::compacted(&site);
    write_era(&site, checkpoint);
    site.ask(&change_configs(BROKER, "1", &[(SET, "log.cleaner.backoff.ms", "150")]));
    site.stop();
    compacted.iter().for_each(|topic| records::assert_compacted(&site, topic));
    let checkpoints =
        |site: &Site| Vec::from_iter(site.node_dirs().iter().map(|dir| fs::read(dir.join("checkpoint")).unwrap()));
    let stopped_with = checkpoints(&site);

    start_at(&mut site, "2200-01-01 00:02:00");
    write_era(&site, journal);
    site.ask(&change_configs(BROKER, "", &[(SET, "message.max.bytes", "2000000")]));
    let seen = site.observe();
    site.kill();

    start_at(&mut site, "2001-01-01 00:00:00");
    records::past(&site);
    assert_kept(&seen, &site.observe());
    if let Some(backup) = backup {
        let bootstrap = site.process().bootstrap();
        run(Command::new(BINARY).args(["cluster", "backup", "--bootstrap-server", bootstrap, "--to"]).arg(backup));
    }
    site.kill();
    assert!(checkpoints(&site) == stopped_with, "a checkpoint has taken in what should be only in the journal");
    (site, seen)
}

fn start_at(site: &mut Site, time: &str) {
    // The command would stand between the broker and its signals, so only its library is used.
    let library = Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output().expect("faketime");
    let mut command = site.command(&FIXED);
    command.env("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim()).env("FAKETIME", format!("@{time}"));
    site.start_as(command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("TZ", "UTC"));
}

fn write_era(site: &Site, era: &str) {
    let events = records::events(site, era);
    // Before the groups, which take seconds: the record of a transaction's end is written a moment late.
    records::transactions(site, era);
    groups::write(site, era, &events);
    access(site, era);
}

fn access(site: &Site, era: &str) {
    let (user, gone) = (format!("{era}-user"), format!("{era}-gone"));
    for (name, hash) in [(&user, Hash::Sha256), (&user, Hash::Sha512), (&gone, Hash::Sha256)] {
        let upsertion = ScramCredentialUpsertion::default().with_name(text(name)).with_mechanism(hash as i8);
        let upsertion = upsertion.with_iterations(4100).with_salt("salt".into());
        let upsertion = upsertion.with_salted_password(hash.salt(PASSWORD, b"salt", 4100).into());
        site.ask(&AlterUserScramCredentialsRequest::default().with_upsertions(vec![upsertion]));
    }
    let deletion = ScramCredentialDeletion::default().with_name(text(&gone)).with_mechanism(1);
    site.ask(&AlterUserScramCredentialsRequest::default().with_deletions(vec![deletion]));

    let acls = [
        (&user, prefixed(allow(Op::Read, On::Topic(era)))),
        (&user, deny(Op::All, On::Topic(&format!("{era}-ledger")))),
        (&user, allow(Op::Read, On::Group("*")).with_host(text("192.0.2.0/24"))),
        (&user, allow(Op::Write, On::Transaction(era))),
        (&user, allow(Op::DescribeConfigs, On::Cluster)),
        (&gone, allow(Op::All, On::Topic("*"))),
    ];
    let acls = acls.map(|(name, acl)| acl.with_principal(text(format!("User:{name}"))));
    site.ask(&CreateAclsRequest::default().with_creations(acls.into()));
    let filter = any_acl().with_principal_filter(Some(text(format!("User:{gone}"))));
    site.ask(&DeleteAclsRequest::default().with_filters(vec![filter]));
}

fn pack(dir: &Path, seen: &Seen, archive: &Path) {
    fs::write(dir.join(SEEN), serde_json::to_string(seen).unwrap()).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--mtime=@946684800", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=", "-czf"]);
    run(tar.arg(archive).arg("-C").arg(dir).args(["data", SEEN]));
}
