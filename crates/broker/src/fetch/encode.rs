//! The Fetch reply. It is written by hand, because its records may be ranges of files.

use bytes::BufMut;
use kohort_log::{Bounds, Read};

use super::session::TopicKey;
use super::wait::{Fetched, Unread};
use crate::api::Respond;
use crate::wire::{Frame, Hangup};

/// Enough for a partition's fields, and its topic's if the name is short.
const PARTITION_BYTES: usize = 80;

#[derive(Default)]
pub struct FetchReply {
    pub error_code: i16,
    pub session_id: i32,
    pub is_read_committed: bool,
    pub partitions: Vec<Fetched>,
}

struct Writer {
    frame: Frame,
    is_flexible: bool,
}

impl Writer {
    fn length(&mut self, length: Option<usize>) {
        self.frame.put_length(self.is_flexible, length);
    }

    fn topic(&mut self, topic: &TopicKey) {
        match topic {
            TopicKey::Id(id) => self.frame.buffer.put_slice(id.as_bytes()),
            TopicKey::Name(name) => {
                if self.is_flexible {
                    self.length(Some(name.len()))
                } else {
                    self.frame.buffer.put_i16(name.len() as i16)
                }
                self.frame.buffer.put_slice(name.as_bytes());
            }
        }
    }

    fn no_tags(&mut self) {
        self.frame.buffer.put_bytes(0, self.is_flexible.into());
    }

    fn partition(&mut self, version: i16, is_read_committed: bool, Fetched { key: (_, index), read }: Fetched) {
        let empty = |bounds| Read { bounds, ..Read::default() };
        let (error_code, read, diverging_epoch) = match read {
            Ok(read) => (0, read, None),
            Err(Unread::Error(code)) => (code, empty(Bounds { start: -1, end: -1 }), None),
            Err(Unread::Diverged { epoch, end_offset, bounds }) => (0, empty(bounds), Some((epoch, end_offset))),
        };
        let buffer = &mut self.frame.buffer;
        buffer.put_i32(index);
        buffer.put_i16(error_code);
        // The high watermark and the last stable offset.
        buffer.put_i64(read.bounds.end);
        buffer.put_i64(read.bounds.end);
        if version >= 5 {
            buffer.put_i64(read.bounds.start);
        }
        // Aborted transactions.
        self.length((is_read_committed && error_code == 0).then_some(0));
        if version >= 11 {
            // No preferred read replica.
            self.frame.buffer.put_i32(-1);
        }
        // Never null, which librdkafka would reject.
        self.length(Some(read.bytes()));
        if let Some(range) = read.file {
            self.frame.push_file(range);
        }
        self.frame.buffer.put_slice(&read.memory);
        let Some((epoch, end_offset)) = diverging_epoch else { return self.no_tags() };
        // One tagged field: tag 0, of 13 bytes.
        self.frame.buffer.put_slice(&[1, 0, 13]);
        self.frame.buffer.put_i32(epoch);
        self.frame.buffer.put_i64(end_offset);
        self.no_tags();
    }
}

impl Respond for FetchReply {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        let is_flexible = version >= 12;
        let in_memory: usize =
            self.partitions.iter().flat_map(|fetched| &fetched.read).map(|read| read.memory.len()).sum();
        let frame = Frame::new(correlation_id, is_flexible, in_memory + PARTITION_BYTES * (self.partitions.len() + 1));
        let mut writer = Writer { frame, is_flexible };
        // The throttle time.
        writer.frame.buffer.put_i32(0);
        if version >= 7 {
            writer.frame.buffer.put_i16(self.error_code);
            writer.frame.buffer.put_i32(self.session_id);
        }
        // Partitions keep their order, so a topic may come more than once.
        let runs: Vec<_> = self.partitions.chunk_by(|a, b| a.key.0 == b.key.0).map(<[_]>::len).collect();
        let mut partitions = self.partitions.into_iter();
        writer.length(Some(runs.len()));
        for count in runs {
            writer.topic(&partitions.as_slice()[0].key.0);
            writer.length(Some(count));
            partitions
                .by_ref()
                .take(count)
                .for_each(|fetched| writer.partition(version, self.is_read_committed, fetched));
            writer.no_tags();
        }
        writer.no_tags();
        Ok(writer.frame)
    }
}
