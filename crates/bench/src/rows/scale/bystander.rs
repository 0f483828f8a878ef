//! Another client, which shows how long a probe holds a coordinator's lock or a thread that serves connections.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use kafka_protocol::messages::DescribeGroupsRequest;
use kohort_client::text;

use crate::wire;
use crate::wire::groups::GROUPS_ON_EVERY_PARTITION;

const PAUSE: Duration = Duration::from_millis(10);

/// It has a thread of its own, since the generator's is busy with large replies. It ends when it is dropped, or with
/// the broker.
pub struct Bystander {
    longest_us: Arc<AtomicU64>,
}

impl Bystander {
    pub fn start(address: &str) -> Result<Self> {
        let (longest_us, address) = (Arc::default(), address.to_owned());
        let (shared, runtime) =
            (Arc::downgrade(&longest_us), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        std::thread::spawn(move || runtime.block_on(keep_asking(&address, shared)));
        Ok(Self { longest_us })
    }

    /// Since the last call.
    pub fn longest_wait_ms(&self) -> f64 {
        self.longest_us.swap(0, Relaxed) as f64 / 1e3
    }
}

async fn keep_asking(address: &str, longest_us: Weak<AtomicU64>) -> Result<()> {
    let ids = (0..GROUPS_ON_EVERY_PARTITION).map(|number| text(format!("absent-{number}")));
    let frame = wire::encode(&DescribeGroupsRequest::default().with_groups(ids.collect()))?;
    let mut connection = wire::connect(address).await?;
    while let Some(longest_us) = longest_us.upgrade() {
        let sent = Instant::now();
        connection.send_bytes(&frame).await?;
        connection.receive_frame().await?;
        longest_us.fetch_max(sent.elapsed().as_micros() as u64, Relaxed);
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}
