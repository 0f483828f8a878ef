//! The file by which `kohort serve` tells its parent that it is ready, and where to connect.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::Error;

#[derive(Serialize, Deserialize)]
pub struct Addresses {
    /// Absent on a node that is only a controller.
    pub bootstrap_servers: Option<String>,
    /// Of the console and the HTTP API, if they are on.
    pub url: Option<String>,
    pub pid: u32,
}

/// The file exists from [`write`](Self::write) until this is dropped.
pub struct ReadyFile(PathBuf);

impl ReadyFile {
    /// Removes what an earlier run left, and finds out now whether the file can be written.
    pub fn claim(path: PathBuf) -> Result<Self, Error> {
        let fault = |error: io::Error| Error::new(format!("cannot write the ready file {path:?}: {error}"));
        // A mistyped flag must not cost a file, or a device such as /dev/stdout.
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() && (found.len() == 0 || read(&path).is_some()) => {
                fs::remove_file(&path).map_err(fault)?
            }
            Ok(_) => return Err(fault(io::Error::other("something that is not a ready file has that name"))),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(fault(error)),
        }
        draft(&path).map_err(fault)?;
        Ok(Self(path))
    }

    /// All at once, so that a reader never sees a part.
    pub fn write(&self, addresses: &Addresses) -> Result<(), Error> {
        let write = || {
            let mut draft = draft(&self.0)?;
            writeln!(draft, "{}", serde_json::to_string(addresses)?)?;
            Ok::<_, io::Error>(draft.persist(&self.0)?)
        };
        write().map(drop).map_err(|error| Error::new(format!("cannot write the ready file {:?}: {error}", self.0)))
    }
}

impl Drop for ReadyFile {
    fn drop(&mut self) {
        // A later run may have taken the name.
        if read(&self.0).is_some_and(|addresses| addresses.pid == std::process::id()) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let dir = std::path::absolute(path)?.with_file_name("");
    tempfile::Builder::new().prefix(".kohort-").permissions(Permissions::from_mode(0o644)).tempfile_in(dir)
}

pub fn read(path: &Path) -> Option<Addresses> {
    serde_json::from_reader(io::BufReader::new(fs::File::open(path).ok()?)).ok()
}
