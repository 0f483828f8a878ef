//! Clients and topics that last for a moment.

use anyhow::{Result, ensure};
use kohort_client::{Position, Producer, Reader};

use super::records::{partitions, read_to_end, record};
use super::{BRIEF_RETENTION, client, create_topic, every_ms};
use crate::wire::{self, records};

/// 20 a second. Each takes a producer id, writes one record, fetches it in a session that it never closes, and goes.
pub async fn producers(address: &str) -> Result<()> {
    let topic = create_topic(&client(address), 1, &BRIEF_RETENTION).await?;
    let mut pace = every_ms(50);
    for offset in 0.. {
        pace.tick().await;
        let mut producer = Producer::new(&client(address), &topic, false).await?;
        producer.send(vec![record(None, Some(records::random_bytes(100)))]).await?;
        let fetch = records::fetch(&topic, 0, offset).with_session_epoch(0);
        let fetched = records::fetched(&wire::call(&mut wire::connect(address).await?, &fetch).await?)?;
        ensure!(records::offsets_of(&fetched) == (offset..offset + 1), "the batch at offset {offset} is another");
    }
    Ok(())
}

/// Two a second. Each is written, read, committed to by a group that outlives it, and deleted.
pub async fn topics(address: &str) -> Result<()> {
    let (client, group, mut pace) = (client(address), wire::unique_name(), every_ms(500));
    loop {
        pace.tick().await;
        let topic = create_topic(&client, 8, &[]).await?;
        let sent: Vec<_> = (0..300).map(|_| record(None, Some(records::random_bytes(1000)))).collect();
        Producer::new(&client, &topic, false).await?.send(sent.clone()).await?;
        let mut reader = Reader::new(&client);
        reader.seek(&partitions(&topic, 8), Position::Start).await?;
        ensure!(read_to_end(&client, &mut reader).await? == sent, "the records of {topic} came back changed");
        client.commit(&group, &reader.positions).await?;
        client.delete_topic(&topic).await?;
    }
}

/// As a monitoring system would, since a scrape makes the broker look at every group.
pub async fn scrapes(http_address: &str) -> Result<()> {
    let mut pace = every_ms(15_000);
    loop {
        pace.tick().await;
        let url = format!("http://{http_address}/metrics");
        tokio::task::spawn_blocking(move || ureq::get(url).call()?.into_body().read_to_vec()).await??;
    }
}
