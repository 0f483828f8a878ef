//! Replies that describe each thing in a request's list. A small request can name one large thing a million times.

use bytes::BufMut;
use kafka_protocol::protocol::{Encodable, HeaderVersion};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::coop;

use super::{Frame, Hangup};

const MAX_REPLY_BYTES: usize = 128 << 20;

/// Gives the thread's other connections a turn now and then, while a long reply is made.
#[derive(Default)]
pub struct Pauses(Option<SemaphorePermit<'static>>);

impl Pauses {
    /// A paused reply holds memory that nothing counts. So only a few in the process pause, and others run to their end.
    pub async fn give_way(&mut self) {
        static TURNS: Semaphore = Semaphore::const_new(2);
        if self.0.is_none() && !coop::has_budget_remaining() {
            let Ok(turn) = TURNS.try_acquire() else { return };
            self.0 = Some(turn);
        }
        coop::consume_budget().await;
    }
}

/// Counts a reply's rows as they are made.
pub struct ReplySize {
    version: i16,
    bytes: usize,
    pauses: Pauses,
}

impl ReplySize {
    pub fn new(version: i16) -> Self {
        Self { version, bytes: 0, pauses: Pauses::default() }
    }

    pub async fn count<T: Encodable>(&mut self, row: T) -> Result<T, Hangup> {
        self.bytes += row.compute_size(self.version).map_err(Hangup::because)?;
        if self.bytes > MAX_REPLY_BYTES {
            return Err(Hangup::because(format_args!("its reply would exceed {MAX_REPLY_BYTES} bytes")));
        }
        self.pauses.give_way().await;
        Ok(row)
    }
}

/// A response that is only a throttle time and rows. Each is written at once, since as a struct it is eight times larger.
pub struct ListReply {
    frame: Frame,
    size: ReplySize,
    is_flexible: bool,
}

impl ListReply {
    pub fn new<Response: HeaderVersion>(correlation_id: i32, version: i16, rows: usize) -> Self {
        let is_flexible = Response::header_version(version) >= 1;
        let mut frame = Frame::new(correlation_id, is_flexible, 0);
        // DescribeGroups v0 is the one without a throttle time.
        if version > 0 || is_flexible {
            frame.buffer.put_i32(0);
        }
        frame.put_length(is_flexible, Some(rows));
        Self { frame, size: ReplySize::new(version), is_flexible }
    }

    pub async fn push(&mut self, row: impl Encodable) -> Result<(), Hangup> {
        self.size.count(row).await?.encode(&mut self.frame.buffer, self.size.version).map_err(Hangup::because)
    }

    pub fn finish(mut self) -> Frame {
        // No tagged fields.
        self.frame.buffer.put_bytes(0, self.is_flexible.into());
        self.frame
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use kafka_protocol::messages::DescribeGroupsResponse;
    use kafka_protocol::messages::describe_groups_response::DescribedGroup;

    use super::*;

    #[test]
    fn two_long_lists_let_other_tasks_run_and_a_third_runs_to_its_end() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async {
            let fill = async || {
                let mut reply = ListReply::new::<DescribeGroupsResponse>(1, 5, 1_000);
                for _ in 0..1_000 {
                    reply.push(DescribedGroup::default()).await.unwrap();
                }
            };
            let mut fills = [(); 3].map(|()| Box::pin(fill()));
            let context = &mut Context::from_waker(Waker::noop());
            assert_eq!(fills.each_mut().map(|fill| fill.as_mut().poll(context).is_pending()), [true, true, false]);
        });
    }
}
