//! Produce with each codec, and with the smallest and the largest batches that clients send.

use anyhow::Result;
use bytes::Bytes;
use kohort_client::Codec;

use super::throughput::produce_once;
use crate::bench::Bench;
use crate::figure::{Figure, Target, Unit};
use crate::floors::Floor;
use crate::wire::records::{self, Batch};

const CONNECTIONS: usize = 8;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let admin = &mut bench.shared_broker().await?;
    // Rates count the bytes before compression, which are what a broker has to check.
    let mut measure = async |work: String, batch: &Batch, plain_bytes: usize| {
        let run = async |bench: &Bench<'_>| {
            let usage = produce_once(bench, admin, batch, CONNECTIONS).await?;
            let rate = usage.requests as f64 * plain_bytes as f64 / 1e6 / usage.seconds;
            Ok(Figure::new(&work, rate, Unit::MegabytesPerSecond).usage(usage))
        };
        anyhow::Ok(bench.best_run(run).await?.target(Target::TimesKafka(2.0)))
    };
    let mut figures = Vec::new();
    for (name, bytes) in [("100-byte", 100), ("1 MB", 1_000_000)] {
        let batch = Batch::of([(None, records::random_bytes(bytes))])?;
        let figure = measure(format!("Produce, one {name} record in each batch"), &batch, batch.bytes.len()).await?;
        figures.push(figure.floor(Floor::Produce));
    }
    let mut random = fastrand::Rng::with_seed(1);
    let events: Vec<_> = (0..145).map(|_| (None, event(&mut random))).collect();
    let plain_bytes = Batch::of(events.clone())?.bytes.len();
    for &codec in &Codec::ALL[1..] {
        let work = format!("Produce, 16 kB of JSON in each batch, {}", format!("{codec:?}").to_lowercase());
        figures.push(measure(work, &Batch::compressed(codec, events.clone())?, plain_bytes).await?);
    }
    Ok(figures)
}

/// 100 bytes, which the codecs bring down to between a fifth and a third.
fn event(random: &mut fastrand::Rng) -> Bytes {
    let action = ["viewed", "placed", "shipped", "returned"][random.usize(..4)];
    let (user, item, cents) = (random.u32(..), random.u32(..100_000), random.u32(..100_000));
    let fields = format!(r#""user":"{user:08x}","action":"{action}","item":{item},"cents":{cents},"currency":"EUR""#);
    format!(r#"{{{fields:85},"version":12}}"#).into()
}
