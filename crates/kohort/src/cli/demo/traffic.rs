//! The records of a small shop.

use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::Result;
use kohort_client::{Client, Options, Producer, Record};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const TICK: Duration = Duration::from_millis(200);
/// Traffic swells and ebbs, so that charts have a shape.
const WAVE: Duration = Duration::from_secs(45);

pub struct Stream {
    pub topic: &'static str,
    pub partitions: i32,
    records_per_second: f64,
    /// Makes the value with this serial number.
    value: fn(u64) -> Value,
}

pub const ORDERS: Stream = Stream {
    topic: "orders",
    partitions: 12,
    records_per_second: 60.0,
    value: |id| json!({"order": id, "item": any(&["kettle", "lamp", "rug", "teapot"]), "count": fastrand::u8(1..5)}),
};
pub const PAYMENTS: Stream = Stream {
    topic: "payments",
    partitions: 6,
    records_per_second: 30.0,
    value: |id| json!({"payment": id, "cents": fastrand::u32(300..40_000), "method": any(&["card", "transfer"])}),
};
pub const PAGE_VIEWS: Stream = Stream {
    topic: "page-views",
    partitions: 8,
    records_per_second: 80.0,
    value: |id| json!({"view": id, "path": any(&["/", "/basket", "/checkout", "/search"])}),
};
pub const REFUNDS: Stream = Stream {
    topic: "refunds",
    partitions: 3,
    records_per_second: 10.0,
    value: |id| json!({"refund": id, "reason": any(&["damaged", "late", "unwanted"])}),
};
pub const STREAMS: [&Stream; 4] = [&ORDERS, &PAYMENTS, &PAGE_VIEWS, &REFUNDS];

impl Stream {
    pub async fn produce(&self, bootstrap: &str) -> Result<()> {
        let client = Client::new(Options::new(bootstrap, "shop"));
        let mut producer = Producer::new(&client, self.topic, false).await?;
        let (started, mut ids) = (Instant::now(), 1..);
        loop {
            let swell = 1.0 + (TAU * started.elapsed().div_duration_f64(WAVE)).sin() / 2.0;
            let count = (self.records_per_second * TICK.as_secs_f64() * swell).round() as usize;
            producer.send(ids.by_ref().take(count).map(|id| self.record(id)).collect()).await?;
            sleep(TICK).await;
        }
    }

    fn record(&self, id: u64) -> Record {
        Record {
            key: Some(format!("customer-{}", fastrand::u16(1000..10_000)).into()),
            value: Some((self.value)(id).to_string().into()),
            headers: Vec::new(),
        }
    }
}

fn any(choices: &[&'static str]) -> &'static str {
    choices[fastrand::usize(..choices.len())]
}
