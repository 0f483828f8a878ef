//! A rebalance and a failed commit, with rdkafka and a broker in the test's own process.

use std::error::Error;
use std::time::Duration;

use kohort::{Broker, Rule, Until};
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, FutureRecord};

fn config(broker: &Broker) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", broker.bootstrap_servers());
    config
}

#[test]
fn the_last_consumer_takes_over_every_partition() -> Result<(), Box<dyn Error>> {
    let broker = Broker::builder().topic("orders", 6).start()?;
    let join = || -> Result<BaseConsumer, KafkaError> {
        let consumer: BaseConsumer = config(&broker).set("group.id", "billing").create()?;
        consumer.subscribe(&["orders"])?;
        Ok(consumer)
    };
    let poll = |consumer: &BaseConsumer| _ = consumer.poll(Duration::from_millis(10));
    let (ann, bob) = (join()?, join()?);
    broker.wait_polling(Until::stable("billing", 2), || [&ann, &bob].into_iter().for_each(poll))?;

    drop(bob);
    broker.wait_polling(Until::stable("billing", 1), || poll(&ann))?;
    let group = broker.group("billing")?;
    assert!(group.partitions.iter().all(|partition| partition.owners == [group.members[0].identity.member_id.clone()]));
    Ok(())
}

#[tokio::test]
async fn a_failed_commit_can_be_repeated() -> Result<(), Box<dyn Error>> {
    let broker = Broker::builder().topic("orders", 1).start()?;
    let producer: FutureProducer = config(&broker).create()?;
    let order = FutureRecord::to("orders").key("ann").payload("2 apples");
    producer.send(order, Duration::ZERO).await.map_err(|(error, _)| error)?;
    let consumer: StreamConsumer = config(&broker)
        .set("group.id", "billing")
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        .create()?;
    consumer.subscribe(&["orders"])?;
    let order = consumer.recv().await?;

    broker.inject(Rule::error("REBALANCE_IN_PROGRESS").api("OffsetCommit").group("billing"))?;
    let failure = consumer.commit_message(&order, CommitMode::Sync).unwrap_err();
    assert_eq!(failure, KafkaError::ConsumerCommit(RDKafkaErrorCode::RebalanceInProgress));
    assert_eq!(broker.group("billing")?.partitions[0].committed_offset, None);

    consumer.commit_message(&order, CommitMode::Async)?;
    broker.wait_async(Until::caught_up("billing")).await?;
    Ok(())
}
