use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

/// A storage fault. Each names its file, since a person has to act on it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// May pass, as a full disk does: the same operation can be tried again.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// Never tried again: the kernel may have dropped the pages that it failed to write.
    #[error("cannot sync {}: {cause}", path.display())]
    Sync { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {reason}. It held acknowledged data; restore the directory from a backup", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("cannot use {} as the data directory: {reason}", path.display())]
    Unusable { path: PathBuf, reason: String },
}

impl Error {
    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == kind)
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
    fn syncing(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }

    fn syncing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Sync { path: path.to_owned(), cause })
    }
}
