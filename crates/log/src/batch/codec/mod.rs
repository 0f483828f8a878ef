//! The compression codecs, with a limit on what a batch may expand to.

pub(super) mod lz4;

use std::cell::RefCell;
use std::io::{self, Read, Write};

use super::Invalid;

/// The most that one batch may expand to: 128 times the default `max.message.bytes`.
pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;

/// Java's snappy streams start with this, then two version numbers, then blocks with a length before each.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_BYTES: usize = 32 << 10;
/// `ZSTD_error_dstSize_tooSmall`, as a function returns it.
const ZSTD_OUTPUT_IS_FULL: usize = 70usize.wrapping_neg();

thread_local! {
    // Making a context costs more than a small batch does.
    static ZSTD_READER: RefCell<zstd::zstd_safe::DCtx<'static>> = RefCell::default();
    static ZSTD_WRITER: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: u8) -> Option<Self> {
        Self::ALL.get(usize::from(id)).copied()
    }

    pub(super) fn decompress<'a>(
        self,
        input: &'a [u8],
        output: &'a mut Vec<u8>,
        limit_bytes: usize,
    ) -> Result<&'a [u8], Invalid> {
        output.clear();
        let outcome = match self {
            Self::None => return Ok(input),
            Self::Gzip => expand_gzip(input, output, limit_bytes),
            Self::Snappy => expand_snappy(input, output, limit_bytes),
            Self::Lz4 => lz4::expand(input, output, limit_bytes),
            Self::Zstd => expand_zstd(input, output, limit_bytes),
        };
        match outcome {
            Ok(()) => Ok(output),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(Invalid::ExpandsTooFar { limit_bytes }),
            Err(_) => Err(Invalid::Malformed("its records cannot be decompressed")),
        }
    }

    pub fn compress(self, input: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => output.extend_from_slice(input),
            Self::Gzip => {
                flate2::bufread::GzEncoder::new(input, flate2::Compression::default()).read_to_end(output)?;
            }
            Self::Snappy => {
                output.extend_from_slice(XERIAL_MAGIC);
                output.extend_from_slice(&XERIAL_VERSIONS);
                let mut encoder = snap::raw::Encoder::new();
                for block in input.chunks(XERIAL_BLOCK_BYTES) {
                    let block = encoder.compress_vec(block)?;
                    output.extend_from_slice(&(block.len() as u32).to_be_bytes());
                    output.extend_from_slice(&block);
                }
            }
            Self::Lz4 => {
                let frame = lz4_flex::frame::FrameInfo::new().block_size(lz4_flex::frame::BlockSize::Max64KB);
                let mut encoder = lz4_flex::frame::FrameEncoder::with_frame_info(frame, output);
                encoder.write_all(input)?;
                encoder.finish()?;
            }
            // In one piece, so that the frame states its size: some clients cannot read it otherwise.
            Self::Zstd => output.extend_from_slice(&ZSTD_WRITER.with_borrow_mut(|writer| writer.compress(input))?),
        }
        Ok(())
    }
}

fn within(bytes: usize, limit_bytes: usize) -> io::Result<()> {
    if bytes <= limit_bytes { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}

/// What most records fit in once they are expanded.
fn first_room_bytes(input: &[u8]) -> usize {
    input.len().saturating_mul(8).max(1 << 10)
}

fn expand_gzip(input: &[u8], output: &mut Vec<u8>, limit_bytes: usize) -> io::Result<()> {
    // Without room ahead it would be read in small steps, each of which copies to the decoder's window.
    output.reserve_exact(first_room_bytes(input).min(limit_bytes + 1));
    within(flate2::bufread::MultiGzDecoder::new(input).take(limit_bytes as u64 + 1).read_to_end(output)?, limit_bytes)
}

fn expand_zstd(input: &[u8], output: &mut Vec<u8>, limit_bytes: usize) -> io::Result<()> {
    // In one piece, straight into the output. As a stream, the context would also fill and keep a window of up to
    // 128 MiB, whose size the batch chooses.
    let mut room_bytes = first_room_bytes(input).max(64 << 10);
    loop {
        output.reserve_exact(room_bytes.min(limit_bytes + 1));
        match ZSTD_READER.with_borrow_mut(|context| context.decompress(output, input)) {
            Ok(bytes) => return within(bytes, limit_bytes),
            Err(ZSTD_OUTPUT_IS_FULL) => within(output.capacity(), limit_bytes)?,
            Err(_) => return Err(io::ErrorKind::InvalidData.into()),
        }
        room_bytes = output.capacity().saturating_mul(16);
        *output = Vec::new();
    }
}

fn expand_snappy(input: &[u8], output: &mut Vec<u8>, limit_bytes: usize) -> io::Result<()> {
    let mut expand_block = |block: &[u8]| {
        let start = output.len();
        let end = start + snap::raw::decompress_len(block)?;
        within(end, limit_bytes)?;
        output.resize(end, 0);
        snap::raw::Decoder::new().decompress(block, &mut output[start..])?;
        Ok(())
    };
    let Some(framed) = input.strip_prefix(XERIAL_MAGIC) else { return expand_block(input) };
    let mut blocks = framed.get(XERIAL_VERSIONS.len()..).ok_or(io::ErrorKind::UnexpectedEof)?;
    while !blocks.is_empty() {
        let length = bytes::Buf::try_get_u32(&mut blocks)? as usize;
        expand_block(blocks.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?)?;
    }
    Ok(())
}
