//! Directories that must be refused, by name and untouched, and some that only look as if they should be.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kohort_log::disk::{Disk, OsDisk};
use kohort_log::{Options, ReadError, Store};

use crate::batches::{limit, message, offsets};
use crate::fixture::{DIR, Log, SHARD, id, options, wait_until};
use crate::sim::{Fault, SimDisk};

type Files = BTreeMap<PathBuf, Vec<u8>>;

const FRAME_HEADER_BYTES: usize = 40;

/// Offsets 0 to 2 are in an indexed segment. Offset 3 is in one journal file and offset 4 in the next.
fn sample() -> Files {
    let mut log = Log::new(1 << 30);
    for value in ["first".to_owned(), "x".repeat(17_000), "third".to_owned()] {
        log.write(&[message("", value)]);
    }
    log.reopen(true);
    log.write(&[message("", "fourth")]);
    log.reopen(false);
    log.write(&[message("", "fifth")]);
    log.store.close(false);
    log.disk.files()
}

fn named(files: &Files, suffix: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &&PathBuf| path.to_string_lossy().ends_with(suffix) && !files[*path].is_empty();
    let paths: Vec<_> = files.keys().filter(is_wanted).cloned().collect();
    assert!(!paths.is_empty(), "no file ends in {suffix}");
    paths
}

fn changed(files: &Files, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> Files {
    let mut files = files.clone();
    change(files.get_mut(path).unwrap());
    files
}

/// Makes the checksum at the end right again.
fn seal(bytes: &mut [u8]) {
    let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc_fast::crc32_iscsi(body).to_be_bytes();
}

#[track_caller]
fn refusal(files: &Files, case: &str) -> String {
    let disk = SimDisk::holding(files);
    let Err(error) = Store::open(options(disk.clone())) else { panic!("it opened: {case}") };
    assert!(disk.files() == *files, "the directory was changed: {case}");
    error.to_string()
}

#[track_caller]
fn assert_refused_naming(files: &Files, path: &Path, case: &str) {
    let refusal = refusal(files, &format!("{path:?}, {case}"));
    assert!(refusal.contains(path.file_name().unwrap().to_str().unwrap()), "{path:?}, {case}: {refusal}");
}

fn recovered_offsets(files: &Files) -> Vec<i64> {
    let store = Store::open(options(SimDisk::holding(files))).unwrap();
    offsets(&store.shard(SHARD).partition(id(0)).unwrap())
}

#[test]
fn a_flipped_bit_in_any_file_is_refused() {
    let files = sample();
    assert_eq!(recovered_offsets(&files), [0, 1, 2, 3, 4]);
    let last_journal = named(&files, ".journal").pop().unwrap();
    for path in ["kohort.format", "checkpoint", ".log", ".index", ".journal"].iter().flat_map(|end| named(&files, end))
    {
        // The very last frame is empty, and only says that the one before it was synced.
        let bytes = files[&path].len() - if path == last_journal { FRAME_HEADER_BYTES } else { 0 };
        for at in (0..bytes).filter(|at| !(300..16_900).contains(at) || at % 1000 == 0) {
            let flipped = changed(&files, &path, |bytes| bytes[at] ^= 1 << (at % 5));
            assert_refused_naming(&flipped, &path, &format!("byte {at}"));
        }
    }
}

#[test]
fn a_missing_or_shortened_file_is_refused() {
    let files = sample();
    let without = |path: &Path| files.clone().into_iter().filter(|(other, _)| other != path).collect::<Files>();
    for path in ["kohort.format", ".log", ".index"].iter().flat_map(|end| named(&files, end)) {
        assert_refused_naming(&without(&path), &path, "missing");
        assert_refused_naming(&changed(&files, &path, |bytes| bytes.truncate(bytes.len() - 2)), &path, "shortened");
    }
    for path in [&named(&files, "checkpoint")[0], &named(&files, ".journal")[0]] {
        let refusal = refusal(&without(path), "missing");
        assert!(refusal.contains("journal") && refusal.contains("missing"), "{refusal}");
    }
}

#[test]
fn a_torn_tail_is_cut_wherever_it_was_torn() {
    let files = sample();
    let path = named(&files, ".journal").pop().unwrap();
    let whole_bytes = files[&path].len() - FRAME_HEADER_BYTES;
    for kept in 0..=files[&path].len() {
        let expected = if kept < whole_bytes { &[0, 1, 2, 3][..] } else { &[0, 1, 2, 3, 4] };
        assert_eq!(recovered_offsets(&changed(&files, &path, |bytes| bytes.truncate(kept))), expected);
        assert_eq!(recovered_offsets(&changed(&files, &path, |bytes| bytes[kept..].fill(0xee))), expected);
    }
}

#[test]
fn a_killed_store_that_was_quiet_can_tell_damage_to_its_last_entry_from_a_torn_tail() {
    let log = Log::new(1 << 30);
    log.write(&[message("", "last")]);
    let path = log.disk.paths_ending(".journal").remove(0);
    let value_at = |bytes: &[u8]| bytes.windows(4).position(|window| window == b"last").unwrap();
    wait_until("an empty frame follows", || {
        let bytes = &log.disk.files()[&path];
        bytes.len() > value_at(bytes) + FRAME_HEADER_BYTES
    });
    log.disk.state().struck = Some(Fault::Halt);
    let files = log.disk.files();
    assert_refused_naming(&changed(&files, &path, |bytes| bytes[value_at(&files[&path])] ^= 1), &path, "last entry");
}

#[test]
fn an_index_damaged_while_running_fails_the_read_and_skips_no_record() {
    let mut log = Log::new(1 << 30);
    for _ in 0..5 {
        log.write(&[message("", "x".repeat(17_000))]);
    }
    log.reopen(true);
    // The entry of offset 2 now claims offset 1.
    let index = log.disk.paths_ending(".index").remove(0);
    log.disk.open(&index, false).unwrap().write_all_at(&[1], 28 + 7).unwrap();
    let Err(ReadError::Storage(error)) = log.partition().read(1, limit(1)) else { panic!("the read went through") };
    assert!(error.to_string().contains(index.to_str().unwrap()), "{error}");
}

#[test]
fn a_newer_format_is_refused() {
    let files =
        changed(&sample(), &Path::new(DIR).join("kohort.format"), |text| *text = b"format.version=2\n".to_vec());
    assert!(refusal(&files, "version 2").contains("format version 2, and this Kohort reads 1"));
}

#[test]
fn a_format_file_that_an_editor_saved_with_crlf_still_reads() {
    let with_crlf = |text: &mut Vec<u8>| *text = String::from_utf8_lossy(text).replace('\n', "\r\n").into_bytes();
    assert_eq!(recovered_offsets(&changed(&sample(), &Path::new(DIR).join("kohort.format"), with_crlf)).len(), 5);
}

#[test]
fn apache_kafkas_directory_is_refused() {
    for name in ["meta.properties", "orders-0/00000000000000000000.log", "a.b-c-12/partition.metadata"] {
        let files = Files::from([(Path::new(DIR).join(name), b"kafka".to_vec())]);
        assert!(refusal(&files, name).contains("Apache Kafka"));
    }
}

#[test]
fn a_real_directory_is_locked_keeps_its_identity_and_may_hold_lost_and_found() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("lost+found")).unwrap();
    let open = |data_shards| {
        let mut options = Options { dir: dir.path().to_owned(), ..options(OsDisk { syncs: true }) };
        options.identity.data_shards = data_shards;
        Store::open(options)
    };
    let first = open(3).unwrap();
    assert!(open(3).err().unwrap().to_string().contains("another Kohort is using it"));
    first.close(true);
    assert_eq!(open(5).unwrap().identity().data_shards, 3);
    assert!(dir.path().join("lost+found").is_dir());
}

#[test]
fn a_batch_that_ends_before_it_starts_is_not_applied() {
    let log = Log::new(1 << 30);
    let mut batch = crate::batches::plain(&[message("", "a")]);
    batch[23..27].copy_from_slice(&(-9i32).to_be_bytes());
    assert_eq!(log.append(&batch), Err(kohort_log::AppendError::NotABatch));
    log.advance_start(1);
    assert_eq!(log.partition().bounds().end, 0);
}

#[test]
fn a_frame_that_claims_the_greatest_synced_sequence_is_read_like_any_other() {
    let files = sample();
    let files = changed(&files, &named(&files, ".journal").pop().unwrap(), |bytes| {
        bytes[16..24].fill(0xff);
        seal(&mut bytes[..FRAME_HEADER_BYTES]);
    });
    assert_eq!(recovered_offsets(&files), [0, 1, 2, 3, 4]);
}

#[test]
fn a_checkpoint_that_replays_from_before_the_first_frame_is_refused() {
    let files = sample();
    let path = named(&files, "checkpoint").remove(0);
    let files = changed(&files, &path, |bytes| {
        // It starts with three varints: a file, a byte and a sequence.
        let mut ends = (0..).filter(|&at| bytes[at] < 0x80);
        let sequence = ends.nth(1).unwrap() + 1..=ends.next().unwrap();
        bytes.splice(sequence, [0]);
        seal(bytes);
    });
    assert_refused_naming(&files, &path, "sequence 0");
}

#[test]
fn a_checkpoint_with_a_partition_that_starts_after_its_end_is_refused() {
    let files = sample();
    let path = named(&files, "checkpoint").remove(0);
    let files = changed(&files, &path, |bytes| {
        // The partition's id is followed by its start, as a zigzag varint.
        let id = kohort_log::encode(&id(0));
        let start = bytes.windows(id.len()).position(|window| window == id).unwrap() + id.len();
        bytes[start] = 2 * 9;
        seal(bytes);
    });
    assert!(refusal(&files, "start 9").contains("starts after its end"));
}
