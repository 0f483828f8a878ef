//! Reads an LZ4 frame block by block.
//!
//! The library's frame reader first clears room for the largest block that a frame allows. Go's producers allow 4 MiB
//! in every batch, however small.

use std::io::{self, ErrorKind};

use bytes::Buf;
use lz4_flex::block::{DecompressError, decompress_into, decompress_into_with_dict};
use twox_hash::XxHash32;

use super::{first_room_bytes, within};

const MAGIC: u32 = 0x184d_2204;
// Bits of the descriptor's first byte. The others must say version 1, with no dictionary.
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const OPTIONS: u8 = INDEPENDENT_BLOCKS | BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM;
const VERSION_1: u8 = 0x40;
/// In a block's length.
const UNCOMPRESSED: u32 = 1 << 31;

/// Whether a block may refer to the one before it. Java's consumers cannot read such a frame.
pub fn has_linked_blocks(frame: &[u8]) -> bool {
    frame.get(size_of_val(&MAGIC)).is_some_and(|flags| flags & INDEPENDENT_BLOCKS == 0)
}

pub(super) fn expand(mut input: &[u8], output: &mut Vec<u8>, limit_bytes: usize) -> io::Result<()> {
    require(input.try_get_u32_le()? == MAGIC)?;
    let descriptor = input;
    let (flags, size_code) = (input.try_get_u8()?, input.try_get_u8()?);
    require(flags & !OPTIONS == VERSION_1 && matches!(size_code, 0x40 | 0x50 | 0x60 | 0x70))?;
    let (has, max_block_bytes) = (|option| flags & option != 0, 1 << (8 + size_code / 8));
    let content_bytes = has(CONTENT_SIZE).then(|| input.try_get_u64_le()).transpose()?;
    let checksum = XxHash32::oneshot(0, &descriptor[..descriptor.len() - input.len()]);
    require(input.try_get_u8()? == (checksum >> 8) as u8)?;

    while let length @ 1.. = input.try_get_u32_le()? {
        let block = input.split_off(..(length & !UNCOMPRESSED) as usize).ok_or(ErrorKind::UnexpectedEof)?;
        require(block.len() <= max_block_bytes)?;
        require(!has(BLOCK_CHECKSUMS) || input.try_get_u32_le()? == XxHash32::oneshot(0, block))?;
        if length & UNCOMPRESSED == 0 {
            expand_block(block, output, max_block_bytes, has(INDEPENDENT_BLOCKS))?;
        } else {
            output.extend_from_slice(block);
        }
        within(output.len(), limit_bytes)?;
    }
    require(content_bytes.is_none_or(|bytes| bytes == output.len() as u64))?;
    require(!has(CONTENT_CHECKSUM) || input.try_get_u32_le()? == XxHash32::oneshot(0, output))
}

fn expand_block(block: &[u8], output: &mut Vec<u8>, max_bytes: usize, is_independent: bool) -> io::Result<()> {
    let (start, mut room_bytes) = (output.len(), first_room_bytes(block));
    loop {
        output.resize(start + room_bytes.min(max_bytes), 0);
        let (earlier, room) = output.split_at_mut(start);
        let written =
            if is_independent { decompress_into(block, room) } else { decompress_into_with_dict(block, room, earlier) };
        match written {
            Ok(bytes) => {
                output.truncate(start + bytes);
                return Ok(());
            }
            Err(DecompressError::OutputTooSmall { .. }) if room_bytes < max_bytes => room_bytes *= 8,
            Err(_) => return Err(ErrorKind::InvalidData.into()),
        }
    }
}

fn require(holds: bool) -> io::Result<()> {
    if holds { Ok(()) } else { Err(ErrorKind::InvalidData.into()) }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

    use super::*;

    /// With each set of options.
    fn frames(content: &[u8], size: BlockSize) -> impl Iterator<Item = Vec<u8>> {
        (0..16).map(move |options| {
            let info = FrameInfo::new()
                .block_size(size)
                .block_mode(if options & 1 == 0 { BlockMode::Independent } else { BlockMode::Linked })
                .block_checksums(options & 2 != 0)
                .content_checksum(options & 4 != 0)
                .content_size((options & 8 != 0).then_some(content.len() as u64));
            let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
            encoder.write_all(content).unwrap();
            encoder.finish().unwrap()
        })
    }

    fn expanded(frame: &[u8]) -> Option<Vec<u8>> {
        let mut output = Vec::new();
        expand(frame, &mut output, usize::MAX).ok().map(|()| output)
    }

    #[test]
    fn every_kind_of_frame_is_read() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(70_000).collect();
        let content = [&noise[..], &noise[20_000..], &[7; 150_000]].concat();
        for size in [BlockSize::Max64KB, BlockSize::Max256KB] {
            frames(&content, size).for_each(|frame| assert!(expanded(&frame).as_ref() == Some(&content)));
        }
    }

    #[test]
    fn a_small_frame_takes_little_room_whatever_it_allows() {
        for frame in frames(&[7; 1000], BlockSize::Max4MB) {
            let mut output = Vec::new();
            expand(&frame, &mut output, usize::MAX).unwrap();
            assert!(output == [7; 1000] && output.capacity() < 20_000, "{}", output.capacity());
        }
    }

    #[test]
    fn a_cut_or_changed_frame_is_judged_as_the_library_does() {
        for frame in frames(&b"some words, and some words again".repeat(3), BlockSize::Max64KB) {
            assert!((0..frame.len()).all(|length| expanded(&frame[..length]).is_none()));
            for bit in 0..8 * frame.len() {
                let (mut changed, mut output) = (frame.clone(), Vec::new());
                changed[bit / 8] ^= 1 << (bit % 8);
                let read = FrameDecoder::new(&changed[..]).read_to_end(&mut output);
                assert_eq!(expanded(&changed), read.ok().map(|_| output), "bit {bit}");
            }
        }
    }
}
