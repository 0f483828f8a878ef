//! A frame: what one write adds to the journal.

use bytes::{Buf, BufMut};

use crate::batch::crc32c;

pub(crate) const HEADER_BYTES: usize = 40;
const CHECKED_BYTES: usize = HEADER_BYTES - 4;

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The file's own random number. Frames from the file's earlier life, and look-alikes in records, lack it.
    pub salt: u64,
    pub sequence: u64,
    /// Every frame up to this sequence was on disk before this one was written.
    pub synced_sequence: u64,
    pub payload_bytes: u64,
    pub payload_checksum: u32,
}

impl Header {
    pub fn encode(self, frame: &mut [u8]) {
        let (checked, mut checksum) = frame[..HEADER_BYTES].split_at_mut(CHECKED_BYTES);
        let mut fields = &mut checked[..];
        for field in [self.salt, self.sequence, self.synced_sequence, self.payload_bytes] {
            fields.put_u64(field);
        }
        fields.put_u32(self.payload_checksum);
        checksum.put_u32(crc32c(checked));
    }

    /// The valid header at the start of `bytes`, in the file with `salt`.
    pub fn decode(bytes: &[u8], salt: u64) -> Option<Self> {
        let mut fields = bytes.get(..HEADER_BYTES)?;
        let header = Self {
            salt: fields.get_u64(),
            sequence: fields.get_u64(),
            synced_sequence: fields.get_u64(),
            payload_bytes: fields.get_u64(),
            payload_checksum: fields.get_u32(),
        };
        (header.salt == salt && fields.get_u32() == crc32c(&bytes[..CHECKED_BYTES])).then_some(header)
    }
}
