//! Paced writes beside other work, timed on a thread of their own so that the generator's other work delays none.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::figure::{Figure, Unit, elapsed_ms};
use crate::wire;
use crate::wire::records::{self, Batch};

const PERIOD: Duration = Duration::from_millis(2);

/// They stop when this is dropped.
pub struct LiveWrites {
    go_on: oneshot::Sender<()>,
    times_ms: JoinHandle<Result<Vec<f64>>>,
}

impl LiveWrites {
    /// Writes `batch` again and again to a partition that ends at `offset`, and has no other writer.
    pub fn start(address: &str, topic: &str, batch: &Batch, mut offset: i64) -> Self {
        let (address, request, step) = (address.to_owned(), records::produce(topic, 0, batch), batch.records);
        let (go_on, mut stop) = oneshot::channel();
        let write = async move {
            let (mut connection, mut times_ms) = (wire::connect(&address).await?, Vec::new());
            while times_ms.is_empty() || tokio::time::timeout(PERIOD, &mut stop).await.is_err() {
                let sent = Instant::now();
                records::expect_base_offset(&wire::call(&mut connection, &request).await?, offset)?;
                times_ms.push(elapsed_ms(sent));
                offset += step;
            }
            Ok(times_ms)
        };
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(write);
        Self { go_on, times_ms: tokio::task::spawn_blocking(run) }
    }

    /// The times to their acknowledgements.
    pub async fn stop(self, beside: &str) -> Result<[Figure; 2]> {
        drop(self.go_on);
        let mut times_ms = self.times_ms.await??;
        times_ms.sort_by(f64::total_cmp);
        let figure = |(name, percent)| {
            let time_ms = times_ms[(times_ms.len() - 1) * percent / 100];
            Figure::new(format!("A write beside {beside}: {name}"), time_ms, Unit::Milliseconds)
        };
        Ok([("99th percentile", 99), ("the slowest", 100)].map(figure))
    }
}
