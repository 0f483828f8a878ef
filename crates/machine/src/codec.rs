//! Kafka's primitive types. `kafka-protocol` keeps its own private, and has no schemas for these records.

use uuid::Uuid;

use crate::BadRecord;

/// Far above the tags that Kafka uses.
pub const OWN_TAG: usize = 10_000;

pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    pub flexible: bool,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut Vec<u8>, flexible: bool) -> Self {
        Self { out, flexible }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    pub fn i16(&mut self, value: i16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn varint(&mut self, mut value: usize) -> &mut Self {
        while value >= 0x80 {
            self.out.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.out.push(value as u8);
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.nullable_string(Some(text))
    }

    pub fn nullable_string(&mut self, text: Option<&str>) -> &mut Self {
        if self.flexible {
            self.varint(text.map_or(0, |text| text.len() + 1));
        } else {
            self.i16(text.map_or(-1, |text| text.len().try_into().expect("lengths are checked on the way in")));
        }
        self.raw(text.unwrap_or("").as_bytes())
    }

    fn count(&mut self, count: usize) -> &mut Self {
        if self.flexible { self.varint(count + 1) } else { self.i32(count as i32) }
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).raw(bytes)
    }

    pub fn array<T>(
        &mut self,
        items: impl Iterator<Item = T> + Clone,
        mut item: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.count(items.clone().count());
        items.for_each(|each| item(self, each));
        self
    }

    /// Ends a flexible structure.
    pub fn no_tags(&mut self) -> &mut Self {
        self.varint(0)
    }

    /// Ends a flexible structure with those of these tagged fields that are present.
    pub fn tags(&mut self, fields: &[(usize, Option<&[u8]>)]) -> &mut Self {
        let present = fields.iter().filter_map(|&(tag, field)| Some((tag, field?)));
        self.varint(present.clone().count());
        present.fold(self, |out, (tag, field)| out.varint(tag).varint(field.len()).raw(field))
    }

    /// Ends a flexible structure with one tagged field, number 0.
    pub fn tag_zero(&mut self, field: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.varint(1).tagged(0, field)
    }

    /// Like [`Self::tag_zero`], followed by a field of Kohort's own unless that is empty. Kafka's tools skip it.
    pub fn tag_zero_and_own(&mut self, field: impl FnOnce(&mut Self) -> &mut Self, own: &[u8]) -> &mut Self {
        if own.is_empty() {
            return self.tag_zero(field);
        }
        self.varint(2).tagged(0, field).tagged(OWN_TAG, |out| out.raw(own))
    }

    fn tagged(&mut self, tag: usize, field: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let size_at = self.varint(tag).raw(&[0]).out.len() - 1;
        let size = field(self).out.len() - size_at - 1;
        if size < 0x80 {
            self.out[size_at] = size as u8;
            return self;
        }
        let field = self.out.split_off(size_at);
        self.varint(size).raw(&field[1..])
    }
}

pub struct Reader<'a> {
    rest: &'a [u8],
    pub flexible: bool,
}

const CUT_SHORT: BadRecord = BadRecord("is cut short");

impl<'a> Reader<'a> {
    pub fn new(rest: &'a [u8], flexible: bool) -> Self {
        Self { rest, flexible }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], BadRecord> {
        self.rest.split_off(..count).ok_or(CUT_SHORT)
    }

    pub fn fixed<const N: usize>(&mut self) -> Result<[u8; N], BadRecord> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(CUT_SHORT)?;
        self.rest = rest;
        Ok(*bytes)
    }

    pub fn i16(&mut self) -> Result<i16, BadRecord> {
        self.fixed().map(i16::from_be_bytes)
    }

    /// What a key or value starts with. One that this release does not know is refused: to skip it would lose data.
    pub fn version(&mut self, latest: i16) -> Result<i16, BadRecord> {
        Some(self.i16()?).filter(|version| (0..=latest).contains(version)).ok_or(BadRecord("has an unknown version"))
    }

    pub fn i32(&mut self) -> Result<i32, BadRecord> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, BadRecord> {
        self.fixed().map(i64::from_be_bytes)
    }

    pub fn uuid(&mut self) -> Result<Uuid, BadRecord> {
        self.fixed().map(Uuid::from_bytes)
    }

    fn varint(&mut self) -> Result<usize, BadRecord> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let [byte] = self.fixed()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(BadRecord("has an endless varint"))
    }

    pub fn nullable_string(&mut self) -> Result<Option<&'a str>, BadRecord> {
        let length = if self.flexible { self.varint()?.checked_sub(1) } else { self.i16()?.try_into().ok() };
        let Some(length) = length else { return Ok(None) };
        str::from_utf8(self.take(length)?).map(Some).map_err(|_| BadRecord("has a string that is not UTF-8"))
    }

    pub fn string(&mut self) -> Result<&'a str, BadRecord> {
        self.nullable_string()?.ok_or(BadRecord("lacks a string"))
    }

    /// Null counts as 0.
    fn count(&mut self) -> Result<usize, BadRecord> {
        Ok(if self.flexible { self.varint()?.saturating_sub(1) } else { self.i32()?.max(0) as usize })
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], BadRecord> {
        let length = self.count()?;
        self.take(length)
    }

    /// Nothing is reserved for the count, so a false one costs no memory.
    pub fn array<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, BadRecord>) -> Result<Vec<T>, BadRecord> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// Reads to the end of a structure, and returns its tagged field number 0.
    pub fn tag_zero(&mut self) -> Result<Option<Self>, BadRecord> {
        Ok(self.tag_zero_and_own()?.0)
    }

    /// Also returns Kohort's own field, which is empty if there is none.
    pub fn tag_zero_and_own(&mut self) -> Result<(Option<Self>, &'a [u8]), BadRecord> {
        let mut found = (None, &[][..]);
        self.tags(|tag, field| {
            match tag {
                0 => found.0 = Some(field),
                OWN_TAG => found.1 = field.rest,
                _ => {}
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Reads to the end of a structure, and shows `visit` each tagged field.
    pub fn tags(&mut self, mut visit: impl FnMut(usize, Self) -> Result<(), BadRecord>) -> Result<(), BadRecord> {
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (tag, length) = (self.varint()?, self.varint()?);
            visit(tag, Self::new(self.take(length)?, true))?;
        }
        Ok(())
    }
}
