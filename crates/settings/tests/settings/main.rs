//! The crate as the broker uses it.

mod altering;
mod cluster;
mod container;
mod describing;
mod files;
mod layers;
mod listeners;
mod refusals;
mod zookeeper;

use kohort_settings::{Overrides, Problem, Settings, Sources};

/// Loads `sources` over a file with these contents.
fn load_with(file: impl AsRef<[u8]>, sources: Sources) -> Result<Settings, Problem> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("server.properties");
    std::fs::write(&path, file).unwrap();
    sources.file(path).load()
}

#[track_caller]
fn load(file: impl AsRef<[u8]>) -> Settings {
    load_with(file, Sources::new()).unwrap()
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, parts: &[&str]) {
    assert_mentions(load_with(file, Sources::new()).expect_err("the start should be refused"), parts);
}

fn overrides<const N: usize>(pairs: [(&str, &str); N]) -> Overrides {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
