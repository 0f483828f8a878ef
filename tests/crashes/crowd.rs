//! A broker with default settings among many clients that do their worst. `KOHORT_TEST_CONNECTIONS` says how many.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::scope;
use std::time::{Duration, Instant};

use kohort_client::encode_frame;
use kohort_tests::PATIENCE;
use kohort_tests::process::{BrokerProcess, allow_connections};
use tempfile::TempDir;

use crate::limits::{half_sent, padded};
use crate::server::{client_of, log_in, serve_in};
use crate::support::*;

const CAP_BYTES: usize = 512_000_000;
const MAX_REQUEST_BYTES: usize = 100 << 20;
const WIDE_PARTITIONS: i32 = 400;

#[test]
fn a_crowd_fits_in_512_mb_while_a_group_keeps_its_members_and_commits() {
    let wanted = std::env::var("KOHORT_TEST_CONNECTIONS").ok().map(|count| count.parse().unwrap());
    // Those that misbehave come on top, and the broker keeps some descriptors for itself.
    let affordable = allow_connections() / 2;
    let count = wanted.unwrap_or((affordable / 3).min(500));
    assert!(count <= affordable, "the hard limit on descriptors allows {affordable} connections");
    let dir = TempDir::new().unwrap();
    let start = || BrokerProcess::start(serve_in(dir.path()).args(["--port", "0"]));
    let process = start();
    let client = client_of(&process);
    let (topic, wide) = (client.topic(1), client.topic(WIDE_PARTITIONS));
    // Too small to be sent from their files, so a reply holds them in memory.
    let batch = Batch::of([vec![1; 30_000]]).encode();
    client.ask(&produce(&wide, (0..WIDE_PARTITIONS).map(|index| (index, batch.clone()))));

    let group = client.group();
    let members = group.stable([(); 2].map(|()| group.member().session(45_000)));
    let (mut offset, mut slowest) = (0, Duration::ZERO);
    scope(|threads| {
        let crowd = threads.spawn(|| crowd(&process, &topic, &wide, count));
        while !crowd.is_finished() {
            offset += 1;
            let began = Instant::now();
            assert_eq!(members.each_ref().map(Member::heartbeat), [NONE; 2]);
            slowest = slowest.max(began.elapsed());
            assert_eq!(members[0].commit(&topic, offset), NONE);
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    let peak_bytes = process.peak_memory_bytes();
    println!("{count} connections: a peak of {peak_bytes} bytes, {offset} commits, slowest heartbeats {slowest:?}");
    assert!(peak_bytes < CAP_BYTES);
    assert_eq!(group.member_ids(), ids(&members));
    drop(process);
    assert_eq!(client_of(&start()).group_named(group.id).offset(&topic), offset);
    assert!(!log_in(dir.path()).contains("panicked"));
}

fn crowd(process: &BrokerProcess, topic: &Topic, wide: &Topic, count: usize) {
    let note = |what| println!("a peak of {} bytes after {what}", process.peak_memory_bytes());
    let (small, busy) = (padded(100), padded(30_000).repeat(12));
    let mut quiet = Vec::new();
    for number in 0..count {
        let mut socket = TcpStream::connect(process.bootstrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        // A fifth have been busy, and so had large buffers.
        let (requests, replies) = if number % 5 == 0 { (&busy, 12) } else { (&small, 1) };
        socket.write_all(requests).unwrap();
        (0..replies).for_each(|_| skip_reply(&mut socket));
        quiet.push(socket);
    }
    note("the quiet connections");

    let mut rude = Vec::new();
    let positions: Vec<_> = (0..WIDE_PARTITIONS).map(|index| (index, 0)).collect();
    let unread = encode_frame(12, 0, None, &fetch(wide, &positions)).unwrap().repeat(3);
    for _ in 0..(count / 40).max(50) {
        rude.push(TcpStream::connect(process.bootstrap()).unwrap());
        rude.last().unwrap().write_all(&unread).unwrap();
    }
    for (claimed_bytes, share) in [(MAX_REQUEST_BYTES, 1_000), (2_000_000, 20), (60_000, 5), (1_000, 10)] {
        rude.extend((0..(count / share).max(3)).map(|_| half_sent(process, claimed_bytes)));
    }
    note("slow readers and half-sent frames");

    scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| bombs(&client_of(process), topic));
        }
        at_the_limits(&client_of(process), topic, note);
    });
    note("bombs");
    most_fields(&client_of(process));
    for socket in &mut quiet {
        socket.write_all(&small).unwrap();
        skip_reply(socket);
    }
}

fn skip_reply(socket: &mut TcpStream) {
    let mut size = [0; 4];
    socket.read_exact(&mut size).unwrap();
    socket.read_exact(&mut vec![0; u32::from_be_bytes(size) as usize]).unwrap();
}

fn bombs(client: &Client, topic: &Topic) {
    // A frame with a window of 128 MiB, then blocks that each stand for 128 KiB of zeros.
    let zstd = [&b"\x28\xb5\x2f\xfd\x00\x88"[..], &b"\x02\x00\x10\x00".repeat(8_000), b"\x03\x00\x10\x00"].concat();
    let bomb = Batch::of(["a"]).compressed(Codec::Zstd).encode_around(&zstd);
    (0..3).for_each(|_| assert_eq!(client.offer(topic, bomb.clone()).error_code, MESSAGE_TOO_LARGE));
    // A block that claims to hold just under 128 MiB.
    let bomb = Batch::of(["a"]).compressed(Codec::RawSnappy).encode_around(b"\xff\xff\xff\x3f\x00");
    assert_eq!(client.offer(topic, bomb).error_code, INVALID_RECORD);
}

fn at_the_limits(client: &Client, topic: &Topic, note: impl Fn(&'static str)) {
    client.send_bytes(&padded(MAX_REQUEST_BYTES));
    assert!(client.receive_frame().is_some());
    let batch = Batch::of([vec![1; 1_048_000]]).encode();
    let rows = only(client.ask(&produce(topic, vec![(0, batch); 100])).responses).partition_responses;
    assert!(rows.iter().map(|row| (row.error_code, row.base_offset)).eq((0..100).map(|offset| (NONE, offset))));
    note("the largest Produce");

    let positions: Vec<_> = (1..=100_000).map(|index| (index, 0)).collect();
    assert_eq!(only(client.call(12, &fetch(topic, &positions)).responses).partitions.len(), 100_000);
    note("the widest Fetch");

    client.topic(10_000);
    let mut member = client.group().member().metadata(vec![0; (4 << 20) - 100]);
    assert_eq!(member.join().error_code, NONE);
    note("the largest topic and member");
}

/// Four megabytes that decode to forty times as much.
fn most_fields(client: &Client) {
    let mut names = encode_frame(1, 0, None, &MetadataRequest::default()).unwrap().to_vec();
    names.truncate(names.len() - 4);
    names.extend([&1_999_000u32.to_be_bytes()[..], &vec![0; 2 * 1_999_000]].concat());
    let size = names.len() as u32 - 4;
    names[..4].copy_from_slice(&size.to_be_bytes());
    client.send_bytes(&names);
    assert!(client.receive_frame().is_some());
}
