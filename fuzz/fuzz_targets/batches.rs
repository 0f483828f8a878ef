//! Record batches in each codec. Whatever is accepted must be readable, and be accepted again unchanged.
#![no_main]

use kohort_fuzz::{batch, seal_batches, sow};
use kohort_log::batch::{Batch, Codec, HEADER_BYTES, Rules, validate};

const LIMIT_BYTES: usize = 256 << 10;

libfuzzer_sys::fuzz_target!(init: sow("batches", seeds()), |input: &[u8]| run(input));

fn rules(mode: u8) -> Rules {
    Rules {
        max_bytes: LIMIT_BYTES,
        max_decompressed_bytes: LIMIT_BYTES,
        codec: Codec::ALL.get(usize::from(mode & 7)).copied(),
        requires_keys: mode & 8 != 0,
        log_append_time: (mode & 16 != 0).then_some(2_000),
        create_times: 0..=1 << 40,
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for plain in [batch(None), batch(Some(0))] {
        for codec in 0..5 {
            let stored = validate(&plain, &rules(codec), &mut Vec::new()).unwrap();
            seeds.push([&[7, 7], &stored[..]].concat());
            seeds.push([&[codec, codec], &plain[..]].concat());
        }
    }
    seeds
}

fn run(input: &[u8]) {
    let [mode, packing, bytes @ ..] = input else { return };
    let mut bytes = bytes.to_vec();
    if bytes.len() >= HEADER_BYTES && packing & 8 == 0 {
        // Compressing after the mutation gets odd records past the codec's own checks.
        if let Some(&codec) = Codec::ALL.get(usize::from(packing & 7)) {
            let records = bytes.split_off(HEADER_BYTES);
            codec.compress(&records, &mut bytes).unwrap();
            bytes[22] = bytes[22] & !7 | codec as u8;
        }
        let length = bytes.len() as u32 - 12;
        bytes[8..12].copy_from_slice(&length.to_be_bytes());
        seal_batches(&mut bytes);
    }
    let (rules, mut scratch) = (rules(*mode), Vec::new());
    let Ok(accepted) = validate(&bytes, &rules, &mut scratch) else { return };
    assert_eq!(validate(&accepted, &rules, &mut scratch).as_ref(), Ok(&accepted));
    let batch = Batch::parse(&accepted).unwrap();
    let mut count = 0;
    for record in batch.records(&mut scratch, LIMIT_BYTES).unwrap().map(Result::unwrap) {
        assert_eq!(batch.header.offset_of(&record), count);
        assert!(batch.header.timestamp_of(&record) <= batch.header.max_timestamp());
        assert!(record.headers().count() < record.encoded.len());
        count += 1;
    }
    assert_eq!(batch.header.end_offset(), count);
}
