//! Checks a producer's batch and makes its header final.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::*;

/// A refusal names at most this many records, so that the reply stays small.
const MAX_RECORD_FAULTS: usize = 10_000;

/// What a topic asks of a batch.
#[derive(Clone)]
pub struct Rules {
    pub max_bytes: usize,
    pub max_decompressed_bytes: usize,
    pub requires_keys: bool,
    /// The broker's time, if it replaces the producer's.
    pub log_append_time: Option<i64>,
    pub create_times: RangeInclusive<i64>,
    /// The codec to store, or `None` for the producer's.
    pub codec: Option<Codec>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("The record batch is corrupt: {0}.")]
    Corrupt(&'static str),
    #[error("The record batch is invalid: {0}.")]
    Malformed(&'static str),
    #[error("The record batch has {bytes} bytes, more than the topic's max.message.bytes of {limit_bytes}.")]
    TooLarge { bytes: usize, limit_bytes: usize },
    #[error("The record batch expands to more than {limit_bytes} bytes.")]
    ExpandsTooFar { limit_bytes: usize },
    /// Each refused record's index in the batch, and its fault.
    #[error("The record batch was refused. Record {}: {}", .0[0].0, .0[0].1)]
    Records(Vec<(i32, RecordFault)>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordFault {
    #[error("A compacted topic cannot accept a record without a key.")]
    NoKey,
    #[error("Timestamp {0} is outside the topic's message.timestamp.before.max.ms and after.max.ms.")]
    Timestamp(i64),
}

/// The batch to append for a partition's `records` in a Produce request. It is copied only if it must change.
/// Compressed records are expanded into `scratch`.
pub fn validate<'a>(records: &'a [u8], rules: &Rules, scratch: &mut Vec<u8>) -> Result<Cow<'a, [u8]>, Invalid> {
    let batch = only_batch(records)?;
    let header = batch.header;
    check_size(batch.bytes, rules)?;
    check_header(batch)?;
    let records = batch.records(scratch, rules.max_decompressed_bytes)?;
    let uncompressed = records.remaining();
    let max_create_time = check_records(header, records, rules)?;
    let max_timestamp = rules.log_append_time.unwrap_or(max_create_time);

    let mut bytes = match rules.codec.filter(|&codec| Some(codec) != header.codec()) {
        Some(codec) => Cow::Owned(rebuild(header, codec, header.record_count(), max_timestamp, uncompressed)),
        None => Cow::Borrowed(batch.bytes),
    };
    check_size(&bytes, rules)?;
    let stamped = rules.log_append_time.is_some();
    if max_timestamp != header.max_timestamp() || stamped != header.has_log_append_time() {
        let bytes = bytes.to_mut();
        bytes[ATTRIBUTES + 1] = bytes[ATTRIBUTES + 1] & !LOG_APPEND_TIME | if stamped { LOG_APPEND_TIME } else { 0 };
        put(bytes, MAX_TIMESTAMP, &max_timestamp.to_be_bytes());
        seal(bytes);
    }
    Ok(bytes)
}

fn only_batch(records: &[u8]) -> Result<Batch<'_>, Invalid> {
    match records.get(MAGIC) {
        Some(0 | 1) => return Err(Invalid::Malformed("only message format 2 is accepted")),
        Some(3..) => return Err(Invalid::Corrupt("its magic byte is unknown")),
        Some(2) | None => {}
    }
    if records.len() >= HEADER_BYTES && Header::parse(records).is_none() {
        return Err(Invalid::Corrupt("its length is less than a header's"));
    }
    let batch = Batch::parse(records).ok_or(Invalid::Malformed("there is no whole batch"))?;
    // Kafka, too, drops a few stray bytes after the batch.
    if Batch::parse(&records[batch.bytes.len()..]).is_some() {
        return Err(Invalid::Malformed("a request may hold only one batch for a partition"));
    }
    Ok(batch)
}

fn check_size(batch: &[u8], rules: &Rules) -> Result<(), Invalid> {
    if batch.len() > rules.max_bytes {
        return Err(Invalid::TooLarge { bytes: batch.len(), limit_bytes: rules.max_bytes });
    }
    Ok(())
}

fn check_header(batch: Batch) -> Result<(), Invalid> {
    let header = batch.header;
    Err(if header.base_offset() != 0 {
        Invalid::Malformed("its base offset is not 0")
    } else if !batch.is_intact() {
        Invalid::Corrupt("its checksum is wrong")
    } else if header.record_count() <= 0 {
        Invalid::Malformed("it has no records")
    } else if header.last_offset_delta() != header.record_count() - 1 {
        Invalid::Malformed("its record count and last offset delta disagree")
    } else if header.is_control() {
        Invalid::Malformed("clients may not write control records")
    } else if header.producer_id() >= 0 && header.base_sequence() < 0 {
        Invalid::Malformed("it has a producer id but no sequence")
    } else if header.is_transactional() && (header.producer_id() < 0 || header.producer_epoch() < 0) {
        Invalid::Malformed("it is transactional but has no producer")
    } else if header.codec() == Some(Codec::Lz4) && codec::lz4::has_linked_blocks(&batch.bytes[HEADER_BYTES..]) {
        Invalid::Malformed("its LZ4 blocks are not independent")
    } else {
        return Ok(());
    })
}

/// Returns the greatest create time.
fn check_records(header: Header, records: Records, rules: &Rules) -> Result<i64, Invalid> {
    let (mut count, mut max_timestamp, mut faults) = (0, NO_TIMESTAMP, Vec::new());
    for record in records {
        let record = record?;
        if record.offset_delta != count {
            return Err(Invalid::Malformed("its offset deltas do not count up from 0"));
        }
        let timestamp = header.create_time_of(&record);
        let timestamp_is_kept = rules.log_append_time.is_none() && timestamp != NO_TIMESTAMP;
        if faults.len() < MAX_RECORD_FAULTS {
            if rules.requires_keys && record.key.is_none() {
                faults.push((count, RecordFault::NoKey));
            } else if timestamp_is_kept && !rules.create_times.contains(&timestamp) {
                faults.push((count, RecordFault::Timestamp(timestamp)));
            }
        }
        max_timestamp = max_timestamp.max(timestamp);
        count += 1;
    }
    if count != header.record_count() {
        return Err(Invalid::Malformed("its record count is not the number of its records"));
    }
    if faults.is_empty() { Ok(max_timestamp) } else { Err(Invalid::Records(faults)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(codec: Option<Codec>) -> Rules {
        Rules {
            max_bytes: 1 << 20,
            max_decompressed_bytes: 1 << 20,
            requires_keys: true,
            log_append_time: None,
            create_times: 0..=i64::MAX,
            codec,
        }
    }

    fn validate<'a>(records: &'a [u8], rules: &Rules) -> Result<Cow<'a, [u8]>, Invalid> {
        super::validate(records, rules, &mut Vec::new())
    }

    fn plain(value: &[u8]) -> Vec<u8> {
        let mut builder = Builder::default();
        builder.push(b"a", Some(value));
        builder.push(b"b", None);
        builder.finish(7).to_vec()
    }

    #[test]
    fn every_codec_round_trips() {
        let original = plain(&[3; 100_000]);
        for codec in Codec::ALL {
            let stored = validate(&original, &rules(Some(codec))).unwrap();
            assert_eq!(Header::parse(&stored).unwrap().codec(), Some(codec));
            assert_eq!(validate(&stored, &rules(Some(Codec::None))).unwrap(), original);
        }
    }

    #[test]
    fn no_codec_expands_past_the_limit() {
        let original = plain(&[0; 500_000]);
        for codec in &Codec::ALL[1..] {
            let stored = validate(&original, &rules(Some(*codec))).unwrap();
            let tight = Rules { max_decompressed_bytes: 100_000, ..rules(None) };
            assert_eq!(validate(&stored, &tight), Err(Invalid::ExpandsTooFar { limit_bytes: 100_000 }));
        }
    }

    #[test]
    fn a_mangled_batch_is_refused_or_still_readable() {
        let mut random = fastrand::Rng::with_seed(1);
        let original = plain(b"some value");
        let mut refused = 0;
        for codec in Codec::ALL {
            let stored = validate(&original, &rules(Some(codec))).unwrap();
            for _ in 0..2000 {
                let mut mangled = stored.to_vec();
                mangled[random.usize(ATTRIBUTES..stored.len())] = random.u8(..);
                mangled.truncate(random.usize(HEADER_BYTES..stored.len() * 4));
                seal(&mut mangled);
                let Ok(accepted) = validate(&mangled, &rules(None)) else {
                    refused += 1;
                    continue;
                };
                let batch = Batch::parse(&accepted).unwrap();
                assert!(batch.is_intact());
                assert_eq!(batch.records(&mut Vec::new(), 1 << 20).unwrap().map(Result::unwrap).count(), 2);
            }
        }
        assert!(refused > 3000, "only {refused} were refused");
    }
}
