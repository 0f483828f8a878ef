//! What TLS connections hold while their clients stall.

use std::process::Command;

use kafka_protocol::messages::MetadataRequest;
use kohort_client::encode_frame;
use kohort_tests::process::{BrokerProcess, allow_connections};
use kohort_tests::records::Batch;
use kohort_tests::requests::{Topic, fetch, metadata, produce};

use crate::fixture::*;

#[tokio::test]
async fn clients_that_stop_reading_hold_little_memory() {
    let site = Site::new();
    let lines = "listeners=SSL://127.0.0.1:0\nkohort.http.listener=127.0.0.1:0\nlog.dirs=@data\nkohort.topics=t:1";
    let file = site.file("server.properties", &format!("{TLS}{lines}\nkohort.queued.max.response.bytes=1000000"));
    let process = BrokerProcess::start(Command::new(BINARY).args(["serve", &file]).env_clear());
    let connect = async || site.connect(process.bootstrap(), "SSL", "").await.unwrap();
    let (mut client, topic) = (connect().await, Topic::named("t"));
    client.call(12, &produce(&topic, [(0, Batch::of([vec![1; 900_000]]).encode())])).await.unwrap();
    let before_bytes = process.peak_memory_bytes();

    // Each asks for far more than its socket holds, and leaves 100 KB of requests unread behind that.
    let requests = encode_frame(12, 0, None, &fetch(&topic, &[(0, 0)])).unwrap().repeat(1_200);
    let (count, mut stalled) = ((allow_connections() / 4).min(60), Vec::new());
    for _ in 0..count {
        let mut connection = connect().await;
        // The broker may close it at any time.
        let _ = connection.send_bytes(&requests).await.and(connection.receive_frame().await);
        stalled.push(connection);
    }
    client.call::<MetadataRequest>(12, &metadata(&[])).await.unwrap();
    let grown_bytes = process.peak_memory_bytes() - before_bytes;
    println!("memory grew by {grown_bytes} bytes");
    assert!(grown_bytes < (5 << 20) + count * (64 << 10));
}
