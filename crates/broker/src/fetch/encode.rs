//! The Fetch reply. It is written by hand, because its records may be ranges of files.

use bytes::BufMut;
use kafka_protocol::messages::fetch_response::NodeEndpoint;
use kafka_protocol::protocol::Encodable;
use kohort_log::{Bounds, Read};

use super::read::Unread;
use super::session::TopicKey;
use super::wait::Fetched;
use crate::dispatch::Respond;
use crate::dispatch::layout::Address;
use crate::wire::{Frame, Hangup, ResponseError};

/// Enough for a partition's fields, and its topic's if the name is short.
const PARTITION_BYTES: usize = 80;

#[derive(Default)]
pub struct FetchReply {
    pub error_code: i16,
    pub session_id: i32,
    pub is_read_committed: bool,
    pub partitions: Vec<Fetched>,
    /// Those that partitions have moved to.
    pub leaders: Vec<Address>,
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
        let empty = |bounds, stable_offset| Read { bounds, stable_offset, ..Read::default() };
        // A tagged field is its tag, its size and its content, which here ends in no tags of its own.
        let tagged = |tag: u8, first: i32, second: &[u8]| {
            Some([&[tag, 5 + second.len() as u8][..], &first.to_be_bytes(), second, &[0]].concat())
        };
        let unknown = Bounds { start: -1, end: -1 };
        let (error_code, read, tagged_field) = match read {
            Ok(read) => (0, read, None),
            Err(Unread::Error(code)) => (code, empty(unknown, -1), None),
            Err(Unread::Moved { code, leader, epoch }) => {
                (code, empty(unknown, -1), tagged(1, leader, &epoch.to_be_bytes()))
            }
            Err(Unread::Diverged { epoch, end_offset, bounds, stable_offset }) => {
                (0, empty(bounds, stable_offset), tagged(0, epoch, &end_offset.to_be_bytes()))
            }
        };
        let buffer = &mut self.frame.buffer;
        buffer.put_i32(index);
        buffer.put_i16(error_code);
        buffer.put_i64(read.bounds.end);
        buffer.put_i64(read.stable_offset);
        if version >= 5 {
            buffer.put_i64(read.bounds.start);
        }
        let is_denied = error_code == ResponseError::TopicAuthorizationFailed.code();
        self.length((is_read_committed && error_code == 0 || is_denied).then_some(read.aborted.len()));
        for aborted in &read.aborted {
            self.frame.buffer.put_i64(aborted.producer_id);
            self.frame.buffer.put_i64(aborted.first_offset);
            self.no_tags();
        }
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
        let Some(field) = tagged_field else { return self.no_tags() };
        self.frame.buffer.put_u8(1);
        self.frame.buffer.put_slice(&field);
    }

    /// The reply's own tagged fields.
    fn leaders(&mut self, version: i16, leaders: Vec<Address>) -> Result<(), Hangup> {
        if leaders.is_empty() {
            self.no_tags();
            return Ok(());
        }
        let mut field = Frame::default();
        field.put_length(true, Some(leaders.len()));
        for Address { id, host, port, rack, .. } in leaders {
            let endpoint = NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack);
            endpoint.encode(&mut field.buffer, version).map_err(Hangup::because)?;
        }
        // One field, with tag 0. Its size is not raised by one, as a length is.
        self.frame.buffer.put_slice(&[1, 0]);
        self.length(Some(field.buffer.len() - 1));
        self.frame.buffer.put_slice(&field.buffer);
        Ok(())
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
        writer.leaders(version, self.leaders)?;
        Ok(writer.frame)
    }
}
