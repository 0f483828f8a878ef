use bytes::BufMut;
use kohort_log::FileRange;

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

    pub fn memory_bytes(&self) -> usize {
        if let Self::Memory(bytes) = self { bytes.len() } else { 0 }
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

    /// The length of an array or of records. `None` is null.
    pub fn put_length(&mut self, is_flexible: bool, length: Option<usize>) {
        if !is_flexible {
            return self.buffer.put_i32(length.map_or(-1, |length| length as i32));
        }
        let mut rest = length.map_or(0, |length| length + 1);
        while rest >= 0x80 {
            self.buffer.put_u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.buffer.put_u8(rest as u8);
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
