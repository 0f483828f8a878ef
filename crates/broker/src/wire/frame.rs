use bytes::BufMut;
use kafka_protocol::protocol::Encodable;
use kohort_log::FileRange;

use super::Hangup;

/// The largest reply that is built in memory from a request's list of things to describe.
const MAX_REPLY_BYTES: usize = 128 << 20;

pub enum Chunk {
    Memory(Vec<u8>),
    File(FileRange),
}

impl Chunk {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File(range) => range.bytes(),
        }
    }
}

/// A reply as a list of buffers and file ranges. The default is no reply at all.
#[derive(Default)]
pub struct Frame {
    earlier: Vec<Chunk>,
    /// The buffer being written, which is the only one in all but Fetch replies.
    pub buffer: Vec<u8>,
}

impl Frame {
    /// Starts a reply with its header, and room for `body_bytes`.
    pub fn new(correlation_id: i32, has_tags: bool, body_bytes: usize) -> Self {
        let mut buffer = Vec::with_capacity(9 + body_bytes);
        buffer.put_u32(0);
        buffer.put_i32(correlation_id);
        buffer.put_bytes(0, has_tags.into());
        Self { earlier: Vec::new(), buffer }
    }

    pub fn push_file(&mut self, range: FileRange) {
        self.earlier.extend([Chunk::Memory(std::mem::take(&mut self.buffer)), Chunk::File(range)]);
    }

    /// Fills in the size, and gives the chunks in order.
    pub fn finish(mut self) -> impl Iterator<Item = Chunk> {
        let bytes = self.earlier.iter().map(Chunk::bytes).sum::<usize>() + self.buffer.len();
        let first = if let Some(Chunk::Memory(first)) = self.earlier.first_mut() { first } else { &mut self.buffer };
        if let Some(size) = first.first_chunk_mut() {
            *size = (bytes as u32 - 4).to_be_bytes();
        }
        self.earlier.into_iter().chain([Chunk::Memory(self.buffer)]).filter(|chunk| chunk.bytes() > 0)
    }
}

/// Counts a reply's parts as they are made. A small request can name one large thing a million times.
pub struct ReplySize {
    version: i16,
    bytes: usize,
}

impl ReplySize {
    pub fn new(version: i16) -> Self {
        Self { version, bytes: 0 }
    }

    pub fn count<T: Encodable>(&mut self, part: T) -> Result<T, Hangup> {
        self.bytes += part.compute_size(self.version).map_err(Hangup::because)?;
        if self.bytes > MAX_REPLY_BYTES {
            return Err(Hangup::because(format_args!("its reply would exceed {MAX_REPLY_BYTES} bytes")));
        }
        Ok(part)
    }
}
