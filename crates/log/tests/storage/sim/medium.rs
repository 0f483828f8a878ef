//! Files and names, each as programs see it and as a power cut may leave it. Only what POSIX promises is kept:
//! syncing a file does not sync its name, and unsynced changes survive in any combination.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Default)]
pub struct Contents {
    pub live: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    /// Whole sectors, as they were after a write.
    Write {
        position: usize,
        bytes: Vec<u8>,
    },
    Resize(usize),
}

fn resize(file: &mut Vec<u8>, bytes: usize) {
    file.truncate(bytes);
    // Unoptimised, `Vec::resize` goes byte by byte.
    file.extend_from_slice(&vec![0; bytes - file.len()]);
}

fn put(file: &mut Vec<u8>, position: usize, bytes: &[u8]) {
    resize(file, file.len().max(position + bytes.len()));
    file[position..][..bytes.len()].copy_from_slice(bytes);
}

impl Contents {
    pub fn write(&mut self, position: usize, bytes: &[u8]) {
        put(&mut self.live, position, bytes);
        let end = (position + bytes.len()).next_multiple_of(SECTOR_BYTES).min(self.live.len());
        let position = position - position % SECTOR_BYTES;
        self.unsynced.push(Change::Write { position, bytes: self.live[position..end].to_vec() });
    }

    pub fn resize(&mut self, bytes: usize) {
        resize(&mut self.live, bytes);
        self.unsynced.push(Change::Resize(bytes));
    }

    /// Syncs all but the newest `spared` changes.
    pub fn sync(&mut self, spared: usize) {
        for change in self.unsynced.drain(..self.unsynced.len().saturating_sub(spared)) {
            match change {
                Change::Write { position, bytes } => put(&mut self.durable, position, &bytes),
                Change::Resize(bytes) => resize(&mut self.durable, bytes),
            }
        }
    }

    /// As Linux does: the pages stay readable, but count as written.
    pub fn fail_sync(&mut self) {
        self.unsynced.clear();
    }

    fn cut_power(&mut self, random: &mut Rng) {
        let kept_share = kept_share(random);
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write { position, bytes } => {
                    // The new size may arrive without the data.
                    if random.u8(..4) == 0 {
                        put(&mut self.durable, position + bytes.len(), &[]);
                    }
                    for (at, sector) in (position..).step_by(SECTOR_BYTES).zip(bytes.chunks(SECTOR_BYTES)) {
                        if random.f32() < kept_share {
                            put(&mut self.durable, at, sector);
                        }
                    }
                }
                Change::Resize(bytes) if random.f32() < kept_share => resize(&mut self.durable, bytes),
                Change::Resize(_) => {}
            }
        }
        self.live = self.durable.clone();
    }
}

fn kept_share(random: &mut Rng) -> f32 {
    [0.0, 0.5, 0.9, 1.0][random.usize(..4)]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    Dir,
    /// A place in `Medium::files`.
    File(usize),
}

/// A create, a remove or, with both parts, a rename. It happens whole or not at all.
pub struct Naming {
    pub remove: Option<PathBuf>,
    pub add: Option<(PathBuf, Node)>,
}

impl Naming {
    fn dir(&self) -> Option<&Path> {
        self.remove.as_ref().or(self.add.as_ref().map(|(path, _)| path))?.parent()
    }

    fn apply(&self, names: &mut BTreeMap<PathBuf, Node>) {
        self.remove.as_ref().and_then(|path| names.remove(path));
        names.extend(self.add.clone());
    }
}

#[derive(Default)]
pub struct Medium {
    pub files: Vec<Contents>,
    pub names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    unsynced: Vec<Naming>,
}

impl Medium {
    pub fn name(&mut self, naming: Naming) {
        naming.apply(&mut self.names);
        self.unsynced.push(naming);
    }

    pub fn sync_dir(&mut self, dir: &Path) {
        for naming in self.unsynced.extract_if(.., |naming| naming.dir() == Some(dir)) {
            naming.apply(&mut self.durable_names);
        }
    }

    pub fn named_files(&self) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.names.iter().filter_map(|(path, node)| match *node {
            Node::File(file) => Some((path, &self.files[file].live)),
            Node::Dir => None,
        })
    }

    pub fn cut_power(&mut self, random: &mut Rng) {
        let kept_share = kept_share(random);
        for naming in self.unsynced.drain(..).filter(|_| random.f32() < kept_share) {
            naming.apply(&mut self.durable_names);
        }
        // A directory sorts before what it holds, and takes that with it.
        self.names.clear();
        for (path, &node) in &self.durable_names {
            if path.parent().is_some_and(|dir| dir.parent().is_none() || self.names.contains_key(dir)) {
                self.names.insert(path.clone(), node);
            }
        }
        self.durable_names = self.names.clone();
        self.files.iter_mut().for_each(|file| file.cut_power(random));
    }
}
