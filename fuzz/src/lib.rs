//! What the targets share: seeds, inputs made of several pieces, and checksums that are made right again.
//!
//! It must not know any one target.

pub mod disk;

use std::fs;
use std::path::Path;

use kohort_log::batch::{Batch, Builder, HEADER_BYTES};

/// Unlike a length, it still parts the pieces after the fuzzer has made one longer.
const SEPARATOR: &[u8] = b"\xfe|\xfd";

/// Writes a target's first inputs to where `cargo fuzz run` looks for them.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&dir).unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(dir.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// An input: a byte that the target gives a meaning, and then the pieces.
pub fn join(mode: u8, pieces: &[Vec<u8>]) -> Vec<u8> {
    [vec![mode], pieces.join(SEPARATOR)].concat()
}

pub fn split(input: &[u8]) -> (u8, Vec<&[u8]>) {
    let (mode, mut rest) = input.split_first().unwrap_or((&0, &[]));
    let mut pieces = Vec::new();
    while let Some(at) = memchr::memmem::find(rest, SEPARATOR) {
        pieces.push(&rest[..at]);
        rest = &rest[at + SEPARATOR.len()..];
    }
    pieces.push(rest);
    (*mode, pieces)
}

pub fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc_fast::crc32_iscsi(bytes).to_be_bytes()
}

/// Gives all that looks like a record batch its right checksum.
pub fn seal_batches(bytes: &mut [u8]) {
    let Some(after_magic) = bytes.get(16..) else { return };
    let starts: Vec<_> = memchr::memchr_iter(2, after_magic).collect();
    let mut end = 0;
    for start in starts {
        if let Some(batch) = Batch::parse(&bytes[start..]).filter(|_| start >= end) {
            end = start + batch.bytes.len();
            let sum = checksum(&batch.bytes[21..]);
            bytes[start + 17..start + 21].copy_from_slice(&sum);
        }
    }
}

/// A batch of two records. With a `sequence`, it is from producer 7.
pub fn batch(sequence: Option<i32>) -> Vec<u8> {
    let mut builder = Builder::default();
    builder.push(b"key", Some(&b"value".repeat(8)));
    builder.push(b"key", None);
    let mut batch = builder.finish(1_000).to_vec();
    if let Some(sequence) = sequence {
        let producer = [&7i64.to_be_bytes()[..], &[0, 0], &sequence.to_be_bytes()].concat();
        batch[43..HEADER_BYTES - 4].copy_from_slice(&producer);
        seal_batches(&mut batch);
    }
    batch
}

/// Each piece behind its length.
pub fn frames(pieces: &[&[u8]]) -> Vec<u8> {
    pieces.iter().flat_map(|piece| [&(piece.len() as u32).to_be_bytes(), *piece].concat()).collect()
}
