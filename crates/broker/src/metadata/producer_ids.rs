//! Producer ids. They are reserved in blocks, so that none is reused after a restart and few cost a write.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::broker::Broker;
use crate::wire::ErrorCode;

const BLOCK_IDS: i64 = 1000;

/// What is left of the last block. It stays locked while the next is reserved, so that waiting producers share that.
#[derive(Default)]
pub struct ProducerIds(Mutex<Range<i64>>);

impl Broker {
    pub async fn new_producer_id(self: &Arc<Self>) -> Result<i64, ErrorCode> {
        let mut unused = self.producer_ids.0.lock().await;
        if let Some(id) = unused.next() {
            return Ok(id);
        }
        let reserve = |change: &mut super::Change| {
            change.next_producer_id = Some(change.books.next_producer_id + BLOCK_IDS);
            change.books.next_producer_id
        };
        let first = self.change_metadata(0, false, reserve).await?;
        *unused = first + 1..first + BLOCK_IDS;
        Ok(first)
    }
}
