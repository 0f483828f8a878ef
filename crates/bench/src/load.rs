//! The load generator: frames encoded once, sent as fast as replies come back.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use kafka_protocol::protocol::Request;
use kohort_client::Connection;

use crate::wire;

/// What one connection says, over and over.
pub trait Script {
    /// A whole frame.
    fn next_request(&mut self) -> &[u8];
    fn check(&mut self, reply: Bytes) -> Result<()>;
}

pub struct Lane<S> {
    pub connection: Connection,
    pub script: S,
}

/// When a lane stops sending.
#[derive(Clone, Copy)]
pub struct Limit {
    pub time: Duration,
    pub requests: u64,
}

impl From<Duration> for Limit {
    fn from(time: Duration) -> Self {
        Self { time, requests: u64::MAX }
    }
}

/// Keeps `in_flight` requests open on every lane up to the limit, awaits the last replies, and counts them all.
pub async fn drive<S: Script>(lanes: &mut [Lane<S>], in_flight: u64, limit: impl Into<Limit>) -> Result<u64> {
    let (limit, started) = (limit.into(), Instant::now());
    let counts = all(lanes.iter_mut().map(async |Lane { connection, script }| {
        let (mut sent, mut answered) = (0, 0);
        loop {
            while sent - answered < in_flight && sent < limit.requests && (sent == 0 || started.elapsed() < limit.time)
            {
                connection.send_bytes(script.next_request()).await?;
                sent += 1;
            }
            if answered == sent {
                return Ok(answered);
            }
            script.check(connection.receive_frame().await?)?;
            answered += 1;
        }
    }));
    Ok(counts.await?.into_iter().sum())
}

/// Runs `tasks` side by side on this thread, up to the first error. Results come in the order of finishing.
pub async fn all<T>(tasks: impl IntoIterator<Item: Future<Output = Result<T>>>) -> Result<Vec<T>> {
    tasks.into_iter().collect::<FuturesUnordered<_>>().try_collect().await
}

/// A frame whose offsets can be changed without encoding it again.
pub struct Template {
    frame: Vec<u8>,
    offset_places: Vec<usize>,
}

impl Template {
    /// Stands for each offset in the request that a template is made from.
    pub const OFFSET: i64 = 0x7e5d_4c3b_2a19_f8e7;

    pub fn new<R: wire::Api>(request: &R) -> Result<Self> {
        let frame = wire::encode(request)?.to_vec();
        let places = frame.windows(8).enumerate().filter(|(_, bytes)| *bytes == Self::OFFSET.to_be_bytes());
        let offset_places: Vec<_> = places.map(|(place, _)| place).collect();
        ensure!(!offset_places.is_empty(), "request {} has no offset to fill in", <R as Request>::KEY);
        Ok(Self { frame, offset_places })
    }

    pub fn at(&mut self, offset: i64) -> &[u8] {
        for &place in &self.offset_places {
            self.frame[place..place + 8].copy_from_slice(&offset.to_be_bytes());
        }
        &self.frame
    }
}

/// Checks a stream of replies that should all be alike: one is decoded, and the rest are only compared with it.
#[derive(Default)]
pub struct KnownGood(Option<Vec<u8>>);

impl KnownGood {
    pub fn check<R: wire::Api>(&mut self, reply: Bytes) -> Result<()> {
        if self.0.as_deref() != Some(&reply) {
            wire::decode::<R>(reply.clone()).context("under load")?;
            self.0 = Some(reply.to_vec());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;
    use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
    use kafka_protocol::protocol::Encodable;

    use super::*;
    use crate::wire::{Api, offsets};

    #[test]
    fn a_template_equals_the_frame_encoded_afresh() {
        let member = wire::groups::Member { group: "g".into(), id: "m".into(), generation: 1 };
        let commit = |offset| offsets::commit(&member, "t", 50, offset);
        let mut template = Template::new(&commit(Template::OFFSET)).unwrap();
        assert_eq!(template.at(7), wire::encode(&commit(7)).unwrap());
    }

    #[test]
    fn an_error_after_good_replies_is_caught() {
        let reply = |error_code| {
            let mut frame = BytesMut::zeroed(5);
            let body = HeartbeatResponse::default().with_error_code(error_code);
            body.encode(&mut frame, HeartbeatRequest::VERSION).unwrap();
            frame.freeze()
        };
        let mut known = KnownGood::default();
        let outcomes = [0, 0, 27, 27, 0].map(|code| known.check::<HeartbeatRequest>(reply(code)).is_ok());
        assert_eq!(outcomes, [true, true, false, false, true]);
    }
}
