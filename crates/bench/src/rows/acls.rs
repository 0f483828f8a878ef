//! What an authorizer with many ACLs adds to the broker's time for a request.

use anyhow::{Context, Result};
use kafka_protocol::messages::CreateAclsRequest;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kohort_client::text;

use super::{coordinator, throughput};
use crate::bench::Bench;
use crate::figure::{Figure, Target, Unit};
use crate::wire;

const ACLS: usize = 10_000;
/// Brokers with and without take turns, so that a slow spell of the machine falls on both.
const ROUNDS: usize = 3;
const WORKS: [&str; 4] = ["a heartbeat", "a commit", "a commit of 50 partitions", "a 1 kB produce"];
/// The second lets an anonymous client make the first ACL. It has no bearing once a resource has one.
const AUTHORIZER: [(&str, &str); 2] = [
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("allow.everyone.if.no.acl.found", "true"),
];

// Kafka's codes.
const TOPIC_AND_GROUP: [i8; 2] = [2, 3];
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
const ALL: i8 = 2;
const ALLOW: i8 = 3;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let mut least_us = [[f64::MAX; WORKS.len()]; 2];
    for round in 0..2 * ROUNDS {
        let has_acls = round % 2 == 1;
        let admin = &mut bench.share_broker(if has_acls { &AUTHORIZER } else { &[] }).await?;
        if has_acls {
            wire::call(admin, &acls()).await?;
        }
        let unused = Target::AtMost(0.0);
        let figures = [
            coordinator::heartbeats(bench).await?,
            coordinator::commits(bench, 64, 1, unused).await?,
            coordinator::commits(bench, 64, 50, unused).await?,
            throughput::produce(bench, 1, 16, unused).await?,
        ];
        for (least, figure) in least_us[usize::from(has_acls)].iter_mut().zip(figures) {
            *least = least.min(figure.usage.and_then(|usage| usage.cpu_us_per_request()).context("no CPU time")?);
        }
    }
    bench.stop_broker()?;
    let [without, with] = least_us;
    let figures = WORKS.into_iter().zip(without).zip(with).map(|((work, without), with)| {
        eprintln!("  {work}: {without:.2} µs without, {with:.2} µs with");
        let work = format!("What 10,000 ACLs add to the CPU for {work}");
        Figure::new(work, 100.0 * (with / without - 1.0), Unit::Percent).target(Target::AtMost(5.0))
    });
    Ok(figures.collect())
}

/// A tenth are on the prefix of the benchmark's own names, for other users. The rest are literal or have prefixes of
/// about ten lengths. Only the first two allow the benchmark anything.
fn acls() -> CreateAclsRequest {
    let acl = |number: usize| {
        let (name, pattern) = match number / 2 % 10 {
            0 => ("bench-".to_owned(), PREFIXED),
            1..5 => (format!("{}{number}-", "team".repeat(1 + number % 3)), PREFIXED),
            _ => (format!("bench-{number}"), LITERAL),
        };
        AclCreation::default()
            .with_resource_type(TOPIC_AND_GROUP[number % 2])
            .with_resource_name(text(name))
            .with_resource_pattern_type(pattern)
            .with_principal(text(if number < 2 { "User:ANONYMOUS".to_owned() } else { format!("User:{number}") }))
            .with_host(text("*"))
            .with_operation(ALL)
            .with_permission_type(ALLOW)
    };
    CreateAclsRequest::default().with_creations((0..ACLS).map(acl).collect())
}
