//! Transactions' offsets and markers, which go through the group coordinator so that its memory follows the log.
//!
//! A write that the log refuses would cost the machine. So each is first tried on a copy of its producer's fence.

use std::sync::Arc;

use foldhash::HashMap;
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use kohort_groups::{BadRecord, Caller, Loader, Record, Reply};
use kohort_log::batch::{self, COMMIT_KEY, Header};
use kohort_log::{AppendError, Command, Fence, Marker, Sequencing};
use kohort_transactions::Producer;

use super::Host;
use crate::host::{Tenant, Written};
use crate::wire::ResponseError;

/// By producer id: the fence as it will be once this write is applied. The log has those of all other producers.
#[derive(Default)]
pub(super) struct Fences(HashMap<i64, (u64, Fence)>);

impl Fences {
    fn get(&mut self, host: &Host, written: &Written, producer_id: i64) -> Fence {
        let committed = written.committed();
        self.0.retain(|_, (write, _)| *write > committed);
        let applied = || host.log().map(|log| log.fence(producer_id)).unwrap_or_default();
        self.0.get(&producer_id).map_or_else(applied, |&(_, fence)| fence)
    }
}

pub(super) fn replay<W>(loader: &mut Loader<W>, header: Header, record: &batch::Record) -> Result<(), BadRecord> {
    let key = record.key.unwrap_or_default();
    if header.is_control() {
        loader.replay_marker(header.producer_id(), key == COMMIT_KEY);
        return Ok(());
    }
    loader.replay_of(Record { key, value: record.value }, header.is_transactional().then(|| header.producer_id()))
}

/// The coordinator's refusal, or else the log's.
type Checked<T> = Result<Result<T, AppendError>, ResponseError>;

impl Host {
    /// `markers` is as in [`Command::AppendInTransaction`].
    pub async fn stage(
        self: &Arc<Self>,
        caller: &Caller<'_>,
        request: &OffsetCommitRequest,
        producer: Producer,
        markers: u32,
    ) -> Checked<OffsetCommitResponse> {
        self.ask_tenant(|groups, written, now| {
            let mut fence = groups.fences.get(self, written, producer.id);
            if let Err(refusal) = fence.admit_write(producer.epoch, markers) {
                return Reply::at_once(Err(refusal));
            }
            let reply = groups.step(now, &self.catalog, |machine, step| {
                machine.commit_or_stage(step, caller, request, Some(producer.id))
            });
            let (output, partition, sequencing) = (&mut groups.output, self.partition, Sequencing::Unchecked);
            if !output.records.is_empty() {
                let batch = groups.draft.fill(output.records.iter());
                let batch = batch.finish_in_transaction(producer.id, producer.epoch, now.wall_ms);
                written.propose(
                    output.write,
                    now,
                    &[Command::AppendInTransaction { partition, markers, sequencing, batch }],
                );
                groups.fences.0.insert(producer.id, (output.write, fence));
                output.records.clear();
                groups.draft.shrink();
            }
            reply.map(Ok)
        })
        .await
    }

    /// The marker is proposed at once.
    pub fn mark(self: &Arc<Self>, marker: Marker) -> impl Future<Output = Checked<()>> + use<> {
        let host = self.clone();
        self.ask_tenant(move |groups, written, now| {
            let mut fence = groups.fences.get(&host, written, marker.producer_id);
            if let Err(refusal) = fence.admit_marker(&marker) {
                return Reply::at_once(Err(refusal));
            }
            let reply = groups.step(now, &host.catalog, |machine, step| {
                machine.mark(step, marker.producer_id, !fence.is_open, marker.is_commit)
            });
            written.propose(reply.after_write, now, &[Command::Mark { partition: host.partition, marker }]);
            groups.fences.0.insert(marker.producer_id, (reply.after_write, fence));
            reply.map(Ok)
        })
    }
}
