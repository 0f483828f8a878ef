//! Walks the records of a batch without copying them. Every record that is produced comes through here, so the
//! steps are inlined into their callers' loops.

use super::Invalid;

pub struct Record<'a> {
    pub offset_delta: i32,
    pub timestamp_delta: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The record as it is encoded, length prefix included.
    pub encoded: &'a [u8],
}

impl<'a> Record<'a> {
    /// Each header's key and value.
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let after_count = |mut encoded: &'a [u8]| {
            let mut body = nullable_bytes(&mut encoded)??.get(1..)?;
            let _deltas = (varlong(&mut body)?, varint(&mut body)?);
            let _key_and_value = (nullable_bytes(&mut body)?, nullable_bytes(&mut body)?);
            varint(&mut body).map(|_count| body)
        };
        let mut rest = after_count(self.encoded).unwrap_or_default();
        std::iter::from_fn(move || Some((nullable_bytes(&mut rest)??, nullable_bytes(&mut rest)?)))
    }
}

/// Uncompressed records, one after another. A malformed record ends the walk with an error.
#[derive(Clone)]
pub struct Records<'a> {
    rest: &'a [u8],
}

impl<'a> Records<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub(super) fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    fn parse(&mut self) -> Option<Record<'a>> {
        let start = self.rest;
        let mut body = nullable_bytes(&mut self.rest)??;
        let encoded = &start[..start.len() - self.rest.len()];
        let _attributes = body.split_off_first()?;
        let timestamp_delta = varlong(&mut body)?;
        let offset_delta = varint(&mut body)?;
        let key = nullable_bytes(&mut body)?;
        let value = nullable_bytes(&mut body)?;
        for _ in 0..u32::try_from(varint(&mut body)?).ok()? {
            let _header_key = nullable_bytes(&mut body)??;
            let _header_value = nullable_bytes(&mut body)?;
        }
        body.is_empty().then_some(Record { offset_delta, timestamp_delta, key, value, encoded })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Invalid>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        Some(self.parse().ok_or_else(|| {
            self.rest = &[];
            Invalid::Malformed("a record is malformed")
        }))
    }
}

#[inline(always)]
fn zigzag(input: &mut &[u8], max_bytes: usize) -> Option<i64> {
    // Nearly all are this short.
    let (value, rest) = match *input {
        [low @ 0..0x80, rest @ ..] => (u64::from(*low), rest),
        [low, high @ 0..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
        longer => unsigned(longer, max_bytes)?,
    };
    *input = rest;
    Some((value >> 1) as i64 ^ -((value & 1) as i64))
}

fn unsigned(input: &[u8], max_bytes: usize) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for (position, byte) in input.iter().take(max_bytes).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if *byte < 0x80 {
            return Some((value, &input[position + 1..]));
        }
    }
    None
}

#[inline(always)]
fn varlong(input: &mut &[u8]) -> Option<i64> {
    zigzag(input, 10)
}

/// Clients give up on an int of more than five bytes, so the log must not hold one.
#[inline(always)]
fn varint(input: &mut &[u8]) -> Option<i32> {
    zigzag(input, 5)?.try_into().ok()
}

#[inline(always)]
fn nullable_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint(input)? {
        -1 => Some(None),
        length => {
            let (bytes, rest) = input.split_at_checked(usize::try_from(length).ok()?)?;
            *input = rest;
            Some(Some(bytes))
        }
    }
}
