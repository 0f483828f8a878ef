use bytes::{Buf, Bytes};
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

/// The most fields in one request. A Fetch of 100,000 partitions has 800,000.
const MAX_FIELDS: usize = 2_000_000;

/// A request's bytes, which run out after [`MAX_FIELDS`] reads.
///
/// A few bytes on the wire can decode to a struct of a hundred. The decoder checks an array's length against
/// `remaining()`, so rationing that bounds what a request can make it allocate. Strings and records are only sliced,
/// and count as one field whatever their size.
#[derive(Clone)]
pub struct Rationed {
    bytes: Bytes,
    fields_left: usize,
    /// The longest string or run of records that is still to be read.
    pub max_slice_bytes: usize,
}

impl Rationed {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, fields_left: MAX_FIELDS, max_slice_bytes: usize::MAX }
    }
}

impl Buf for Rationed {
    fn remaining(&self) -> usize {
        self.bytes.len().min(self.fields_left)
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes[..self.remaining()]
    }

    fn advance(&mut self, bytes: usize) {
        self.fields_left = self.fields_left.saturating_sub(1);
        self.bytes.advance(bytes);
    }
}

impl ByteBuf for Rationed {
    fn peek_bytes(&mut self, range: std::ops::Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, bytes: usize) -> Bytes {
        self.bytes.split_to(bytes)
    }

    fn try_get_bytes(&mut self, bytes: usize) -> Result<Bytes, NotEnoughBytesError> {
        if bytes > self.max_slice_bytes {
            return Err(NotEnoughBytesError);
        }
        self.bytes.try_get_bytes(bytes)
    }
}

#[cfg(test)]
mod tests {
    use bytes::BufMut;
    use kafka_protocol::messages::MetadataRequest;
    use kafka_protocol::protocol::Decodable;

    use super::*;

    fn empty_names(count: usize) -> Rationed {
        let mut body = Vec::new();
        body.put_u32(count as u32);
        body.put_bytes(0, 2 * count);
        Rationed::new(body.into())
    }

    #[test]
    fn a_request_runs_out_of_fields() {
        assert_eq!(MetadataRequest::decode(&mut empty_names(100_000), 1).unwrap().topics.unwrap().len(), 100_000);
        assert!(MetadataRequest::decode(&mut empty_names(MAX_FIELDS + 1), 1).is_err());
    }
}
