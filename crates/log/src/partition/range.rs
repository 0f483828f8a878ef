//! Bytes of a segment that are sent straight from its file.

use std::ops::Range;
use std::sync::Arc;

use crate::disk::{File, Wait};
use crate::error::{At, Result};
use crate::volume::StoredFile;

const SINK_BYTES: usize = 128 << 10;
/// Reading ahead goes by stretches of this size.
const STRETCH_BYTES: u64 = 4 << 20;

/// Part of a segment. Its file stays on disk while this lives.
pub struct FileRange {
    file: Arc<StoredFile>,
    pub range: Range<u64>,
}

impl FileRange {
    pub(super) fn new(file: Arc<StoredFile>, range: Range<u64>) -> Self {
        Self { file, range }
    }

    pub fn open(&self) -> Result<Arc<dyn File>> {
        self.file.open(false)
    }

    pub fn bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Brings it into the page cache, or makes sure that its end is there, so that sending it does not block.
    pub fn warm(&self, wait: Wait) -> Result<()> {
        let (file, Range { start, end }) = (self.open()?, self.range.clone());
        if wait == Wait::No {
            return file.read_exact_at(&mut [0], end - 1, wait).at(&self.file.path);
        }
        let mut sink = vec![0; SINK_BYTES];
        let read =
            |position| file.read_exact_at(&mut sink[..SINK_BYTES.min((end - position) as usize)], position, wait);
        (start..end).step_by(SINK_BYTES).try_for_each(read).at(&self.file.path)
    }

    /// For each stretch that this range enters, the one after it. So a reader is told of each once, and nothing need
    /// be remembered of the reader.
    pub(super) fn ahead(&self, file_bytes: u64) -> Option<Self> {
        let later = |position: u64| (position / STRETCH_BYTES + 2) * STRETCH_BYTES;
        let range = later(self.range.start).max(self.range.end)..later(self.range.end).min(file_bytes);
        (!range.is_empty()).then(|| Self::new(self.file.clone(), range))
    }
}
